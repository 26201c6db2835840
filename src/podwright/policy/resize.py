"""In-place resize.

A pod has three sizes: the one that its spec asks for, the one that the node has allocated to it, and the one that
each running container actually has. The status reports the last two.
"""

import json
from collections.abc import Mapping, Set
from typing import Final

from podwright.model.actions import Resize
from podwright.model.api_types.containers import ResourcePart, ResourceRequirements
from podwright.model.api_types.pod_status import ContainerStatus, PodStatus
from podwright.model.objects import Obj
from podwright.model.observed import Attempt, Observed, State
from podwright.model.pod import Container, Kind, Pod, Qos, amounts
from podwright.model.work import Failure, Size, Work
from podwright.policy.history import container_statuses
from podwright.policy.pod_size import reported_pod_resources

PENDING, IN_PROGRESS = "PodResizePending", "PodResizeInProgress"
_LISTS: Final = ("initContainers", "containers")


def size_of(pod: Pod, container: Container) -> Size:
    return Size(container.resources, pod.resources.get("limits") or {})


def resized(old: Pod, new: Pod) -> set[str]:
    """The resources whose requests or limits differ, in any container or in the pod as a whole."""
    pairs = zip(old.init_containers + old.containers, new.init_containers + new.containers, strict=False)
    parts = [(old.resources, new.resources), *((before.resources, after.resources) for before, after in pairs)]
    return set().union(*(_differences(before, after) for before, after in parts))


def precedence(old: Pod, new: Pod) -> tuple[bool, int, bool]:
    """Sorts waiting resizes: those that ask for no more come first, then by priority, then Guaranteed pods."""
    grows = any(amount > old.requests.get(name, 0) for name, amount in new.requests.items())
    return grows, -old.priority, old.qos is not Qos.GUARANTEED


def lagging_resources(pod: Pod, attempt: Attempt, work: Work) -> set[str]:
    """The resources of which a running attempt does not have what is allocated to its container."""
    return _lagging(pod, attempt.name, work.sizes.get(attempt.id)) if attempt.may_run else set()


def needs_restart(pod: Pod, attempt: Attempt, work: Work) -> bool:
    """Whether the container's resize policy forbids giving this attempt its new size in place."""
    container = pod.container(attempt.name)
    rules = (container.raw.get("resizePolicy") if container else None) or ()
    restarting = {rule.get("resourceName") for rule in rules if rule.get("restartPolicy") == "RestartContainer"}
    return bool(restarting and restarting & lagging_resources(pod, attempt, work))


def staying(pod: Pod, observed: Observed, work: Work) -> list[Attempt]:
    """The running attempts of the pod's containers that are not being stopped."""
    running = (each for each in observed.attempts if each.state is State.RUNNING)
    return [each for each in running if pod.container(each.name) and each.id not in work.condemned]


def presumed_size(pod: Pod, attempt: Attempt, work: Work, missized: Set[str]) -> Size:
    """The size of an attempt that an earlier agent made. The runtime says only whether it is the allocated one."""
    version = (work.sized_as or pod) if attempt.id in missized else pod
    container = version.container(attempt.name) or pod.container(attempt.name)
    assert container is not None
    return size_of(version, container)


def is_due(pod: Pod, observed: Observed, work: Work, missized: Set[str]) -> bool:
    """A resize misses a container that was being made just then, and an earlier agent may have left one undone."""
    return bool(missized) or any(lagging_resources(pod, each, work) for each in staying(pod, observed, work))


def is_in_progress(pod: Pod, work: Work, status: PodStatus) -> bool:
    """Until the cgroups have the new size, and the containers that were stopped for it have started again."""
    restarting = {id for id, kill in work.condemned.items() if kill.restart}
    return work.sized_as is not None or any(
        _lagging(pod, entry["name"], work.sizes.get(id))
        for entry in container_statuses(status)
        if "terminated" in entry["state"] and (id := _container_id(entry)) in restarting
    )


def failure(work: Work) -> Failure | None:
    return next((each for action, each in work.failures.items() if isinstance(action, Resize)), None)


def with_resources_of(pod: Pod, other: Pod) -> Pod:
    by_name = {each.name: each.resources for each in other.init_containers + other.containers}
    return _with_resources(pod, by_name, other.spec.get("resources"))


def resume(pod: Pod, status: PodStatus) -> tuple[Pod, Work]:
    """From an earlier agent's last status: the pod with its allocated resources, and what is left of a resize."""
    conditions = {each.get("type") for each in status.get("conditions") or ()}
    generation = pod.metadata.get("generation", 0)
    allocated = PENDING not in conditions and status.get("observedGeneration", generation) >= generation
    if allocated and IN_PROGRESS not in conditions:
        return pod, Work()
    entries = [entry for entry in container_statuses(status) if entry.get("resources") is not None]
    of_pod = reported_pod_resources(pod, status, resizing=IN_PROGRESS in conditions)
    actual = _with_resources(pod, {entry["name"]: entry["resources"] for entry in entries}, of_pod)
    work = Work(sized_as=actual if IN_PROGRESS in conditions else None)
    for entry in entries:
        if container := actual.container(entry["name"]):
            work.sizes[_container_id(entry)] = size_of(actual, container)
    return pod if allocated else actual, work


def event_message(what: str, pod: Pod, error: str = "") -> str:
    """The text of a resize's Events, with the JSON that tools read from it."""
    summary: Obj = {
        key: [{"name": raw["name"], "resources": raw.get("resources") or {}} for raw in pod.spec[key]]
        for key in _LISTS
        if pod.spec.get(key)
    }
    summary |= {"generation": pod.metadata.get("generation", 0)} | ({"error": error} if error else {})
    return f"Pod resize {what}: {json.dumps(summary, separators=(',', ':'))}"


def _container_id(entry: ContainerStatus) -> str:
    return entry.get("containerID", "").rpartition("://")[2]


def _lagging(pod: Pod, name: str, actual: Size | None) -> set[str]:
    container = pod.container(name)
    if container is None or actual is None or container.kind is Kind.EPHEMERAL:
        return set()
    return _differences(_effective(actual), _effective(size_of(pod, container)))


def _effective(size: Size) -> ResourceRequirements:
    """A container with no limit of its own has its pod's."""
    return size.resources | {"limits": size.pod_limits | (size.resources.get("limits") or {})}


def _differences(one: ResourceRequirements, other: ResourceRequirements) -> set[str]:
    if one == other:
        return set()
    parts: tuple[ResourcePart, ...] = ("requests", "limits")
    return {name for part in parts for name, _ in amounts(one.get(part)).items() ^ amounts(other.get(part)).items()}


def _with_resources(pod: Pod, by_name: Mapping[str, ResourceRequirements], of_pod: ResourceRequirements | None) -> Pod:
    spec = pod.spec.copy()
    spec.pop("resources", None)
    for key in _LISTS:
        if key in spec:
            spec[key] = [
                raw | {"resources": by_name[raw["name"]]} if raw["name"] in by_name else raw for raw in spec[key]
            ]
    if of_pod:
        spec["resources"] = of_pod
    return Pod(pod.raw | {"spec": spec}, pod.source)
