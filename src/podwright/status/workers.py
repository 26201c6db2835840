"""A task for each key that has work, and none for a key that has not."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from podwright.aio import clock
from podwright.aio.backoff import Backoff
from podwright.aio.places import Places
from podwright.kube.api import ApiError, ThrottledError
from podwright.model.errors import UnavailableError

log = logging.getLogger(__name__)

Key = TypeVar("Key", bound=Hashable)

MOST_AT_ONCE = 50  # What the default kubeAPIQPS allows in a second.
SLOW_S = 0.5  # A step that has taken this long, as behind a slow webhook, no longer counts among those.


class AwaitWatchError(Exception):
    """A refusal that the watch will explain at once if it is true, as by a deletion. Until then, try again quietly."""


class Workers(Generic[Key]):
    """Calls `step(key)` after each `wake(key)`, never twice at once for a key, and again until it succeeds."""

    def __init__(self, what: str, step: Callable[[Key], Awaitable[None]]) -> None:
        self._what = what
        self._step = step
        self._woken: dict[Key, asyncio.Event] = {}
        self._places = Places(MOST_AT_ONCE, SLOW_S)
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
        outages, refusals, logged = Backoff(0.1, 5, jitter=0.3), Backoff(0.1, 60), ""
        while True:
            try:
                async with self._places.take():
                    woken.clear()
                    await self._step(key)
            except UnavailableError as error:
                if not self._in_outage:
                    log.warning("cannot send %s, and will keep trying: %s", self._what, error)
                self._in_outage = True
                await outages.sleep(at_least_s=error.retry_after_s if isinstance(error, ThrottledError) else 0)
            except AwaitWatchError:
                await clock.wait_for_event(woken, outages.next_s())
            except Exception as error:
                if str(error) != logged:
                    logged = str(error)
                    crashed = not isinstance(error, ApiError)
                    log.warning("cannot send %s for %s: %s", self._what, key, error, exc_info=crashed)
                await clock.wait_for_event(woken, refusals.next_s())
            else:
                self._in_outage = False
                if not woken.is_set():
                    del self._woken[key]
                    return
                outages.reset()
                refusals.reset()
