"""What podwright does with each field of a pod's spec: the source of its warnings and of the docs' table."""

import enum
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from podwright.manifests.problems import FieldPath, format_path
from podwright.manifests.schema import FIELDS
from podwright.model.objects import Obj


class State(enum.Enum):
    DONE = "done"
    DIFFERENT = "different"
    MISSING = "missing"
    ELSEWHERE = "not the node's business"


class Row(msgspec.Struct, frozen=True):
    """Fields of one type that share a state. What is missing or elsewhere is so with all that it holds."""

    struct: str
    names: str
    state: State = State.DONE
    note: str = ""


_DIFFERENT, _MISSING, _ELSEWHERE = State.DIFFERENT, State.MISSING, State.ELSEWHERE
_LOCAL = "On a standalone node the object comes from the manifest files. In a cluster a static pod cannot use it."
_CLUSTER = "Needs a cluster."
_UNTRIED = "It is passed to the runtime. SELinux has never been tried on a host that enforces it."
_NO_GATE = "Needs no feature gate."
_FROM_1_37 = "[New in 1.37](#fields-of-137)."
_NOT_FOR_DRIVER = "No kubelet passes it to the CSI driver."
_LINUX = "podwright runs Linux containers only."

ROWS = (
    Row("PodSpec", "containers initContainers ephemeralContainers volumes restartPolicy activeDeadlineSeconds"),
    Row("PodSpec", "terminationGracePeriodSeconds readinessGates resources overhead runtimeClassName os"),
    Row("PodSpec", "hostNetwork hostPID hostIPC shareProcessNamespace securityContext"),
    Row("PodSpec", "imagePullSecrets", _DIFFERENT, _LOCAL),
    Row("PodSpec", "hostname subdomain setHostnameAsFQDN hostAliases dnsPolicy dnsConfig enableServiceLinks"),
    Row("PodSpec", "nodeName nodeSelector affinity tolerations priority priorityClassName"),
    Row("PodSpec", "serviceAccountName serviceAccount"),
    Row("PodSpec", "hostnameOverride", _DIFFERENT, _NO_GATE),
    Row("PodSpec", "hostUsers"),
    Row("PodSpec", "resourceClaims"),
    Row("PodResourceClaim", "name resourceClaimName resourceClaimTemplateName"),
    Row("PodSpec", "schedulerName schedulingGates preemptionPolicy", _ELSEWHERE, "For the scheduler."),
    Row("PodSpec", "topologySpreadConstraints workloadRef schedulingGroup", _ELSEWHERE, "For the scheduler."),
    Row("PodSpec", "evictionResponders", _ELSEWHERE, "For the controllers of eviction requests."),
    Row("PodSpec", "automountServiceAccountToken", _ELSEWHERE, "The API server turns it into a volume."),
    Row("PodOS", "name"),
    Row("PodReadinessGate", "conditionType"),
    Row("LocalObjectReference", "name"),
    Row("HostAlias", "ip hostnames"),
    Row("PodDNSConfig", "nameservers searches options"),
    Row("PodDNSConfigOption", "name value"),
    Row("Toleration", "key operator value effect"),
    Row("Toleration", "tolerationSeconds", _ELSEWHERE, "For the controller manager."),
    Row("Affinity", "nodeAffinity"),
    Row("Affinity", "podAffinity podAntiAffinity", _ELSEWHERE, "For the scheduler."),
    Row("NodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"),
    Row("NodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution", _ELSEWHERE, "For the scheduler."),
    Row("NodeSelector", "nodeSelectorTerms"),
    Row("NodeSelectorTerm", "matchExpressions matchFields"),
    Row("NodeSelectorRequirement", "key operator values"),
    Row("PodSecurityContext", "runAsUser runAsGroup runAsNonRoot supplementalGroups"),
    Row("PodSecurityContext", "fsGroup fsGroupChangePolicy sysctls seccompProfile"),
    Row(
        "PodSecurityContext",
        "supplementalGroupsPolicy",
        note="A pod that says Strict is rejected unless the runtime reports that it can enforce that.",
    ),
    Row("PodSecurityContext", "seLinuxOptions", note=_UNTRIED),
    Row("PodSecurityContext", "appArmorProfile", note=_UNTRIED),
    Row("PodSecurityContext", "seLinuxChangePolicy", note="It has never been tried on a host that has SELinux."),
    Row("PodSecurityContext", "windowsOptions", _MISSING, _LINUX),
    Row("Sysctl", "name value"),
    Row(
        "Container",
        "name image imagePullPolicy command args workingDir env envFrom ports stdin stdinOnce tty",
    ),
    Row("Container", "resources resizePolicy volumeMounts volumeDevices securityContext lifecycle"),
    Row("Container", "livenessProbe terminationMessagePath terminationMessagePolicy"),
    Row("Container", "startupProbe readinessProbe", _DIFFERENT, "Also tried early, where only a success counts."),
    Row(
        "Container",
        "restartPolicy restartPolicyRules",
        _DIFFERENT,
        "Any container may set them with no feature gate.",
    ),
    Row("EphemeralContainer", "targetContainerName", note="Its other fields are those of a container."),
    Row("ContainerRestartRule", "exitCodes"),
    Row("ContainerRestartRule", "action"),
    Row("ContainerRestartRuleOnExitCodes", "operator values"),
    Row("ContainerPort", "name containerPort hostPort hostIP protocol"),
    Row("ContainerResizePolicy", "resourceName restartPolicy"),
    Row("ResourceRequirements", "requests limits"),
    Row("ResourceRequirements", "claims"),
    Row("ResourceClaim", "name request"),
    Row("EnvVar", "name value valueFrom"),
    Row("EnvVarSource", "fieldRef resourceFieldRef"),
    Row("EnvVarSource", "configMapKeyRef secretKeyRef", _DIFFERENT, _LOCAL),
    Row("EnvVarSource", "fileKeyRef"),
    Row("FileKeySelector", "volumeName path key optional"),
    Row("EnvFromSource", "prefix"),
    Row("EnvFromSource", "configMapRef secretRef", _DIFFERENT, _LOCAL),
    Row("ConfigMapEnvSource", "name optional"),
    Row("SecretEnvSource", "name optional"),
    Row("ConfigMapKeySelector", "name key optional"),
    Row("SecretKeySelector", "name key optional"),
    Row("ObjectFieldSelector", "apiVersion fieldPath"),
    Row("ResourceFieldSelector", "containerName resource divisor"),
    Row("Probe", "exec httpGet tcpSocket grpc initialDelaySeconds timeoutSeconds periodSeconds"),
    Row("Probe", "successThreshold failureThreshold terminationGracePeriodSeconds"),
    Row("ExecAction", "command"),
    Row("HTTPGetAction", "scheme host port path httpHeaders"),
    Row("HTTPGetAction", "protocol", _DIFFERENT, _FROM_1_37),
    Row("HTTPHeader", "name value"),
    Row("TCPSocketAction", "host port"),
    Row("GRPCAction", "port service"),
    Row("GRPCAction", "mode", _DIFFERENT, _FROM_1_37),
    Row("Lifecycle", "postStart preStop"),
    Row("Lifecycle", "stopSignal", _DIFFERENT, f"{_NO_GATE} The runtime must support it; containerd 1.6 ignores it."),
    Row("LifecycleHandler", "exec httpGet sleep"),
    Row("LifecycleHandler", "tcpSocket", _MISSING, "No kubelet runs such a hook; use exec, httpGet or sleep."),
    Row("SleepAction", "seconds"),
    Row(
        "SecurityContext",
        "runAsUser runAsGroup runAsNonRoot capabilities privileged allowPrivilegeEscalation",
    ),
    Row("SecurityContext", "readOnlyRootFilesystem seccompProfile"),
    Row("SecurityContext", "procMount", note="An API server allows Unmasked only with `hostUsers: false`."),
    Row("SecurityContext", "seLinuxOptions", note=_UNTRIED),
    Row("SecurityContext", "appArmorProfile", note=_UNTRIED),
    Row("SecurityContext", "windowsOptions", _MISSING, _LINUX),
    Row("Capabilities", "add drop"),
    Row("SeccompProfile", "type localhostProfile"),
    Row("AppArmorProfile", "type localhostProfile"),
    Row("SELinuxOptions", "user role type level"),
    Row("VolumeMount", "name mountPath readOnly subPath subPathExpr mountPropagation"),
    Row("VolumeMount", "recursiveReadOnly", note="Needs a runtime that reports it, and has never been tried on one."),
    Row("VolumeMount", "bindMountOptions", _DIFFERENT, _FROM_1_37),
    Row("VolumeDevice", "name devicePath"),
    Row("Volume", "name emptyDir hostPath downwardAPI projected csi"),
    Row(
        "Volume", "persistentVolumeClaim ephemeral", note="In a cluster, or in a [workload](workloads.md) without one."
    ),
    Row("Volume", "configMap secret", _DIFFERENT, _LOCAL),
    Row("Volume", "nfs iscsi fc flexVolume"),
    Row("Volume", "image", note="Needs containerd 2.1 or CRI-O 1.31, and with a subPath 2.2 or 1.33."),
    Row(
        "Volume",
        "awsElasticBlockStore azureDisk azureFile cinder gcePersistentDisk portworxVolume vsphereVolume",
        note="Needs the CSI driver of that storage.",
    ),
    Row(
        "Volume",
        "cephfs flocker glusterfs photonPersistentDisk quobyte rbd scaleIO storageos",
        _MISSING,
        "Kubernetes has removed it; use the storage's CSI driver, or mount it on the host and use hostPath.",
    ),
    Row("Volume", "gitRepo", _MISSING, "Clone into an emptyDir from an init container."),
    Row("EmptyDirVolumeSource", "medium sizeLimit"),
    Row("EmptyDirVolumeSource", "mode", _DIFFERENT, _FROM_1_37),
    Row("HostPathVolumeSource", "path type"),
    Row("ConfigMapVolumeSource", "name items defaultMode optional"),
    Row("SecretVolumeSource", "secretName items defaultMode optional"),
    Row("KeyToPath", "key path mode"),
    Row("DownwardAPIVolumeSource", "items defaultMode"),
    Row("DownwardAPIVolumeFile", "path fieldRef resourceFieldRef mode"),
    Row("ProjectedVolumeSource", "sources defaultMode"),
    Row("VolumeProjection", "downwardAPI"),
    Row("VolumeProjection", "serviceAccountToken clusterTrustBundle podCertificate", note=_CLUSTER),
    Row("VolumeProjection", "configMap secret", _DIFFERENT, _LOCAL),
    Row("ConfigMapProjection", "name items optional"),
    Row("SecretProjection", "name items optional"),
    Row("DownwardAPIProjection", "items"),
    Row("ServiceAccountTokenProjection", "audience expirationSeconds path"),
    *(
        Row(f"{kind}VolumeSource", "defaultUser", _DIFFERENT, _FROM_1_37)
        for kind in ("ConfigMap", "Secret", "DownwardAPI", "Projected")
    ),
    Row("KeyToPath", "user", _DIFFERENT, _FROM_1_37),
    Row("DownwardAPIVolumeFile", "user", _DIFFERENT, _FROM_1_37),
    Row("ClusterTrustBundleProjection", "name signerName labelSelector optional path"),
    Row("v1.LabelSelector", "matchLabels matchExpressions"),
    Row("v1.LabelSelectorRequirement", "key operator values"),
    Row("PodCertificateProjection", "signerName keyType maxExpirationSeconds userAnnotations"),
    Row("PodCertificateProjection", "credentialBundlePath keyPath certificateChainPath"),
    *(
        Row(f"{kind}Projection", "user", _DIFFERENT, _FROM_1_37)
        for kind in ("ServiceAccountToken", "ClusterTrustBundle", "PodCertificate")
    ),
    Row("ImageVolumeSource", "reference pullPolicy"),
    Row("NFSVolumeSource", "server path readOnly"),
    Row("ISCSIVolumeSource", "targetPortal portals iqn lun iscsiInterface initiatorName fsType readOnly"),
    Row("ISCSIVolumeSource", "chapAuthDiscovery chapAuthSession secretRef"),
    Row("FCVolumeSource", "targetWWNs lun wwids fsType readOnly"),
    Row("FlexVolumeSource", "driver options secretRef fsType readOnly"),
    Row("AWSElasticBlockStoreVolumeSource", "volumeID partition fsType readOnly"),
    Row("AzureDiskVolumeSource", "diskURI kind cachingMode fsType readOnly"),
    Row("AzureDiskVolumeSource", "diskName", _ELSEWHERE, _NOT_FOR_DRIVER),
    Row("AzureFileVolumeSource", "secretName shareName readOnly"),
    Row("CinderVolumeSource", "volumeID fsType readOnly"),
    Row("CinderVolumeSource", "secretRef", _ELSEWHERE, _NOT_FOR_DRIVER),
    Row("GCEPersistentDiskVolumeSource", "pdName partition fsType readOnly"),
    Row("PortworxVolumeSource", "volumeID fsType readOnly"),
    Row("VsphereVirtualDiskVolumeSource", "volumePath storagePolicyName fsType"),
    Row("VsphereVirtualDiskVolumeSource", "storagePolicyID", _ELSEWHERE, _NOT_FOR_DRIVER),
    Row("PersistentVolumeClaimVolumeSource", "claimName readOnly"),
    Row("EphemeralVolumeSource", "volumeClaimTemplate", _ELSEWHERE, "The controller manager makes the claim."),
    Row("CSIVolumeSource", "driver readOnly fsType volumeAttributes nodePublishSecretRef"),
)

