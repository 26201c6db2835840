"""What a pod's last status remembers that the runtime has forgotten.

A container that someone removed would otherwise look as if it had never run.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from podwright.model.api_types.pod_status import ContainerStatus, PodStatus
from podwright.model.objects import dig
from podwright.model.observed import Attempt, Observed, State
from podwright.model.pod import TERMINAL_PHASES
from podwright.model.reasons import Reason
from podwright.model.times import parse_time
from podwright.policy.restart_all import is_marked

STATUS_LISTS: tuple[Literal["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"], ...] = (
    "initContainerStatuses",
    "containerStatuses",
    "ephemeralContainerStatuses",
)
LOST_EXIT_CODE = 137
_LOST_MESSAGE = "The container could not be located when the pod was deleted.  The container used to be Running"


def container_statuses(status: PodStatus) -> Iterator[ContainerStatus]:
    for key in STATUS_LISTS:
        yield from status.get(key) or ()


def is_terminal(status: PodStatus) -> bool:
    return status.get("phase") in TERMINAL_PHASES


def furthest(*statuses: PodStatus | None) -> PodStatus:
    """Of several records of one pod, the one that has seen most. The first wins a tie."""

    def progress(status: PodStatus) -> tuple[bool, float]:
        steps = 0.0
        for entry in container_statuses(status):
            ran = 0 if not entry.get("containerID") else 1 if dig(entry, "state", "running") is not None else 2
            steps += 1 + 2 * entry.get("restartCount", 0) + ran + is_marked(entry) / 2  # A mark follows an exit.
        return is_terminal(status), steps

    return max((status or {} for status in statuses), key=progress)


def with_forgotten(observed: Observed, previous: PodStatus) -> Observed:
    """Add an exited attempt, in no sandbox, for each container whose last known run has vanished."""
    forgotten = []
    for entry in container_statuses(previous):
        number = _last_number(entry)
        known = (each for each in observed.attempts_of(entry["name"]) if each.state is not State.CREATED)
        if not any(each.number >= number for each in known) and (attempt := _remembered(entry)):
            forgotten.append(attempt)
    if not forgotten:
        return observed
    attempts = sorted((*observed.attempts, *forgotten), key=lambda each: each.number, reverse=True)
    return replace(observed, attempts=tuple(attempts))


def reported_ends(observed: Observed, previous: PodStatus) -> list[Attempt]:
    """The attempts that are listed as alive, though their exit has been reported."""
    ends = {each.id: each for each in map(_remembered, container_statuses(previous)) if each}
    return [
        replace(end, sandbox_id=each.sandbox_id, user=each.user)
        for each in observed.attempts
        if each.may_run and (end := ends.get(each.id)) and end.reason != Reason.CONTAINER_STATUS_UNKNOWN
    ]


def _last_number(entry: ContainerStatus) -> int:
    """The entry of a container that is reset already counts the run to come."""
    return max(entry.get("restartCount", 0) - is_marked(entry), 0)


def _remembered(entry: ContainerStatus) -> Attempt | None:
    ended = dig(entry, "state", "terminated") or dig(entry, "lastState", "terminated")
    if (running := dig(entry, "state", "running")) is not None:
        ended = {
            "startedAt": running.get("startedAt"),
            "exitCode": LOST_EXIT_CODE,
            "reason": Reason.CONTAINER_STATUS_UNKNOWN,
            "message": _LOST_MESSAGE,
        }
    if not ended:
        return None
    return Attempt(
        id=(ended.get("containerID") or entry.get("containerID") or "").rpartition("://")[2],
        name=entry["name"],
        sandbox_id="",
        state=State.EXITED,
        number=_last_number(entry),
        started_at=parse_time(started) if (started := ended.get("startedAt")) else 0,
        finished_at=parse_time(finished) if (finished := ended.get("finishedAt")) else 0,
        exit_code=ended.get("exitCode", 0),
        reason=ended.get("reason", ""),
        message=ended.get("message", ""),
        image=entry.get("image", ""),
        image_ref=entry.get("imageID", ""),
    )
