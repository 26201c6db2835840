"""Read-only views over a Pod as the API server, or a defaulted manifest, gives it."""

import enum
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

import msgspec

from podwright.model.api_types.containers import RawContainer, ResourcePart, ResourceRequirements
from podwright.model.api_types.meta import ObjectMeta
from podwright.model.api_types.pod_status import PodStatus
from podwright.model.api_types.pods import PodSpec, RawPod
from podwright.model.api_types.probes import Lifecycle
from podwright.model.api_types.security import PodSecurityContext, SecurityContext
from podwright.model.api_types.volumes import ImageVolumeSource, Volume
from podwright.model.objects import dig
from podwright.model.quantity import amount_of, saturated
from podwright.model.times import LONGEST_GRACE_S

API, FILE, HTTP = "api", "file", "http"  # The values of the kubernetes.io/config.source annotation.
SOURCE_ANNOTATION = "kubernetes.io/config.source"
HASH_ANNOTATION = "kubernetes.io/config.hash"
SEEN_ANNOTATION = "kubernetes.io/config.seen"
MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
CRITICAL_PRIORITY = 2_000_000_000
TERMINAL_PHASES = ("Succeeded", "Failed")


class Origin(msgspec.Struct, frozen=True):
    """What follows from the kind of source that a pod comes from."""

    static: bool  # As Kubernetes means it: the pod is critical, cannot be preempted, and ignores taints.
    has_mirror: bool  # The API server shows it as a mirror pod, which has another UID and takes its status.
    reads_local_objects: bool  # It runs without a cluster, so it neither waits for Services nor expects cluster DNS.
    keeps_status_on_disk: bool  # Its record on disk says whether it has ended, and no API object does.
    replaced_when_edited: bool  # An edit makes a new pod of the same name, which waits for the old one to go.
    checked_by_source: bool  # Its source has already warned of the fields that the node does not support.


_FROM_API = Origin(
    static=False,
    has_mirror=False,
    reads_local_objects=False,
    keeps_status_on_disk=False,
    replaced_when_edited=False,
    checked_by_source=False,
)
_FROM_MANIFEST = Origin(
    static=True,
    has_mirror=True,
    reads_local_objects=True,
    keeps_status_on_disk=True,
    replaced_when_edited=True,
    checked_by_source=True,
)


class Kind(enum.Enum):
    INIT = "init"
    SIDECAR = "sidecar"
    APP = "app"
    EPHEMERAL = "ephemeral"


class Qos(enum.StrEnum):
    GUARANTEED = "Guaranteed"
    BURSTABLE = "Burstable"
    BEST_EFFORT = "BestEffort"


def amounts(resources: Mapping[str, str] | None) -> dict[str, int]:
    """A resource list as integers: millicores for CPU, whole units for all else."""
    return {name: amount_of(name, saturated(quantity)) for name, quantity in (resources or {}).items()}


class Container:
    def __init__(self, raw: RawContainer, kind: Kind) -> None:
        self.raw = raw
        self.kind = kind
        self.name: str = raw["name"]
        self.image: str = raw.get("image", "")

    def __repr__(self) -> str:
        return f"Container({self.name})"

    @property
    def lifecycle(self) -> Lifecycle:
        return self.raw.get("lifecycle") or {}

    @property
    def security_context(self) -> SecurityContext:
        return self.raw.get("securityContext") or {}

    @property
    def resources(self) -> ResourceRequirements:
        return self.raw.get("resources") or {}

    @cached_property
    def requests(self) -> dict[str, int]:
        return amounts(self.resources.get("requests"))

    @cached_property
    def limits(self) -> dict[str, int]:
        return amounts(self.resources.get("limits"))

    @property
    def field_path(self) -> str:
        """How an Event points at this container."""
        field = {Kind.APP: "containers", Kind.EPHEMERAL: "ephemeralContainers"}.get(self.kind, "initContainers")
        return f"spec.{field}{{{self.name}}}"