_BY_FIELD = {(row.struct, name): row for row in ROWS for name in row.names.split()}


def row_of(struct: str, name: str) -> Row | None:
    if struct == "EphemeralContainer" and name in FIELDS["Container"]:
        struct = "Container"
    return _BY_FIELD.get((struct, name))


def unsupported(pod: Mapping[str, Any]) -> list[str]:
    """A warning for each field of a pod, from any source, that podwright does not act on."""
    return [f"{format_path(path)}: {message}; {remedy}" for path, message, remedy in find_unsupported(pod)]


def find_unsupported(pod: Mapping[str, Any]) -> Iterator[tuple[FieldPath, str, str]]:
    """The field, the message and the remedy of each such warning."""
    return _find("PodSpec", pod.get("spec") or {}, ("spec",))


def _find(struct: str, obj: Obj, path: FieldPath) -> Iterator[tuple[FieldPath, str, str]]:
    for name, value in obj.items():
        if value is None or value == []:
            continue
        row, at = row_of(struct, name), (*path, name)
        if row is None:
            yield at, "is unknown to podwright and ignored", "remove it, or upgrade podwright"
        elif row.state is State.MISSING:
            yield at, "is not supported by podwright", row.note[0].lower() + row.note[1:].rstrip(".")
        elif row.state is not State.ELSEWHERE and (inner := FIELDS[struct][name].type) in FIELDS:
            if isinstance(value, list):
                for index, item in enumerate(value):
                    yield from _find(inner, item, (*at, index))
            else:
                yield from _find(inner, value, at)


def render_markdown() -> str:
    """The table of pod fields for docs/compatibility.md, under the type names of the API reference."""
    merged: dict[tuple[str, State, str], list[str]] = {}
    for row in ROWS:
        merged.setdefault((row.struct, row.state, row.note), []).extend(row.names.split())
    lines = ["| Type | Fields | State | Note |", "|---|---|---|---|"]
    for (struct, state, note), names in merged.items():
        lines.append(f"| {struct} | {', '.join(f'`{name}`' for name in names)} | {state.value} | {note} |")
    return "\n".join(lines) + "\n"
