"""Log rotation, with the Go kubelet's file names: 0.log, 0.log.20250131-080000, and older ones as .gz."""

import asyncio
import gzip
import logging
import shutil
import stat
import time
from collections.abc import Mapping
from pathlib import Path

from podwright.aio.changes import Changes
from podwright.aio.clock import now
from podwright.aio.threads import in_thread
from podwright.config.settings import Settings
from podwright.cri.log_files import COMPRESSED, UNFINISHED, rotated_files
from podwright.cri.methods import REOPEN_CONTAINER_LOG
from podwright.model.observed import State
from podwright.model.protocols import PodDirectory
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

_REOPEN_TIMEOUT_S = 10.0


async def rotate_logs(settings: Settings, runtime: Channel, pods: PodDirectory) -> None:
    """Run until cancelled. Sizes are looked at once a monitor interval at most, and only after a write."""
    if settings.container_log_max_size_bytes < 0:
        return
    async with Changes() as changes:
        unsubscribe = pods.subscribe(lambda _: changes.poke())
        try:
            while True:
                logs = {
                    attempt.id: Path(attempt.log_path)
                    for state in pods.states()
                    for attempt in state.observed.attempts
                    if attempt.state is State.RUNNING and attempt.log_path
                }
                changes.watch(path.parent for path in logs.values())
                due = await in_thread(_due, logs, settings.container_log_max_size_bytes)
                for container_id in due:
                    path = logs[container_id]
                    try:
                        await _rotate(runtime, container_id, path, settings.container_log_max_files)
                    except (RpcError, OSError) as error:
                        log.warning("cannot rotate %s: %s", path, error)
                        changes.poke()
                await asyncio.sleep(settings.container_log_monitor_interval_s)
                await changes.wait()
        finally:
            unsubscribe()


def _due(logs: Mapping[str, Path], max_bytes: int) -> list[str]:
    """The containers whose log is full, or missing. A link leads to a log that the runtime rotates itself."""
    due = []
    for container_id, path in logs.items():
        try:
            status = path.lstat()
        except FileNotFoundError:
            if path.parent.is_dir():
                due.append(container_id)
            continue
        if stat.S_ISREG(status.st_mode) and status.st_size >= max(max_bytes, 1):
            due.append(container_id)
    return due


async def _rotate(runtime: Channel, container_id: str, path: Path, max_files: int) -> None:
    """A crash between the rename and the reopening leaves the log missing, which the next look repairs."""
    rotated = path.with_name(f"{path.name}.{time.strftime('%Y%m%d-%H%M%S', time.localtime(now()))}")
    if not await in_thread(_move_aside, path, rotated, max_files):
        return
    request = pb.ReopenContainerLogRequest(container_id=container_id)
    try:
        await runtime.call(REOPEN_CONTAINER_LOG, request, timeout_s=_REOPEN_TIMEOUT_S)
    except RpcError as error:
        if error.code is not Code.DEADLINE_EXCEEDED:  # After a timeout the runtime may still reopen it.
            await in_thread(_move_back, rotated, path)
        raise


def _move_aside(path: Path, rotated: Path, max_files: int) -> bool:
    """Say whether the runtime should now reopen its log."""
    if not path.exists():
        return True
    older = rotated_files(path)
    if rotated in older or _with_suffix(rotated, COMPRESSED) in older:
        return False  # Names have whole seconds. The next write brings another look.
    usable = [
        each for each in older if not each.name.endswith(UNFINISHED) and _with_suffix(each, COMPRESSED) not in older
    ]
    kept = usable[max(0, len(usable) - (max_files - 2)) :]  # The live file and its successor make two more.
    for each in older:
        if each not in kept:
            each.unlink(missing_ok=True)
    for each in kept:
        if not each.name.endswith(COMPRESSED):
            _compress(each)
    path.rename(rotated)
    return True


def _move_back(rotated: Path, path: Path) -> None:
    if rotated.exists() and not path.exists():
        rotated.rename(path)


def _compress(path: Path) -> None:
    unfinished = _with_suffix(path, UNFINISHED)
    try:
        with path.open("rb") as plain, unfinished.open("wb") as target:
            shutil.copymode(path, unfinished)
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=target) as packed:
                shutil.copyfileobj(plain, packed)
        unfinished.rename(_with_suffix(path, COMPRESSED))
        path.unlink()
    except OSError as error:  # On a full disk, rotation is what frees space, so it must go on.
        unfinished.unlink(missing_ok=True)
        log.warning("cannot compress %s: %s", path, error)


def _with_suffix(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)
