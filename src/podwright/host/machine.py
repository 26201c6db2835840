"""What the machine has. A node inside a cgroup namespace has only what that namespace's root allows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from podwright.host.cgroups import CgroupTree, read_kernel_file
from podwright.host.cpusets import parse_cpus

PROC = Path("/proc")
SYS = Path("/sys")


@dataclass(frozen=True, slots=True)
class Cpu:
    """One hardware thread. A core is named by its lowest thread, which is unique across sockets."""

    id: int
    core: int
    socket: int = 0
    numa_node: int = 0


@dataclass(frozen=True)
class Machine:
    cpus: tuple[Cpu, ...]
    memory_bytes: int
    swap_bytes: int = 0
    pid_limit: int = 4194304
    huge_pages: Mapping[int, int] = field(default_factory=dict)  # Page size in bytes: pages set aside.


def read_machine(tree: CgroupTree, *, proc: Path = PROC, sys: Path = SYS) -> Machine:
    meminfo = read_meminfo(proc)
    return Machine(
        cpus=tuple(_cpus(tree, sys / "devices/system/cpu")),
        memory_bytes=_least(meminfo["MemTotal"], _root_memory_limit(tree)),
        swap_bytes=meminfo.get("SwapTotal", 0),
        pid_limit=pid_limit(tree, proc),
        huge_pages={
            int(size.name.removeprefix("hugepages-").removesuffix("kB")) * 1024: int(
                (size / "nr_hugepages").read_text()
            )
            for size in sorted(sys.glob("kernel/mm/hugepages/hugepages-*kB"))
        },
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
        socket = int(read_kernel_file(own / "topology/physical_package_id") or 0)
        node = next((int(link.name.removeprefix("node")) for link in own.glob("node[0-9]*")), 0)
        yield Cpu(cpu, min(siblings, default=cpu), max(socket, 0), node)