class Pod:
    """One version of a pod. Nobody changes `raw`: a new version is a new Pod."""

    def __init__(self, raw: RawPod, source: str = API) -> None:
        self.raw = raw
        self.source = source
        self.origin = _FROM_API if source == API else _FROM_MANIFEST
        self.metadata: ObjectMeta = raw["metadata"]
        self.spec: PodSpec = raw.get("spec") or {}
        self.uid: str = self.metadata["uid"]
        self.name: str = self.metadata["name"]
        self.namespace: str = self.metadata.get("namespace") or "default"

    def __repr__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def long_name(self) -> str:
        """The form that upstream's messages use."""
        return f"{self.name}_{self.namespace}({self.uid})"

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.get("labels") or {}

    @property
    def annotations(self) -> dict[str, str]:
        return self.metadata.get("annotations") or {}

    @property
    def api_status(self) -> PodStatus:
        """The status that came with this version, which may lag ours."""
        return self.raw.get("status") or {}

    @property
    def static(self) -> bool:
        return self.origin.static

    @property
    def deleting(self) -> bool:
        return "deletionTimestamp" in self.metadata

    @property
    def host_network(self) -> bool:
        return bool(self.spec.get("hostNetwork"))

    @property
    def restart_policy(self) -> str:
        return self.spec.get("restartPolicy") or "Always"

    @property
    def grace_s(self) -> int:
        """The time to stop in: the deletion's, else the spec's."""
        asked = self.metadata.get("deletionGracePeriodSeconds")
        return min(int(self.spec.get("terminationGracePeriodSeconds", 30) if asked is None else asked), LONGEST_GRACE_S)

    @property
    def priority(self) -> int:
        return self.spec.get("priority") or 0

    @property
    def critical(self) -> bool:
        """Never evicted for pressure, and may preempt others."""
        return self.static or self.priority >= CRITICAL_PRIORITY

    @property
    def volumes(self) -> list[Volume]:
        return self.spec.get("volumes") or []

    @property
    def image_volumes(self) -> dict[str, ImageVolumeSource]:
        """By the volume's name."""
        return {volume["name"]: volume["image"] for volume in self.volumes if volume.get("image")}

    @cached_property
    def images(self) -> tuple[str, ...]:
        """The names of the images of its containers and volumes."""
        of_volumes = (source.get("reference", "") for source in self.image_volumes.values())
        return (*(container.image for container in self.all_containers), *of_volumes)

    @property
    def security_context(self) -> PodSecurityContext:
        return self.spec.get("securityContext") or {}

    @property
    def resources(self) -> ResourceRequirements:
        """Those set for the pod as a whole."""
        return self.spec.get("resources") or {}

    @cached_property
    def init_containers(self) -> tuple[Container, ...]:
        """Init containers and sidecars, in the order in which they start."""
        return tuple(
            Container(raw, Kind.SIDECAR if raw.get("restartPolicy") == "Always" else Kind.INIT)
            for raw in self.spec.get("initContainers") or ()
        )

    @cached_property
    def containers(self) -> tuple[Container, ...]:
        return tuple(Container(raw, Kind.APP) for raw in self.spec.get("containers") or ())

    @cached_property
    def ephemeral_containers(self) -> tuple[Container, ...]:
        return tuple(Container(raw, Kind.EPHEMERAL) for raw in self.spec.get("ephemeralContainers") or ())

    @cached_property
    def all_containers(self) -> tuple[Container, ...]:
        return self.init_containers + self.containers + self.ephemeral_containers

    def container(self, name: str) -> Container | None:
        return next((each for each in self.all_containers if each.name == name), None)

    @cached_property
    def requests(self) -> dict[str, int]:
        """The most that the pod asks for at any moment, overhead included."""
        total = self._peak("requests")
        for name, amount in amounts(self.spec.get("overhead")).items():
            total[name] = total.get(name, 0) + amount
        return total

    @cached_property
    def limits(self) -> dict[str, int]:
        """As `requests`. A container with no limit adds nothing, so ask each one where that matters."""
        overhead = amounts(self.spec.get("overhead"))
        return {name: amount and amount + overhead.get(name, 0) for name, amount in self._peak("limits").items()}

    @property
    def has_claims(self) -> bool:
        return bool(self.spec.get("resourceClaims") or self.api_status.get("extendedResourceClaimStatus"))

    @property
    def claimed_resources(self) -> Collection[str]:
        """The extended resources that the scheduler has provided through a ResourceClaim, and not a device plugin."""
        claim = self.api_status.get("extendedResourceClaimStatus")
        return {each["resourceName"] for each in claim.get("requestMappings") or ()} if claim else ()

    def _peak(self, which: ResourcePart) -> dict[str, int]:
        steady: dict[str, int] = {}
        peak: dict[str, int] = {}
        for container in self.init_containers + self.containers:
            for name, amount in getattr(container, which).items():
                together = steady.get(name, 0) + amount
                peak[name] = max(peak.get(name, 0), together)
                if container.kind is not Kind.INIT:
                    steady[name] = together
        return peak | amounts(self.resources.get(which))

    @cached_property
    def qos(self) -> Qos:
        whole_pod = self.resources
        if whole_pod.get("requests") or whole_pod.get("limits"):
            parts = [(amounts(whole_pod.get("requests")), amounts(whole_pod.get("limits")))]
        else:
            parts = [(each.requests, each.limits) for each in self.init_containers + self.containers]
        pairs = [(asks.get(name, 0), caps.get(name, 0)) for asks, caps in parts for name in ("cpu", "memory")]
        if not any(request or limit for request, limit in pairs):
            return Qos.BEST_EFFORT
        return Qos.GUARANTEED if all(0 < limit == request for request, limit in pairs) else Qos.BURSTABLE

    def references(self) -> set[tuple[str, str]]:
        """The ("ConfigMap" or "Secret", name) pairs that the pod names anywhere."""
        return {(kind, name) for kind, name in self._references() if name}

    def _references(self) -> Iterator[tuple[str, str | None]]:
        for secret in self.spec.get("imagePullSecrets") or ():
            yield "Secret", secret.get("name")
        for container in self.all_containers:
            for source in container.raw.get("envFrom") or ():
                yield "ConfigMap", dig(source, "configMapRef", "name")
                yield "Secret", dig(source, "secretRef", "name")
            for variable in container.raw.get("env") or ():
                yield "ConfigMap", dig(variable, "valueFrom", "configMapKeyRef", "name")
                yield "Secret", dig(variable, "valueFrom", "secretKeyRef", "name")
        for volume in self.volumes:
            yield "Secret", dig(volume, "secret", "secretName")
            yield "Secret", dig(volume, "csi", "nodePublishSecretRef", "name")
            yield "Secret", dig(volume, "iscsi", "secretRef", "name")
            yield "Secret", dig(volume, "flexVolume", "secretRef", "name")
            for part in (volume, *(dig(volume, "projected", "sources") or ())):
                yield "ConfigMap", dig(part, "configMap", "name")
                yield "Secret", dig(part, "secret", "name")
