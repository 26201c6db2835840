"""Waiting for changes in a set of directories. This is the only user of inotify."""

import asyncio
import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

import msgspec
from asyncinotify import Event, Inotify, Mask, Watch

from podwright.aio.clock import wait_for_event
from podwright.aio.threads import in_thread

ANY_VISIBLE = "/"  # As a name, it stands for every name that does not begin with a dot.

_ENTRIES = Mask.CREATE | Mask.DELETE | Mask.MOVE
# The watch ends with its first event and is set again when a wait returns, so a busy writer costs nothing in between.
_ANY_WRITE = _ENTRIES | Mask.MODIFY | Mask.CLOSE_WRITE | Mask.ONESHOT
# Not MODIFY: a file is worth reading once it is closed, and a log beside it must wake nobody.
_FINISHED_WRITES = Mask.CLOSE_WRITE | Mask.ATTRIB
_POLL_S = 0.5


class Names(msgspec.Struct):
    """The entries that matter in a directory. One changes when it is made, removed or renamed."""

    names: set[str] = msgspec.field(default_factory=set)
    content: bool = False  # Also when it is closed after a write, or its attributes change.

    def __contains__(self, name: str) -> bool:
        return name in self.names or (ANY_VISIBLE in self.names and not name.startswith("."))


class Changes:
    def __init__(self) -> None:
        self._inotify: Inotify | None = None
        self._wanted: Mapping[Path, Names | None] = {}  # None for any write.
        self._watches: dict[Path, Watch] = {}
        self._changed: set[Path] = set()
        self._wake = asyncio.Event()
        self.unlinked: set[Path] = set()  # Watched entries that the last wait saw deleted. A rename does not count.
        self.failure: OSError | None = None  # Why a directory that exists is not watched.

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        inotify, self._inotify, self._watches = self._inotify, None, {}
        if inotify:
            await in_thread(inotify.close)  # The kernel takes some milliseconds over this.

    def watch(self, directories: Iterable[Path]) -> None:
        """From now on, look for any write in these. One that is missing or cannot be watched is polled."""
        self._replace(dict.fromkeys(directories))

    def watch_names(self, directories: Mapping[Path, Names]) -> bool:
        """From now on, look for changes to these entries. True if one is new, so that its last change was missed."""
        wanted, watches = self._wanted, self._watches
        self._replace(directories)
        return any(
            watch is not watches.get(path) or not directories[path].names <= (wanted[path] or Names()).names
            for path, watch in self._watches.items()
        )

    def poke(self) -> None:
        """End the current wait, or the next one."""
        self._wake.set()

    async def wait(self, timeout_s: float | None = None) -> set[Path]:
        """The directories that may have changed since the last return. A poke or the time limit may leave it empty."""
        if self._polled():
            timeout_s = _POLL_S if timeout_s is None else min(timeout_s, _POLL_S)
        self.unlinked = set()
        loop, inotify = asyncio.get_running_loop(), self._inotify
        if inotify:
            loop.add_reader(inotify.fd, self._read_events, inotify)
        try:
            await wait_for_event(self._wake, timeout_s)
        finally:
            if inotify:
                loop.remove_reader(inotify.fd)
        if inotify:  # A caller that is poked all the time has not let the loop read them.
            self._read_events(inotify)
        self._wake.clear()
        changed, self._changed = (self._changed & self._wanted.keys()) | self._polled(), set()
        for path in changed:
            if self._wanted[path] is None:
                self._add_watch(path)
        return changed

    def _polled(self) -> set[Path]:
        return {path for path in self._wanted.keys() - self._watches.keys() if self._wanted[path] is None}

    def _replace(self, wanted: Mapping[Path, Names | None]) -> None:
        before = set(self._watches.values())
        self._wanted, self._watches, self.failure = wanted, {}, None
        for path in wanted:  # Known ones too: a directory that was replaced is another inode, and gets another watch.
            self._add_watch(path)
        for watch in before - set(self._watches.values()):
            assert self._inotify
            with contextlib.suppress(OSError):  # It has ended already.
                self._inotify.rm_watch(watch)

    def _add_watch(self, path: Path) -> None:
        names = self._wanted[path]
        mask = _ANY_WRITE if names is None else (_ENTRIES | _FINISHED_WRITES) if names.content else _ENTRIES
        try:
            self._inotify = self._inotify or Inotify(sync_timeout=0)
            self._watches[path] = self._inotify.add_watch(path, mask | Mask.ONLYDIR | Mask.MASK_ADD)
        except OSError as error:
            self._watches.pop(path, None)
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                self.failure = error

    def _read_events(self, inotify: Inotify) -> None:
        paths_of: dict[Watch, list[Path]] = {}  # Two paths to one directory share its watch.
        for path, watch in self._watches.items():
            paths_of.setdefault(watch, []).append(path)
        for event in inotify:
            if event.mask & Mask.Q_OVERFLOW:
                self._changed.update(self._wanted)
            elif event.watch:  # If it has ended and been set again, only its own path tells whose it was.
                paths = paths_of.get(event.watch, [event.watch.path])
                paths = [path for path in paths if self._matters(path, event)]
                self._changed.update(paths)
                if event.mask & Mask.DELETE and event.name:
                    self.unlinked.update(path / event.name for path in paths)
        if self._changed:
            self._wake.set()

    def _matters(self, path: Path, event: Event) -> bool:
        if path not in self._wanted:
            return False
        names = self._wanted[path]
        return names is None or bool(event.mask & Mask.UNMOUNT) or str(event.name or "") in names
