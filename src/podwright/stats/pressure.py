"""Pressure stall information (PSI): how long tasks have waited for CPU, memory and I/O."""

import errno

from podwright.host.cgroups import CgroupTree
from podwright.stats.samples import Pressure, Stall

_NEVER = Stall(0, 0, 0, 0)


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
            stalls = {kind: _stall(figures) for kind, *figures in map(str.split, text.splitlines())}
            found[resource] = Pressure(stalls["some"], stalls.get("full", _NEVER))  # CPU has "full" since Linux 5.13.
    return found


def _stall(figures: list[str]) -> Stall:
    named = dict(figure.split("=") for figure in figures)
    return Stall(int(named["total"]), float(named["avg10"]), float(named["avg60"]), float(named["avg300"]))
