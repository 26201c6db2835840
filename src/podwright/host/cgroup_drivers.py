"""Making, limiting and removing cgroups: through their files alone, or as systemd slices."""

import asyncio
import contextlib
import errno
import os
import signal
from pathlib import Path
from typing import Protocol

from podwright.aio.threads import in_thread
from podwright.host.cgroup_limits import Limits, limit_files
from podwright.host.cgroups import CgroupTree, read_kernel_file, write_kernel_file

_REMOVAL_PAUSES_S = (0.01, 0.03, 0.1, 0.3, 1.0, 2.0)  # Killed processes leave their cgroup a moment later.


class CgroupDriver(Protocol):
    """Each call is idempotent, and raises OSError or PodwrightError."""

    async def apply(self, cgroup: str, limits: Limits) -> None:
        """Make the cgroup with its parents where they are missing, then set the limits."""

    async def remove(self, cgroup: str) -> None:
        """Remove the cgroup and its descendants, killing every process in them."""

    def close(self) -> None: ...


class FileDriver:
    """The cgroupfs driver."""

    def __init__(self, tree: CgroupTree) -> None:
        self._tree = tree
        self._roots = tree.directories("/")

    async def apply(self, cgroup: str, limits: Limits) -> None:
        await in_thread(self._apply, cgroup, limits)

    async def remove(self, cgroup: str) -> None:
        if not cgroup.strip("/"):
            raise ValueError("the root cgroup holds the whole node, and is never removed")
        for pause_s in _REMOVAL_PAUSES_S:
            if await in_thread(self._try_removal, cgroup):
                return
            await asyncio.sleep(pause_s)
        raise OSError(errno.EBUSY, f"cgroup {cgroup} still has a process, which SIGKILL has not ended")

    def close(self) -> None:
        """Nothing is held open."""

    def _apply(self, cgroup: str, limits: Limits) -> None:
        for root in self._roots:
            if self._tree.version == 1 and root.name != "cpuset" and _made_leaf(f"{root}/{cgroup}"):
                continue
            directory = root
            for part in cgroup.strip("/").split("/"):
                if self._tree.version == 2:
                    _hand_down_controllers(directory)
                directory /= part
                with contextlib.suppress(FileExistsError):
                    os.mkdir(directory)
                if root.name == "cpuset":
                    _inherit_cpuset(directory)
        for file, value in limit_files(limits, self._tree.version):
            controller = file.partition(".")[0]
            if controller not in self._tree.controllers:
                continue
            try:
                self._tree.write(controller, cgroup, file, value)
            except FileNotFoundError:
                if ".rsvd." not in file:  # Those came with Linux 5.7.
                    raise

    def _try_removal(self, cgroup: str) -> bool:
        gone = True
        for top in self._tree.directories(cgroup):
            for directory, _, _ in os.walk(top, topdown=False):
                try:
                    os.rmdir(directory)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    if error.errno not in (errno.EBUSY, errno.ENOTEMPTY):
                        raise
                    _kill_members(Path(directory))
                    gone = False
        return gone


def _made_leaf(path: str) -> bool:
    """False if its parent is missing."""
    try:
        os.mkdir(path)
    except FileExistsError:
        pass
    except FileNotFoundError:
        return False
    return True


def _hand_down_controllers(directory: Path) -> None:
    """Under v2 a cgroup has only the controllers that its parent enables for its children."""
    control = directory / "cgroup.subtree_control"
    missing = set((directory / "cgroup.controllers").read_text().split()) - set(control.read_text().split())
    for controller in sorted(missing):
        try:
            write_kernel_file(control, f"+{controller}")
        except OSError as error:
            if controller in ("cpu", "memory"):
                busy = "; move its processes into a cgroup below it" if error.errno == errno.EBUSY else ""
                raise OSError(error.errno, f"{error.strerror}{busy}") from None


def _inherit_cpuset(directory: Path) -> None:
    """A new v1 cpuset is empty, and so are its children unless it is filled first."""
    for file in ("cpuset.cpus", "cpuset.mems"):
        if not (directory / file).read_text().strip():
            write_kernel_file(directory / file, (directory.parent / file).read_text().strip())


def _kill_members(directory: Path) -> None:
    for pid in map(int, (read_kernel_file(directory / "cgroup.procs") or "").split()):
        # A process of another PID namespace is listed as 0, which to kill(2) means our own group.
        if pid not in (0, os.getpid()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(FileNotFoundError):  # Under v1 a frozen process dies only once thawed.
        write_kernel_file(directory / "freezer.state", "THAWED")
