"""The provider that asks only the runtime: for pods in virtual machines, and for Windows."""

import logging
from collections.abc import Sequence

from google.protobuf.message import Message
from msgspec.structs import replace

from podwright.aio.clock import now
from podwright.cri import methods
from podwright.model.state import PodState
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.stats.samples import ContainerSample, Disk, Interface, PodSample, Pressure, Stall, Usage, running, summed
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

TIMEOUT_S = 15.0

_AnyContainerStats = pb.ContainerStats | pb.WindowsContainerStats
_AnyStats = _AnyContainerStats | pb.LinuxPodSandboxStats | pb.WindowsPodSandboxStats


async def list_container_stats(runtime: Channel) -> dict[str, pb.ContainerStats]:
    listed = await runtime.call(methods.LIST_CONTAINER_STATS, pb.ListContainerStatsRequest(), timeout_s=TIMEOUT_S)
    return {stats.attributes.id: stats for stats in listed.stats}


def writable_layer(stats: _AnyContainerStats) -> Disk | None:
    """Its time is 0 until the runtime has measured it."""
    layer = stats.writable_layer
    return replace(filesystem_usage(layer), at=layer.timestamp / 1e9) if stats.HasField("writable_layer") else None


def filesystem_usage(usage: pb.FilesystemUsage | pb.WindowsFilesystemUsage) -> Disk:
    at = usage.timestamp / 1e9 or now()
    return Disk(at, _figure(usage, "used_bytes"), _figure(usage, "inodes_used"), path=usage.fs_id.mountpoint)


class CriProvider:
    def __init__(self, runtime: Channel) -> None:
        self._runtime = runtime

    async def read(self, states: Sequence[PodState], *, detail: bool, disk: bool) -> list[PodSample]:
        """Raises RpcError if the runtime has figures neither for sandboxes nor for containers."""
        sandboxes = await self._sandboxes()
        containers: dict[str, _AnyContainerStats] = {
            stats.attributes.id: stats for sandbox in sandboxes.values() for stats in _each_container(sandbox)
        }
        if any(attempt.id not in containers for state in states for attempt in running(state)):
            containers = {**await list_container_stats(self._runtime), **containers}
        return [_pod(state, sandboxes, containers) for state in states]

    async def _sandboxes(self) -> dict[str, pb.LinuxPodSandboxStats | pb.WindowsPodSandboxStats]:
        request = pb.ListPodSandboxStatsRequest()
        try:
            listed = await self._runtime.call(methods.LIST_POD_SANDBOX_STATS, request, timeout_s=TIMEOUT_S)
        except RpcError as error:  # containerd fails the whole list for one sandbox that is going.
            if error.code is not Code.UNIMPLEMENTED:
                log.info("pods' stats are the sums of their containers': %s", error)
            return {}
        return {each.attributes.id: each.windows if each.HasField("windows") else each.linux for each in listed.stats}


def _each_container(sandbox: pb.LinuxPodSandboxStats | pb.WindowsPodSandboxStats) -> Sequence[_AnyContainerStats]:
    return sandbox.containers


def _pod(
    state: PodState,
    sandboxes: dict[str, pb.LinuxPodSandboxStats | pb.WindowsPodSandboxStats],
    containers: dict[str, _AnyContainerStats],
) -> PodSample:
    samples = [
        ContainerSample(attempt, _usage(stats), writable_layer(stats))
        if (stats := containers.get(attempt.id))
        else ContainerSample(attempt, Usage(now()))
        for attempt in running(state)
    ]
    pod = PodSample(state, summed([sample.usage for sample in samples], now()), samples)
    if state.observed.sandbox and (sandbox := sandboxes.get(state.observed.sandbox.id)):
        if sandbox.HasField("cpu") and sandbox.HasField("memory"):
            pod.usage = _usage(sandbox)
        pod.usage.processes = _figure(sandbox.process, "process_count")
        listed = [_interface(sandbox.network.default_interface), *map(_interface, sandbox.network.interfaces)]
        pod.interfaces = list({each.name: each for each in listed if each.name}.values())
    return pod


def _usage(stats: _AnyStats) -> Usage:
    cpu, memory = stats.cpu, stats.memory
    windows = isinstance(memory, pb.WindowsMemoryUsage)
    usage = Usage(
        at=(cpu.timestamp or memory.timestamp) / 1e9 or now(),
        cpu_ns=_figure(cpu, "usage_core_nano_seconds"),
        nano_cores=_figure(cpu, "usage_nano_cores"),
        memory_bytes=_figure(memory, "commit_memory_bytes" if windows else "usage_bytes"),
        working_set_bytes=_figure(memory, "working_set_bytes"),
        available_bytes=_figure(memory, "available_bytes") or None,  # containerd says 0 for "no limit".
        rss_bytes=_figure(memory, "rss_bytes"),
        page_faults=_figure(memory, "page_faults"),
        major_page_faults=_figure(memory, "major_page_faults"),
    )
    if isinstance(stats, pb.ContainerStats):
        usage.swap_bytes = _figure(stats.swap, "swap_usage_bytes")
        usage.swap_available_bytes = _figure(stats.swap, "swap_available_bytes")
    if isinstance(stats, pb.ContainerStats | pb.LinuxPodSandboxStats):
        parts: dict[str, pb.CpuUsage | pb.MemoryUsage | pb.IoUsage] = {
            "cpu": stats.cpu,
            "memory": stats.memory,
            "io": stats.io,
        }
        usage.pressure = {name: _pressure(part.psi) for name, part in parts.items() if part.HasField("psi")}
    return usage


def _pressure(psi: pb.PsiStats) -> Pressure:
    """CRI counts nanoseconds."""
    return Pressure(*(Stall(each.Total // 1000, each.Avg10, each.Avg60, each.Avg300) for each in (psi.Some, psi.Full)))


def _interface(usage: pb.NetworkInterfaceUsage | pb.WindowsNetworkInterfaceUsage) -> Interface:
    return Interface(
        usage.name,
        **{name: _figure(usage, name) for name in ("rx_bytes", "tx_bytes", "rx_errors", "tx_errors")},
        **{f"{way}_dropped": _figure(usage, f"{way}_packets_dropped") for way in ("rx", "tx")},
    )


def _figure(message: Message, name: str) -> int | None:
    """A wrapped number, or None if it is unset or this platform's message has no such field."""
    return int(getattr(message, name).value) if hasattr(message, name) and message.HasField(name) else None
