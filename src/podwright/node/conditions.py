"""The Node's conditions, in the words of the Go kubelet, which alerts and dashboards match."""

from podwright.model.api_types.meta import Condition
from podwright.model.node import NodeFacts
from podwright.model.reasons import Reason

# For each kind of pressure, the reason (less its prefix) and the message: first without the pressure, then with it.
_PRESSURES = {
    "MemoryPressure": (
        ("HasSufficientMemory", "kubelet has sufficient memory available"),
        ("HasInsufficientMemory", "kubelet has insufficient memory available"),
    ),
    "DiskPressure": (
        ("HasNoDiskPressure", "kubelet has no disk pressure"),
        ("HasDiskPressure", "kubelet has disk pressure"),
    ),
    "PIDPressure": (
        ("HasSufficientPID", "kubelet has sufficient PID available"),
        ("HasInsufficientPID", "kubelet has insufficient PID available"),
    ),
}


def conditions_of(facts: NodeFacts) -> list[Condition]:
    """Without times. Ready comes last, where scripts expect it."""
    conditions = []
    for kind, words in _PRESSURES.items():
        holds = kind in facts.pressure
        conditions.append(_condition(kind, holds, *words[holds]))
    runtime_error = "" if facts.runtime_excused else facts.runtime_error
    problems = [runtime_error, facts.network_error, "node is shutting down" if facts.shutting_down else ""]
    if message := ", ".join(filter(None, problems)):
        return [*conditions, _condition("Ready", False, "NotReady", message)]
    return [*conditions, _condition("Ready", True, "Ready", "kubelet is posting ready status")]


def event_reason(condition: Condition) -> Reason:
    return Reason("Node" + str(condition["reason"]).removeprefix("Kubelet"))


def _condition(kind: str, holds: bool, stem: str, message: str) -> Condition:
    return {"type": kind, "status": str(holds), "reason": f"Kubelet{stem}", "message": message}
