"""File work, off the loop. Anything that may hang on a dead mount belongs in a subprocess instead.

Reading logs and gathering stats have one thread each, so no number of callers can hold up a pod's files. More threads
would do no more work, and would take the interpreter's lock from the event loop more often.
"""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

FILE_THREADS = 8
# Not the loop's default pool, which name look-ups share. A pool starts its threads only when they are needed.
_FILES = ThreadPoolExecutor(FILE_THREADS, thread_name_prefix="files")
_LOGS = ThreadPoolExecutor(1, thread_name_prefix="logs")
_STATS = ThreadPoolExecutor(1, thread_name_prefix="stats")
_share: ContextVar[asyncio.Semaphore | None] = ContextVar("share of the file threads", default=None)


async def in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `work` in the pool. A cancelled caller waits for it to end, so no write lands after a clean-up."""
    async with _share.get() or contextlib.nullcontext():
        return await _run(_FILES, functools.partial(work, *args, **kwargs))


async def in_log_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """As `in_thread`, for one bounded step of a reader. Each reader waits for its step, so the readers take turns."""
    return await _run(_LOGS, functools.partial(work, *args, **kwargs))


async def in_stats_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """As `in_thread`, for measuring all pods or for writing out the result."""
    return await _run(_STATS, functools.partial(work, *args, **kwargs))


@contextlib.contextmanager
def share_of_threads() -> Iterator[None]:
    """The block and the tasks that it starts get at most half of the file threads, and queue among themselves."""
    token = _share.set(asyncio.Semaphore(FILE_THREADS // 2))
    try:
        yield
    finally:
        _share.reset(token)


async def _run(pool: ThreadPoolExecutor, work: Callable[[], T]) -> T:
    if hasattr(asyncio.get_running_loop(), "wall_time"):  # Virtual time: a thread would make the order of events vary.
        return work()
    job = pool.submit(work)
    try:
        return await asyncio.wrap_future(job)
    except asyncio.CancelledError:
        if not job.cancel():
            with contextlib.suppress(Exception):
                await asyncio.wrap_future(job)
        raise
