"""In-place resize: telling the resources that a pod asks for from those that it has."""

from collections.abc import Mapping

from podwright.model.objects import Obj
from podwright.model.pod import Container, Kind, Pod
from podwright.policy.history import container_statuses


def resized(old: Pod, new: Pod) -> dict[str, set[str]]:
    """The resources that differ, by container."""
    found = {}
    for before, after in zip(_resizable(old), _resizable(new), strict=False):
        if before.raw.get("resources") != after.raw.get("resources"):
            pairs = (before.requests.items() ^ after.requests.items()) | (before.limits.items() ^ after.limits.items())
            if pairs:
                found[after.name] = {name for name, _ in pairs}
    return found


def needs_restart(container: Container, resources: set[str]) -> bool:
    return any(
        rule.get("resourceName") in resources and rule.get("restartPolicy") == "RestartContainer"
        for rule in container.raw.get("resizePolicy") or ()
    )


def with_resources_of(pod: Pod, other: Pod) -> Pod:
    return _with_resources(pod, {each.name: each.raw.get("resources") or {} for each in _resizable(other)})


def as_last_sized(pod: Pod, status: Obj) -> Pod:
    """The pod with the resources that an earlier agent had applied, if it left a resize unfinished."""
    generation = pod.metadata.get("generation", 0)
    behind = status.get("observedGeneration", generation) < generation
    if not behind and not any(each["type"].startswith("PodResize") for each in status.get("conditions") or ()):
        return pod
    applied = {entry["name"]: entry["resources"] for entry in container_statuses(status) if entry.get("resources")}
    return _with_resources(pod, applied)


def _resizable(pod: Pod) -> list[Container]:
    return [each for each in pod.init_containers + pod.containers if each.kind is not Kind.INIT]


def _with_resources(pod: Pod, resources: Mapping[str, Obj]) -> Pod:
    spec = dict(pod.spec)
    for key in ("initContainers", "containers"):
        if key in spec:
            spec[key] = [
                raw | {"resources": resources[raw["name"]]} if raw["name"] in resources else raw for raw in spec[key]
            ]
    return Pod(pod.raw | {"spec": spec}, pod.source)
