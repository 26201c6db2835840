"""The one-word reasons in Events, conditions and statuses. Alerts and controllers match them, so they never change."""

import enum
from typing import NewType


class Reason(enum.StrEnum):
    # Why the node rejects a pod.
    EVICTED = "Evicted"
    APP_ARMOR = "AppArmor"
    NODE_AFFINITY = "NodeAffinity"
    NODE_PORTS = "NodePorts"
    NODE_SHUTDOWN = "NodeShutdown"
    POD_FEATURE_UNSUPPORTED = "PodFeatureUnsupported"
    POD_OS_NOT_SUPPORTED = "PodOSNotSupported"
    POD_OS_SELECTOR_NODE_LABEL_DOES_NOT_MATCH = "PodOSSelectorNodeLabelDoesNotMatch"
    SMT_ALIGNMENT_ERROR = "SMTAlignmentError"
    SUPPLEMENTAL_GROUPS_POLICY_NOT_SUPPORTED = "SupplementalGroupsPolicyNotSupported"
    SYSCTL_FORBIDDEN = "SysctlForbidden"
    TAINT_TOLERATION = "TaintToleration"
    UNEXPECTED_ADMISSION_ERROR = "UnexpectedAdmissionError"
    VOLUME_ATTACHMENT_LIMIT_EXCEEDED = "VolumeAttachmentLimitExceeded"

    # Why the node ends a pod.
    DEADLINE_EXCEEDED = "DeadlineExceeded"
    EXCEEDED_GRACE_PERIOD = "ExceededGracePeriod"
    PREEMPTING = "Preempting"
    TERMINATED = "Terminated"
    TERMINATION_BY_KUBELET = "TerminationByKubelet"

    # A pod's conditions, and its resize.
    CONTAINERS_NOT_INITIALIZED = "ContainersNotInitialized"
    CONTAINERS_NOT_READY = "ContainersNotReady"
    POD_COMPLETED = "PodCompleted"
    POD_FAILED = "PodFailed"
    RESTART_ALL_CONTAINERS_STARTED = "RestartAllContainersStarted"
    READINESS_GATES_NOT_READY = "ReadinessGatesNotReady"
    DEFERRED = "Deferred"
    INFEASIBLE = "Infeasible"
    RESIZE_COMPLETED = "ResizeCompleted"
    RESIZE_DEFERRED = "ResizeDeferred"
    RESIZE_ERROR = "ResizeError"
    RESIZE_INFEASIBLE = "ResizeInfeasible"
    RESIZE_STARTED = "ResizeStarted"

    # A pod's sandbox.
    DNS_CONFIG_FORMING = "DNSConfigForming"
    FAILED_CREATE_POD_CONTAINER = "FailedCreatePodContainer"
    FAILED_CREATE_POD_SANDBOX = "FailedCreatePodSandBox"
    FAILED_KILL_POD = "FailedKillPod"
    FAILED_MAKE_POD_DATA_DIRECTORIES = "FailedMakePodDataDirectories"
    FAILED_SYNC = "FailedSync"
    MISSING_CLUSTER_DNS = "MissingClusterDNS"
    NETWORK_NOT_READY = "NetworkNotReady"
    SANDBOX_CHANGED = "SandboxChanged"

    # Why a container waits, or how it ended. A runtime may give other reasons for an end.
    COMPLETED = "Completed"
    CONTAINER_CREATING = "ContainerCreating"
    CONTAINER_STATUS_UNKNOWN = "ContainerStatusUnknown"
    CRASH_LOOP_BACK_OFF = "CrashLoopBackOff"
    CREATE_CONTAINER_CONFIG_ERROR = "CreateContainerConfigError"
    CREATE_CONTAINER_ERROR = "CreateContainerError"
    ERROR = "Error"
    OOM_KILLED = "OOMKilled"
    POD_INITIALIZING = "PodInitializing"
    RESTARTING_ALL_CONTAINERS = "RestartingAllContainers"
    RUN_CONTAINER_ERROR = "RunContainerError"
    START_ERROR = "StartError"

    # A container's Events.
    BACK_OFF = "BackOff"
    CREATED = "Created"
    FAILED = "Failed"
    FAILED_POST_START_HOOK = "FailedPostStartHook"
    FAILED_PRE_STOP_HOOK = "FailedPreStopHook"
    KILLING = "Killing"
    LIFECYCLE_HTTP_FALLBACK = "LifecycleHTTPFallback"
    PROBE_WARNING = "ProbeWarning"
    STARTED = "Started"
    UNHEALTHY = "Unhealthy"

    # Images.
    ERR_IMAGE_NEVER_PULL = "ErrImageNeverPull"
    ERR_IMAGE_PULL = "ErrImagePull"
    FAILED_TO_RETRIEVE_IMAGE_PULL_SECRET = "FailedToRetrieveImagePullSecret"
    FREE_DISK_SPACE_FAILED = "FreeDiskSpaceFailed"
    IMAGE_GC_FAILED = "ImageGCFailed"
    IMAGE_INSPECT_ERROR = "ImageInspectError"
    IMAGE_PULL_BACK_OFF = "ImagePullBackOff"
    INSPECT_FAILED = "InspectFailed"
    INVALID_DISK_CAPACITY = "InvalidDiskCapacity"
    INVALID_IMAGE_NAME = "InvalidImageName"
    PULLED = "Pulled"
    PULLING = "Pulling"

    # Volumes.
    CERTIFICATE_EXPIRED = "CertificateExpired"
    CERTIFICATE_OVERDUE_FOR_REFRESH = "CertificateOverdueForRefresh"
    DENIED = "Denied"
    FAILED_MAP_VOLUME = "FailedMapVolume"
    FAILED_MOUNT = "FailedMount"
    FAILED_UNMOUNT = "FailedUnMount"
    FILE_SYSTEM_RESIZE_SUCCESSFUL = "FileSystemResizeSuccessful"
    VOLUME_RESIZE_FAILED = "VolumeResizeFailed"

    # The Node's Events.
    EVICTION_THRESHOLD_MET = "EvictionThresholdMet"
    FAILED_NODE_ALLOCATABLE_ENFORCEMENT = "FailedNodeAllocatableEnforcement"
    NODE_ALLOCATABLE_ENFORCED = "NodeAllocatableEnforced"
    NODE_HAS_DISK_PRESSURE = "NodeHasDiskPressure"
    NODE_HAS_INSUFFICIENT_MEMORY = "NodeHasInsufficientMemory"
    NODE_HAS_INSUFFICIENT_PID = "NodeHasInsufficientPID"
    NODE_HAS_NO_DISK_PRESSURE = "NodeHasNoDiskPressure"
    NODE_HAS_SUFFICIENT_MEMORY = "NodeHasSufficientMemory"
    NODE_HAS_SUFFICIENT_PID = "NodeHasSufficientPID"
    NODE_NOT_READY = "NodeNotReady"
    NODE_NOT_SCHEDULABLE = "NodeNotSchedulable"
    NODE_READY = "NodeReady"
    NODE_SCHEDULABLE = "NodeSchedulable"
    REBOOTED = "Rebooted"
    SHUTDOWN = "Shutdown"
    STARTING = "Starting"

    # podwright's own, for what the Go kubelet does not report.
    CHECKPOINT_SET_ASIDE = "CheckpointSetAside"
    CSI_DRIVER_REFUSED = "CSIDriverRefused"
    CSI_DRIVER_TOPOLOGY_CONFLICT = "CSIDriverTopologyConflict"
    DEVICE_PLUGIN_NOT_READY = "DevicePluginNotReady"
    DEVICE_PLUGIN_REFUSED = "DevicePluginRefused"
    DEVICE_PLUGIN_SILENT = "DevicePluginSilent"
    FAILED_CHECKPOINT = "FailedCheckpoint"
    FAILED_DEVICE_ALLOCATION = "FailedDeviceAllocation"
    FAILED_FS_GROUP = "FailedFSGroup"
    FAILED_UPDATE_CPUSET = "FailedUpdateCPUSet"
    IN_PROGRESS = "InProgress"
    INTERRUPTED = "Interrupted"
    NO_EXCLUSIVE_CPUS = "NoExclusiveCPUs"
    STILL_WAITING = "StillWaiting"
    UNSUPPORTED_FIELD = "UnsupportedField"
    UNSUPPORTED_POD_SPEC = "UnsupportedPodSpec"
    VOLUME_DATA_KEPT = "VolumeDataKept"
    WAITING_FOR_CPUS = "WaitingForCPUs"
    WAITING_FOR_PREDECESSOR = "WaitingForPredecessor"
    WAITING_FOR_ROOM = "WaitingForRoom"


# Why a pod that does not fit is rejected, such as OutOfcpu. The enum cannot hold these, as any resource may be named.
OutOfResource = NewType("OutOfResource", str)
