"""One pod's place in the table: what is asked of it, and what its owner has found."""

import asyncio
from collections import deque
from dataclasses import dataclass, field

from podwright.model.objects import Obj
from podwright.model.observed import Attempt, Observed
from podwright.model.pod import Pod
from podwright.model.state import PodState, Stage, Step, Stop, Wait
from podwright.model.work import Work
from podwright.pods.deadline import Deadline
from podwright.runtime.observe import Touched

TIMELINE_STEPS = 64


@dataclass(eq=False)
class Slot:
    # The table writes these, and then sets `wake`.
    wanted: Pod  # The newest from its source.
    pod: Pod  # The same, with the resources that have been granted.
    adopted: bool = False  # An earlier agent admitted it.
    orphan: bool = False  # Rebuilt from what it left behind. Nothing is reported of it.
    admitted: bool = False
    verdict: Obj | None = None  # The status of a rejected pod.
    hold: Wait | None = None
    absent: bool = False  # Gone from its source.
    successor: Pod | None = None  # Has the same UID, and waits for this one's release.
    stop: Stop | None = None
    deadline: Deadline = field(default_factory=Deadline)
    revision: int = 0
    resize_pending: tuple[str, str] | None = None
    keep_dead: int = 1

    # Anyone may raise these flags. The owner lowers them.
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    stale: bool = False  # The runtime must be read again.
    touched: list[Touched] = field(default_factory=list)  # Or at least these must.
    impatient: bool = False  # Failed jobs should not wait for their next try.

    # The owner writes these. They outlive a crash of its task.
    stage: Stage = Stage.WAITING
    status: Obj = field(default_factory=dict)
    observed: Observed = field(default_factory=Observed)
    ended_early: dict[str, Attempt] = field(default_factory=dict)  # By ID, for the status: `observed` has them running.
    work: Work = field(default_factory=Work)
    unreadable: Wait | None = None  # Why the runtime cannot be read.
    unwatched: bool = False  # An exit of one of its processes would give no hint.
    settled: bool = False  # Stopped, with nothing left to do for now.
    timeline: deque[Step] = field(default_factory=lambda: deque(maxlen=TIMELINE_STEPS))

    @property
    def remove(self) -> bool:
        return self.absent or self.wanted.deleting

    @property
    def leaving(self) -> bool:
        """What it holds will soon be free."""
        return self.remove or self.stop is not None or self.stage >= Stage.STOPPING

    def state(self) -> PodState:
        return PodState(self.pod, self.stage, self.status, self.observed)

    def as_reported(self) -> Observed:
        """The observation, with the ends that it does not show yet. For words, never for a plan."""
        if not self.ended_early:
            return self.observed
        attempts = (self.ended_early.get(each.id, each) if each.may_run else each for each in self.observed.attempts)
        return Observed(self.observed.sandboxes, tuple(attempts))

    def hint(self) -> None:
        self.stale = True
        self.wake.set()

    def refresh(self) -> None:
        """Something that the pod's volumes or environment draw on has changed."""
        self.revision += 1
        self.wake.set()

    def object_changed(self) -> None:
        self.impatient = True
        self.refresh()

    def end_within(self, grace_s: float) -> None:
        if self.deadline.bring_to(asyncio.get_running_loop().time() + grace_s):
            self.wake.set()

    def ask_to_stop(self, stop: Stop) -> None:
        """The first reason stands. A pod that has already ended keeps its own outcome."""
        if self.stop is None and self.stage < Stage.STOPPED:
            self.stop = stop
        self.end_within(self.pod.grace_s if stop.grace_s is None else stop.grace_s)
        self.wake.set()
