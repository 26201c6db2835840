"""A deadline that can only move earlier."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator


class Deadline:
    """On the loop's clock. It is infinitely far until it is first set."""

    def __init__(self) -> None:
        self.at = math.inf
        self._limits: dict[asyncio.Timeout, float] = {}

    def bring_to(self, at: float) -> bool:
        """Say whether that moved it."""
        if at >= self.at:
            return False
        self.at = at
        for limit, earliest in self._limits.items():
            when = limit.when()
            if not limit.expired() and (when is None or max(at, earliest) < when):
                limit.reschedule(max(at, earliest))
        return True

    @contextlib.asynccontextmanager
    async def limit(self, until: float | None, *, earliest: float = 0) -> AsyncIterator[None]:
        """Leave the block quietly at `until`, or sooner if the deadline moves, but not before `earliest`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(until) as limit:
                self._limits[limit] = earliest
                try:
                    yield
                finally:
                    del self._limits[limit]
