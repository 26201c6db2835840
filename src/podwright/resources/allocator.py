"""The protocol for things that a container has to itself, such as CPUs and devices.

A new kind is one class that derives from `Allocator`, and one entry in `NodeResources.allocators`.
"""

from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from podwright.model.api_types.pod_status import ResourceStatus
from podwright.model.observed import Observed
from podwright.model.pod import Container, Kind, Pod
from podwright.model.protocols import PodDirectory
from podwright.model.reasons import Reason
from podwright.model.state import Rejection, Wait
from podwright.resources.numa_hints import Affinity, NumaHint
from podwright.wire import cri_pb2 as pb
from podwright.wire import podresources_pb2 as pr

T = TypeVar("T")


class Allocator(Protocol):
    """The methods are in the order of their use. Each does nothing by default."""

    async def load(self) -> None:
        """Before the node first reports its capacity."""
        return

    async def restore(self, found: Mapping[str, Observed]) -> None:
        """Take up the grants of the pods that the runtime holds, by UID, and drop all others."""
        return

    async def run(self, pods: PodDirectory) -> None:
        """Background work, for as long as the agent runs."""
        return

    def awaited(self, pod: Pod) -> Wait | None:
        """Why the pod can neither be admitted nor start containers yet."""
        return None

    def numa_hints(self, pod: Pod, container: Container | None) -> list[NumaHint]:
        """What the container wants of the NUMA nodes or, with None, the most that the pod wants at any moment."""
        return []

    def place(self, pod: Pod, container: Container, affinity: Affinity | None, *, adopted: bool) -> Rejection | None:
        """Part of admission, for each container in turn, so that the next one's hints count what this one took.

        `affinity` is None where the topology policy has no wish. After a rejection comes `release`.
        """
        return None

    def grant(self, pod: Pod, *, adopted: bool) -> Rejection | None:
        """The end of admission, so without a wait. An `adopted` pod was admitted before, and is never refused."""
        return None

    async def prepare(self, pod: Pod) -> None:
        """Before the sandbox is made: finish the grant, and put it on disk. Idempotent. Raises BlockedError."""
        return

    def in_progress(self, uid: str) -> list[Wait]:
        """The calls that the pod's `prepare` or `unprepare` is waiting for."""
        return []

    async def configure(self, pod: Pod, container: Container, config: pb.ContainerConfig) -> None:
        """Give the container what it was granted. Raises BlockedError."""
        return

    def health(self, pod: Pod, container: Container) -> list[ResourceStatus]:
        """Entries for the container's `allocatedResourcesStatus`."""
        return []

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
        return

    def holders(self) -> set[str]:
        """The UIDs of the pods that hold anything."""
        return set()

    def describe(self, uid: str, container: pr.ContainerResources) -> None:
        """Add what the container holds to a reply of the PodResources API."""
        return

    def describe_allocatable(self, reply: pr.AllocatableResourcesResponse) -> None:
        return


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


def peak(pod: Pod, wanted: Callable[[Container], int]) -> int:
    """The most that the pod's containers want at any one moment."""
    steady = most = 0
    for container in pod.init_containers + pod.containers:
        together = steady + wanted(container)
        most = max(most, together)
        if container.kind is not Kind.INIT:
            steady = together
    return most


def unexpected(cause: str) -> Rejection:
    """Upstream's refusal of a pod that the scheduler thought would fit."""
    return Rejection(Reason.UNEXPECTED_ADMISSION_ERROR, f"Allocate failed due to {cause}, which is unexpected")
