"""A limit on work under way that work which hangs cannot use up."""

import asyncio
import contextlib
from collections.abc import AsyncIterator


class Places:
    """First come, first served. Work that has had its place for `slow_s` goes on, but no longer counts."""

    def __init__(self, count: int, slow_s: float) -> None:
        self._free = asyncio.Semaphore(count)
        self._slow_s = slow_s

    @contextlib.asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        await self._free.acquire()

        def give_back() -> None:
            if not timer.cancelled():
                timer.cancel()
                self._free.release()

        timer: asyncio.TimerHandle = asyncio.get_running_loop().call_later(self._slow_s, give_back)
        try:
            yield
        finally:
            give_back()
