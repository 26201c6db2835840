"""Keeping each running container's CRI log up to date, woken by inotify."""

import asyncio
import contextlib
import logging
import os
from dataclasses import dataclass, field
from pathlib import Path

from asyncinotify import Inotify, Mask, Watch

from podwright.aio.threads import in_thread
from podwright.dockershim import naming
from podwright.dockershim.log_copy import LogCopy
from podwright.dockershim.naming import Entry
from podwright.rpc.calls import Code, RpcError

log = logging.getLogger(__name__)

_PAUSE_S = 0.02  # Lets a busy container's lines gather into batches.
_RETRY_S = 5


@dataclass(eq=False)
class _Followed:
    source: Path
    target: Path
    copy: LogCopy | None = None
    watch: Watch | None = None
    failing: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


def _create(target: Path) -> None:
    target.parent.mkdir(0o755, parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        os.close(os.open(target, os.O_CREAT | os.O_EXCL, 0o640))


class Logs:
    def __init__(self) -> None:
        self._inotify = Inotify(sync_timeout=0)  # Without this its descriptor blocks.
        self._followed: dict[str, _Followed] = {}
        self._watched: dict[Watch, _Followed] = {}
        self._complete: set[str] = set()
        self._due: set[_Followed] = set()
        self._wake = asyncio.Event()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._copy_what_is_due())
            async for event in self._inotify:
                if event.mask & Mask.Q_OVERFLOW:
                    self._mark(*self._followed.values())
                elif event.watch in self._watched:
                    self._mark(self._watched[event.watch])

    def close(self) -> None:
        self._inotify.close()
        for followed in self._followed.values():
            if followed.copy:
                followed.copy.close()

    async def begin(self, entry: Entry) -> None:
        """Make the file before the start: a kubelet links to it straight afterwards, and only if it is there."""
        target = entry.raw_labels.get(naming.LOG_PATH, "")
        if target.startswith("/"):
            try:
                await in_thread(_create, Path(target))
            except OSError as error:
                log.warning("cannot create the log %s: %s", target, error)

    async def sync(self, entry: Entry) -> None:
        """Follow a running container. For one that has exited, return only when its log is whole."""
        if entry.id in self._complete or entry.state == "created":
            return
        followed = self._followed.get(entry.id) or self._follow(entry)
        if followed and not entry.running:
            while await self._advance(followed):
                pass
            if not followed.failing:
                await self.forget(entry.id)
                self._complete.add(entry.id)

    async def reopen(self, entry: Entry) -> None:
        """cri-dockerd's containers have a link to Docker's file; their copy begins at the first rotation."""
        inherited = entry.id not in self._followed and naming.CREATED_NS not in entry.raw_labels
        followed = self._followed.get(entry.id) or self._follow(entry)
        if followed is None:
            raise RpcError(Code.FAILED_PRECONDITION, f"container {entry.id} has no log that can be reopened")
        async with followed.lock:
            if followed.copy:
                await in_thread(followed.copy.reopen)
            else:
                followed.copy = await in_thread(LogCopy, followed.source, followed.target, from_end=inherited)

    async def forget(self, container_id: str) -> None:
        self._complete.discard(container_id)
        if followed := self._followed.get(container_id):
            async with followed.lock:
                self._followed.pop(container_id, None)
                if followed.watch and self._watched.pop(followed.watch, None):
                    with contextlib.suppress(OSError):  # The directory has gone, and its watch with it.
                        self._inotify.rm_watch(followed.watch)
                if followed.copy:
                    followed.copy.close()

    def knows(self, container_id: str) -> bool:
        return container_id in self._followed or container_id in self._complete

    def followed_ids(self) -> set[str]:
        return set(self._followed)

    def _follow(self, entry: Entry) -> _Followed | None:
        source, target = entry.details["LogPath"], entry.raw_labels.get(naming.LOG_PATH, "")
        if entry.legacy:  # Its kubelet set no such label, so this one is its image's, and could name any file.
            return None
        if not source or not target.startswith("/") or Path(target).is_symlink() or Path(target).is_dir():
            return None
        followed = _Followed(Path(source), Path(target))
        try:
            followed.watch = self._inotify.add_watch(followed.source.parent, Mask.MODIFY | Mask.MOVED_TO)
        except OSError as error:
            log.warning("cannot watch the log of %s: %s. Is fs.inotify.max_user_watches too low?", entry.id, error)
            return None
        self._followed[entry.id] = self._watched[followed.watch] = followed
        self._mark(followed)
        return followed

    def _mark(self, *followed: _Followed) -> None:
        self._due.update(followed)
        self._wake.set()

    async def _copy_what_is_due(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            due, self._due = self._due, set()
            for followed in due:  # One batch each, so a flood from one container delays no other.
                if await self._advance(followed):
                    self._mark(followed)
            if not self._wake.is_set():
                await asyncio.sleep(_PAUSE_S)

    async def _advance(self, followed: _Followed) -> bool:
        async with followed.lock:
            if followed.watch not in self._watched:
                return False
            try:
                followed.copy = followed.copy or await in_thread(LogCopy, followed.source, followed.target)
                more = await in_thread(followed.copy.advance)
            except FileNotFoundError:  # The pod's log directory has been removed.
                return False
            except OSError as error:
                if not followed.failing:
                    log.warning("cannot copy a log to %s: %s", followed.target, error)
                followed.failing = True
                asyncio.get_running_loop().call_later(_RETRY_S, self._mark, followed)
                return False
            followed.failing = False
            return more
