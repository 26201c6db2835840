"""The `spec` of each kind that one machine reads beside Pods, with the API server's defaults.

A field that is not listed gets a warning. The fields in a class's `unsupported` get one that says what happens instead.
"""

from typing import Annotated, Any, ClassVar, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta

from podwright.model.objects import Obj

MAX_REPLICAS = 500
_MAX_COMPLETIONS = 100_000

Count: TypeAlias = Annotated[int, Meta(ge=0)]
Replicas: TypeAlias = Annotated[int, Meta(ge=0, le=MAX_REPLICAS)]
Port: TypeAlias = Annotated[int, Meta(ge=0, le=65535)]
CountOrPercent: TypeAlias = int | str
# These keep the API's form, and the named struct of `manifests.schema` checks them.
Metadata: TypeAlias = Annotated[Obj, Meta(extra={"struct": "v1.ObjectMeta"})]
Selector: TypeAlias = Annotated[Obj, Meta(extra={"struct": "v1.LabelSelector"})]
ClaimSpec: TypeAlias = Annotated[Obj, Meta(extra={"struct": "PersistentVolumeClaimSpec"})]
HostPath: TypeAlias = Annotated[Obj, Meta(extra={"struct": "HostPathVolumeSource"})]
Nfs: TypeAlias = Annotated[Obj, Meta(extra={"struct": "NFSVolumeSource"})]
Template: TypeAlias = Annotated[Obj, Meta(extra={"struct": "PodTemplateSpec"})]
Unread: TypeAlias = Annotated[Any, Meta(extra={"unread": True})]  # Accepted, and left out.


class Spec(msgspec.Struct, rename="camel", frozen=True):
    unsupported: ClassVar[dict[str, str]] = {}


class RollingUpdate(Spec, frozen=True):
    max_unavailable: CountOrPercent | None = None
    max_surge: CountOrPercent | None = None


class DeploymentStrategy(Spec, frozen=True):
    type: Literal["RollingUpdate", "Recreate"] = "RollingUpdate"
    rolling_update: RollingUpdate | None = None


class DeploymentSpec(Spec, frozen=True):
    selector: Selector
    template: Template
    replicas: Replicas = 1
    strategy: DeploymentStrategy = DeploymentStrategy()
    min_ready_seconds: Count = 0
    revision_history_limit: Count = 10
    progress_deadline_seconds: Count = 600
    paused: bool = False


class ReplicaSetSpec(Spec, frozen=True):
    selector: Selector
    template: Template
    replicas: Replicas = 1
    min_ready_seconds: Count = 0


class ReplicationControllerSpec(Spec, frozen=True):
    template: Template
    selector: dict[str, str] | None = None
    replicas: Replicas = 1
    min_ready_seconds: Count = 0


class DaemonSetStrategy(Spec, frozen=True):
    type: Literal["RollingUpdate", "OnDelete"] = "RollingUpdate"
    rolling_update: RollingUpdate | None = None


class DaemonSetSpec(Spec, frozen=True):
    selector: Selector
    template: Template
    update_strategy: DaemonSetStrategy = DaemonSetStrategy()
    min_ready_seconds: Count = 0
    revision_history_limit: Count = 10


class OrderedUpdate(Spec, frozen=True):
    unsupported: ClassVar = {"maxUnavailable": "pods are updated one at a time"}
    partition: Count = 0


class StatefulSetStrategy(Spec, frozen=True):
    type: Literal["RollingUpdate", "OnDelete"] = "RollingUpdate"
    rolling_update: OrderedUpdate | None = None


class ClaimTemplate(Spec, frozen=True):
    metadata: Metadata
    spec: ClaimSpec
    api_version: Unread = None
    kind: Unread = None
    status: Unread = None


class Retention(Spec, frozen=True):
    when_deleted: Literal["Retain", "Delete"] = "Retain"
    when_scaled: Literal["Retain", "Delete"] = "Retain"


class Ordinals(Spec, frozen=True):
    start: Count = 0


class StatefulSetSpec(Spec, frozen=True):
    selector: Selector
    template: Template
    replicas: Replicas = 1
    service_name: str = ""
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()
    pod_management_policy: Literal["OrderedReady", "Parallel"] = "OrderedReady"
    update_strategy: StatefulSetStrategy = StatefulSetStrategy()
    min_ready_seconds: Count = 0
    revision_history_limit: Count = 10
    persistent_volume_claim_retention_policy: Retention = Retention()
    ordinals: Ordinals = Ordinals()


_EVERY_FAILURE_COUNTS = "every failed pod counts towards backoffLimit"


