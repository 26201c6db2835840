"""Which statuses may wait to be replaced by the next one. That saves one or two of every three writes for a pod."""

from typing import cast

from podwright.model.api_types.pod_status import PodStatus
from podwright.model.objects import Obj, dig
from podwright.model.reasons import Reason
from podwright.policy.history import container_statuses

FIRST_STATUS_DELAY_S = 0.5  # A pod that runs by then costs one write, not three.
SANDBOX_CHANGE_DELAY_S = 20.0
_STARTING = (Reason.CONTAINER_CREATING, Reason.POD_INITIALIZING)
_SANDBOX_CONDITION = "PodReadyToStartContainers"


def allowed_delay_s(wanted: Obj, found: Obj, *, deleting: bool) -> float:
    """A change of a container, of readiness or of a fault never waits. Both statuses are as `our_part` gives them."""
    pending = wanted.get("phase") == "Pending"
    if pending and "startTime" not in found:
        return FIRST_STATUS_DELAY_S if _is_only_starting(cast(PodStatus, wanted)) else 0
    if (pending or deleting) and _without_sandbox(wanted, deleting) == _without_sandbox(found, deleting):
        return SANDBOX_CHANGE_DELAY_S
    return 0


def _is_only_starting(status: PodStatus) -> bool:
    states = [dig(entry, "state", "waiting") or {} for entry in container_statuses(status)]
    return bool(states) and all(state.get("reason") in _STARTING and "message" not in state for state in states)


def _without_sandbox(status: Obj, deleting: bool) -> Obj:
    """The status without the sandbox's condition and addresses, and without the generation that a deletion raises."""
    minor = ("podIP", "podIPs", *(("observedGeneration",) if deleting else ()))
    conditions = {
        kind: {key: value for key, value in condition.items() if key not in minor}
        for kind, condition in status.get("conditions", {}).items()
        if kind != _SANDBOX_CONDITION
    }
    return {key: value for key, value in status.items() if key not in minor} | {"conditions": conditions}
