"""Claims, PersistentVolumes and the objects of CSI."""

from typing import TypedDict

from podwright.model.api_types.meta import ApiObject, Condition, ObjectReference
from podwright.model.api_types.scheduling import NodeSelector
from podwright.model.api_types.volumes import (
    ContentSource,
    CSIVolumeSource,
    EmptyDirVolumeSource,
    FCVolumeSource,
    FlexVolumeSource,
    HostPathVolumeSource,
    ImageVolumeSource,
    ISCSIVolumeSource,
    NFSVolumeSource,
)


class ClaimSpec(TypedDict, total=False):
    volumeName: str


class ClaimStatus(TypedDict, total=False):
    phase: str
    capacity: dict[str, str]
    conditions: list[Condition]
    allocatedResourceStatuses: dict[str, str]


class PersistentVolumeClaim(ApiObject, total=False):
    spec: ClaimSpec
    status: ClaimStatus


class CSIPersistentVolumeSource(CSIVolumeSource, total=False):
    volumeHandle: str
    nodeStageSecretRef: ObjectReference
    nodeExpandSecretRef: ObjectReference


class VolumeSource(
    CSIPersistentVolumeSource,
    ContentSource,
    EmptyDirVolumeSource,
    FCVolumeSource,
    FlexVolumeSource,
    HostPathVolumeSource,
    ImageVolumeSource,
    ISCSIVolumeSource,
    NFSVolumeSource,
    total=False,
):
    """The source of a volume of any kind, from a pod or from a PersistentVolume."""


class VolumeNodeAffinity(TypedDict, total=False):
    required: NodeSelector


class PersistentVolumeSpec(TypedDict, total=False):
    accessModes: list[str]
    capacity: dict[str, str]
    claimRef: ObjectReference
    mountOptions: list[str]
    nodeAffinity: VolumeNodeAffinity
    volumeMode: str


class PersistentVolume(ApiObject, total=False):
    spec: PersistentVolumeSpec


class AttachError(TypedDict, total=False):
    message: str
    errorCode: int


class VolumeAttachmentStatus(TypedDict, total=False):
    attached: bool
    attachError: AttachError
    attachmentMetadata: dict[str, str]


class VolumeAttachment(ApiObject, total=False):
    status: VolumeAttachmentStatus


class TokenRequest(TypedDict, total=False):
    audience: str
    expirationSeconds: int


class CSIDriverSpec(TypedDict, total=False):
    attachRequired: bool
    fsGroupPolicy: str
    nodeAllocatableUpdatePeriodSeconds: int
    podInfoOnMount: bool
    requiresRepublish: bool
    seLinuxMount: bool
    serviceAccountTokenInSecrets: bool
    tokenRequests: list[TokenRequest]
    volumeLifecycleModes: list[str]


class CSIDriver(ApiObject, total=False):
    spec: CSIDriverSpec


class VolumeNodeResources(TypedDict, total=False):
    count: int


class CSINodeDriver(TypedDict, total=False):
    name: str
    nodeID: str
    topologyKeys: list[str]
    allocatable: VolumeNodeResources


class CSINodeSpec(TypedDict, total=False):
    drivers: list[CSINodeDriver]


class CSINode(ApiObject, total=False):
    spec: CSINodeSpec
