"""Everything the node is told at start, parsed and checked.

Names are those of KubeletConfiguration or of the flag, in snake case. Defaults are those of v1beta1.
Only what podwright honours has a field here; `config.support` says what becomes of the rest.
"""

import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import msgspec

from podwright.model.objects import Obj

_MIB = 1024**2


class Level(msgspec.Struct, frozen=True):
    """An amount of a resource: `quantity` bytes, inodes or PIDs, plus a `share` of its capacity.

    A setting gives one or the other.
    """

    quantity: int = 0
    share: Fraction = Fraction(0)

    def of(self, capacity: int) -> int:
        return self.quantity + int(capacity * self.share)


class Threshold(msgspec.Struct, frozen=True):
    """Pressure begins when `signal`, such as memory.available, falls below `level`."""

    signal: str
    level: Level
    grace_period_s: float = 0.0  # Always 0 for a hard threshold.
    min_reclaim: Level = Level()


class Taint(msgspec.Struct, frozen=True):
    key: str
    value: str
    effect: str


class ShutdownStage(msgspec.Struct, frozen=True):
    """At node shutdown, pods of at least this priority get this long to stop."""

    priority: int
    grace_period_s: float


class Tracing(msgspec.Struct, frozen=True):
    endpoint: str | tuple[str, int] = ("localhost", 4317)  # The collector's Unix socket, or its host and port.
    rate_per_million: int = 0


DEFAULT_EVICTION_HARD = (
    Threshold("imagefs.available", Level(share=Fraction(15, 100))),
    Threshold("imagefs.inodesFree", Level(share=Fraction(5, 100))),
    Threshold("memory.available", Level(quantity=100 * _MIB)),
    Threshold("nodefs.available", Level(share=Fraction(10, 100))),
    Threshold("nodefs.inodesFree", Level(share=Fraction(5, 100))),
)


