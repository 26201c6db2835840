"""The seams between layers. `app` passes each implementation to those who need it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, Protocol, overload

import msgspec

from podwright.model.api_types.meta import ApiObject
from podwright.model.api_types.pod_status import PodStatus, ResourceStatus, VolumeMountStatus
from podwright.model.api_types.referenced import DataKind, DataObject, RuntimeClass, Service
from podwright.model.api_types.storage import CSIDriver, PersistentVolume, PersistentVolumeClaim, VolumeAttachment
from podwright.model.observed import Attempt, Observed
from podwright.model.opaque import Opaque
from podwright.model.pod import Container, Pod
from podwright.model.reasons import OutOfResource, Reason
from podwright.model.state import PodState, Rejection, Step, Stop, Wait
from podwright.wire import cri_pb2 as pb

EventType = Literal["Normal", "Warning"]


class Events(Protocol):
    """Never waits and never fails."""

    def pod(
        self,
        pod: Pod,
        type: EventType,
        reason: Reason | OutOfResource,
        message: str,
        container: Container | None = None,
    ) -> None: ...

    def node(self, type: EventType, reason: Reason, message: str) -> None: ...


class PodSink(Protocol):
    """Takes the pods that a source wants on this node. A pod's absence is a request to stop it."""

    def publish(self, source: str, pods: Sequence[Pod]) -> None:
        """Replace the source's whole set. The first call marks the source as synced."""

    def put(self, pod: Pod) -> None: ...

    def remove(self, pod: Pod) -> None: ...


class Token(Opaque, msgspec.Struct, frozen=True):
    text: str
    refresh_at: float  # Unix seconds.


class Objects(Protocol):
    """The objects that pods refer to. A call that cannot be answered now raises UnavailableError."""

    def hold(self, pod: Pod, on_change: Callable[[], None]) -> None:
        """Follow `pod.references()` until `release`. A second call for one UID replaces the first."""

    def release(self, uid: str) -> None: ...

    @overload
    async def get(
        self, kind: Literal["PersistentVolumeClaim"], namespace: str, name: str
    ) -> PersistentVolumeClaim | None: ...
    @overload
    async def get(self, kind: Literal["PersistentVolume"], namespace: str, name: str) -> PersistentVolume | None: ...
    @overload
    async def get(self, kind: Literal["VolumeAttachment"], namespace: str, name: str) -> VolumeAttachment | None: ...
    @overload
    async def get(self, kind: Literal["CSIDriver"], namespace: str, name: str) -> CSIDriver | None: ...
    @overload
    async def get(self, kind: Literal["RuntimeClass"], namespace: str, name: str) -> RuntimeClass | None: ...
    @overload
    async def get(self, kind: Literal["ServiceAccount"], namespace: str, name: str) -> ApiObject | None: ...
    @overload
    async def get(self, kind: DataKind, namespace: str, name: str) -> DataObject | None:
        """The object, or None if it does not exist. `namespace` is "" for a cluster-wide kind.

        Held ConfigMaps and Secrets come from memory. PersistentVolumeClaim, PersistentVolume,
        VolumeAttachment, CSIDriver, RuntimeClass and ServiceAccount may be read on request.
        """

    async def services(self, pod: Pod) -> Sequence[Service]:
        """The Services of the pod's namespace and default/kubernetes. A static pod never waits for them."""

    async def token(self, pod: Pod, audience: str | None, expiration_s: int | None) -> Token:
        """A token of the pod's service account, bound to the pod; the same one until its `refresh_at`."""


class Reporter(Protocol):
    """Carries pod status to the API server, if there is one. Never waits and never fails."""

    def status(self, pod: Pod, status: PodStatus) -> None:
        """The latest wins. `status` has only the fields and conditions that a kubelet owns."""

    def released(self, pod: Pod) -> None:
        """Nothing of the pod is left here: after its last status, its object or mirror pod may go."""

    def mirror_status(self, pod: Pod) -> PodStatus | None:
        """The status of a static pod's mirror, if one is known."""


