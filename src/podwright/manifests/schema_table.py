"""The schema of manifests, as data for `schema`: what it adds to that of Kubernetes 1.34, and the values of strings.

An entry is a type's name and its words; indented lines continue it. A field is `name[/GoName]:type`, then
`!` if it is required or `=value` for its default. `+Type` puts another type's fields inline. Before a type,
`*` means that absent differs from zero, `[]` a list and `{}` a map.
"""

# Types and fields that came after 1.34, up to the beta of 1.37. An entry for a type of `schema_1_34` adds to it.
# Such a field goes into a static pod's UID only if the manifest sets it and podwright acts on it.
LATER_STRUCTS = """
ClusterTrustBundleProjection user:*int64
ConfigMapVolumeSource defaultUser:*int64
DownwardAPIVolumeFile user:*int64
DownwardAPIVolumeSource defaultUser:*int64
EmptyDirVolumeSource mode:*int32
EvictionResponder name:string priority:*int32
GRPCAction mode:*GRPCProbeMode
HTTPGetAction protocol:*HTTPProtocol
KeyToPath user:*int64
PodCertificateProjection userAnnotations:{}string user:*int64
PodSchedulingGroup podGroupName:*string
PodSpec workloadRef:*WorkloadReference schedulingGroup:*PodSchedulingGroup evictionResponders:[]EvictionResponder
ProjectedVolumeSource defaultUser:*int64
SecretVolumeSource defaultUser:*int64
ServiceAccountTokenProjection user:*int64
VolumeMount bindMountOptions:[]string
WorkloadReference name:string podGroup:string podGroupReplicaKey:string
"""

# Named strings and the values that they may take. One with none listed takes any.
STRINGS = """
AppArmorProfileType RuntimeDefault Localhost Unconfined
AzureDataDiskCachingMode
AzureDataDiskKind
Capability
ContainerRestartPolicy Always OnFailure Never
ContainerRestartRuleAction Restart RestartAllContainers
ContainerRestartRuleOnExitCodesOperator In NotIn
DNSPolicy ClusterFirst ClusterFirstWithHostNet Default None
GRPCProbeMode Plaintext TLS
HTTPProtocol HTTP1 HTTP2
HostPathType DirectoryOrCreate Directory FileOrCreate File Socket CharDevice BlockDevice
MountPropagationMode None HostToContainer Bidirectional
NodeInclusionPolicy Honor Ignore
NodeSelectorOperator In NotIn Exists DoesNotExist Gt Lt
OSName linux windows
PersistentVolumeAccessMode ReadWriteOnce ReadOnlyMany ReadWriteMany ReadWriteOncePod
PersistentVolumeMode Filesystem Block
PodConditionType
PodFSGroupChangePolicy Always OnRootMismatch
PodSELinuxChangePolicy Recursive MountOption
PreemptionPolicy PreemptLowerPriority Never
ProcMountType Default Unmasked
Protocol TCP UDP SCTP
PullPolicy Always IfNotPresent Never
RecursiveReadOnlyMode Disabled IfPossible Enabled
ResourceName
ResourceResizeRestartPolicy NotRequired RestartContainer
RestartPolicy Always OnFailure Never
SeccompProfileType RuntimeDefault Localhost Unconfined
Signal
StorageMedium
SupplementalGroupsPolicy Merge Strict
TaintEffect NoSchedule PreferNoSchedule NoExecute
TerminationMessagePolicy File FallbackToLogsOnError
TolerationOperator Equal Exists Gt Lt
URIScheme HTTP HTTPS
UnsatisfiableConstraintAction DoNotSchedule ScheduleAnyway
types.UID
v1.LabelSelectorOperator In NotIn Exists DoesNotExist
v1.ManagedFieldsOperationType
"""
