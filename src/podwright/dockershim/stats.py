"""The stats calls. Figures come from cgroup files; Docker is asked only for a list, and once for each PID."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.dockershim.cni import INTERFACE
from podwright.dockershim.containers import metadata_of
from podwright.dockershim.inventory import Inventory
from podwright.dockershim.naming import Entry
from podwright.dockershim.processes import Processes
from podwright.dockershim.sandboxes import Sandboxes
from podwright.dockershim.system import System
from podwright.host import cgroup_usage
from podwright.host.commands import CommandError, run_command
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

_INSPECT_S = 10
_LAYER_FRESH_S = 60
_LAYER_WAIT_S = 2
_LEAST_RATE_NS = 10**9  # Over a shorter time a CPU rate is mostly noise.


@dataclass
class _Tracked:
    """What does not change while a container runs, and its latest samples."""

    running: bool
    pid: int
    cgroup: str | None
    layer: str
    layer_at_ns: int = 0
    layer_bytes: int = 0
    layer_inodes: int = 0
    cpu_sample: tuple[int, int] | None = None  # (time, total), both in ns.
    nano_cores: int | None = None


def _value(number: int | None) -> pb.UInt64Value | None:
    return None if number is None else pb.UInt64Value(value=max(number, 0))


class Stats:
    def __init__(self, inventory: Inventory, sandboxes: Sandboxes, system: System, processes: Processes) -> None:
        self._inventory = inventory
        self._sandboxes = sandboxes
        self._system = system
        self._processes = processes
        self._tracked: dict[str, _Tracked] = {}
        self._to_measure: dict[str, _Tracked] = {}
        self._wake, self._measured = asyncio.Event(), asyncio.Event()

    def forget(self, docker_id: str) -> None:
        self._tracked.pop(docker_id, None)

    async def measure_layers(self) -> None:
        """Walk writable layers when asked, in a subprocess, and each at most once a minute."""
        while True:
            await self._wake.wait()
            self._wake.clear()
            due, now_ns = dict(self._to_measure), time.time_ns()
            sizes, inodes = await _du("--block-size=1", due), await _du("--inodes", due)
            for path, tracked in due.items():
                tracked.layer_at_ns = now_ns
                tracked.layer_bytes, tracked.layer_inodes = sizes.get(path, 0), inodes.get(path, 0)
                del self._to_measure[path]
            if not self._to_measure:
                self._measured.set()

    async def container_stats(self, request: pb.ContainerStatsRequest) -> pb.ContainerStatsResponse:
        found = await self._of_containers([await self._inventory.container(request.container_id)])
        return pb.ContainerStatsResponse(stats=next(iter(found.values()), None))

    async def list_container_stats(self, request: pb.ListContainerStatsRequest) -> pb.ListContainerStatsResponse:
        wanted = request.filter
        found = await self._inventory.containers(wanted.id, wanted.label_selector, wanted.pod_sandbox_id)
        return pb.ListContainerStatsResponse(stats=(await self._of_containers(found)).values())

    async def pod_sandbox_stats(self, request: pb.PodSandboxStatsRequest) -> pb.PodSandboxStatsResponse:
        sandbox = await self._sandboxes.require(request.pod_sandbox_id, ready=True)
        return pb.PodSandboxStatsResponse(stats=next(iter(await self._of_sandboxes([sandbox])), None))

    async def list_pod_sandbox_stats(self, request: pb.ListPodSandboxStatsRequest) -> pb.ListPodSandboxStatsResponse:
        found = await self._sandboxes.select(request.filter.id, request.filter.label_selector)
        ready = [sandbox for sandbox in found if self._sandboxes.is_ready(sandbox)]
        return pb.ListPodSandboxStatsResponse(stats=await self._of_sandboxes(ready))

    async def _track(self, entries: Sequence[Entry]) -> list[tuple[Entry, _Tracked]]:
        """A container for which Docker does not answer is left out, so that the others still get their figures."""

        async def inspect(entry: Entry) -> None:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_INSPECT_S):
                    seen = entry if entry.details else await self._inventory.find(entry.id, sandbox=entry.is_sandbox)
                if seen and not seen.gone:
                    self._tracked[entry.id] = await in_thread(self._locate, seen)

        def is_new_or_has_started(entry: Entry) -> bool:
            return entry.id not in self._tracked or (entry.running and not self._tracked[entry.id].running)

        await asyncio.gather(*map(inspect, filter(is_new_or_has_started, entries)))
        return [(entry, self._tracked[entry.id]) for entry in entries if entry.id in self._tracked]

    def _locate(self, entry: Entry) -> _Tracked:
        layer = ((entry.details.get("GraphDriver") or {}).get("Data") or {}).get("UpperDir", "")
        if not entry.running:
            return _Tracked(False, 0, None, layer)
        cgroup = self._processes.cgroup(entry.id, entry.pid)
        if entry.is_sandbox and cgroup and entry.details["HostConfig"]["CgroupParent"]:
            cgroup = os.path.dirname(cgroup)  # The pod's own, which covers all its containers.
        return _Tracked(True, entry.pid, cgroup, layer or self._processes.upper_directory(entry.pid))

    async def _of_containers(self, entries: Sequence[Entry]) -> dict[str, pb.ContainerStats]:
        inspected, root = await self._track(entries), await self._system.image_directory()
        stale_ns = time.time_ns() - _LAYER_FRESH_S * 10**9
        due = {tracked.layer: tracked for _, tracked in inspected if tracked.layer and tracked.layer_at_ns < stale_ns}
        if due.keys() - self._to_measure.keys():
            self._to_measure.update(due)
            self._measured.clear()
            self._wake.set()
            await clock.wait_for_event(self._measured, _LAYER_WAIT_S)
        return await in_thread(
            lambda: {entry.id: self._of_container(entry, tracked, root) for entry, tracked in inspected}
        )

    def _of_container(self, entry: Entry, tracked: _Tracked, root: str) -> pb.ContainerStats:
        stats = pb.ContainerStats(
            attributes=pb.ContainerAttributes(
                id=entry.id, metadata=metadata_of(entry), labels=entry.labels, annotations=entry.annotations
            ),
            cpu=self._cpu(tracked),
            memory=self._memory(tracked),
        )
        if tracked.cgroup and (swap := cgroup_usage.swap_usage(self._processes.tree, tracked.cgroup)):
            stats.swap.timestamp, stats.swap.swap_usage_bytes.value = time.time_ns(), swap.usage_bytes
            if swap.limit_bytes is not None:
                stats.swap.swap_available_bytes.value = max(swap.limit_bytes - swap.usage_bytes, 0)
        if tracked.layer_at_ns:
            layer = stats.writable_layer
            layer.timestamp, layer.fs_id.mountpoint = tracked.layer_at_ns, root
            layer.used_bytes.value, layer.inodes_used.value = tracked.layer_bytes, tracked.layer_inodes
        return stats

    async def _of_sandboxes(self, sandboxes: Sequence[Entry]) -> list[pb.PodSandboxStats]:
        inspected = await self._track(sandboxes)
        found = await in_thread(lambda: {entry.id: self._of_sandbox(entry, tracked) for entry, tracked in inspected})
        members = [each for each in await self._inventory.containers() if each.running and each.sandbox_id in found]
        usage = await self._of_containers(members)
        for member in members:
            if member.id in usage:
                found[member.sandbox_id].linux.containers.append(usage[member.id])
        return list(found.values())

    def _of_sandbox(self, sandbox: Entry, tracked: _Tracked) -> pb.PodSandboxStats:
        now_ns, interfaces = time.time_ns(), self._processes.interfaces(tracked.pid)
        default = next((each for each in interfaces if each.name == INTERFACE), None)
        others = [each for each in interfaces if each is not default]
        count = cgroup_usage.pids_usage(self._processes.tree, tracked.cgroup) if tracked.cgroup else None
        return pb.PodSandboxStats(
            attributes=pb.PodSandboxAttributes(
                id=sandbox.id, metadata=sandbox.pod, labels=sandbox.labels, annotations=sandbox.annotations
            ),
            linux=pb.LinuxPodSandboxStats(
                cpu=self._cpu(tracked),
                memory=self._memory(tracked),
                network=pb.NetworkUsage(timestamp=now_ns, default_interface=default, interfaces=others),
                process=pb.ProcessUsage(timestamp=now_ns, process_count=_value(count)),
            ),
        )

    def _cpu(self, tracked: _Tracked) -> pb.CpuUsage | None:
        usage = cgroup_usage.cpu_usage(self._processes.tree, tracked.cgroup) if tracked.cgroup else None
        if usage is None:
            return None
        sample = time.monotonic_ns(), usage.total_ns
        before = tracked.cpu_sample = tracked.cpu_sample or sample
        if (elapsed_ns := sample[0] - before[0]) >= _LEAST_RATE_NS:
            tracked.nano_cores, tracked.cpu_sample = (sample[1] - before[1]) * 10**9 // elapsed_ns, sample
        return pb.CpuUsage(
            timestamp=time.time_ns(),
            usage_core_nano_seconds=_value(usage.total_ns),
            usage_nano_cores=_value(tracked.nano_cores),
        )

    def _memory(self, tracked: _Tracked) -> pb.MemoryUsage | None:
        usage = cgroup_usage.memory_usage(self._processes.tree, tracked.cgroup) if tracked.cgroup else None
        if usage is None:
            return None
        return pb.MemoryUsage(
            timestamp=time.time_ns(),
            working_set_bytes=_value(usage.working_set_bytes),
            available_bytes=_value(usage.limit_bytes and usage.limit_bytes - usage.working_set_bytes),
            usage_bytes=_value(usage.usage_bytes),
            rss_bytes=_value(usage.rss_bytes),
            page_faults=_value(usage.page_faults),
            major_page_faults=_value(usage.major_page_faults),
        )


async def _du(unit: str, paths: Mapping[str, object]) -> dict[str, int]:
    if not paths:
        return {}
    try:
        output = await run_command("nice", "du", "-sx0", unit, "--", *paths, timeout_s=600)
    except CommandError as error:  # Files come and go during the walk; the totals are still printed.
        output = error.stdout
        if not output:
            log.warning("cannot measure writable layers: %s", error)
    rows = (os.fsdecode(row).partition("\t") for row in output.split(b"\0") if row)
    return {path: int(number) for number, _, path in rows}
