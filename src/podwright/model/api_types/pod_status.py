"""The status of a pod and of its containers."""

from typing import TypedDict

from podwright.model.api_types.containers import ResourceRequirements
from podwright.model.api_types.meta import Condition


class ContainerStateWaiting(TypedDict, total=False):
    reason: str
    message: str


class ContainerStateRunning(TypedDict, total=False):
    startedAt: str


class ContainerStateTerminated(TypedDict, total=False):
    exitCode: int
    reason: str
    message: str
    startedAt: str | None
    finishedAt: str | None
    containerID: str


class ContainerState(TypedDict, total=False):
    waiting: ContainerStateWaiting
    running: ContainerStateRunning
    terminated: ContainerStateTerminated


class LinuxContainerUser(TypedDict, total=False):
    uid: int
    gid: int
    supplementalGroups: list[int]


class ContainerUser(TypedDict, total=False):
    linux: LinuxContainerUser


class VolumeMountStatus(TypedDict, total=False):
    name: str
    mountPath: str
    readOnly: bool
    recursiveReadOnly: str


class ResourceHealth(TypedDict, total=False):
    resourceID: str
    health: str
    message: str


class ResourceStatus(TypedDict, total=False):
    name: str
    resources: list[ResourceHealth]


class ContainerStatus(TypedDict, total=False):
    name: str
    containerID: str
    image: str
    imageID: str
    ready: bool
    started: bool
    restartCount: int
    state: ContainerState
    lastState: ContainerState
    resources: ResourceRequirements
    allocatedResources: dict[str, str]
    allocatedResourcesStatus: list[ResourceStatus]
    user: ContainerUser
    volumeMounts: list[VolumeMountStatus]


class IPEntry(TypedDict, total=False):
    ip: str


class PodResourceClaimStatus(TypedDict, total=False):
    name: str
    resourceClaimName: str


class ContainerExtendedResourceRequest(TypedDict, total=False):
    containerName: str
    resourceName: str
    requestName: str


class PodExtendedResourceClaimStatus(TypedDict, total=False):
    resourceClaimName: str
    requestMappings: list[ContainerExtendedResourceRequest]


class PodStatus(TypedDict, total=False):
    phase: str
    reason: str
    message: str
    qosClass: str
    resources: ResourceRequirements
    allocatedResources: dict[str, str]
    startTime: str
    observedGeneration: int
    hostIP: str
    hostIPs: list[IPEntry]
    podIP: str
    podIPs: list[IPEntry]
    conditions: list[Condition]
    initContainerStatuses: list[ContainerStatus]
    containerStatuses: list[ContainerStatus]
    ephemeralContainerStatuses: list[ContainerStatus]
    resourceClaimStatuses: list[PodResourceClaimStatus]
    extendedResourceClaimStatus: PodExtendedResourceClaimStatus
