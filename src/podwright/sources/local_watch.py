"""Waiting until a path may lead to other content: by an edit, a rename, or a changed link on the way."""

import asyncio
import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from asyncinotify import Event, Inotify, Mask, Watch

_ENTRIES = Mask.CREATE | Mask.DELETE | Mask.MOVE | Mask.ONLYDIR
# Not MODIFY: a file is worth reading once it is closed, and a log beside it must wake nobody.
_CONTENT = _ENTRIES | Mask.CLOSE_WRITE | Mask.ATTRIB
_ANY_VISIBLE = "/"  # Stands for every name that has no dot first.
_MAX_LINKS = 40


class PathWatch:
    """Watches each directory on the way to some paths, for just the names that matter there."""

    def __init__(self) -> None:
        self._inotify: Inotify | None = None
        self._names: dict[Watch, set[str]] = {}
        self.failure: OSError | None = None  # Why some changes will go unnoticed.

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
        self._inotify, self._names = None, {}

    def follow(self, paths: Iterable[Path]) -> bool:
        """Replace the paths. Blocks. True if something is newly watched, whose changes so far were missed."""
        wanted: dict[str, tuple[Mask, set[str]]] = {}
        for directory, name, is_last in (step for path in paths for step in _steps(path)):
            mask, names = wanted.get(directory, (_ENTRIES, set()))
            names.add(name)
            wanted[directory] = (_CONTENT if is_last else mask, names)
        before, self._names, self.failure = self._names, {}, None
        for directory, (mask, names) in wanted.items():
            try:
                self._inotify = self._inotify or Inotify(sync_timeout=0)
                # The kernel gives the same watch for the same inode, so a replaced directory gets a new one.
                self._names.setdefault(self._inotify.add_watch(directory, mask), set()).update(names)
            except (FileNotFoundError, NotADirectoryError):
                pass  # It has just gone, which the watch on its parent reports.
            except OSError as error:
                self.failure = error
        for watch in before.keys() - self._names.keys():
            assert self._inotify
            with contextlib.suppress(OSError):  # It went with its directory.
                self._inotify.rm_watch(watch)
        return any(not names <= before.get(watch, set()) for watch, names in self._names.items())

    async def wait(self, timeout_s: float) -> None:
        """Return after a change since the last return, or when the time is up."""
        if self._inotify is None:
            await asyncio.sleep(timeout_s)
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while not self._matters(await self._inotify.get()):
                    pass
        with contextlib.suppress(BlockingIOError):  # One look covers all that has happened so far.
            while self._inotify.sync_get():
                pass

    def _matters(self, event: Event) -> bool:
        if event.mask & (Mask.Q_OVERFLOW | Mask.UNMOUNT):
            return True
        names = self._names.get(event.watch, ()) if event.watch else ()
        name = str(event.name or "")
        return name in names or (_ANY_VISIBLE in names and not name.startswith("."))


def _steps(path: Path) -> Iterator[tuple[str, str, bool]]:
    """Each directory entry that resolving the path uses, and whether it is the last one."""
    directory, links = "/", 0
    pending = list(reversed(path.absolute().parts[1:]))
    while pending and links <= _MAX_LINKS:
        name = pending.pop()
        if name == "..":
            directory = os.path.dirname(directory)
            continue
        yield directory, name, not pending
        entry = os.path.join(directory, name)
        try:
            target = Path(os.readlink(entry))
        except OSError:
            if not os.path.isdir(entry):
                return
            directory = entry
        else:
            links += 1
            pending += reversed(target.parts[1:] if target.is_absolute() else target.parts)
            directory = "/" if target.is_absolute() else directory
    if not pending:
        yield directory, _ANY_VISIBLE, True