class JobSpec(Spec, frozen=True):
    unsupported: ClassVar = {
        **dict.fromkeys(("podFailurePolicy", "backoffLimitPerIndex", "maxFailedIndexes"), _EVERY_FAILURE_COUNTS),
        "successPolicy": "the Job is complete once it has all of its completions",
        "managedBy": "podwright runs the Job",
    }
    template: Template
    parallelism: Replicas | None = None
    completions: Annotated[int, Meta(ge=0, le=_MAX_COMPLETIONS)] | None = None
    completion_mode: Literal["NonIndexed", "Indexed"] = "NonIndexed"
    backoff_limit: Count = 6
    active_deadline_seconds: Count | None = None
    ttl_seconds_after_finished: Count | None = None
    suspend: bool = False
    pod_replacement_policy: Literal["TerminatingOrFailed", "Failed"] = "TerminatingOrFailed"
    selector: Selector | None = None
    manual_selector: bool = False

    @property
    def at_once(self) -> int:
        return 1 if self.parallelism is None else self.parallelism

    @property
    def successes_needed(self) -> int | None:
        """None for a work queue, which is done once any pod has succeeded and the others have ended."""
        return 1 if self.completions is None and self.parallelism is None else self.completions


class JobTemplate(Spec, frozen=True):
    spec: JobSpec
    metadata: Metadata | None = None


class CronJobSpec(Spec, frozen=True):
    schedule: str
    job_template: JobTemplate
    time_zone: str | None = None
    concurrency_policy: Literal["Allow", "Forbid", "Replace"] = "Allow"
    starting_deadline_seconds: Count | None = None
    suspend: bool = False
    successful_jobs_history_limit: Count = 3
    failed_jobs_history_limit: Count = 1


class ServicePort(Spec, frozen=True):
    port: Annotated[int, Meta(ge=1, le=65535)]
    name: str = ""
    protocol: Literal["TCP", "UDP", "SCTP"] = "TCP"
    target_port: int | str = 0
    node_port: Port = 0
    app_protocol: str | None = None


class ClientAffinity(Spec, frozen=True):
    timeout_seconds: Annotated[int, Meta(ge=1, le=86400)] = 10800


class AffinityConfig(Spec, frozen=True):
    client_ip: ClientAffinity = msgspec.field(default=ClientAffinity(), name="clientIP")


class ServiceSpec(Spec, frozen=True):
    unsupported: ClassVar = {
        "externalIPs": "use the type LoadBalancer, which opens the port on every address of this machine",
        "loadBalancerIP": "the port is open on every address of this machine",
        "loadBalancerClass": "the Service's ports become ports of this machine",
        "healthCheckNodePort": "nothing answers there",
    }
    type: Literal["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"] = "ClusterIP"
    ports: tuple[ServicePort, ...] = ()
    selector: dict[str, str] | None = None
    cluster_ip: str | None = msgspec.field(default=None, name="clusterIP")
    external_name: str | None = None
    publish_not_ready_addresses: bool = False
    session_affinity: Literal["None", "ClientIP"] = "None"
    session_affinity_config: AffinityConfig | None = None
    load_balancer_source_ranges: tuple[str, ...] = ()
    allocate_load_balancer_node_ports: bool | None = None
    cluster_ips: tuple[str, ...] = msgspec.field(default=(), name="clusterIPs")
    ip_families: tuple[Literal["IPv4", "IPv6"], ...] = ()
    ip_family_policy: Literal["SingleStack", "PreferDualStack", "RequireDualStack"] | None = None
    # Every endpoint is local, so whatever these ask for already holds.
    external_traffic_policy: Literal["Cluster", "Local"] | None = None
    internal_traffic_policy: Literal["Cluster", "Local"] | None = None
    traffic_distribution: str | None = None

    @property
    def headless(self) -> bool:
        return "None" in (self.cluster_ip, *self.cluster_ips[:1])

    @property
    def has_address(self) -> bool:
        return self.type != "ExternalName" and not self.headless


class LocalSource(Spec, frozen=True):
    path: str
    fs_type: str | None = None


class ClaimReference(Spec, frozen=True):
    name: str
    namespace: str = "default"
    api_version: Unread = None
    kind: Unread = None
    uid: Unread = None
    resource_version: Unread = None


class PersistentVolumeSpec(Spec, frozen=True):
    host_path: HostPath | None = None
    local: LocalSource | None = None
    nfs: Nfs | None = None
    storage_class_name: str = ""
    claim_ref: ClaimReference | None = None
    access_modes: tuple[str, ...] = ()
    mount_options: tuple[str, ...] = ()
    volume_mode: Literal["Filesystem", "Block"] = "Filesystem"
    # There is one node, no size is enforced, and podwright never deletes what a PersistentVolume holds.
    node_affinity: Unread = None
    capacity: Unread = None
    persistent_volume_reclaim_policy: Unread = None


SPECS: dict[str, type[Spec]] = {
    "Deployment": DeploymentSpec,
    "ReplicaSet": ReplicaSetSpec,
    "ReplicationController": ReplicationControllerSpec,
    "StatefulSet": StatefulSetSpec,
    "DaemonSet": DaemonSetSpec,
    "Job": JobSpec,
    "CronJob": CronJobSpec,
    "Service": ServiceSpec,
    "PersistentVolume": PersistentVolumeSpec,
}

S = TypeVar("S", bound=Spec)


def spec_of(obj: Obj, spec: type[S]) -> S:
    return msgspec.convert(obj["spec"], spec)
