"""The inputs of a plan besides the runtime: what is wanted of a pod, and what its owner has been doing."""

import msgspec
from msgspec import field

from podwright.model.actions import Action, Kill
from podwright.model.api_types.containers import ResourceRequirements
from podwright.model.observed import Observed
from podwright.model.pod import Pod
from podwright.model.reasons import Reason
from podwright.model.state import Stage, Stop, Wait


class Intent(msgspec.Struct, frozen=True):
    pod: Pod  # With the resources that the node has granted, which may lag the API's.
    stage: Stage = Stage.ACTIVE
    admitted: bool = True
    refused: bool = False  # It is not to run at all.
    stop: Stop | None = None
    reclaim: bool = False  # Once it has stopped, its containers, logs and files go.
    remove: bool = False  # The pod is deleted, or gone from its source.
    overdue: bool = False  # The grace period is over.
    active_until: float | None = None  # The end of its activeDeadlineSeconds.
    revision: int = 0
    hold: Wait | None = None  # Why nothing new may start.
    must_unprepare: bool = False  # An allocator has work to do before the pod can count as stopped.
    resize_pending: tuple[str, str] | None = None  # The reason and message.
    max_back_off_s: float = 300
    skip_back_off: frozenset[str] = frozenset()  # IDs of dead attempts.
    keep_dead: int = 1  # Dead attempts kept for each container.
    keep_dead_s: float = 0


class Progress(msgspec.Struct, frozen=True):
    """A job under way, in its own words."""

    since: float
    doing: str = ""
    remedy: str = ""
    detail: str = ""  # How far it has come.


class Failure(msgspec.Struct, frozen=True):
    reason: Reason
    message: str
    remedy: str = ""
    since: float = 0  # The first of this run of failures.
    at: float = 0
    retry_at: float = 0
    count: int = 1
    image: str = ""  # As in BlockedError.


class Health(msgspec.Struct):
    """What the probes of one running attempt have found."""

    started: bool = False
    ready: bool | None = False  # None: adopted, and not probed yet.
    complaint: str = ""  # The last failure, until a success.
    complaint_since: float = 0
    liveness_complaint: str = ""  # The last failure, of this run or the one before, until a success.


class Size(msgspec.Struct, frozen=True):
    """A container's `resources`, and the limits of its pod as a whole."""

    resources: ResourceRequirements
    pod_limits: dict[str, str]


class Work(msgspec.Struct):
    """Only the pod's owner writes this, from its own task or its jobs and probes. The strings are container IDs."""

    running: dict[Action, Progress] = field(default_factory=dict)
    failures: dict[Action, Failure] = field(default_factory=dict)
    done: set[Action] = field(default_factory=set)
    health: dict[str, Health] = field(default_factory=dict)
    condemned: dict[str, Kill] = field(default_factory=dict)  # Attempts that must stop, or were stopped, and why.
    awaiting_hook: set[str] = field(default_factory=set)  # Attempts whose postStart hook has not succeeded.
    streaks: dict[str, int] = field(default_factory=dict)  # Restarts of its crash loop, up to that attempt.
    sizes: dict[str, Size] = field(default_factory=dict)  # What each attempt was created with, or last updated to.
    earlier_runs: dict[str, int] = field(default_factory=dict)  # By name, under the same manifest before it came back.
    sized_as: Pod | None = None  # During a resize: the version whose resources the pod's cgroup had before it.

    def forget_the_removed(self, observed: Observed) -> None:
        known = {each.id for each in observed.attempts} | {each.id for each in observed.sandboxes}
        self.done = {action for action in self.done if not hasattr(action, "id") or action.id in known}
        if not self.running:  # A job may know of a container that has not been observed yet.
            self.awaiting_hook &= known
            for by_id in (self.streaks, self.sizes, self.condemned):
                for id in by_id.keys() - known:
                    del by_id[id]
