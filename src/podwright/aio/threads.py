"""Small file work, off the loop. Anything that may hang on a dead mount belongs in a subprocess instead."""

import asyncio
import contextlib
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# Not the loop's default pool, which name look-ups share.
_POOL = ThreadPoolExecutor(max_workers=8, thread_name_prefix="files")


async def in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `work` in the pool. A cancelled caller waits for it to end, so no write lands after a clean-up."""
    loop = asyncio.get_running_loop()
    if hasattr(loop, "wall_time"):  # Virtual time: a thread would make the order of events vary.
        return work(*args, **kwargs)
    job = _POOL.submit(functools.partial(work, *args, **kwargs))
    try:
        return await asyncio.wrap_future(job)
    except asyncio.CancelledError:
        if not job.cancel():
            with contextlib.suppress(Exception):
                await asyncio.wrap_future(job)
        raise
