"""Pressure stall information (PSI): how long tasks have waited for CPU, memory and I/O."""

import errno
import re

from podwright.host.cgroups import CgroupTree
from podwright.stats.samples import Pressure, Stall

_NEVER = Stall(0, 0, 0, 0)
_LINE = re.compile(r"(some|full) avg10=(\S+) avg60=(\S+) avg300=(\S+) total=(\d+)")


def read_pressure(tree: CgroupTree, cgroup: str) -> dict[str, Pressure]:
    """By resource. It is empty under cgroup v1, unless the machine mounts the unified hierarchy beside it."""
    found = {}
    for resource in ("cpu", "memory", "io"):
        try:
            text = tree.read("unified", cgroup, f"{resource}.pressure")
        except OSError as error:
            if error.errno != errno.EOPNOTSUPP:  # The kernel has PSI, but was started with it off.
                raise
            break
        if text:
            stalls = {
                kind: Stall(int(total), float(avg10), float(avg60), float(avg300))
                for kind, avg10, avg60, avg300, total in _LINE.findall(text)
            }
            found[resource] = Pressure(stalls["some"], stalls.get("full", _NEVER))  # CPU has "full" since Linux 5.13.
    return found
