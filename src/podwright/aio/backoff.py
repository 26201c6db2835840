"""Pauses that double between the tries of something that keeps failing."""

import asyncio
import random

import msgspec


class Backoff(msgspec.Struct):
    """`first_s` after one failure, then twice as long after each, up to `most_s`."""

    first_s: float
    most_s: float
    jitter: float = 0  # The largest fraction by which a pause is cut at random, so that nodes do not retry together.
    failures: int = 0

    def after(self, failures: int) -> float:
        """The pause in seconds after that many failures in a row, for a caller that counts them itself."""
        return min(self.first_s * 2.0 ** min(failures - 1, 64), self.most_s)

    def next_s(self) -> float:
        """Count a failure, and return the pause that follows it."""
        self.failures += 1
        pause_s = self.after(self.failures)
        return pause_s * random.uniform(1 - self.jitter, 1) if self.jitter else pause_s

    async def sleep(self, at_least_s: float = 0) -> None:
        """Count a failure, and wait out its pause."""
        await asyncio.sleep(max(self.next_s(), at_least_s))

    def reset(self) -> None:
        self.failures = 0
