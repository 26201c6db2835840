"""The eviction signals of the node, and what each pod takes of their resources."""

from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from podwright.config.settings import Settings, Threshold
from podwright.model.errors import ConfigError
from podwright.model.pod import Pod
from podwright.policy.eviction import PodUsage
from podwright.policy.pressure import INODES, MEMORY, PIDS, Observation, resource_of
from podwright.stats.collector import Stats
from podwright.stats.samples import Disk, Filesystems, PodSample, Usage

ALLOCATABLE_MEMORY = "allocatableMemory.available"


def thresholds(settings: Settings) -> Iterator[tuple[Threshold, bool]]:
    """Each threshold, and whether it is hard. One for memory or the image filesystem may cover a second signal."""
    for group, hard in ((settings.eviction_hard, True), (settings.eviction_soft, False)):
        for threshold in group:
            yield threshold, hard
            if threshold.signal == "memory.available" and hard and "pods" in settings.enforce_node_allocatable:
                yield replace(threshold, signal=ALLOCATABLE_MEMORY), hard
            elif threshold.signal.startswith("imagefs."):
                yield replace(threshold, signal=threshold.signal.replace("imagefs", "containerfs")), hard


def memory_usages(stats: Stats) -> dict[str, Usage]:
    found = {"memory.available": stats.node_usage(), ALLOCATABLE_MEMORY: stats.all_pods_usage()}
    return {signal: usage for signal, usage in found.items() if usage}


def _readings(
    stats: Stats, memory: Mapping[str, Usage], filesystems: Filesystems
) -> dict[str, tuple[int | None, int | None]]:
    """What is available of each signal, and its capacity."""
    readings = {signal: (usage.available_bytes, usage.limit_bytes) for signal, usage in memory.items()}
    if pids := stats.pids():
        readings["pid.available"] = pids.limit - pids.used, pids.limit
    for name, disk in _disks(filesystems).items():
        readings[f"{name}.available"] = disk.available_bytes, disk.capacity_bytes
        readings[f"{name}.inodesFree"] = disk.inodes_free, disk.inodes
    return readings


def check_thresholds(settings: Settings, stats: Stats, filesystems: Filesystems) -> None:
    """Refuse a threshold that an empty filesystem would not meet: it would evict every pod."""
    readings = _readings(stats, memory_usages(stats), filesystems)
    for setting, group in (("evictionHard", settings.eviction_hard), ("evictionSoft", settings.eviction_soft)):
        for each in group:
            capacity = readings.get(each.signal, (None, None))[1]
            if capacity and each.level.of(capacity) >= capacity:
                raise ConfigError(f"{setting}: {each.signal} must stay below the {capacity} that there are. Lower it.")


def observe(
    settings: Settings, stats: Stats, memory: Mapping[str, Usage], filesystems: Filesystems
) -> list[Observation]:
    """A signal that cannot be read has no observation, and so causes no eviction."""
    readings, observations = _readings(stats, memory, filesystems), []
    for each, hard in thresholds(settings):
        available, capacity = readings.get(each.signal, (None, None))
        if available is not None and capacity:
            level, reclaim = each.level.of(capacity), each.min_reclaim.of(capacity)
            observations.append(Observation(each.signal, hard, level, available, reclaim, each.grace_period_s))
    return observations


def _disks(filesystems: Filesystems) -> dict[str, Disk]:
    disks = {"nodefs": filesystems.node, "imagefs": filesystems.images}
    if filesystems.containers and filesystems.containers.device not in [each.device for each in disks.values() if each]:
        disks["containerfs"] = filesystems.containers
    return {name: disk for name, disk in disks.items() if disk}


def may_hold(filesystems: Filesystems, signal: str, other: Disk | None) -> bool:
    """Whether the filesystem that a disk signal is about is also `other`, or may be since `other` is unknown."""
    return other is None or _disks(filesystems)[signal.partition(".")[0]].device == other.device


def usage_of(sample: PodSample, signal: str, filesystems: Filesystems, since: float) -> PodUsage:
    """What the pod takes of the signal's resource. On a disk, only what lies on that filesystem counts.

    Disk usage has to be measured after `since`, in Unix seconds: the disk may have been filled just before.
    """
    resource, pod = resource_of(signal), sample.state.pod
    if resource == MEMORY:
        return _cgroup_usage(sample, lambda usage: usage.working_set_bytes)
    if resource == PIDS:
        return _cgroup_usage(sample, lambda usage: usage.processes if usage.threads is None else usage.threads)
    has_layers = may_hold(filesystems, signal, filesystems.containers)
    has_volumes = may_hold(filesystems, signal, filesystems.node)
    figure = "inodes_used" if resource == INODES else "used_bytes"
    # A container that started later did not fill the disk, and there may always be one that is too new to be measured.
    layers = [each.rootfs for each in sample.containers if has_layers and each.attempt.started_at < since]
    measured = {each.name for each in sample.volumes if each.measured_at >= since}
    return replace(
        storage_usage(sample, figure, layers=has_layers, rest=has_volumes),
        # containerd reports a layer that it has not measured yet as empty, at time 0.
        unknown=any(each is None or not each.at or getattr(each, figure) is None for each in layers)
        or (has_volumes and not _empty_dirs_on_disk(pod) <= measured),
        outdated=any(each and each.at < since for each in layers),
    )


def _cgroup_usage(sample: PodSample, figure: Callable[[Usage], int | None]) -> PodUsage:
    known = {each.attempt.name: used for each in sample.containers if (used := figure(each.usage)) is not None}
    in_pod, in_containers = figure(sample.usage) or 0, sum(known.values())
    # A pod with a cgroup of its own has a figure that covers all of its containers. Otherwise it is only their sum.
    unknown = len(known) < len(sample.containers) and in_pod <= in_containers
    return PodUsage(sample.state.pod, in_pod or in_containers, known, unknown=unknown)


def _empty_dirs_on_disk(pod: Pod) -> set[str]:
    """The volumes in which the pod can fill the node's disk. One that no container mounts is never made."""
    mounted = {mount["name"] for each in pod.all_containers for mount in each.raw.get("volumeMounts") or ()}
    empty_dirs = (volume for volume in pod.volumes if volume.get("emptyDir") is not None)
    return {volume["name"] for volume in empty_dirs if not volume["emptyDir"].get("medium")} & mounted


def storage_usage(sample: PodSample, figure: str = "used_bytes", *, layers: bool = True, rest: bool = True) -> PodUsage:
    """`layers` are the containers' writable ones; the `rest` is logs and volumes."""

    def amount(part: object) -> int:
        return getattr(part, figure, None) or 0

    in_layers = sum(amount(each.rootfs) for each in sample.containers)
    containers = {
        each.attempt.name: layers * amount(each.rootfs) + rest * amount(each.logs) for each in sample.containers
    }
    total = layers * in_layers + rest * (amount(sample.ephemeral) - in_layers)
    return PodUsage(sample.state.pod, total, containers, {each.name: amount(each) for each in sample.volumes})
