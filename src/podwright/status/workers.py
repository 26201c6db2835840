"""A task for each key that has work, and none for a key that has not."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from podwright.aio import clock
from podwright.kube.api import ApiError, ThrottledError
from podwright.model.errors import UnavailableError

log = logging.getLogger(__name__)

Key = TypeVar("Key", bound=Hashable)

MOST_AT_ONCE = 16  # Each is a connection.
_FIRST_PAUSE_S = 0.1
_MOST_OUTAGE_PAUSE_S = 5.0
_MOST_REFUSAL_PAUSE_S = 60.0


class AwaitWatchError(Exception):
    """A refusal that the watch will explain at once if it is true, as by a deletion. Until then, try again quietly."""


class Workers(Generic[Key]):
    """Calls `step(key)` after each `wake(key)`, never twice at once for a key, and again until it succeeds."""

    def __init__(self, what: str, step: Callable[[Key], Awaitable[None]]) -> None:
        self._what = what
        self._step = step
        self._woken: dict[Key, asyncio.Event] = {}
        self._turns = asyncio.Semaphore(MOST_AT_ONCE)
        self._group: asyncio.TaskGroup | None = None
        self._in_outage = False

    @property
    def idle(self) -> bool:
        return not self._woken

    def wake(self, key: Key) -> None:
        if key not in self._woken:
            self._woken[key] = asyncio.Event()
            if self._group:
                self._group.create_task(self._work(key))
        self._woken[key].set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self._group:
            try:
                for key in self._woken:
                    self._group.create_task(self._work(key))
                await asyncio.Future()
            finally:
                self._group = None

    async def _work(self, key: Key) -> None:
        woken = self._woken[key]
        pause_s, logged = _FIRST_PAUSE_S, ""
        while True:
            try:
                async with self._turns:
                    woken.clear()
                    await self._step(key)
            except UnavailableError as error:
                if not self._in_outage:
                    log.warning("cannot send %s, and will keep trying: %s", self._what, error)
                self._in_outage = True
                asked_s = error.retry_after_s if isinstance(error, ThrottledError) else 0
                await asyncio.sleep(max(asked_s, min(pause_s, _MOST_OUTAGE_PAUSE_S) * random.uniform(0.7, 1)))
            except AwaitWatchError:
                await clock.wait_for_event(woken, min(pause_s, _MOST_OUTAGE_PAUSE_S))
            except Exception as error:
                if str(error) != logged:
                    logged = str(error)
                    crashed = not isinstance(error, ApiError)
                    log.warning("cannot send %s for %s: %s", self._what, key, error, exc_info=crashed)
                await clock.wait_for_event(woken, pause_s)
            else:
                self._in_outage = False
                if not woken.is_set():
                    del self._woken[key]
                    return
                pause_s = _FIRST_PAUSE_S
                continue
            pause_s = min(pause_s * 2, _MOST_REFUSAL_PAUSE_S)
