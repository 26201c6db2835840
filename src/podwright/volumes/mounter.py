"""Every effect of volumes on mounts and trees, each run where it cannot stall the agent.

Quick work on our own directories runs in a thread. Work on a big tree, or on a filesystem that may be
dead, runs in a subprocess, and a path has one at work and one measuring at most: a dead mount costs no more.
"""

import asyncio
import contextlib
import errno
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import podwright
from podwright.aio.threads import in_thread
from podwright.host import mounts, trees
from podwright.host.commands import CommandError
from podwright.model.objects import dig
from podwright.model.pod import Pod
from podwright.volumes import chores
from podwright.volumes.base import Locks, VolumeError, fs_group
from podwright.volumes.subpaths import bind_sub_path

TIMEOUT_S = 120.0
LOOK_TIMEOUT_S = 20.0
_SMALL_TREE = 2000
_IN_MEMORY = ("tmpfs", "hugetlbfs")
_LAUNCH = "import sys; sys.path.append(sys.argv.pop(1)); from podwright.volumes.chores import main; main()"
_PYTHON = (sys.executable, "-I", "-S", "-c", _LAUNCH, os.fspath(Path(podwright.__file__).parent.parent))
_STUCK_REMEDY = "Check the server or device behind that path."


class Mounter:
    def __init__(self) -> None:
        self._turns = Locks()
        self._killed: dict[str, asyncio.subprocess.Process] = {}

    async def mount_at(self, path: Path) -> mounts.Mount | None:
        return await in_thread(mounts.mount_at, path)

    async def is_mounted(self, path: Path) -> bool:
        return await self.mount_at(path) is not None

    async def mount_memory(self, target: Path, fs_type: str, options: Sequence[str]) -> None:
        """A tmpfs or a hugetlbfs."""
        if fs_type != "tmpfs":
            await in_thread(mounts.mount, "nodev", target, fs_type, 0, ",".join(options))
            return
        try:
            await in_thread(mounts.mount, "tmpfs", target, "tmpfs", 0, ",".join([*options, "noswap"]))
        except OSError as error:
            if error.errno != errno.EINVAL:  # Linux knows noswap since 6.4.
                raise
            await in_thread(mounts.mount, "tmpfs", target, "tmpfs", 0, ",".join(options))

    async def mount(self, source: Path, target: Path, options: Sequence[str], fs_type: str = "") -> None:
        """Through mount(8), which knows every option that a PersistentVolume may name."""
        flags = [*(("-t", fs_type) if fs_type else ()), *(("-o", ",".join(options)) if options else ())]
        await self.run(target, "mount", *flags, "--source", source, "--target", target)

    async def unmount_below(self, path: Path) -> None:
        found = await in_thread(mounts.mounts_below, path)
        if any(mount.fs_type not in _IN_MEMORY for mount in found):
            await self._chore(mounts.unmount_below, path)
        elif found:
            await in_thread(mounts.unmount_below, path)

    async def remove(self, path: Path) -> None:
        """Unmount all at or under the path, then remove what is left."""
        try:
            if not await in_thread(_remove_if_quick, path):
                await self.unmount_below(path)
                await in_thread(trees.remove_tree, path, _SMALL_TREE)
        except trees.TreeTooLargeError:
            await self._chore(trees.remove_tree, path, timeout_s=None)

    async def bind_sub_path(self, volume: Path, sub_path: str, target: Path, *, foreign: bool) -> None:
        if foreign or await self._may_hang(volume):
            await self._chore(bind_sub_path, volume, sub_path, os.fspath(target))
        else:
            await in_thread(bind_sub_path, os.fspath(volume), sub_path, os.fspath(target))

    async def apply_fs_group(self, pod: Pod, path: Path, *, was_mounted: bool) -> None:
        """A volume that `was_mounted` needs the walk only if an earlier agent did not finish it."""
        if (group := fs_group(pod)) is not None:
            policy = dig(pod.spec, "securityContext", "fsGroupChangePolicy")
            trust_root = was_mounted or policy == "OnRootMismatch"
            await self._chore(trees.give_to_group, path, group, False, trust_root, timeout_s=None)

    async def mode_of(self, path: Path) -> int | None:
        """The st_mode of a path of the host, or None if nothing is there."""
        try:
            return int(await self.run(path, "stat", "-Lc", "%f", "--", path, timeout_s=LOOK_TIMEOUT_S), 16)
        except CommandError as error:
            if os.strerror(errno.ENOENT) in str(error):
                return None
            raise

    async def make_host_path(self, path: Path, *, directory: bool) -> None:
        await self._chore(chores.make_host_path, path, directory)

    async def filesystem_usage(self, path: Path, *, foreign: bool) -> Sequence[int]:
        if not (foreign or await self._may_hang(path)):
            return await in_thread(chores.filesystem_usage, os.fspath(path))
        return list(await self._chore(chores.filesystem_usage, path, timeout_s=LOOK_TIMEOUT_S, measuring=True))

    async def tree_usage(self, path: Path) -> Sequence[int]:
        if not await self._may_hang(path):
            with contextlib.suppress(trees.TreeTooLargeError):
                return await in_thread(trees.measure_tree, path, _SMALL_TREE)
        return list(await self._chore(trees.measure_tree, path, measuring=True))

    async def run(
        self, path: Path, *argv: str | Path, timeout_s: float | None = TIMEOUT_S, measuring: bool = False
    ) -> bytes:
        """Run a program that works on `path`, and return its output. Raises CommandError if it fails."""
        turn = f"measuring {path}" if measuring else f"working on {path}"  # A long count delays no container.
        async with self._turns.hold(turn):
            await self._await_killed(turn)
            pipe = asyncio.subprocess.PIPE
            try:
                process = await asyncio.create_subprocess_exec(
                    *argv,
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=pipe,
                    stderr=pipe,
                    env={**os.environ, "LC_ALL": "C"},
                )
            except OSError as error:
                raise CommandError(f"cannot run {argv[0]}: {error.strerror}") from error
            try:
                async with asyncio.timeout(timeout_s):
                    output, complaint = await process.communicate()
            except TimeoutError:
                raise VolumeError(f"{path} did not answer within {timeout_s:g} s", _STUCK_REMEDY) from None
            finally:
                if process.returncode is None:
                    self._killed[turn] = process
                    with contextlib.suppress(ProcessLookupError):
                        process.kill()
        if process.returncode:
            said = " ".join(complaint.decode(errors="replace").split())[-1000:]
            raise CommandError(said or f"{argv[0]} ended with status {process.returncode}", process.returncode)
        return output

    async def _await_killed(self, turn: str) -> None:
        self._killed = {key: process for key, process in self._killed.items() if process.returncode is None}
        if earlier := self._killed.get(turn):
            try:
                async with asyncio.timeout(2):
                    await earlier.wait()
            except TimeoutError:
                raise VolumeError(f"process {earlier.pid} is still stuck {turn}", _STUCK_REMEDY) from None

    async def _may_hang(self, volume: Path) -> bool:
        """A privileged container may have mounted anything on or in a volume of ours."""

        def look() -> bool:
            found, top = mounts.mounts_below(volume), mounts.table_path(volume)
            return any(mount.point != top or mount.fs_type not in _IN_MEMORY for mount in found)

        return await in_thread(look)

    async def _chore(
        self,
        chore: Callable[..., object],
        path: Path,
        *more: object,
        timeout_s: float | None = TIMEOUT_S,
        measuring: bool = False,
    ) -> Any:
        arguments = json.dumps([os.fspath(path), *more])
        output = await self.run(path, *_PYTHON, chore.__name__, arguments, timeout_s=timeout_s, measuring=measuring)
        answer = json.loads(output)
        if "error" in answer:
            raise VolumeError(answer["error"])
        return answer["result"]


def _remove_if_quick(path: Path) -> bool:
    """The usual case, in one visit to a thread: nothing is mounted there that could hang."""
    found = mounts.mounts_below(path)
    if any(mount.fs_type not in _IN_MEMORY for mount in found):
        return False
    if found:
        mounts.unmount_below(path)
    trees.remove_tree(path, _SMALL_TREE)
    return True
