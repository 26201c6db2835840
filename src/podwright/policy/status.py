"""A pod's status, from its previous status and one observation."""

from collections.abc import Mapping, Sequence
from typing import cast

import msgspec

from podwright.model.api_types.pod_status import (
    ContainerStateTerminated,
    ContainerStatus,
    PodStatus,
    ResourceStatus,
    VolumeMountStatus,
)
from podwright.model.objects import dig
from podwright.model.observed import Observed
from podwright.model.pod import Container, Kind, Pod
from podwright.model.reasons import Reason
from podwright.model.state import Rejection, Stage
from podwright.model.times import format_time
from podwright.model.work import Intent, Work
from podwright.policy.conditions import OWNED_CONDITIONS, pod_conditions
from podwright.policy.container_status import container_status
from podwright.policy.history import LOST_EXIT_CODE, STATUS_LISTS, container_statuses, is_terminal
from podwright.policy.pod_size import pod_sizes
from podwright.policy.progress import runs_of, usable_sandbox

_OWNED_FIELDS = (
    *("phase", "reason", "message", "startTime", "qosClass", "observedGeneration"),
    *("hostIP", "hostIPs", "podIP", "podIPs", "resources", "allocatedResources", *STATUS_LISTS),
)
_NEVER_RAN: ContainerStateTerminated = {
    "exitCode": LOST_EXIT_CODE,
    "reason": Reason.CONTAINER_STATUS_UNKNOWN,
    "message": "The container could not be located when the pod was terminated",
    "startedAt": None,
    "finishedAt": None,
}


class Place(msgspec.Struct, frozen=True):
    """What a status says of the node."""

    runtime: str = ""
    ips: Sequence[str] = ()
    mounts: Mapping[str, list[VolumeMountStatus]] = msgspec.field(default_factory=dict)  # By container.
    health: Mapping[str, list[ResourceStatus]] = msgspec.field(default_factory=dict)  # Of each container's devices.
    keeps_pod_sizes: bool = False  # The API server has `resources` in the status of a pod as a whole.


def owned_part(status: PodStatus) -> PodStatus:
    """The fields and conditions of an API status that a kubelet writes."""
    owned = cast(PodStatus, {key: status.get(key) for key in _OWNED_FIELDS if key in status})
    if conditions := [each for each in status.get("conditions") or () if each.get("type") in OWNED_CONDITIONS]:
        owned["conditions"] = conditions
    return owned


def rejected_status(pod: Pod, rejection: Rejection, now: float) -> PodStatus:
    return _base(pod, {}, now) | {
        "phase": "Failed",
        "reason": rejection.reason,
        "message": f"Pod was rejected: {rejection.message}",
    }


def pod_status(
    intent: Intent, observed: Observed, work: Work, previous: PodStatus, place: Place, now: float
) -> PodStatus:
    if is_terminal(previous):
        return previous
    pod = intent.pod
    status = _base(pod, previous, now)
    before = {entry["name"]: entry for entry in container_statuses(previous)}

    def entry(container: Container) -> ContainerStatus:
        found = container_status(intent, container, observed, work, before.get(container.name, {}), place.runtime, now)
        if mounts := place.mounts.get(container.name):
            found["volumeMounts"] = mounts
        health = place.health.get(container.name)
        if intent.stage >= Stage.STOPPING and not health:  # Its devices are gone, and may be why it has failed.
            health = before.get(container.name, {}).get("allocatedResourcesStatus")
        if health:
            found["allocatedResourcesStatus"] = health
        return found

    groups = (pod.init_containers, pod.containers, pod.ephemeral_containers)
    for key, containers in zip(STATUS_LISTS, groups, strict=True):
        if containers:
            status[key] = [entry(container) for container in containers]
    if place.keeps_pod_sizes or pod.resources or previous.get("resources"):
        status |= pod_sizes(pod, work.sized_as if intent.stage is Stage.ACTIVE else None)
    if place.ips:
        status["hostIP"], status["hostIPs"] = place.ips[0], [{"ip": ip} for ip in place.ips]
    if ips := pod_ips(pod, observed, place.ips) or _addresses(previous):
        status["podIP"], status["podIPs"] = ips[0], [{"ip": ip} for ip in ips]

    if intent.stage >= Stage.STOPPED:
        _conclude(intent, status)
    else:
        begun = all(each.get("containerID") for each in status.get("containerStatuses", ()))
        begun = begun or previous.get("phase") == "Running"
        status["phase"] = "Running" if begun and not _is_initializing(pod, observed, status) else "Pending"
    status["conditions"] = pod_conditions(intent, observed, work, status, previous, now)
    return status


def pod_ips(pod: Pod, observed: Observed, node_ips: Sequence[str]) -> list[str]:
    """At most one address of each family, the node's own family first."""
    if pod.host_network:
        return list(node_ips)
    first_of = {":" in ip: ip for ip in reversed(observed.sandbox.ips)} if observed.sandbox else {}
    ipv6_first = bool(node_ips) and ":" in node_ips[0]
    return [first_of[family] for family in (ipv6_first, not ipv6_first) if family in first_of]


def _is_initializing(pod: Pod, observed: Observed, status: PodStatus) -> bool:
    """An init container runs, or a sidecar is still starting, ahead of the app containers of its sandbox.

    That makes a pod Pending even if it has run before, in a sandbox that was lost.
    """
    sandbox = usable_sandbox(pod, observed)
    apps = (run for container in pod.containers for run in runs_of(observed, container.name))
    if sandbox is None or any(run.sandbox_id == sandbox.id for run in apps):
        return False
    return any(
        "running" in entry["state"]
        and (container.kind is Kind.INIT or not entry["started"])
        and any(run.may_run and run.sandbox_id == sandbox.id for run in runs_of(observed, container.name))
        for container, entry in zip(pod.init_containers, status.get("initContainerStatuses", ()), strict=True)
    )


def _base(pod: Pod, previous: PodStatus, now: float) -> PodStatus:
    status: PodStatus = {"qosClass": pod.qos.value, "startTime": previous.get("startTime") or format_time(now)}
    if generation := pod.metadata.get("generation"):
        status["observedGeneration"] = generation
    return status


def _addresses(previous: PodStatus) -> list[str]:
    return [each["ip"] for each in previous.get("podIPs") or ()]


def _conclude(intent: Intent, status: PodStatus) -> None:
    """Set the terminal phase, and end the containers that the pod was waiting for when it was cut short."""
    pod = intent.pod
    inits, apps = status.get("initContainerStatuses", []), status.get("containerStatuses", [])
    through = [
        entry["ready"] if container.kind is Kind.INIT else "containerID" in entry
        for container, entry in zip(pod.init_containers, inits, strict=True)
    ]
    initialized = all(through) or any("containerID" in entry for entry in apps)
    begun = max((index + 1 for index, entry in enumerate(inits) if "containerID" in entry), default=1)
    for entry in inits[:begun] + (apps if initialized else []):
        if "terminated" not in entry["state"]:
            entry["state"] = {"terminated": _NEVER_RAN}
    good = all(dig(entry, "state", "terminated", "exitCode") == 0 for entry in apps)
    status["phase"] = "Succeeded" if good and intent.stop is None else "Failed"
    if intent.stop is not None:
        status |= {"reason": intent.stop.reason, "message": intent.stop.message}
