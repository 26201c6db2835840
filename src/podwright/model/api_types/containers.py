"""A container in a pod's spec."""

from typing import Literal, TypeAlias, TypedDict

from podwright.model.api_types.probes import Lifecycle, Probe
from podwright.model.api_types.security import SecurityContext

ResourcePart: TypeAlias = Literal["requests", "limits"]


class ObjectFieldSelector(TypedDict, total=False):
    apiVersion: str
    fieldPath: str


class ResourceFieldSelector(TypedDict, total=False):
    containerName: str
    resource: str
    divisor: str


class EnvReference(TypedDict, total=False):
    """Names a ConfigMap or a Secret, and for a single variable its key."""

    name: str
    key: str
    optional: bool


class EnvFromSource(TypedDict, total=False):
    prefix: str
    configMapRef: EnvReference
    secretRef: EnvReference


class FileKeySelector(TypedDict, total=False):
    volumeName: str
    path: str
    key: str
    optional: bool


class EnvVarSource(TypedDict, total=False):
    fieldRef: ObjectFieldSelector
    resourceFieldRef: ResourceFieldSelector
    configMapKeyRef: EnvReference
    secretKeyRef: EnvReference
    fileKeyRef: FileKeySelector


class EnvVar(TypedDict, total=False):
    name: str
    value: str
    valueFrom: EnvVarSource


class ContainerPort(TypedDict, total=False):
    name: str
    hostPort: int
    containerPort: int
    protocol: str
    hostIP: str


class ClaimReference(TypedDict, total=False):
    name: str
    request: str


class ResourceRequirements(TypedDict, total=False):
    claims: list[ClaimReference]
    limits: dict[str, str]
    requests: dict[str, str]


class ContainerResizePolicy(TypedDict, total=False):
    resourceName: str
    restartPolicy: str


class ContainerRestartRuleOnExitCodes(TypedDict, total=False):
    operator: str
    values: list[int]


class ContainerRestartRule(TypedDict, total=False):
    action: str
    exitCodes: ContainerRestartRuleOnExitCodes


class VolumeMount(TypedDict, total=False):
    name: str
    readOnly: bool
    recursiveReadOnly: str
    mountPath: str
    subPath: str
    mountPropagation: str
    subPathExpr: str
    bindMountOptions: list[str]


class VolumeDevice(TypedDict, total=False):
    name: str
    devicePath: str


class RawContainer(TypedDict, total=False):
    name: str
    image: str
    command: list[str]
    args: list[str]
    workingDir: str
    ports: list[ContainerPort]
    envFrom: list[EnvFromSource]
    env: list[EnvVar]
    resources: ResourceRequirements
    resizePolicy: list[ContainerResizePolicy]
    restartPolicy: str
    restartPolicyRules: list[ContainerRestartRule]
    volumeMounts: list[VolumeMount]
    volumeDevices: list[VolumeDevice]
    livenessProbe: Probe
    readinessProbe: Probe
    startupProbe: Probe
    lifecycle: Lifecycle
    terminationMessagePath: str
    terminationMessagePolicy: str
    imagePullPolicy: str
    securityContext: SecurityContext
    stdin: bool
    stdinOnce: bool
    tty: bool
    targetContainerName: str
