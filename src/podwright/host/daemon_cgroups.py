"""Putting the agent into kubeletCgroups, and the processes of the root cgroup into systemCgroups."""

import asyncio
import errno
import os
from collections.abc import Iterable
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.host.cgroup_drivers import FileDriver
from podwright.host.cgroup_limits import Limits
from podwright.host.cgroups import CgroupTree, write_kernel_file

SWEEP_S = 60
_KERNEL_THREAD = 0x00200000  # PF_KTHREAD, among a process's flags.


async def place_daemons(tree: CgroupTree, kubelet_cgroup: str, system_cgroup: str) -> None:
    """A name that is "" asks for nothing. With a `system_cgroup` this never returns. Raises OSError."""
    if kubelet_cgroup and tree.of_process() != kubelet_cgroup:
        await _move(tree, kubelet_cgroup, [os.getpid()])
    while system_cgroup.strip("/"):
        await _move(tree, system_cgroup, await in_thread(_strays, tree))
        await asyncio.sleep(SWEEP_S)


def _strays(tree: CgroupTree) -> list[int]:
    """The processes directly in the root cgroup, but for init, the kernel's threads and other namespaces' (0).

    Under v1 the Go kubelet asks the devices hierarchy. Without memory accounting, systemd leaves every service in the
    root of the memory hierarchy.
    """
    controller = "devices" if "devices" in tree.controllers else "memory"
    listed = map(int, (tree.read(controller, "/", "cgroup.procs") or "").split())
    return [pid for pid in listed if pid > 1 and not _is_kernel_thread(pid)]


def _is_kernel_thread(pid: int) -> bool:
    try:
        after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return False
    return bool(int(after_name[6]) & _KERNEL_THREAD)


async def _move(tree: CgroupTree, cgroup: str, pids: Iterable[int]) -> None:
    def write() -> None:
        for pid in pids:
            for directory in tree.directories(cgroup):
                try:
                    write_kernel_file(directory / "cgroup.procs", pid)
                except OSError as error:
                    if error.errno != errno.ESRCH:
                        raise

    await FileDriver(tree).apply(cgroup, Limits())
    await in_thread(write)
