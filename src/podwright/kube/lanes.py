"""Bulk work for the API server, paced so that it holds up neither other requests nor the event loop."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from podwright.aio.rate import RateLimit

AT_ONCE = 16
_SLOW_S = 1.0  # A call that takes longer no longer counts, so that calls that hang do not stop the rest.


class Turns:
    """When the calls of one lane may begin.

    Only one at a time stands in the queue of the rate limit. So lanes alternate, and a request outside them waits for
    at most one call of each. Only `AT_ONCE` are under way, so handshakes and answers come a few at a time.
    """

    def __init__(self) -> None:
        self._next_in_line = asyncio.Lock()
        self._places = asyncio.Semaphore(AT_ONCE)

    @contextlib.asynccontextmanager
    async def take(self, rate: RateLimit | None = None) -> AsyncIterator[None]:
        """A call with no `rate` passes those that wait for one."""
        held = False

        def give_back() -> None:
            nonlocal held
            if held:
                held = False
                self._places.release()

        slow = None
        try:
            async with self._next_in_line if rate else contextlib.nullcontext():
                held = await self._places.acquire()
                if rate:
                    await rate.wait()
            slow = asyncio.get_running_loop().call_later(_SLOW_S, give_back)
            yield
        finally:
            if slow:
                slow.cancel()
            give_back()
