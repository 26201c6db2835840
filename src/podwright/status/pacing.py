"""How long a status may wait for the next one, which usually follows at once and says it all."""

from podwright.model.objects import Obj, dig
from podwright.policy.history import container_statuses

FIRST_STATUS_S = 0.5  # A pod that runs by then costs one write, not three.
SIDE_NEWS_S = 20.0
_UNDER_WAY = ("ContainerCreating", "PodInitializing")
_SANDBOX_CONDITION = "PodReadyToStartContainers"


def patience_s(wanted: Obj, found: Obj, *, deleting: bool) -> float:
    """Both are in the form that `our_part` gives. Whatever concerns a container, readiness or a fault never waits."""
    if wanted.get("phase") == "Pending" and "startTime" not in found:
        return FIRST_STATUS_S if _is_only_starting(wanted) else 0
    if deleting or wanted.get("phase") == "Pending":
        return SIDE_NEWS_S if _main_news(wanted, deleting) == _main_news(found, deleting) else 0
    return 0


def _is_only_starting(status: Obj) -> bool:
    states = [dig(entry, "state", "waiting") or {} for entry in container_statuses(status)]
    return bool(states) and all(state.get("reason") in _UNDER_WAY and "message" not in state for state in states)


def _main_news(status: Obj, deleting: bool) -> Obj:
    """Less the sandbox and its addresses, and the generation that a deletion itself raises."""
    minor = ("podIP", "podIPs", *(("observedGeneration",) if deleting else ()))
    conditions = {
        kind: {key: value for key, value in condition.items() if key not in minor}
        for kind, condition in status.get("conditions", {}).items()
        if kind != _SANDBOX_CONDITION
    }
    return {key: value for key, value in status.items() if key not in minor} | {"conditions": conditions}
