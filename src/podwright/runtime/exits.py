"""Noticing at once that a container's or sandbox's process has ended, whatever the runtime."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from podwright.model.observed import Observed, State

# The runtime learns of an exit a little after the kernel does, so the hint is repeated until it shows.
_FIRST_REPEAT_S, _LAST_REPEAT_S, _REPEAT_GROWTH = 0.015, 2.0, 1.3


class ExitWatch:
    """Holds a pidfd for each running process of one pod. An exit is only a hint to look again."""

    def __init__(self, hint: Callable[[], None]) -> None:
        self._hint = hint
        self._descriptors: dict[str, int | None] = {}  # None: that process cannot be watched.
        self._repeats: dict[str, asyncio.TimerHandle] = {}

    @property
    def complete(self) -> bool:
        return None not in self._descriptors.values()

    def follow(self, observed: Observed) -> None:
        alive = {each.id: each.pid for each in observed.sandboxes if each.ready}
        alive |= {each.id: each.pid for each in observed.attempts if each.state is State.RUNNING}
        for id in self._descriptors.keys() - alive.keys():
            self._forget(id)
        for id in alive.keys() - self._descriptors.keys():
            self._watch(id, alive[id])

    def close(self) -> None:
        self.follow(Observed())

    def _watch(self, id: str, pid: int) -> None:
        self._descriptors[id] = None
        if not pid:
            return
        try:
            descriptor = os.pidfd_open(pid)
        except ProcessLookupError:
            self._ended(id, _FIRST_REPEAT_S)
            return
        except OSError:  # An old kernel, or no descriptor left.
            return
        if _belongs(pid, id):
            self._descriptors[id] = descriptor
            asyncio.get_running_loop().add_reader(descriptor, self._ended, id, _FIRST_REPEAT_S)
        else:
            os.close(descriptor)
            self._ended(id, _FIRST_REPEAT_S)  # Already dying, or a number from another PID namespace.

    def _ended(self, id: str, delay_s: float) -> None:
        loop = asyncio.get_running_loop()
        if (descriptor := self._descriptors[id]) is not None:
            loop.remove_reader(descriptor)
        if id in self._repeats:
            self._hint()
        if delay_s < _LAST_REPEAT_S:
            self._repeats[id] = loop.call_later(delay_s, self._ended, id, delay_s * _REPEAT_GROWTH)

    def _forget(self, id: str) -> None:
        if (descriptor := self._descriptors.pop(id)) is not None:
            asyncio.get_running_loop().remove_reader(descriptor)
            os.close(descriptor)
        if repeat := self._repeats.pop(id, None):
            repeat.cancel()


def _belongs(pid: int, id: str) -> bool:
    try:
        return id in Path(f"/proc/{pid}/cgroup").read_text()
    except OSError:
        return False
