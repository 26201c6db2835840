"""A token bucket."""

import asyncio


class RateLimit:
    """Allows `burst` at once and `per_s` each second after that. A rate of 0 or less means no limit."""

    def __init__(self, per_s: float, burst: int) -> None:
        self._per_s = per_s
        self._burst = max(burst, 1)
        self._tokens = float(self._burst)
        self._filled_at: float | None = None

    def _fill(self) -> None:
        now = asyncio.get_running_loop().time()
        if self._filled_at is not None:
            self._tokens = min(self._burst, self._tokens + (now - self._filled_at) * self._per_s)
        self._filled_at = now

    def allow(self) -> bool:
        """Take a token if there is one."""
        if self._per_s <= 0:
            return True
        self._fill()
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True

    async def wait(self) -> None:
        """Take a token, waiting for it in turn."""
        if not self.allow():
            self._tokens -= 1
            try:
                await asyncio.sleep(-self._tokens / self._per_s)
            except asyncio.CancelledError:
                self._tokens += 1
                raise
