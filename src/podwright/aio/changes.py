"""Waiting for something to be written in a set of directories."""

import asyncio
import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from asyncinotify import Inotify, Mask, Watch

from podwright.aio.clock import wait_for_event
from podwright.aio.threads import in_thread

_WRITES = Mask.MODIFY | Mask.CLOSE_WRITE | Mask.CREATE | Mask.DELETE | Mask.MOVE
_BLIND_WAIT_S = 0.5


class Changes:
    """Says only that something changed, so a busy writer costs nothing between two waits.

    Where the kernel has no inotify instance or watch to spare, or a directory is missing, waits are short.
    """

    def __init__(self) -> None:
        self._changed = asyncio.Event()
        self._inotify: Inotify | None = None
        self._watches: dict[Path, Watch] = {}
        self._blind = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._inotify is not None:
            await in_thread(self._inotify.close)  # The kernel takes some milliseconds over this.

    def watch(self, directories: Iterable[Path]) -> None:
        """Replace the set of directories."""
        wanted = set(directories)
        for directory in self._watches.keys() - wanted:
            assert self._inotify is not None
            with contextlib.suppress(OSError):  # It went with its directory.
                self._inotify.rm_watch(self._watches.pop(directory))
        self._blind = False
        for directory in wanted:  # Known ones too: a directory may have been removed and made again.
            try:
                self._inotify = self._inotify or Inotify()
                os.set_blocking(self._inotify.fd, False)
                self._watches[directory] = self._inotify.add_watch(directory, _WRITES)
            except OSError:
                self._blind = True
        if self._inotify is not None:
            # The library forgets a watch only when it parses the watch's last event, and we parse none.
            self._inotify._watches = {watch.wd: watch for watch in self._watches.values()}

    def poke(self) -> None:
        """End the current wait, or the next one."""
        self._changed.set()

    async def wait(self, timeout_s: float | None = None) -> None:
        """Return once anything has changed since the last return, or the time is up."""
        if self._blind:
            timeout_s = min(timeout_s or _BLIND_WAIT_S, _BLIND_WAIT_S)
        loop = asyncio.get_running_loop()
        descriptor = self._inotify.fd if self._inotify else None
        if descriptor is not None:
            loop.add_reader(descriptor, self._changed.set)
        try:
            await wait_for_event(self._changed, timeout_s)
        finally:
            if descriptor is not None:
                loop.remove_reader(descriptor)
        self._changed.clear()
        if descriptor is not None:
            with contextlib.suppress(BlockingIOError):
                os.read(descriptor, 65536)
