"""Kubelet settings that some versions refuse, as files of a node."""

from support.node_files import CONFIG, CONTAINERD, FLAGS, HEAD, flags_file

SHUTDOWN_OFF = "GracefulNodeShutdown: false"
DEPENDENTS_OFF = "GracefulNodeShutdownBasedOnPodPriority: false, WindowsGracefulNodeShutdown: false"
BACK_OFF = "crashLoopBackOff: {maxContainerRestartPeriod: 5m}\n"
STATIC = "cpuManagerPolicy: static\ncpuManagerPolicyOptions: "
NUMA = "topologyManagerPolicyOptions: {prefer-closest-numa-nodes: 'true'}\n"


def gates(text):
    return f"featureGates: {{{text}}}\n"


def case(minor, expected, config="", flags="", drop_in=None):
    files = {CONFIG: HEAD + config}
    if drop_in is not None:
        files["etc/k.d/10.conf"] = HEAD + drop_in
        flags += " --config-dir=/etc/k.d"
    return minor, files | {FLAGS: flags_file(f"--container-runtime-endpoint={CONTAINERD} {flags}")}, expected


CASES = {  # Each has a version, and a part of the error, or None if that kubelet starts.
    "dependencies do not count before 1.35": case(34, None, gates(SHUTDOWN_OFF)),
    "gates that are on by default need one that is off": case(
        35, "GracefulNodeShutdownBasedOnPodPriority=false,WindowsGracefulNodeShutdown=false", gates(SHUTDOWN_OFF)
    ),
    "they are off too": case(35, None, gates(f"{SHUTDOWN_OFF}, {DEPENDENTS_OFF}")),
    "a gate needs one that is off by default": case(
        35, "ClusterTrustBundle (by default) is off", gates("ClusterTrustBundleProjection: true")
    ),
    "a locked gate is removed before it is missed": case(35, None, gates("DynamicResourceAllocation: false")),
    "AllAlpha turns on a gate whose dependency is off": case(
        35, "GangScheduling (AllAlpha at /var/lib/kubelet/config.yaml:3)", gates("AllAlpha: true, GenericWorkload: no")
    ),
    "AllBeta turns a dependency off": case(
        35, "UserNamespacesSupport (AllBeta", gates("AllBeta: false, ProcMountType: true")
    ),
    "AllBeta turns the dependent gates off": case(35, None, gates(f"AllBeta: false, {SHUTDOWN_OFF}")),
    "every gate is on": case(35, None, flags="--feature-gates=AllAlpha=true,AllBeta=true"),
    "the flags must agree by themselves": case(
        35, "in one place", gates(DEPENDENTS_OFF), "--feature-gates=GracefulNodeShutdown=false"
    ),
    "a flag may turn the dependent gate off": case(
        35, None, gates("UserNamespacesSupport: false"), "--feature-gates=ProcMountType=false"
    ),
    "a flag cannot mend the file": case(
        35, "in one place", gates("UserNamespacesSupport: false"), "--feature-gates=UserNamespacesSupport=true"
    ),
    "repeated flags add up": case(
        35, None, flags="--feature-gates=UserNamespacesSupport=false --feature-gates=ProcMountType=false"
    ),
    "a drop-in cannot mend the file": case(35, "in one place", gates(SHUTDOWN_OFF), drop_in=gates(DEPENDENTS_OFF)),
    "a drop-in adds to the file": case(35, None, gates(DEPENDENTS_OFF), drop_in=gates(SHUTDOWN_OFF)),
    "a drop-in's null brings a default back": case(
        35,
        "ProcMountType (by default)",
        gates("UserNamespacesSupport: false, ProcMountType: false"),
        drop_in=gates("ProcMountType: null"),
    ),
    "a gate in quotes": case(34, "must be true or false", gates("MemoryQoS: 'true'")),
    "a field needs an alpha gate": case(34, "Set CustomCPUCFSQuotaPeriod=true", "cpuCFSQuotaPeriod: 50ms\n"),
    "so does its flag": case(24, "kubeadm-flags.env:1: cpuCFSQuotaPeriod", flags="--cpu-cfs-quota-period=50ms"),
    "a flag gives the gate": case(34, None, "cpuCFSQuotaPeriod: 50ms\n", "--feature-gates=AllAlpha=true"),
    "a default needs no gate": case(
        34, None, f"cpuCFSQuotaPeriod: 0.1s\nshutdownGracePeriod: 0s\n{gates(SHUTDOWN_OFF)}"
    ),
    "a drop-in takes the field away": case(34, None, BACK_OFF, drop_in="crashLoopBackOff: null\n"),
    "a field that the version does not read": case(31, None, BACK_OFF),
    "this field needs its gate even at the default": case(32, "KubeletCrashLoopBackOffMax", BACK_OFF),
    "the gate has come on by default": case(35, None, BACK_OFF),
    "the gate is not yet on by default": case(29, "Set ImageMaximumGCAge=true", "imageMaximumGCAge: 1h\n"),
    "AllBeta turns a field's gate off": case(
        30, "RotateKubeletServerCertificate (AllBeta", f"serverTLSBootstrap: true\n{gates('AllBeta: false')}"
    ),
    "the gate has gone": case(33, None, "seccompDefault: true\ntopologyManagerPolicy: restricted\n"),
    "swap before 1.30": case(29, "Set NodeSwap=true", "memorySwap: {swapBehavior: LimitedSwap}\n"),
    "an empty tracing block": case(26, "KubeletTracing", "tracing: {}\n"),
    "a drop-in turns a gate off after its default is filled in": case(
        35, "only in the file that --config names", drop_in=gates("KubeletCrashLoopBackOffMax: false")
    ),
    "a flag turns it off in time": case(35, None, flags="--feature-gates=KubeletCrashLoopBackOffMax=false"),
    "an alpha option": case(32, "CPUManagerPolicyAlphaOptions", STATIC + "{strict-cpu-reservation: 'true'}\n"),
    "the option has become beta": case(33, None, STATIC + "{strict-cpu-reservation: 'true'}\n"),
    "the option does not exist yet": case(31, "has no option", STATIC + "{strict-cpu-reservation: 'true'}\n"),
    "a topology option": case(
        30, "PolicyBetaOptions", f"topologyManagerPolicy: restricted\n{NUMA}", "--feature-gates=AllBeta=false"
    ),
    "a topology option with no policy": case(30, None, NUMA + gates("TopologyManagerPolicyBetaOptions: false")),
    "run-once mode up to 1.31": case(31, None, flags="--runonce"),
    "run-once mode from 1.32": case(32, "refuses this value of runOnce", flags="--runonce"),
    "a level twice": case(31, "each level once", "enforceNodeAllocatable: [pods, pods]\n"),
    "a value that no kubelet has read yet": case(30, "the least is 3s", "containerLogMonitorInterval: 1s\n"),
    "parallel and serial pulls": case(27, "serializeImagePulls", "maxParallelImagePulls: 3\nserializeImagePulls: true"),
    "drop-ins while they were alpha": case(29, "KUBELET_CONFIG_DROPIN_DIR_ALPHA", drop_in=""),
}
