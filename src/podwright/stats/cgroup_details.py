"""The figures of a cgroup that only /metrics/cadvisor shows. These calls block."""

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from podwright.host.cgroup_usage import read_number, read_table
from podwright.host.cgroups import CgroupTree, read_kernel_file


@dataclass(frozen=True, slots=True)
class Details:
    """A limit is 0 where there is none. Any other figure is None where the kernel does not give it."""

    peak_bytes: int | None
    limit_hits: int | None
    oom_kills: int | None
    reservation_bytes: int
    swap_limit_bytes: int  # Under cgroup v1, of memory and swap together.
    thread_limit: int


@dataclass(frozen=True, slots=True)
class OpenFiles:
    descriptors: int
    sockets: int
    soft_limit: int | None  # That of the first process.


def read_details(tree: CgroupTree, cgroup: str) -> Details:
    def memory(file: str) -> int | None:
        return read_number(tree, "memory", cgroup, f"memory.{file}")

    threads = read_number(tree, "pids", cgroup, "pids.max") or 0
    if tree.version == 2:
        events = read_table(tree, "memory", cgroup, "memory.events")
        hits, kills = events.get("max"), events.get("oom_kill")
        return Details(memory("peak"), hits, kills, memory("min") or 0, memory("swap.max") or 0, threads)
    kills = read_table(tree, "memory", cgroup, "memory.oom_control").get("oom_kill")
    reservation, with_swap = memory("soft_limit_in_bytes") or 0, memory("memsw.limit_in_bytes") or 0
    return Details(memory("max_usage_in_bytes"), memory("failcnt"), kills, reservation, with_swap, threads)


def read_open_files(pids: Sequence[str]) -> OpenFiles:
    """A process or descriptor that goes meanwhile is not counted."""
    descriptors = sockets = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            for name in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    sockets += os.readlink(f"/proc/{pid}/fd/{name}").startswith("socket:")
                    descriptors += 1
    limits = read_kernel_file(f"/proc/{pids[0]}/limits") if pids else ""
    limit = re.search(r"^Max open files +(\d+)", limits or "", re.MULTILINE)
    return OpenFiles(descriptors, sockets, int(limit[1]) if limit else None)
