"""--lock-file: one kubelet at a time, and a way for a second one to ask for its turn."""

import fcntl
import logging
import os
from collections.abc import Callable

from asyncinotify import Inotify, Mask

from podwright.model.errors import describe

log = logging.getLogger(__name__)


class LockFile:
    def __init__(self, path: str, *, yields: bool) -> None:
        """Blocks until the lock is ours, which it stays for the life of this process."""
        self._path = path
        self._contention: Inotify | None = None
        try:
            descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                log.info("waiting for the lock file %s, which another process holds", path)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            if yields:
                inotify = Inotify()
                inotify.add_watch(path, Mask.OPEN)
                self._contention = inotify
        except OSError as error:
            log.warning("--lock-file does not work: %s. Correct that, or choose another file.", describe(error))

    async def on_contention(self, stop: Callable[[], None]) -> None:
        """If it `yields`, call `stop` once another process has opened the file."""
        if self._contention:
            with self._contention:
                await self._contention.get()
            log.info("stopping, since another process has opened the lock file %s", self._path)
            stop()
