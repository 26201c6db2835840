"""Which pod to evict, and what to tell it."""

from collections.abc import Iterable, Mapping

import msgspec

from podwright.model.objects import dig
from podwright.model.pod import Pod
from podwright.model.quantity import format_amount, saturated, whole
from podwright.policy.pressure import MEMORY, PIDS, STORAGE, Observation, resource_of


class PodUsage(msgspec.Struct, frozen=True):
    """How much of one resource a pod takes. If a part is `unknown`, the figures are the least that it may take."""

    pod: Pod
    total: int
    containers: Mapping[str, int] = msgspec.field(default_factory=dict)
    volumes: Mapping[str, int] = msgspec.field(default_factory=dict)
    unknown: bool = False
    outdated: bool = False  # The runtime's figure for a writable layer is older than was asked for.


def choose_victim(resource: str, usages: Iterable[PodUsage]) -> PodUsage | None:
    """Those above their request first; then the lowest priority; then the furthest above. Never a critical pod.

    As in the Go kubelet, a pod whose usage is unknown goes before all others, or for PIDs before those of its priority.
    """

    def order(usage: PodUsage) -> tuple[int, ...]:
        excess = usage.total - usage.pod.requests.get(resource, 0)
        if resource == PIDS:
            return usage.pod.priority, not usage.unknown, -excess
        return not usage.unknown, resource in (MEMORY, STORAGE) and excess <= 0, usage.pod.priority, -excess

    return min((usage for usage in usages if not usage.pod.critical), key=order, default=None)


def eviction_message(observation: Observation, usage: PodUsage) -> str:
    resource = resource_of(observation.signal)
    level, available = (format_amount(resource, amount) for amount in (observation.level, observation.available))
    message = f"The node was low on resource: {resource}. Threshold quantity: {level}, available: {available}. "
    for name, used in usage.containers.items() if resource in (MEMORY, STORAGE) else ():
        container = usage.pod.container(name)
        if container and used > (request := container.requests.get(resource, 0)):
            message += (
                f"Container {name} was using {format_amount(resource, used)}, "
                f"request is {format_amount(resource, request)}, has larger consumption of {resource}. "
            )
    return message


def _volume_limits(pod: Pod) -> dict[str, int]:
    """A volume in memory is bounded by its filesystem's size, and needs no watching."""
    on_disk = (volume for volume in pod.volumes if not dig(volume, "emptyDir", "medium"))
    return {
        volume["name"]: whole(saturated(limit)) for volume in on_disk if (limit := dig(volume, "emptyDir", "sizeLimit"))
    }


def has_storage_limit(pod: Pod) -> bool:
    return not pod.critical and bool(pod.limits.get(STORAGE) or any(_volume_limits(pod).values()))


def exceeded_storage_limit(usage: PodUsage) -> tuple[str, str] | None:
    """The signal and message of the first limit on local storage that the pod has passed."""
    pod = usage.pod
    for name, limit in _volume_limits(pod).items():
        if 0 < limit < usage.volumes.get(name, 0):
            shown = format_amount(STORAGE, limit)
            return "emptydirfs.limit", f'Usage of EmptyDir volume "{name}" exceeds the limit "{shown}". '
    if 0 < (limit := pod.limits.get(STORAGE, 0)) < usage.total:
        message = "Pod ephemeral local storage usage exceeds the total limit of containers"
        return "ephemeralpodfs.limit", f"{message} {format_amount(STORAGE, limit)}. "
    for container in pod.all_containers:
        if 0 < (limit := container.limits.get(STORAGE, 0)) < usage.containers.get(container.name, 0):
            message = f"Container {container.name} exceeded its local ephemeral storage limit"
            return "ephemeralcontainerfs.limit", f'{message} "{format_amount(STORAGE, limit)}". '
    return None
