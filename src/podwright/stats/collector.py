"""The node's usage, read when someone asks. Nothing here runs in the background."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from podwright.aio.clock import now
from podwright.aio.sharing import Shared
from podwright.aio.threads import in_stats_thread, in_thread
from podwright.config.settings import Settings
from podwright.config.skew import version_text
from podwright.config.version import is_on
from podwright.cri import methods
from podwright.host.cgroup_names import CgroupNames
from podwright.host.cgroup_usage import pids_usage
from podwright.host.cgroups import CgroupTree
from podwright.host.machine import Machine
from podwright.model.layout import Layout
from podwright.model.pod import Pod
from podwright.model.protocols import PodDirectory
from podwright.model.state import PodState, Stage
from podwright.model.volume_usage import VolumeMeter, VolumeUsage
from podwright.rpc.calls import Channel, RpcError
from podwright.stats.disks import on_filesystem, read_filesystem, read_logs
from podwright.stats.from_cgroups import CgroupProvider, read_cgroup
from podwright.stats.from_cri import TIMEOUT_S, CriProvider, filesystem_usage
from podwright.stats.pressure import read_pressure
from podwright.stats.rates import LEAST_WINDOW_S, CpuRates
from podwright.stats.samples import (
    Disk,
    Filesystems,
    Pids,
    PodSample,
    Provider,
    Snapshot,
    Usage,
    running,
    summed,
    total,
)
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

SHARED_S = 1.0  # How long a reading that was made for one report also serves others.
FILESYSTEMS_NAMED_S = 60.0  # Only a restart of the runtime can move its filesystems.


class Stats:
    """`tree` is None where there are no cgroups to read, and `names` where pods have none of their own."""

    def __init__(
        self,
        settings: Settings,
        pods: PodDirectory,
        runtime: Channel,
        images: Channel,
        *,
        machine: Machine,
        tree: CgroupTree | None,
        names: CgroupNames | None,
        volumes: VolumeMeter | None = None,
        version: Callable[[], str] = version_text,
    ) -> None:
        self.settings = settings
        self.pods = pods
        self.machine = machine
        self.version = version
        self.started_at = now()
        self._images = images
        self.tree = tree
        self._names = names
        self._volumes = volumes
        self._layout = Layout(settings.root_dir, settings.pod_logs_dir)
        self._rates = CpuRates()
        self._runtime_filesystems, self._named_at = pb.ImageFsInfoResponse(), 0.0
        self._readings = Shared[Snapshot](SHARED_S)
        # Huge pages are in no cgroup's working set, and serve nothing else even while they are free.
        huge_pages = machine.huge_pages if is_on("HugepageAwareEviction", settings.feature_gates) else {}
        self._set_aside_bytes = sum(size * count for size, count in huge_pages.items())
        self._provider: Provider = (
            CgroupProvider(tree, names, runtime) if tree and settings.stats_provider != "cri" else CriProvider(runtime)
        )

    def node_usage(self, *, detail: bool = False) -> Usage:
        """Quick enough for the loop. `available_bytes` is the signal memory.available."""
        usage = read_cgroup(self.tree, "/") if self.tree else Usage(now())
        if self.tree and detail:
            usage.pressure = read_pressure(self.tree, "/")
        if usage.working_set_bytes is not None:
            usage.limit_bytes = self.machine.memory_bytes
            usage.available_bytes = max(0, usage.limit_bytes - usage.working_set_bytes - self._set_aside_bytes)
        if usage.swap_bytes is not None:
            usage.swap_available_bytes = max(0, self.machine.swap_bytes - usage.swap_bytes)
        return usage

    def all_pods_usage(self) -> Usage | None:
        """The cgroup above all pods, whose `available_bytes` is the signal allocatableMemory.available."""
        return read_cgroup(self.tree, self._names.kubepods) if self.tree and self._names else None

    def pids(self) -> Pids | None:
        used = pids_usage(self.tree, "/") if self.tree else None
        return None if used is None else Pids(now(), self.machine.pid_limit, used)

    async def filesystems(self, *, fresh_usage: bool = False) -> Filesystems:
        """Never fails for the runtime's sake.

        Their room is read at every call. Where the runtime's are, and what it keeps there, may be a minute old,
        unless `fresh_usage` is set.
        """
        loop, info = asyncio.get_running_loop(), self._runtime_filesystems
        if fresh_usage or not info.image_filesystems or loop.time() - self._named_at >= FILESYSTEMS_NAMED_S:
            try:
                info = await self._images.call(methods.IMAGE_FS_INFO, pb.ImageFsInfoRequest(), timeout_s=TIMEOUT_S)
            except RpcError as error:
                log.warning("cannot measure the image filesystem: %s", error)
                info = pb.ImageFsInfoResponse()
            self._runtime_filesystems, self._named_at = info, loop.time()

        def read() -> Filesystems:
            images = _runtime_filesystem(info.image_filesystems)
            containers = _runtime_filesystem(info.container_filesystems) or images
            return Filesystems(read_filesystem(self._layout.root), images, containers)

        return await in_thread(read)

    async def snapshot(
        self,
        *,
        detail: bool = False,
        disk: bool = False,
        volumes: bool = True,
        volume_age_s: float | None = None,
        only: Collection[str] | None = None,
    ) -> Snapshot:
        """Every running pod, or `only` those with these UIDs. Raises RpcError if the provider is the runtime.

        `detail` adds interfaces, tasks and PSI; `disk` adds writable layers, logs, `volumes` and ephemeral storage.
        A volume is measured again if its sample is older than `volume_age_s`, by default the configured period.
        """
        states = [state for state in self._running_pods() if only is None or state.pod.uid in only]
        snapshot = await self._read(states, detail=detail, disk=disk, rates=only is None)
        return await self._with_disks(snapshot, volumes, volume_age_s) if disk else snapshot

    async def recent(self, *, detail: bool = False) -> Snapshot:
        """For a report: up to `SHARED_S` old, if the same containers run. `detail` adds writable layers too."""
        return await self._shared_reading(detail, detail)

    async def with_rates(self, *, detail: bool = False, disk: bool = False) -> Snapshot:
        """As old as `recent`, with `nano_cores`. What has no earlier reading takes two, half a second apart."""
        snapshot = await self._shared_reading(detail, disk)
        if any(self._rates.lacking(key, usage) for key, usage in _by_key(snapshot).items()):
            await asyncio.sleep(LEAST_WINDOW_S * 1.02)
            snapshot = await self._shared_reading(detail, disk, fresh=True)
        return await self._with_disks(snapshot) if disk else snapshot

    def _running_pods(self) -> list[PodState]:
        return [state for state in self.pods.states() if state.observed.sandboxes and state.stage < Stage.STOPPED]

    async def _shared_reading(self, detail: bool, disk: bool, *, fresh: bool = False) -> Snapshot:
        states = self._running_pods()
        key = detail, disk, tuple((state.pod.uid, *(each.id for each in running(state))) for state in states)
        return await self._readings.get(
            key, lambda: self._read(states, detail=detail, disk=disk, rates=True), fresh=fresh
        )

    async def _read(self, states: Sequence[PodState], *, detail: bool, disk: bool, rates: bool) -> Snapshot:
        pods = await self._provider.read(states, detail=detail, disk=disk)
        node = self.node_usage(detail=detail) if self.tree else summed([pod.usage for pod in pods], now())
        snapshot = Snapshot(node, pods, self._system_usages(self.tree, detail) if self.tree else {})
        if rates:
            self._rates.fill(_by_key(snapshot))
        if disk:
            await in_stats_thread(_place_layers, pods)
        return snapshot

    async def _with_disks(self, snapshot: Snapshot, volumes: bool = True, age_s: float | None = None) -> Snapshot:
        """A copy, since others may have the same reading."""
        pods = [replace(pod, containers=[replace(each) for each in pod.containers]) for pod in snapshot.pods]
        if volumes:
            usages = await asyncio.gather(*(self.volume_usage(pod.state.pod, age_s) for pod in pods))
            for pod, measured in zip(pods, usages, strict=True):
                pod.volumes = measured
        await in_stats_thread(self._add_disks, pods)
        return replace(snapshot, pods=pods)

    async def volume_usage(self, pod: Pod, max_age_s: float | None = None) -> Sequence[VolumeUsage]:
        period_s = self.settings.volume_stats_agg_period_s
        if self._volumes is None or not pod.volumes or (period_s < 0 and max_age_s is None):
            return ()
        return await self._volumes.usage(pod, max_age_s=period_s if max_age_s is None else max_age_s)

    async def log_usage(self, pods: Sequence[Pod]) -> list[dict[str, Disk]]:
        """For each pod, its containers' logs by name."""
        return await in_stats_thread(lambda: [read_logs(self._layout.log_dir(pod)) for pod in pods])

    def volume_counts(self) -> Mapping[tuple[str, str], int]:
        return self._volumes.counts() if self._volumes else {}

    def _system_usages(self, tree: CgroupTree, detail: bool) -> dict[str, Usage]:
        """The system containers that have a cgroup. The root is none: its figures are the node's."""
        cgroups = {
            "kubelet": tree.of_process(),
            "runtime": self.settings.runtime_cgroups,
            "misc": self.settings.system_cgroups,
            "pods": self._names and self._names.kubepods,
        }
        return {
            name: read_cgroup(tree, cgroup, detail=detail)
            for name, cgroup in cgroups.items()
            if cgroup and cgroup != "/" and tree.exists(cgroup)
        }

    def _add_disks(self, pods: Sequence[PodSample]) -> None:
        node, log_filesystem = read_filesystem(self._layout.root), read_filesystem(self._layout.pod_logs)
        for pod in pods:
            logs = read_logs(self._layout.log_dir(pod.state.pod))
            parts: list[Disk | VolumeUsage] = [*logs.values(), *(each for each in pod.volumes if each.ephemeral)]
            for container in pod.containers:
                container.logs = on_filesystem(logs.get(container.attempt.name, Disk(node.at, 0, 0)), log_filesystem)
                if container.rootfs:
                    parts.append(container.rootfs)
            with contextlib.suppress(FileNotFoundError):  # The pod can write to it.
                parts.append(Disk(node.at, self._layout.etc_hosts(pod.state.pod.uid).lstat().st_blocks * 512, 1))
            used, inodes = total(part.used_bytes for part in parts), total(part.inodes_used for part in parts)
            pod.ephemeral = replace(node, used_bytes=used or 0, inodes_used=inodes or 0)


def _place_layers(pods: Sequence[PodSample]) -> None:
    """Add to each writable layer the figures of its filesystem."""
    filesystem_at = functools.cache(_filesystem_at)
    for pod in pods:
        for container in pod.containers:
            if container.rootfs:
                container.rootfs = on_filesystem(container.rootfs, filesystem_at(container.rootfs.path))


def _by_key(snapshot: Snapshot) -> dict[str, Usage]:
    return {
        "node": snapshot.node,
        **snapshot.system,
        **{f"pod/{pod.state.pod.uid}": pod.usage for pod in snapshot.pods},
        **{f"container/{each.attempt.id}": each.usage for pod in snapshot.pods for each in pod.containers},
    }


def _runtime_filesystem(listed: Sequence[pb.FilesystemUsage]) -> Disk | None:
    if not listed:
        return None
    used = filesystem_usage(listed[0])
    filesystem = _filesystem_at(used.path)
    return replace(on_filesystem(used, filesystem), at=filesystem.at) if filesystem else used


def _filesystem_at(path: str) -> Disk | None:
    """None for a path that means nothing on this machine."""
    return read_filesystem(Path(path)) if path.startswith("/") else None