def host_name() -> str:
    """The node's name where no flag overrides it."""
    return socket.gethostname().strip().lower()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Settings:
    """What the flags and the configuration files come to."""

    # Identity and registration.
    node_name: str = field(default_factory=host_name)
    hostname_override: str = ""
    reported_minor: int | None = None  # 35 is Kubernetes 1.35. None leaves the choice to `skew`.
    node_ips: tuple[str, ...] = ()  # At most one of each family.
    node_labels: Mapping[str, str] = field(default_factory=dict)
    cloud_provider: str = ""  # Or "external".
    provider_id: str = ""
    register_node: bool = True
    register_with_taints: tuple[Taint, ...] = ()
    node_status_update_frequency_s: float = 10.0
    node_status_report_frequency_s: float = 300.0
    node_status_max_images: int = 50  # -1: all.
    node_lease_duration_s: float = 40.0
    enable_controller_attach_detach: bool = True

    # Directories.
    root_dir: Path = Path("/var/lib/kubelet")
    cert_dir: Path = Path("/var/lib/kubelet/pki")
    pod_logs_dir: Path = Path("/var/log/pods")
    volume_plugin_dir: str = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec/"

    # The API server. Without a kubeconfig the node is standalone.
    kubeconfig: Path | None = None
    bootstrap_kubeconfig: Path | None = None
    rotate_certificates: bool = False
    server_tls_bootstrap: bool = False
    remember_pods: bool = False
    change_detection_strategy: str = "Watch"
    kube_api_qps: int = 50
    kube_api_burst: int = 100
    event_record_qps: int = 50
    event_burst: int = 100

    # Static pods.
    static_pod_path: Path | None = None
    static_pod_url: str = ""
    static_pod_url_header: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    file_check_frequency_s: float = 20.0
    http_check_frequency_s: float = 20.0

    # The runtime. Both endpoints have exactly one unix:// prefix.
    container_runtime_endpoint: str = "unix:///run/containerd/containerd.sock"
    image_service_endpoint: str = ""  # Empty: the same as the runtime's.
    runtime_request_timeout_s: float = 120.0
    runtime_events: bool = True  # False: no hints, the relist alone.

    # Pods.
    max_pods: int = 110
    pods_per_core: int = 0
    pod_cidr: str = ""
    cluster_dns: tuple[str, ...] = ()
    cluster_domain: str = ""
    resolv_conf: Path | None = Path("/etc/resolv.conf")  # None: pods inherit nothing from the host.
    allowed_unsafe_sysctls: tuple[str, ...] = ()
    default_pod_sysctls: Mapping[str, str] = field(default_factory=dict)
    user_namespace_ids_per_pod: int = 65536
    seccomp_default: bool = False
    max_container_restart_period_s: float = 300.0
    readmit_running_pods: bool = False
    container_log_max_size_bytes: int = 10 * _MIB  # Negative: no rotation.
    container_log_max_files: int = 5
    container_log_monitor_interval_s: float = 10.0

    # Images.
    serialize_image_pulls: bool = True
    max_parallel_image_pulls: int | None = 1  # 1 whenever pulls are serialised; None: no limit.
    registry_pull_qps: int = 5  # 0: no limit.
    registry_burst: int = 10
    image_pull_credentials_verification_policy: str = "NeverVerifyPreloadedImages"
    preloaded_images_verification_allowlist: tuple[str, ...] = ()
    image_credential_provider_config: Path | None = None
    image_credential_provider_bin_dir: Path | None = None

    # Collection.
    image_gc_high_threshold_percent: int = 85
    image_gc_low_threshold_percent: int = 80
    image_minimum_gc_age_s: float = 120.0
    image_maximum_gc_age_s: float = 0.0  # 0: age alone removes nothing.
    image_keep: tuple[str, ...] = ()  # Shell patterns for image names.
    pod_infra_container_image: str = ""
    maximum_dead_containers: int = -1  # Negative: no limit.
    maximum_dead_containers_per_container: int = 1
    minimum_container_ttl_s: float = 0.0

    # Cgroups. Reservations map cpu, memory, ephemeral-storage and pid to `quantity.amount_of` integers.
    cgroup_driver: str = "cgroupfs"  # Or "systemd".
    cgroup_root: str = ""
    cgroups_per_qos: bool = True
    enforce_node_allocatable: tuple[str, ...] = ("pods",)  # Empty for "none".
    kube_reserved: Mapping[str, int] = field(default_factory=dict)
    system_reserved: Mapping[str, int] = field(default_factory=dict)
    kube_reserved_cgroup: str = ""
    system_reserved_cgroup: str = ""
    kubelet_cgroups: str = ""
    system_cgroups: str = ""
    runtime_cgroups: str = ""
    cpu_cfs_quota: bool = True
    cpu_cfs_quota_period_s: float = 0.1
    pod_pids_limit: int = -1  # Not positive: no limit.
    oom_score_adj: int = -999
    single_process_oom_kill: bool | None = None  # None: as the cgroup version implies.
    fail_swap_on: bool = True
    fail_cgroup_v1: bool = False
    memory_reservation_policy: str = "None"  # Or "TieredReservation".
    memory_throttling_factor: float = 0.9
    swap_behavior: str = "NoSwap"  # Or "LimitedSwap".

    # Exclusive CPUs.
    cpu_manager_policy: str = "none"  # Or "static".
    cpu_manager_policy_options: Mapping[str, str] = field(default_factory=dict)
    reserved_system_cpus: frozenset[int] = frozenset()

    # NUMA alignment.
    memory_manager_policy: str = "None"  # Or "Static".
    reserved_memory: Mapping[int, Mapping[str, int]] = field(default_factory=dict)  # Bytes, by node and resource.
    topology_manager_policy: str = "none"  # Or "best-effort", "restricted" or "single-numa-node".
    topology_manager_scope: str = "container"  # Or "pod".
    topology_manager_policy_options: Mapping[str, str] = field(default_factory=dict)

    # Eviction and shutdown. Thresholds that are switched off (0% or 100%) are left out.
    eviction_hard: tuple[Threshold, ...] = DEFAULT_EVICTION_HARD
    eviction_soft: tuple[Threshold, ...] = ()
    eviction_pressure_transition_period_s: float = 300.0
    eviction_max_pod_grace_period_s: float = 0.0  # Negative: the pod's own.
    local_storage_capacity_isolation: bool = True
    shutdown_grace_period_s: float = 0.0
    shutdown_grace_period_critical_pods_s: float = 0.0
    shutdown_grace_period_by_pod_priority: tuple[ShutdownStage, ...] = ()

    # Stats.
    stats_provider: str = "cgroup"  # Or "cri".
    container_inodes_metric: bool = True
    volume_stats_agg_period_s: float = 60.0  # Negative: volumes are not measured.

    # Serving. A port of 0 is off.
    enable_server: bool = True
    address: str = "0.0.0.0"
    port: int = 10250
    read_only_port: int = 0
    healthz_bind_address: str = "127.0.0.1"
    healthz_port: int = 10248
    local_socket: Path = Path("/run/podwright/podwright.sock")
    tls_cert_file: Path | None = None
    tls_private_key_file: Path | None = None
    tls_cipher_suites: tuple[str, ...] = ()  # Go's names.
    tls_curves: tuple[int, ...] = ()  # IANA's numbers.
    tls_min_version: str = "VersionTLS12"  # Or "VersionTLS13".
    enable_debugging_handlers: bool = True
    enable_system_log_handler: bool = True
    enable_system_log_query: bool = False
    enable_debug_flags_handler: bool = True
    streaming_connection_idle_timeout_s: float = 4 * 3600.0
    anonymous_auth: bool = False
    client_ca_file: Path | None = None
    authentication_webhook: bool = True
    authentication_webhook_cache_ttl_s: float = 120.0
    authorization_mode: str = "Webhook"  # Or "AlwaysAllow".
    authorization_webhook_cache_authorized_ttl_s: float = 300.0
    authorization_webhook_cache_unauthorized_ttl_s: float = 30.0

    # The machine.
    protect_kernel_defaults: bool = False
    make_iptables_util_chains: bool = True

    # The agent itself.
    lock_file: str = ""
    exit_on_lock_contention: bool = False
    logging_format: str = "text"  # Or "json".
    verbosity: int = 0
    tracing: Tracing | None = None
    feature_gates: Mapping[str, bool] = field(default_factory=dict)  # Those that were set: see `version.is_on`.
    configz: Obj = field(default_factory=dict)  # The effective KubeletConfiguration.
    flagz: Mapping[str, str] = field(default_factory=dict)  # The effective value of each flag.

    def __eq__(self, other: object) -> bool:
        """Written out, since generating it for so many fields would slow every start."""
        return isinstance(other, Settings) and vars(self) == vars(other)
