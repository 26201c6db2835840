"""A pod's life as the rest of the agent may see it, and what it may ask of the pod's owner."""

import enum

import msgspec

from podwright.model.api_types.pod_status import PodStatus
from podwright.model.observed import Observed
from podwright.model.pod import Pod
from podwright.model.reasons import OutOfResource, Reason


class Stage(enum.IntEnum):
    """Only ever moves forward."""

    WAITING = 0  # For admission, or for a predecessor to go.
    ACTIVE = 1
    STOPPING = 2
    STOPPED = 3  # Nothing runs or will run. The pod holds no CPU, device or port.
    RELEASED = 4  # Nothing of it is left on the node.


class Stop(msgspec.Struct, frozen=True):
    """A request to end a pod for good, with the reason and message that its Failed status will carry."""

    reason: Reason | OutOfResource
    message: str
    grace_s: float | None = None  # None: the pod's own.
    disruption: Reason | None = None  # The reason of a DisruptionTarget condition, if one is due.
    reclaim: bool = False  # Remove its containers, logs and files too, though the object stays.


class Rejection(msgspec.Struct, frozen=True):
    """Why the node will not run a pod."""

    reason: Reason | OutOfResource
    message: str


class Wait(msgspec.Struct, frozen=True):
    """What keeps a pod from running, being ready or being gone. Times are Unix seconds."""

    step: str
    reason: str  # A `Reason`, or one that the runtime or an earlier agent gave.
    message: str
    since: float
    remedy: str = ""
    retry_at: float | None = None
    container: str = ""


class Step(msgspec.Struct, frozen=True):
    """One entry of a pod's timeline. `ended_at` is None while it goes on."""

    name: str
    started_at: float
    ended_at: float | None = None
    error: str = ""


class PodState(msgspec.Struct, frozen=True):
    pod: Pod
    stage: Stage
    status: PodStatus  # Empty until the first look at the runtime.
    observed: Observed
    absent: bool = False  # Gone from its source.
