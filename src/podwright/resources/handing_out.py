"""Rules that exclusive CPUs and devices have in common."""

from collections.abc import Mapping
from typing import TypeVar

from podwright.model.pod import Container, Kind, Pod
from podwright.model.state import Rejection

T = TypeVar("T")


def reusable_by(container: Container, pod: Pod, held: Mapping[str, frozenset[T]]) -> frozenset[T]:
    """Of the CPUs or devices that the pod's containers hold, those that `container` may have as well.

    An init container has ended before the next one starts, so what it held can serve again.
    """
    from_init: set[T] = set()
    for other in pod.init_containers:
        if other.name == container.name:
            break
        if other.kind is Kind.INIT:
            from_init |= held.get(other.name, frozenset())
    for other in pod.init_containers + pod.containers:
        if other.kind is not Kind.INIT and other.name != container.name:
            from_init -= held.get(other.name, frozenset())
    return frozenset(from_init)


def unexpected(cause: str) -> Rejection:
    """Upstream's refusal of a pod that the scheduler thought would fit."""
    return Rejection("UnexpectedAdmissionError", f"Allocate failed due to {cause}, which is unexpected")
