"""Keeping each running container's CRI log up to date."""

import asyncio
import contextlib
import logging
import os
from dataclasses import dataclass, field
from pathlib import Path

from podwright.aio.changes import Changes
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
    directory: Path  # Of the source.
    target: Path
    copy: LogCopy | None = None
    forgotten: bool = False
    failing: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


def _create(target: Path) -> None:
    target.parent.mkdir(0o755, parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        os.close(os.open(target, os.O_CREAT | os.O_EXCL, 0o640))


class Logs:
    def __init__(self) -> None:
        self._changes = Changes()
        self._followed: dict[str, _Followed] = {}
        self._complete: set[str] = set()
        self._due: set[_Followed] = set()

    async def run(self) -> None:
        async with self._changes:
            while True:
                changed = await self._changes.wait()
                due, self._due = self._due, set()
                due.update(each for each in self._followed.values() if each.directory in changed)
                for followed in due:  # One batch each, so a flood from one container delays no other.
                    if await self._advance(followed):
                        self._mark(followed)
                if not self._due:
                    await asyncio.sleep(_PAUSE_S)

    def close(self) -> None:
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
                followed.forgotten = True
                self._watch_directories()
                if followed.copy:
                    followed.copy.close()

    def knows(self, container_id: str) -> bool:
        return container_id in self._followed or container_id in self._complete

    def followed_ids(self) -> set[str]:
        return set(self._followed)

    def _follow(self, entry: Entry) -> _Followed | None:
        source, target = entry.details["LogPath"], entry.raw_labels.get(naming.LOG_PATH, "")
        if entry.legacy:  # An old kubelet set no log path, so the label comes from the image and is not trusted.
            return None
        if not source or not target.startswith("/") or Path(target).is_symlink() or Path(target).is_dir():
            return None
        followed = self._followed[entry.id] = _Followed(Path(source), Path(source).parent, Path(target))
        self._watch_directories()
        if error := self._changes.failure:
            log.warning("polling logs that cannot be watched: %s. Are the fs.inotify limits too low?", error)
        self._mark(followed)
        return followed

    def _watch_directories(self) -> None:
        self._changes.watch(each.directory for each in self._followed.values())

    def _mark(self, followed: _Followed) -> None:
        self._due.add(followed)
        self._changes.poke()

    async def _advance(self, followed: _Followed) -> bool:
        async with followed.lock:
            if followed.forgotten:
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
