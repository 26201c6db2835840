"""What differs between Kubernetes versions, and what each feature gate does in podwright.

podwright has one behaviour, that of the newest version that could be checked. The code and the manual both
take their facts from the tables here. The history of each flag, field and gate is in knowledge.toml.
"""

from collections.abc import Mapping

import msgspec


class Version(msgspec.Struct, frozen=True):
    minor: int  # 34 is Kubernetes 1.34.
    api_server: bool = False  # podwright can be a node of such a cluster.
    same_static_uids: bool = False  # podwright knows the UIDs that its Go kubelet gives to static pods.
    binary: bool = True  # The tests hold knowledge.toml against its Go kubelet. Otherwise that rests on documents.


VERSIONS = (  # Each can be the target of `podwright upgrade`.
    Version(23),
    Version(24),
    Version(25),
    Version(26, binary=False),
    Version(27, binary=False),
    Version(28, binary=False),
    Version(29),
    Version(30),
    Version(31, api_server=True, same_static_uids=True),
    Version(32, api_server=True, same_static_uids=True),
    Version(33, api_server=True, same_static_uids=True),
    Version(34, api_server=True, same_static_uids=True),
    Version(35, api_server=True, same_static_uids=True, binary=False),
    Version(36, api_server=True, same_static_uids=True, binary=False),
    Version(37, api_server=True, binary=False),
    Version(38, api_server=True, binary=False),
)
OLDEST_MINOR, NEWEST_MINOR = VERSIONS[0].minor, VERSIONS[-1].minor
LAST_RELEASE_SEEN = 37  # Of a later version, only the plans that this one announces are known.
MINORS_WITH_BINARY = frozenset(version.minor for version in VERSIONS if version.binary)
SERVER_MINORS = tuple(version.minor for version in VERSIONS if version.api_server)
FOLLOWED_MINOR = 36  # The newest that podwright reports unless it is told to. See `skew`.
DEFAULT_MINOR = 34  # What it reports while nothing says which version is wanted.


class Gate(msgspec.Struct, frozen=True):
    on: bool  # What podwright does, unless the gate is a switch and is set.
    note: str = ""
    is_switch: bool = False


def _always(names: str) -> dict[str, Gate]:
    return dict.fromkeys(names.split(), Gate(True))


def _never(names: str, note: str) -> dict[str, Gate]:
    return dict.fromkeys(names.split(), Gate(False, note))


