"""While many pods start at once, their routine Events wait: a small node's CPU is better spent on the starts."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

MANY_STARTS = 8
MOST_WAIT_S = 30.0
MOST_HELD = 500  # Well within the queue that they go to.
_UNDER_WAY = ("Pulled", "Created")


class Rush(Generic[T]):
    """Holds Events back and hands them to `release` later, each pod's in their order."""

    def __init__(self, release: Callable[[T], None]) -> None:
        self._release = release
        self._starting: set[str] = set()
        self._held: dict[str, list[T]] = {}
        self._count = 0  # Since the last end, and so at least as many as are held.
        self._limit: asyncio.TimerHandle | None = None

    def offer(self, uid: str, reason: str, event: T | None) -> None:
        """An Event that is not to be sent still tells how far its pod has come."""
        if reason in _UNDER_WAY:
            self._starting.add(uid)
            self._limit = self._limit or asyncio.get_running_loop().call_later(MOST_WAIT_S, self._end)
        else:
            self._starting.discard(uid)
        rushed = len(self._starting) >= MANY_STARTS or bool(self._held and self._starting)
        if event is not None:
            self._held.setdefault(uid, []).append(event)
            self._count += 1
        if not rushed or reason not in (*_UNDER_WAY, "Started"):
            for each in self._held.pop(uid, ()):
                self._release(each)
        if not self._starting or self._count >= MOST_HELD:
            self._end()

    def _end(self) -> None:
        if self._limit:
            self._limit.cancel()
        held, self._held, self._starting, self._limit = self._held, {}, set(), None
        self._count = 0
        for events in held.values():
            for each in events:
                self._release(each)
