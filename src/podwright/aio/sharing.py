"""One piece of work for all who ask for it together."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Shared(Generic[T]):
    """The first caller does the work, in its own task. If it is cancelled, one of those who wait begins again."""

    def __init__(self, keep_s: float = 0) -> None:
        """A result also serves those who come within `keep_s` of its end. A failure does not."""
        self._keep_s = keep_s
        self._runs: dict[Hashable, asyncio.Future[T]] = {}

    async def get(self, key: Hashable, work: Callable[[], Awaitable[T]], *, fresh: bool = False) -> T:
        """With `fresh`, this caller does the work anew, and later ones get its result."""
        while not fresh and (run := self._runs.get(key)):
            if not run.done():
                await asyncio.wait([run])
            if not run.cancelled():
                return run.result()
        loop, keep_s = asyncio.get_running_loop(), 0.0
        run = self._runs[key] = loop.create_future()
        try:
            run.set_result(await work())
            keep_s = self._keep_s
        except Exception as error:
            run.set_exception(error)
        finally:
            run.cancel()  # Unless it has an outcome.
            if keep_s:
                loop.call_later(keep_s, self._drop, key, run)
            else:
                self._drop(key, run)
        return run.result()

    def _drop(self, key: Hashable, run: asyncio.Future[T]) -> None:
        if self._runs.get(key) is run:
            del self._runs[key]
