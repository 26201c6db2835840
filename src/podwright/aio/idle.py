"""Putting work off until the process has nothing more urgent to do."""

import asyncio
import time

_WINDOW_S = 0.1
_IDLE_SHARE = 0.25  # Of one CPU.


async def until_idle(most_s: float) -> None:
    """Return after a moment in which the process has used little CPU, or after `most_s`."""
    deadline = time.monotonic() + most_s
    while (began := time.monotonic()) < deadline:
        used_s = time.process_time()
        await asyncio.sleep(_WINDOW_S)
        if time.process_time() - used_s < (time.monotonic() - began) * _IDLE_SHARE:
            return
