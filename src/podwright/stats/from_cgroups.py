"""The provider that reads cgroup files and /proc. Only the size of writable layers comes from the runtime."""

import logging
import os
from collections.abc import Sequence

from podwright.aio.clock import now
from podwright.aio.threads import in_stats_thread
from podwright.host import cgroup_usage
from podwright.host.cgroup_names import CgroupNames
from podwright.host.cgroups import CgroupTree, read_kernel_file
from podwright.model.observed import Attempt, Sandbox
from podwright.model.state import PodState
from podwright.rpc.calls import Channel, RpcError
from podwright.stats.from_cri import list_container_stats, writable_layer
from podwright.stats.pressure import read_pressure
from podwright.stats.samples import ContainerSample, Interface, PodSample, Usage, running, summed, total

log = logging.getLogger(__name__)

_DEFAULT_INTERFACE = "eth0"
_IGNORED_INTERFACES = ("lo", "veth", "docker", "nerdctl")  # By the start of the name, as cAdvisor does.


def read_cgroup(tree: CgroupTree, cgroup: str, *, detail: bool = False) -> Usage:
    """A cgroup that is gone has no figures."""
    usage = Usage(now(), cgroup)
    if cpu := cgroup_usage.cpu_usage(tree, cgroup):
        usage.cpu_ns, usage.user_ns, usage.system_ns = cpu.total_ns, cpu.user_ns, cpu.system_ns
        if cpu.periods:  # Otherwise there is no quota.
            usage.periods, usage.throttled_periods = cpu.periods, cpu.throttled_periods
            usage.throttled_ns = cpu.throttled_ns
    stat = cgroup_usage.memory_stat(tree, cgroup)
    if memory := cgroup_usage.memory_usage(tree, cgroup, stat):
        usage.memory_bytes, usage.working_set_bytes = memory.usage_bytes, memory.working_set_bytes
        usage.rss_bytes, usage.cache_bytes = memory.rss_bytes, memory.cache_bytes
        usage.mapped_file_bytes, usage.limit_bytes = memory.mapped_file_bytes, memory.limit_bytes
        usage.page_faults, usage.major_page_faults = memory.page_faults, memory.major_page_faults
        if memory.limit_bytes is not None:
            usage.available_bytes = max(0, memory.limit_bytes - memory.working_set_bytes)
    if swap := cgroup_usage.swap_usage(tree, cgroup, stat):
        usage.swap_bytes = swap.usage_bytes
        if swap.limit_bytes is not None:
            usage.swap_available_bytes = max(0, swap.limit_bytes - swap.usage_bytes)
    if detail:
        usage.threads = cgroup_usage.pids_usage(tree, cgroup)
        usage.pressure = read_pressure(tree, cgroup)
    return usage


def read_interfaces(pid: str = "self") -> list[Interface]:
    """Those of a process's network namespace."""
    interfaces = []
    for line in (read_kernel_file(f"/proc/{pid}/net/dev") or "").splitlines()[2:]:
        name, _, figures = line.strip().rpartition(":")
        if not name.startswith(_IGNORED_INTERFACES):
            counts = [int(figure) for figure in figures.split()]
            # Eight columns each way, beginning with bytes, packets, errors and drops.
            interfaces.append(Interface(name, *(counts[way + column] for column in (0, 2, 1, 3) for way in (0, 8))))
    return sorted(interfaces, key=lambda interface: interface.name != _DEFAULT_INTERFACE)


def read_pids(tree: CgroupTree, cgroup: str) -> list[str]:
    """The processes in a cgroup and below it. crun and a container's own systemd keep theirs one level down."""
    top = tree.directory("memory", cgroup)
    try:  # A directory with none below it has two links, and then its many files need no listing.
        places = [os.fspath(top)] if top.stat().st_nlink == 2 else [below for below, *_ in os.walk(top)]
    except OSError:
        return []
    return [pid for below in places for pid in (read_kernel_file(f"{below}/cgroup.procs") or "").split()]


class CgroupProvider:
    def __init__(self, tree: CgroupTree, names: CgroupNames | None, runtime: Channel) -> None:
        self._tree = tree
        self._names = names
        self._runtime = runtime
        self._cgroups: dict[str, str] = {}  # By container ID, as of the last read.

    async def read(self, states: Sequence[PodState], *, detail: bool, disk: bool) -> list[PodSample]:
        pods = await in_stats_thread(lambda: [self._pod(state, detail) for state in states])
        containers = [container for pod in pods for container in pod.containers]
        self._cgroups = {each.attempt.id: each.usage.cgroup for each in containers}
        if disk and containers:
            try:
                stats = await list_container_stats(self._runtime)
            except RpcError as error:
                log.warning("cannot measure containers' writable layers: %s", error)
                return pods
            for container in containers:
                if found := stats.get(container.attempt.id):
                    container.rootfs = writable_layer(found)
        return pods

    def _pod(self, state: PodState, detail: bool) -> PodSample:
        pod_cgroup = self._names.pod(state.pod) if self._names else ""
        containers: list[ContainerSample] = []
        pids: list[str] = []
        for attempt in running(state):
            cgroup = self._cgroups.get(attempt.id) or self._find(attempt, pod_cgroup)
            usage = read_cgroup(self._tree, cgroup, detail=detail) if cgroup else Usage(now())
            containers.append(sample := ContainerSample(attempt, usage))
            if cgroup and detail:
                sample.pids = read_pids(self._tree, cgroup)
                usage.processes = len(sample.pids)
                pids += sample.pids[:1]
        usage = read_cgroup(self._tree, pod_cgroup, detail=detail) if pod_cgroup else Usage(now())
        if usage.cpu_ns is None and usage.memory_bytes is None:
            usage = summed([container.usage for container in containers], usage.at)
        usage.processes = total(container.usage.processes for container in containers)
        sandbox = state.observed.sandbox
        if detail and not pids and sandbox and (cgroup := self._find(sandbox, pod_cgroup)):
            pids = read_pids(self._tree, cgroup)  # Between two runs of a container, the pause process is all there is.
        return PodSample(state, usage, containers, next(filter(None, map(read_interfaces, pids)), ()))

    def _find(self, attempt: Attempt | Sandbox, pod_cgroup: str) -> str:
        """Every runtime puts the ID in the cgroup's name. CRI-O's monitor has a cgroup with it too."""
        for name in self._tree.children(pod_cgroup) if pod_cgroup else ():
            if attempt.id in name and "conmon" not in name:
                return f"{pod_cgroup}/{name}"
        parts = ((attempt.pid and self._tree.of_process(attempt.pid)) or "").split("/")
        return next(("/".join(parts[: depth + 1]) for depth, part in enumerate(parts) if attempt.id in part), "")
