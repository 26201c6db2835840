"""One pod's place in the table: what the table asks of it, and what its owner has found.

Each field has one writer, and anyone may read it. The owner is the pod's task, with the jobs and probes under it.
"""

import asyncio
from collections import deque
from dataclasses import dataclass, field

from podwright.model.api_types.pod_status import PodStatus
from podwright.model.observed import Attempt, Observed
from podwright.model.pod import Pod
from podwright.model.state import PodState, Stage, Step, Stop, Wait
from podwright.model.work import Work
from podwright.pods.deadline import Deadline
from podwright.runtime.observe import Touched

TIMELINE_STEPS = 64


@dataclass(eq=False, repr=False, init=False, kw_only=True)
class TableFields:
    """Only the table and its admission write these, and they then wake the owner."""

    wanted: Pod  # The newest version from its source.
    pod: Pod  # The same, with the resources that the node has allocated to it.
    adopted: bool = False  # An earlier agent admitted it.
    orphan: bool = False  # No source wants it, so it was rebuilt from what it left behind. It is not reported.
    admitted: bool = False
    admission_wait: Wait | None = None  # Why it is neither admitted nor rejected yet.
    final_status: PodStatus | None = None  # Set if it is not to run: it was rejected, had ended, or is an orphan.
    absent: bool = False  # Gone from its source.
    successor: Pod | None = None  # Has the same UID, and waits for this one's release.
    requested_stop: Stop | None = None
    reclaim: bool = False  # Once it has stopped, its containers, logs and files go, though its object stays.
    resize_pending: tuple[str, str] | None = None  # The reason and message of a resize that is not allocated.
    keep_dead: int = 1
    skip_back_off: frozenset[str] = frozenset()  # IDs of the dead attempts that an operator has had retried.


@dataclass(eq=False, repr=False, init=False, kw_only=True)
class OwnerFields:
    """Only the owner writes these. They outlive a crash of its task."""

    stage: Stage = Stage.WAITING
    status: PodStatus = field(default_factory=PodStatus)
    observed: Observed = field(default_factory=Observed)
    touched: list[Touched] = field(default_factory=list)  # What jobs have changed since `observed` was read.
    ended_early: dict[str, Attempt] = field(default_factory=dict)  # By ID, the exits that `observed` does not show yet.
    work: Work = field(default_factory=Work)
    hold: Wait | None = None  # Why nothing new may start, though the pod is admitted.
    own_stop: Stop | None = None  # Decided by its plan, as for activeDeadlineSeconds.
    unreadable: Wait | None = None  # Why the runtime cannot be read.
    unwatched: bool = False  # One of its processes could exit unnoticed until the next relist.
    settled: bool = False  # Stopped, with nothing left to do for now.
    reclaimed: bool = False  # Settled, with its containers, logs and files gone.
    timeline: deque[Step] = field(default_factory=lambda: deque(maxlen=TIMELINE_STEPS))


class Inbox:
    """Messages to the owner. Anyone may send them, only the owner takes them, and their order does not matter."""

    def __init__(self) -> None:
        self.wake = asyncio.Event()
        self.deadline = Deadline()  # The end of the pod's grace period.
        self.revision = 0  # Rises whenever the content of the pod's volumes may be out of date.
        self.stale = False  # The whole pod must be read from the runtime again.
        self.resized_from: Pod | None = None
        self._retry = False

    def reread(self) -> None:
        self.stale = True
        self.wake.set()

    def take_reread(self) -> bool:
        stale, self.stale = self.stale, False
        return stale

    def retry(self) -> None:
        """Failed jobs are not to wait for their next try."""
        self._retry = True
        self.wake.set()

    def take_retry(self) -> bool:
        retry, self._retry = self._retry, False
        return retry

    def resize(self, old: Pod) -> None:
        """The pod has been allocated other resources than `old` has."""
        self.resized_from = self.resized_from or old
        self.refresh()

    def take_resize(self) -> Pod | None:
        old, self.resized_from = self.resized_from, None
        return old

    def refresh(self) -> None:
        """Something that the pod's volumes or environment draw on has changed."""
        self.revision += 1
        self.wake.set()

    def object_changed(self) -> None:
        self.retry()
        self.refresh()

    def end_within(self, grace_s: float) -> None:
        if self.deadline.bring_to(asyncio.get_running_loop().time() + grace_s):
            self.wake.set()


@dataclass(eq=False, repr=False, kw_only=True)
class Slot(TableFields, OwnerFields):
    """All that the agent knows of one pod."""

    inbox: Inbox = field(default_factory=Inbox)

    @property
    def remove(self) -> bool:
        return self.absent or self.wanted.deleting

    @property
    def stop(self) -> Stop | None:
        return self.own_stop or self.requested_stop

    @property
    def leaving(self) -> bool:
        """What it holds will soon be free."""
        return self.remove or self.stop is not None or self.stage >= Stage.STOPPING

    @property
    def sized_as(self) -> Pod:
        """The version whose resources its cgroup has, which lags `pod` during a resize."""
        return self.work.sized_as or self.inbox.resized_from or self.pod

    def state(self) -> PodState:
        return PodState(self.pod, self.stage, self.status, self.observed, self.absent)

    def as_reported(self) -> Observed:
        """The observation, with the exits that it does not show yet. Status and explanations use it; a plan never."""
        if not self.ended_early:
            return self.observed
        attempts = (self.ended_early.get(each.id, each) if each.may_run else each for each in self.observed.attempts)
        return Observed(self.observed.sandboxes, tuple(attempts))

    def ask_to_stop(self, stop: Stop) -> None:
        """For the table. The first reason stands, and a pod that has already ended keeps its own outcome."""
        if self.stop is None and self.stage < Stage.STOPPED:
            self.requested_stop = stop
        self.reclaim |= stop.reclaim
        self.inbox.end_within(self.pod.grace_s if stop.grace_s is None else stop.grace_s)
        self.inbox.wake.set()
