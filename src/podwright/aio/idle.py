"""Putting work off until the process has nothing more urgent to do."""

import asyncio
import time

from podwright.aio.clock import wait_for_event

_WINDOW_S = 0.1
_IDLE_SHARE = 0.25  # Of one CPU.


async def until_idle(most_s: float, stop: asyncio.Event) -> None:
    """Return after a moment in which the process has used little CPU, after `most_s`, or once `stop` is set."""
    deadline = time.monotonic() + most_s
    while (began := time.monotonic()) < deadline:
        used_s = time.process_time()
        stopped = await wait_for_event(stop, _WINDOW_S)
        if stopped or time.process_time() - used_s < (time.monotonic() - began) * _IDLE_SHARE:
            return
