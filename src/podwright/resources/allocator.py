"""The protocol for things that a container has to itself, such as CPUs and devices.

A new kind is one class that derives from `Allocator`, and one entry in `NodeResources.allocators`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar

from podwright.model.observed import Observed
from podwright.model.pod import Container, Kind, Pod
from podwright.model.protocols import PodDirectory
from podwright.model.reasons import Reason
from podwright.model.state import Rejection, Wait
from podwright.wire import cri_pb2 as pb
from podwright.wire import podresources_pb2 as pr

T = TypeVar("T")
Affinity = Mapping[str, frozenset[int]]  # By container name: the NUMA nodes to take from first.


@dataclass(frozen=True)
class NumaHint:
    """What a container wants of one resource, and where that is to be had."""

    resource: str
    wanted: int
    free: Mapping[int, int]  # By NUMA node.


class Allocator(Protocol):
    """The methods are in the order of their use. Those with a `return` are optional."""

    async def load(self) -> None:
        """Before the node first reports its capacity."""
        return

    async def restore(self, found: Mapping[str, Observed]) -> None:
        """Take up the grants of the pods that the runtime holds, by UID, and drop all others."""

    async def run(self, pods: PodDirectory) -> None:
        """Background work, for as long as the agent runs."""

    def awaited(self, pod: Pod) -> Wait | None:
        """Why the pod can neither be admitted nor start containers yet."""

    def numa_hints(self, pod: Pod, container: Container) -> list[NumaHint]:
        """Nothing for a resource that the container does not want, or that belongs to no NUMA node."""

    def grant(self, pod: Pod, affinity: Affinity, *, adopted: bool) -> Rejection | None:
        """Part of admission, so without a wait. An `adopted` pod was admitted before, and is never refused."""

    async def prepare(self, pod: Pod) -> None:
        """Before the sandbox is made: finish the grant, and put it on disk. Idempotent. Raises BlockedError."""

    async def configure(self, pod: Pod, container: Container, config: pb.ContainerConfig) -> None:
        """Give the container what it was granted. Raises BlockedError."""

    def refuses_resize(self, old: Pod, new: Pod) -> str | None:
        return None

    def must_unprepare(self, uid: str) -> bool:
        """While this holds, the pod keeps its grants and does not reach a terminal phase."""
        return False

    async def unprepare(self, uid: str) -> None:
        """The part of a release that may wait, once nothing of the pod runs. It is tried until it succeeds."""
        return

    def release(self, uid: str) -> None:
        """The pod has ended or was refused, and all that it held is free at once. Idempotent."""

    def holders(self) -> set[str]:
        """The UIDs of the pods that hold anything."""

    def describe(self, uid: str, container: pr.ContainerResources) -> None:
        """Add what the container holds to a reply of the PodResources API."""

    def describe_allocatable(self, reply: pr.AllocatableResourcesResponse) -> None: ...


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
    return Rejection(Reason.UNEXPECTED_ADMISSION_ERROR, f"Allocate failed due to {cause}, which is unexpected")
