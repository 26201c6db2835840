"""The resources of a pod as a whole, which its cgroup has and its status reports."""

from collections.abc import Iterable, Mapping

from podwright.model.api_types.containers import ResourcePart, ResourceRequirements
from podwright.model.api_types.pod_status import PodStatus
from podwright.model.pod import Container, Kind, Pod, amounts
from podwright.model.quantity import format_amount, format_quantity

_RESIZABLE = ("cpu", "memory")


def pod_sizes(allocated: Pod, lagging: Pod | None) -> PodStatus:
    """During a resize, `lagging` is the version whose size the pod's cgroup still has."""
    actual = lagging or allocated
    limits = {
        name: amount for name, amount in actual.limits.items() if name not in _RESIZABLE or is_capped(actual, name)
    }
    resources: ResourceRequirements = {}
    if actual.requests:
        resources["requests"] = _requests(actual)
    if limits:
        resources["limits"] = _quantities(limits)
    status: PodStatus = {"resources": resources}
    if allocated.requests:
        status["allocatedResources"] = _requests(allocated)
    return status


def reported_pod_resources(pod: Pod, status: PodStatus, *, resizing: bool) -> ResourceRequirements | None:
    """The `spec.resources` that the pod had been given when this status was written."""
    if not pod.resources or status.get("resources") is None:
        return pod.spec.get("resources")
    reported = status["resources"].copy()
    if not resizing:  # The Go kubelet derives the other CPU request from the cgroup's weight, which rounds it.
        reported["requests"] = status.get("allocatedResources") or {}
    overhead, found = amounts(pod.spec.get("overhead")), pod.resources.copy()
    parts: tuple[ResourcePart, ...] = ("requests", "limits")
    for part in parts:
        asked, had = pod.resources.get(part) or {}, amounts(reported.get(part))
        without_overhead = {
            name: had[name] - overhead.get(name, 0) for name in _RESIZABLE if name in had and name in asked
        }
        found[part] = {name: each for name, each in asked.items() if name not in _RESIZABLE} | _quantities(
            without_overhead
        )
    return found


def is_capped(pod: Pod, resource: str) -> bool:
    """Whether the pod's cgroup gets a limit: one container without any leaves the whole pod without."""
    return bool(amounts(pod.resources.get("limits")).get(resource)) or (
        all(each.limits.get(resource) for each in pod.containers) and _init_capped(pod.init_containers, resource)
    )


def _init_capped(containers: Iterable[Container], resource: str) -> bool:
    # Upstream looks at running totals here, so a sidecar's limit stands in for those of all that follow it.
    for container in containers:
        if not container.limits.get(resource):
            return False
        if container.kind is Kind.SIDECAR:
            break
    return True


def _requests(pod: Pod) -> dict[str, str]:
    """A request of the pod's own in thousandths stays as it is written: "10m" of memory would round to a byte."""
    asked = pod.resources.get("requests") or {}
    whole = {name for name, amount in amounts(asked).items() if amount == pod.requests.get(name)}
    return _quantities(pod.requests) | {name: asked[name] for name in whole if str(asked[name]).endswith("m")}


def _quantities(resources: Mapping[str, int]) -> dict[str, str]:
    """In the forms that the API server keeps unchanged: it would turn 1000000000 bytes into 1G."""
    texts = {name: format_amount(name, amount) for name, amount in resources.items()}
    return {name: format_quantity(int(text)) if text.isdigit() else text for name, text in texts.items()}
