"""A Pod and its spec."""

from typing import TypedDict

from podwright.model.api_types.containers import RawContainer, ResourceRequirements
from podwright.model.api_types.meta import ApiObject, ObjectReference
from podwright.model.api_types.pod_status import PodStatus
from podwright.model.api_types.scheduling import Affinity, Toleration
from podwright.model.api_types.security import PodSecurityContext
from podwright.model.api_types.volumes import Volume


class HostAlias(TypedDict, total=False):
    ip: str
    hostnames: list[str]


class PodDNSConfigOption(TypedDict, total=False):
    name: str
    value: str


class PodDNSConfig(TypedDict, total=False):
    nameservers: list[str]
    searches: list[str]
    options: list[PodDNSConfigOption]


class PodOS(TypedDict, total=False):
    name: str


class PodReadinessGate(TypedDict, total=False):
    conditionType: str


class PodResourceClaim(TypedDict, total=False):
    name: str
    resourceClaimName: str
    resourceClaimTemplateName: str


class PodSpec(TypedDict, total=False):
    volumes: list[Volume]
    initContainers: list[RawContainer]
    containers: list[RawContainer]
    ephemeralContainers: list[RawContainer]
    restartPolicy: str
    terminationGracePeriodSeconds: int
    activeDeadlineSeconds: int
    dnsPolicy: str
    nodeSelector: dict[str, str]
    serviceAccountName: str
    automountServiceAccountToken: bool
    nodeName: str
    securityContext: PodSecurityContext
    imagePullSecrets: list[ObjectReference]
    hostname: str
    subdomain: str
    setHostnameAsFQDN: bool
    affinity: Affinity
    tolerations: list[Toleration]
    hostAliases: list[HostAlias]
    priorityClassName: str
    priority: int
    dnsConfig: PodDNSConfig
    readinessGates: list[PodReadinessGate]
    runtimeClassName: str
    overhead: dict[str, str]
    enableServiceLinks: bool
    os: PodOS
    resourceClaims: list[PodResourceClaim]
    resources: ResourceRequirements
    hostnameOverride: str
    serviceAccount: str
    hostNetwork: bool
    hostPID: bool
    hostIPC: bool
    shareProcessNamespace: bool
    hostUsers: bool


class RawPod(ApiObject, total=False):
    spec: PodSpec
    status: PodStatus
