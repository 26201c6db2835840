"""What a cgroup uses, with the meanings that cAdvisor gives the words. "/" is the whole node.

Each reader returns None if the cgroup is gone. Figures include the cgroup's descendants.
"""

import os
import re

import msgspec

from podwright.host.cgroups import CgroupTree
from podwright.host.machine import read_meminfo, thread_count

_NS_PER_TICK = 10**9 // os.sysconf("SC_CLK_TCK")
_V1_UNLIMITED = 2**62  # "No limit" reads as a number near 2**63 that depends on the page size.
_MEMORY_STATS = {  # By the version of cgroups, in the order of MemoryUsage.
    1: [f"total_{name}" for name in ("inactive_file", "rss", "cache", "mapped_file", "pgfault", "pgmajfault")],
    2: ["inactive_file", "anon", "file", "file_mapped", "pgfault", "pgmajfault"],
}
_USED_STATS = re.compile(rf"\n({'|'.join([*_MEMORY_STATS[1], *_MEMORY_STATS[2], 'total_swap'])}) (\d+)")


class CpuUsage(msgspec.Struct, frozen=True):
    total_ns: int
    user_ns: int
    system_ns: int
    periods: int
    throttled_periods: int
    throttled_ns: int


class MemoryUsage(msgspec.Struct, frozen=True):
    usage_bytes: int
    inactive_file_bytes: int
    rss_bytes: int
    cache_bytes: int
    mapped_file_bytes: int
    page_faults: int
    major_page_faults: int
    limit_bytes: int | None  # The cgroup's own; None if it has none.

    @property
    def working_set_bytes(self) -> int:
        """What the kernel cannot simply drop: the figure for eviction and `kubectl top`."""
        return max(self.usage_bytes - self.inactive_file_bytes, 0)


class SwapUsage(msgspec.Struct, frozen=True):
    usage_bytes: int
    limit_bytes: int | None


def cpu_usage(tree: CgroupTree, cgroup: str) -> CpuUsage | None:
    stat = read_table(tree, "cpu", cgroup, "cpu.stat")
    periods = stat.get("nr_periods", 0), stat.get("nr_throttled", 0)
    if tree.version == 2:
        if "usage_usec" not in stat:
            return None
        total, user, system = (stat[f"{name}_usec"] * 1000 for name in ("usage", "user", "system"))
        return CpuUsage(total, user, system, *periods, stat.get("throttled_usec", 0) * 1000)
    total_ns = read_number(tree, "cpuacct", cgroup, "cpuacct.usage")
    if total_ns is None:
        return None
    ticks = read_table(tree, "cpuacct", cgroup, "cpuacct.stat")
    user, system = (ticks.get(name, 0) * _NS_PER_TICK for name in ("user", "system"))
    return CpuUsage(total_ns, user, system, *periods, stat.get("throttled_time", 0))


def memory_stat(tree: CgroupTree, cgroup: str) -> dict[str, int]:
    """The few lines of memory.stat that are used here, to be read once for both `memory_usage` and `swap_usage`."""
    text = tree.read("memory", cgroup, "memory.stat") or ""
    return {key: int(value) for key, value in _USED_STATS.findall(f"\n{text}")}


def memory_usage(tree: CgroupTree, cgroup: str, stat: dict[str, int] | None = None) -> MemoryUsage | None:
    stat = memory_stat(tree, cgroup) if stat is None else stat
    if tree.version == 2:
        usage = read_number(tree, "memory", cgroup, "memory.current")
        if usage is None and cgroup == "/":  # The machine's own root has no counter.
            stat = stat or _stat_from_meminfo()
            usage = stat["anon"] + stat["file"]
    else:
        usage = read_number(tree, "memory", cgroup, "memory.usage_in_bytes")
    if usage is None or not stat:
        return None
    inactive, rss, cache, mapped, faults, major_faults = (stat.get(key, 0) for key in _MEMORY_STATS[tree.version])
    return MemoryUsage(usage, inactive, rss, cache, mapped, faults, major_faults, memory_limit(tree, cgroup))


def memory_limit(tree: CgroupTree, cgroup: str) -> int | None:
    return read_number(tree, "memory", cgroup, "memory.max" if tree.version == 2 else "memory.limit_in_bytes")


def swap_usage(tree: CgroupTree, cgroup: str, stat: dict[str, int] | None = None) -> SwapUsage | None:
    """None also where the kernel does not account for swap."""
    if tree.version == 1:
        usage = (memory_stat(tree, cgroup) if stat is None else stat).get("total_swap")
        with_memory = read_number(tree, "memory", cgroup, "memory.memsw.limit_in_bytes")
        limit = None if with_memory is None else with_memory - (memory_limit(tree, cgroup) or 0)
    else:
        usage = read_number(tree, "memory", cgroup, "memory.swap.current")
        limit = read_number(tree, "memory", cgroup, "memory.swap.max")
        if usage is None and cgroup == "/":
            meminfo = read_meminfo()
            usage, limit = meminfo["SwapTotal"] - meminfo["SwapFree"], meminfo["SwapTotal"]
    return None if usage is None else SwapUsage(usage, limit)


def pids_usage(tree: CgroupTree, cgroup: str) -> int | None:
    """The number of PIDs in use, of which each thread takes one."""
    count = read_number(tree, "pids", cgroup, "pids.current")
    return thread_count() if count is None and cgroup == "/" else count


def read_number(tree: CgroupTree, controller: str, cgroup: str, file: str) -> int | None:
    """None for a missing file and for "no limit"."""
    text = tree.read(controller, cgroup, file)
    return int(text) if text and text.isdigit() and int(text) < _V1_UNLIMITED else None


def read_table(tree: CgroupTree, controller: str, cgroup: str, file: str) -> dict[str, int]:
    words = (tree.read(controller, cgroup, file) or "").split()
    return dict(zip(words[::2], map(int, words[1::2]), strict=False))


def _stat_from_meminfo() -> dict[str, int]:
    """For kernels before 5.8, whose root has no memory.stat either."""
    meminfo = read_meminfo()
    return {
        "anon": meminfo["AnonPages"],
        "file": meminfo["Cached"] + meminfo["Buffers"],
        "inactive_file": meminfo["Inactive(file)"],
        "file_mapped": meminfo["Mapped"],
    }
