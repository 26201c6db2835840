"""Mounting, unmounting and work on directory trees, each run where it cannot stall the agent.

Quick work on the node's own directories runs in a thread. Work on a big tree, or on a filesystem that may be dead,
runs in a subprocess. A path has at most one subprocess that changes it and one that measures it, so a dead mount
cannot pile up processes.
"""

import asyncio
import contextlib
import errno
import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import podwright
from podwright.aio.threads import in_thread
from podwright.host import mounts, trees
from podwright.host.commands import CommandError
from podwright.volumes import file_worker
from podwright.volumes.base import Locks, VolumeError, entries
from podwright.volumes.subpaths import bind_sub_path

TIMEOUT_S = 120.0
STAT_TIMEOUT_S = 20.0
_SMALL_TREE = 2000
_IN_MEMORY = ("tmpfs", "hugetlbfs")
_LAUNCH = "import sys; sys.path.append(sys.argv.pop(1)); from podwright.volumes.file_worker import main; main()"
_PYTHON = (sys.executable, "-I", "-S", "-c", _LAUNCH, os.fspath(Path(podwright.__file__).parent.parent))
_STUCK_REMEDY = "Check the server or device behind that path."


class StuckError(VolumeError):
    """A subprocess did not end in time."""


class Mounter:
    def __init__(self) -> None:
        self._locks = Locks()
        self._killed: dict[str, asyncio.subprocess.Process] = {}

    async def mount_at(self, path: Path) -> mounts.Mount | None:
        return await in_thread(mounts.mount_at, path)

    async def is_mounted(self, path: Path, *, may_hang: bool = True) -> bool:
        return await in_thread(mounts.is_mounted, path, may_hang=may_hang)

    async def mount(self, source: str | Path, target: Path, options: Sequence[str], fs_type: str = "") -> None:
        """Through mount(8), which knows every option that a PersistentVolume may name."""
        flags = [*(("-t", fs_type) if fs_type else ()), *(("-o", ",".join(options)) if options else ())]
        await self.run(target, "mount", *flags, "--source", source, "--target", target, has_helpers=True)

    async def unmount_below(self, path: Path, *, timeout_s: float = TIMEOUT_S) -> None:
        found = await in_thread(mounts.mounts_below, path)
        if any(mount.fs_type not in _IN_MEMORY for mount in found):
            await self._in_subprocess(mounts.unmount_below, path, timeout_s=timeout_s)
        elif found:
            await in_thread(mounts.unmount_below, path)

    async def force_unmount(self, path: Path) -> None:
        """Fail the calls that wait for a dead server, and unmount. It does not queue behind a process that is stuck."""
        await self.run(path.parent, "umount", "--force", "--internal-only", "--no-canonicalize", path)

    async def write_control(self, path: Path, text: str) -> None:
        """Write to a file of sysfs, which returns only when a device has done the work."""
        await self._in_subprocess(file_worker.write_control, path, text)

    async def remove_mount_points(self, top: Path, depth: int = 0) -> list[Path]:
        """Unmount all at or under `top`. Remove the mount points `depth` levels down, and the directories above them.

        Nothing that holds data is removed. Returns the paths that were kept for that reason.
        """
        await self.unmount_below(top)
        return await in_thread(_remove_mount_points, top, depth)

    async def remove_tree(self, path: Path) -> None:
        """Unmount all at or under the path, then delete what is left. Only for files that the node wrote."""
        try:
            if not await in_thread(_remove_if_quick, path):
                await self.unmount_below(path)
                await in_thread(trees.remove_tree, path, _SMALL_TREE)
        except trees.TreeTooLargeError:
            await self._in_subprocess(trees.remove_tree, path, timeout_s=None)

    async def bind_sub_path(self, volume: Path, sub_path: str, target: Path, *, may_hang: bool) -> None:
        if may_hang or await self._has_other_mounts(volume):
            await self._in_subprocess(bind_sub_path, volume, sub_path, os.fspath(target))
        else:
            await in_thread(bind_sub_path, os.fspath(volume), sub_path, os.fspath(target))

    async def give_to_group(self, path: Path, group: int, *, trust_root: bool) -> str:
        """Returns a report of the changes that the filesystem refused, if there were any."""
        return str(await self._in_subprocess(trees.give_to_group, path, group, False, trust_root, timeout_s=None))

    async def mode_of(self, path: Path) -> int | None:
        """The st_mode of a path of the host, or None if nothing is there."""
        try:
            return int(await self.run(path, "stat", "-Lc", "%f", "--", path, timeout_s=STAT_TIMEOUT_S), 16)
        except CommandError as error:
            if os.strerror(errno.ENOENT) in str(error):
                return None
            raise

    async def make_host_path(self, path: Path, *, directory: bool) -> None:
        await self._in_subprocess(file_worker.make_host_path, path, directory)

    async def filesystem_usage(self, path: Path, *, may_hang: bool) -> Sequence[int]:
        if not (may_hang or await self._has_other_mounts(path)):
            return await in_thread(file_worker.filesystem_usage, os.fspath(path))
        return list(
            await self._in_subprocess(file_worker.filesystem_usage, path, timeout_s=STAT_TIMEOUT_S, measuring=True)
        )

    async def tree_usage(self, path: Path) -> Sequence[int]:
        """A count that cannot hang has no deadline, or a pod with enough files would escape its storage limit."""
        if not (may_hang := await self._has_other_mounts(path)):
            with contextlib.suppress(trees.TreeTooLargeError):
                return await in_thread(trees.measure_tree, path, _SMALL_TREE)
        timeout_s = TIMEOUT_S if may_hang else None
        return list(await self._in_subprocess(trees.measure_tree, path, timeout_s=timeout_s, measuring=True))

    async def run(
        self,
        path: Path,
        *argv: str | Path,
        timeout_s: float | None = TIMEOUT_S,
        measuring: bool = False,
        has_helpers: bool = False,
    ) -> bytes:
        """Run a program that works on `path`, and return its output. Raises CommandError if it fails.

        With `has_helpers` its children are killed with it, or one could mount a volume after its pod has gone.
        """
        # Measuring has a lock of its own, so that a long count delays no container.
        activity = f"measuring {path}" if measuring else f"working on {path}"
        async with self._locks.hold(activity):
            await self._await_killed(activity)
            pipe = asyncio.subprocess.PIPE
            try:
                process = await asyncio.create_subprocess_exec(
                    *argv,
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=pipe,
                    stderr=pipe,
                    env={**os.environ, "LC_ALL": "C"},
                    start_new_session=has_helpers,
                )
            except OSError as error:
                raise CommandError(f"cannot run {argv[0]}: {error.strerror}") from error
            try:
                async with asyncio.timeout(timeout_s):
                    output, complaint = await process.communicate()
            except TimeoutError:
                raise StuckError(f"{path} did not answer within {timeout_s:g} s", _STUCK_REMEDY) from None
            finally:
                if process.returncode is None:
                    self._killed[activity] = process
                    with contextlib.suppress(ProcessLookupError):
                        if has_helpers:
                            os.killpg(process.pid, signal.SIGKILL)
                        process.kill()
        if process.returncode:
            said = " ".join(complaint.decode(errors="replace").split())[-1000:]
            raise CommandError(said or f"{argv[0]} ended with status {process.returncode}", process.returncode)
        return output

    async def _await_killed(self, activity: str) -> None:
        self._killed = {key: process for key, process in self._killed.items() if process.returncode is None}
        if earlier := self._killed.get(activity):
            try:
                async with asyncio.timeout(2):
                    await earlier.wait()
            except TimeoutError:
                raise StuckError(f"process {earlier.pid} is still stuck {activity}", _STUCK_REMEDY) from None

    async def _has_other_mounts(self, volume: Path) -> bool:
        """A privileged container may have mounted a filesystem that can hang on or in one of the node's volumes."""

        def look() -> bool:
            found, top = mounts.mounts_below(volume), mounts.table_path(volume)
            return any(mount.point != top or mount.fs_type not in _IN_MEMORY for mount in found)

        return await in_thread(look)

    async def _in_subprocess(
        self,
        function: Callable[..., object],
        path: Path,
        *more: object,
        timeout_s: float | None = TIMEOUT_S,
        measuring: bool = False,
    ) -> Any:
        arguments = json.dumps([os.fspath(path), *more])
        output = await self.run(path, *_PYTHON, function.__name__, arguments, timeout_s=timeout_s, measuring=measuring)
        answer = json.loads(output)
        if "error" in answer:
            raise VolumeError(answer["error"])
        return answer["result"]


def _remove_mount_points(path: Path, depth: int) -> list[Path]:
    below = entries(path) if depth and not path.is_symlink() else []
    kept = [each for entry in below for each in _remove_mount_points(entry, depth - 1)]
    return kept if kept or trees.remove_mount_point(path) else [path]


def _remove_if_quick(path: Path) -> bool:
    """Remove the tree and return True, unless something is mounted there that could hang."""
    found = mounts.mounts_below(path)
    if any(mount.fs_type not in _IN_MEMORY for mount in found):
        return False
    if found:
        mounts.unmount_below(path)
    trees.remove_tree(path, _SMALL_TREE)
    return True
