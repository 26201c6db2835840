"""The calls that change a sandbox: one runs at a time for each, and to its end even if the caller leaves."""

import asyncio
import logging
import weakref
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

log = logging.getLogger(__name__)

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Operations:
    def __init__(self) -> None:
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._tasks: set[asyncio.Task[Any]] = set()

    def lock(self, sandbox_id: str) -> asyncio.Lock:
        return self._locks.setdefault(sandbox_id, asyncio.Lock())

    def uninterrupted(
        self, handle: Callable[[Request], Coroutine[Any, Any, Reply]]
    ) -> Callable[[Request], Awaitable[Reply]]:
        """A plugin killed half way may leak what it took. Every step has a deadline, so the task does end."""

        async def call(request: Request) -> Reply:
            task = asyncio.create_task(handle(request), name=handle.__name__)
            self._tasks.add(task)
            task.add_done_callback(self._ended)
            await asyncio.wait([task])
            return task.result()

        return call

    async def close(self, timeout_s: float = 10) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=timeout_s)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.warning("%s failed: %s", task.get_name(), error)