class PodDirectory(Protocol):
    """The pods of this node. Only their owners change them: others read, or ask."""

    def states(self) -> Sequence[PodState]: ...

    def get(self, uid: str) -> PodState | None: ...

    def find(self, namespace: str, name: str) -> PodState | None: ...

    def subscribe(self, listener: Callable[[PodState], None]) -> Callable[[], None]:
        """Call `listener` when a pod's stage, status or observation changes. Returns the way to end that."""

    def waits(self, uid: str) -> Sequence[Wait]:
        """What the pod waits for, the most telling first."""

    def timeline(self, uid: str) -> Sequence[Step]: ...

    def retry(self, uid: str) -> None:
        """Skip every back-off that the pod is in."""

    def wake(self, uid: str, *, retry: bool = False) -> None:
        """Have the pod's status derived again. With `retry`, its failed steps do not wait for their next try."""

    async def stop(self, uid: str, stop: Stop) -> None:
        """End the pod. Returns once its volumes are torn down and, with `stop.reclaim`, its containers are gone."""


class Volumes(Protocol):
    """Called only by a pod's owner, one call at a time. Failures are BlockedErrors. Any call may be cancelled."""

    async def set_up(self, pod: Pod, say: Callable[[str, str], None], on_change: Callable[[], None]) -> float | None:
        """Make the pod's directory and volumes right, or bring their content up to date.

        Idempotent, also over what an earlier agent made. Returns the Unix time at which to call again, if any.
        `say` takes what the call waits for, and the remedy. Until the teardown, `on_change` asks for another call.
        """

    async def attach(self, pod: Pod, container: Container, env: Mapping[str, str], config: pb.ContainerConfig) -> None:
        """Add the container's mounts and block devices to `config`. Containers of a pod may overlap in this."""

    def mount_statuses(self, pod: Pod, container: Container) -> list[VolumeMountStatus]:
        """The `volumeMounts` of the container's status."""

    async def tear_down(self, uid: str) -> None:
        """Undo all of the pod's volumes, from what is on disk and in the mount table alone."""

    async def remove(self, uid: str) -> None:
        """Tear down, then remove the pod's directory, never across a mount point."""


class Resources(Protocol):
    """Cgroups, CPUs, memory and devices. The calls that take a pod come only from its owner."""

    async def recover(self, found: Mapping[str, Observed]) -> None:
        """Once, before any other call: what the runtime holds, by pod UID."""

    def reserve(self, pod: Pod, *, adopted: bool) -> Rejection | None:
        """Part of admission, so without a wait. An `adopted` pod was admitted before, and is never refused."""

    def awaited(self, pod: Pod) -> Wait | None:
        """Why the pod cannot have its CPUs or devices yet, such as a plugin that has not registered."""

    async def set_up(self, pod: Pod) -> None:
        """Make the pod's cgroup, and put its reservations on disk. Idempotent. Raises BlockedError."""

    def in_progress(self, uid: str) -> list[Wait]:
        """The calls to drivers that `set_up` or `unprepare` is waiting for."""

    def health(self, pod: Pod, container: Container) -> list[ResourceStatus]:
        """The `allocatedResourcesStatus` of the container's status."""

    def fill_sandbox(self, pod: Pod, config: pb.PodSandboxConfig) -> None:
        """Set the cgroup parent, overhead and resources."""

    async def fill_container(self, pod: Pod, container: Container, config: pb.ContainerConfig) -> None:
        """Add resources, CPUs and devices with their env, mounts and annotations. Raises BlockedError."""

    async def resize(self, old: Pod, new: Pod, running: Sequence[Attempt], updated: Callable[[Attempt], None]) -> None:
        """Move the pod's cgroup and its running containers to `new`, in a safe order. Raises BlockedError.

        `updated` is called for each attempt as soon as it has its new size.
        """

    def is_missized(self, pod: Pod, attempt: Attempt) -> bool:
        """Whether the runtime shows the attempt with another size than its container asks for."""

    def oom_kills(self, pod: Pod) -> int:
        """How many processes in the pod's cgroup were killed for lack of memory. Only cgroup v2 counts them there."""

    def refuses_resize(self, old: Pod, new: Pod) -> str | None:
        """Why this node can never make the change, apart from its size."""

    def must_unprepare(self, uid: str) -> bool:
        """Whether the pod holds something that cannot be given back without a wait."""

    async def unprepare(self, uid: str) -> None:
        """Give that back, once nothing of the pod runs. Raises BlockedError."""

    def release(self, uid: str) -> None:
        """The pod has stopped for good: its CPUs and devices are free at once."""

    async def remove(self, uid: str) -> None:
        """Release, then remove the pod's cgroup with any process left in it."""

    async def known_pods(self) -> Iterable[str]:
        """The UIDs that have a cgroup or a reservation, so that orphans can be removed."""
