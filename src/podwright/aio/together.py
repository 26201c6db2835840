"""Independent steps at once."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar, cast

A = TypeVar("A")
B = TypeVar("B")


async def run_all(steps: Iterable[Awaitable[A]]) -> list[A]:
    """Each runs to its end, so none is left half done or held back. Of several failures, the first's is raised."""
    pending = list(steps)
    if len(pending) == 1:  # Spares a task.
        return [await pending[0]]
    results = []
    for outcome in await asyncio.gather(*pending, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results


async def both(first: Awaitable[A], second: Awaitable[B]) -> tuple[A, B]:
    """`run_all` for two results of different types."""
    one, other = await run_all((first, second))
    return cast(A, one), cast(B, other)
