"""The volumes in a pod's spec."""

from typing import TypedDict

from podwright.model.api_types.containers import ObjectFieldSelector, ResourceFieldSelector
from podwright.model.api_types.meta import ObjectReference
from podwright.model.api_types.scheduling import LabelSelector


class HostPathVolumeSource(TypedDict, total=False):
    path: str
    type: str


class EmptyDirVolumeSource(TypedDict, total=False):
    medium: str
    sizeLimit: str
    mode: int


class NFSVolumeSource(TypedDict, total=False):
    server: str
    path: str
    readOnly: bool


class ISCSIVolumeSource(TypedDict, total=False):
    targetPortal: str
    portals: list[str]
    iqn: str
    lun: int
    iscsiInterface: str
    initiatorName: str
    chapAuthDiscovery: bool
    chapAuthSession: bool
    secretRef: ObjectReference
    fsType: str
    readOnly: bool


class FCVolumeSource(TypedDict, total=False):
    targetWWNs: list[str]
    lun: int
    wwids: list[str]
    fsType: str
    readOnly: bool


class FlexVolumeSource(TypedDict, total=False):
    driver: str
    options: dict[str, str]
    secretRef: ObjectReference
    fsType: str
    readOnly: bool


class ImageVolumeSource(TypedDict, total=False):
    reference: str
    pullPolicy: str


class CSIVolumeSource(TypedDict, total=False):
    driver: str
    readOnly: bool
    fsType: str
    volumeAttributes: dict[str, str]
    nodePublishSecretRef: ObjectReference


class PersistentVolumeClaimVolumeSource(TypedDict, total=False):
    claimName: str
    readOnly: bool


class ContentItem(TypedDict, total=False):
    """One file, from a key of an object or from the downward API."""

    key: str
    path: str
    mode: int
    user: int
    fieldRef: ObjectFieldSelector
    resourceFieldRef: ResourceFieldSelector


class ContentSource(TypedDict, total=False):
    """A configMap, secret, downwardAPI or projected volume, or one source of a projected volume."""

    name: str
    secretName: str
    optional: bool
    items: list[ContentItem]
    defaultMode: int
    defaultUser: int
    user: int
    sources: list["VolumeProjection"]
    audience: str
    expirationSeconds: int
    path: str
    signerName: str
    labelSelector: LabelSelector
    keyType: str
    maxExpirationSeconds: int
    userAnnotations: dict[str, str]
    credentialBundlePath: str
    keyPath: str
    certificateChainPath: str


class VolumeProjection(TypedDict, total=False):
    secret: ContentSource
    downwardAPI: ContentSource
    configMap: ContentSource
    serviceAccountToken: ContentSource
    clusterTrustBundle: ContentSource
    podCertificate: ContentSource


class Volume(TypedDict, total=False):
    name: str
    hostPath: HostPathVolumeSource
    emptyDir: EmptyDirVolumeSource
    secret: ContentSource
    nfs: NFSVolumeSource
    persistentVolumeClaim: PersistentVolumeClaimVolumeSource
    downwardAPI: ContentSource
    configMap: ContentSource
    projected: ContentSource
    csi: CSIVolumeSource
    iscsi: ISCSIVolumeSource
    fc: FCVolumeSource
    flexVolume: FlexVolumeSource
    image: ImageVolumeSource