GATES: Mapping[str, Gate] = {  # Any other gate has no effect.
    "AllowDNSOnlyNodeCSR": Gate(False, "Ask for a serving certificate before the Node has an IP address.", True),
    "ComponentFlagz": Gate(True, "Serve `/flagz`.", True),
    "ComponentStatusz": Gate(True, "Serve `/statusz`.", True),
    "ContainerCheckpoint": Gate(True, "Serve `/checkpoint`.", True),
    "ExtendWebSocketsToKubelet": Gate(True, "Serve `v5.channel.k8s.io` and tunnelled SPDY on any runtime.", True),
    "HugepageAwareEviction": Gate(True, "Huge pages do not count towards `memory.available`.", True),
    "KubeletEnsureSecretPulledImages": Gate(
        True, "A private image on the node serves only pods that could pull it.", True
    ),
    "MemoryQoS": Gate(True, "Protect and throttle memory as configured. Setting it also throttles at 0.9.", True),
    "KubeletFineGrainedAuthz": Gate(True, "Also authorize by `nodes/configz`, `nodes/healthz` and `nodes/pods`.", True),
    "PodsAPI": Gate(True, "Serve the [Pods API](api.md#the-pods-api).", True),
    **_always("KubeletPSI KubeletTracing NodeLogQuery"),
    "SELinuxMount": Gate(
        False, "Mount claims of every access mode with their pod's SELinux label, as 1.37 does.", True
    ),
    **_always("ClusterTrustBundleProjection PodCertificateRequest ImageVolume"),
    **_always("CSIServiceAccountTokenSecrets MutableCSINodeAllocatableCount"),
    **_always("SELinuxChangePolicy SELinuxMountReadWriteOncePod"),
    **_always("ContainerRestartRules ContainerStopSignals SidecarContainers KubeletCrashLoopBackOffMax"),
    **_always("ExecProbeTimeout PodLifecycleSleepAction PodLifecycleSleepActionAllowZero"),
    **_always("HostnameOverride RelaxedDNSSearchValidation RelaxedEnvironmentVariableValidation"),
    **_always("ProcMountType RecursiveReadOnlyMounts SupplementalGroupsPolicy"),
    **_always("PodObservedGenerationTracking PodReadyToStartContainersCondition DisableNodeKubeProxyVersion"),
    **_always("InPlacePodVerticalScaling PodLevelResources NodeSwap KubeletCgroupDriverFromCRI KubeletPodResourcesGet"),
    **_always("CPUManagerPolicyOptions CustomCPUCFSQuotaPeriod DisableCPUQuotaWithExclusiveCPUs"),
    **_always("ImageMaximumGCAge RecoverVolumeExpansionFailure SizeMemoryBackedVolumes PodLogsQuerySplitStreams"),
    **_always("GracefulNodeShutdown GracefulNodeShutdownBasedOnPodPriority SystemdWatchdog"),
    **_always("RotateKubeletServerCertificate ReloadKubeletServerCertificateFile"),
    **_always("DefaultPodSysctls EnvFiles RestartAllContainersOnContainerExits UserNamespacesSupport"),
    **_always("InPlacePodLevelResourcesVerticalScaling InPlacePodVerticalScalingInitContainers"),
    **_always("KubeletServiceAccountTokenForCredentialProviders PodLevelResourcesFixKubeletQOSClass"),
    **_always("NodeDeclaredFeatures ReloadKubeletClientCAFile TaintTolerationComparisonOperators"),
    **_always("AtomicWriteVolumeUserFields EmptyDirVolumeMode VolumeBindMountOptions"),
    **_always("GRPCContainerProbeTLS H2CContainerProbe"),
    **_never("InPlacePodVerticalScalingMemoryBackedVolumes", "A volume in memory is not resized."),
    **_always("DynamicResourceAllocation DRAExtendedResource KubeletPodResourcesDynamicResources"),
    **_never("DRANodeAllocatableResources", "A claim cannot provide CPU or memory."),
    **_never("DRAOptionalNodeOperations", "Every claim is prepared by its driver."),
    **_never("DRAWorkloadResourceClaims", "A claim must be reserved for the pod itself, and not for its PodGroup."),
    **_never("GitRepoVolumeDriver", "This kind of volume is missing."),
    **_never("ImageVolumeWithDigest", "A container's status does not give the digests of its image volumes."),
    **_always("MemoryManager TopologyManagerPolicyOptions"),
    **_never("QOSReserved", "No memory is set aside for higher QoS classes."),
    "ResourceHealthStatus": Gate(True, "Give the health of a container's devices in its status.", True),
    **_always("ResourceHealthStatusMessage"),
    **_never("UserNamespacesHostNetworkSupport", "A pod that needs this is rejected."),
}


def is_on(name: str, given: Mapping[str, bool]) -> bool:
    """Whether podwright does what a gate of the table stands for. `given` has the gates that were set."""
    gate = GATES[name]
    return given.get(name, gate.on) if gate.is_switch else gate.on


# The features that a Node can declare, each named after its gate. The scheduler keeps a pod that needs one off the
# other nodes, and the API server refuses a resize, or translates a stream, that a pod's node does not declare.
DECLARABLE_FEATURES = (
    "DRANodeAllocatableResources",
    "DRAOptionalNodeOperations",
    "ExtendWebSocketsToKubelet",
    "InPlacePodLevelResourcesVerticalScaling",
    "InPlacePodVerticalScalingInitContainers",
    "InPlacePodVerticalScalingMemoryBackedVolumes",
    "RestartAllContainersOnContainerExits",
    "UserNamespacesHostNetworkSupport",
    "VolumeBindMountOptions",
)


def declared_features(given: Mapping[str, bool], *, runtime_has_mount_options: bool = False) -> list[str]:
    """In order, as the API server requires."""
    lacking = () if runtime_has_mount_options else ("VolumeBindMountOptions",)
    return sorted(name for name in DECLARABLE_FEATURES if is_on(name, given) and name not in lacking)
