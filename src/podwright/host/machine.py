"""What the machine has. A node inside a cgroup namespace has only what that namespace's root allows."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from podwright.host.cgroups import CgroupTree, read_kernel_file
from podwright.host.cpusets import parse_cpus

PROC = Path("/proc")
SYS = Path("/sys")


class Cpu(msgspec.Struct, frozen=True):
    """One hardware thread. A core is named by its lowest thread, which is unique across sockets."""

    id: int
    core: int
    socket: int = 0
    numa_node: int = 0
    cache: int = 0  # The cache that it shares with other cores, which upstream calls the uncore cache.


class NumaNode(msgspec.Struct, frozen=True):
    id: int
    memory_bytes: int  # With its huge pages.
    huge_pages: Mapping[int, int] = msgspec.field(default_factory=dict)  # Page size in bytes: pages set aside.
    distances: Mapping[int, int] = msgspec.field(default_factory=dict)  # By NUMA node, itself included.


class Machine(msgspec.Struct, frozen=True):
    cpus: tuple[Cpu, ...]
    memory_bytes: int
    swap_bytes: int = 0
    pid_limit: int = 4194304
    huge_pages: Mapping[int, int] = msgspec.field(default_factory=dict)  # Page size in bytes: pages set aside.
    numa_nodes: tuple[NumaNode, ...] = ()


def read_machine(tree: CgroupTree, *, proc: Path = PROC, sys: Path = SYS) -> Machine:
    meminfo = read_meminfo(proc)
    huge_pages = _huge_pages(sys / "kernel/mm")
    numa_nodes = tuple(_numa_nodes(sys / "devices/system/node"))
    return Machine(
        cpus=tuple(_cpus(tree, sys / "devices/system/cpu")),
        memory_bytes=_least(meminfo["MemTotal"], _root_memory_limit(tree)),
        swap_bytes=meminfo.get("SwapTotal", 0),
        pid_limit=pid_limit(tree, proc),
        huge_pages=huge_pages,
        numa_nodes=numa_nodes or (NumaNode(0, meminfo["MemTotal"], huge_pages),),
    )


def read_meminfo(proc: Path = PROC) -> dict[str, int]:
    """/proc/meminfo, with sizes in bytes."""
    rows = (line.split() for line in (proc / "meminfo").read_text().splitlines())
    return {name.removesuffix(":"): int(number) * (1024 if unit else 1) for name, number, *unit in rows}


def pid_limit(tree: CgroupTree, proc: Path = PROC) -> int:
    """The most threads that can exist at once."""
    kernel = proc / "sys/kernel"
    others = read_kernel_file(kernel / "threads-max"), tree.read("pids", "/", "pids.max")
    return _least(int((kernel / "pid_max").read_text()), *others)


def thread_count(proc: Path = PROC) -> int:
    return int((proc / "loadavg").read_text().split()[3].partition("/")[2])


def _least(known: int, *limits: str | None) -> int:
    return min([known, *(int(limit) for limit in limits if limit and limit.strip().isdigit())])


def _root_memory_limit(tree: CgroupTree) -> str | None:
    if tree.version == 2:
        return tree.read("memory", "/", "memory.max")
    # Unlike the root's own limit, this figure includes those of ancestors outside the namespace.
    rows = (line.partition(" ") for line in (tree.read("memory", "/", "memory.stat") or "").splitlines())
    return next((value for name, _, value in rows if name == "hierarchical_memory_limit"), None)


def _cpus(tree: CgroupTree, directory: Path) -> Iterator[Cpu]:
    online = parse_cpus((directory / "online").read_text())
    # Not this process's affinity: an operator may well pin the agent to the reserved CPUs.
    if tree.version == 1:
        allowed = tree.read("cpuset", "/", "cpuset.effective_cpus")
    else:
        namespaced = tree.read("", "/", "cgroup.type") is not None
        allowed = tree.read("cpuset", "/", "cpuset.cpus.effective") if namespaced else None
    usable = online & parse_cpus(allowed) if allowed else online
    for cpu in sorted(usable):
        own = directory / f"cpu{cpu}"
        siblings = parse_cpus(read_kernel_file(own / "topology/thread_siblings_list") or "") & usable
        socket = max(int(read_kernel_file(own / "topology/physical_package_id") or 0), 0)
        node = next((int(link.name.removeprefix("node")) for link in own.glob("node[0-9]*")), 0)
        cache = _shared_cache(own, read_kernel_file(own / f"node{node}/cpulist") or "")
        yield Cpu(cpu, min(siblings, default=cpu), socket, node, socket if cache is None else cache)


def _shared_cache(cpu: Path, cpus_in_node: str) -> int | None:
    """The ID of its first cache past level 2, unless that is one for the whole NUMA node."""
    for cache in sorted(cpu.glob("cache/index*")):
        sharing = len(parse_cpus(read_kernel_file(cache / "shared_cpu_list") or ""))
        level = int(read_kernel_file(cache / "level") or 0)
        if level > 2 and sharing != len(parse_cpus(cpus_in_node)) and (id := read_kernel_file(cache / "id")):
            return int(id)
    return None


def _huge_pages(parent: Path) -> dict[int, int]:
    return {
        int(size.name.removeprefix("hugepages-").removesuffix("kB")) * 1024: int((size / "nr_hugepages").read_text())
        for size in sorted(parent.glob("hugepages/hugepages-*kB"))
    }


def _numa_nodes(directory: Path) -> Iterator[NumaNode]:
    """None under a kernel without NUMA."""
    online = sorted(parse_cpus(read_kernel_file(directory / "online") or ""))
    for id in online:
        own = directory / f"node{id}"
        total_kib = (own / "meminfo").read_text().partition("MemTotal:")[2].split()[0]
        distances = map(int, (read_kernel_file(own / "distance") or "").split())
        yield NumaNode(id, int(total_kib) * 1024, _huge_pages(own), dict(zip(online, distances, strict=False)))
