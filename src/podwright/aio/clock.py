"""Time. Waits use the event loop's clock; wall time is only for timestamps. A simulation replaces both."""

import asyncio
import contextlib
import time

TICK_S = 0.001  # uvloop's clock counts milliseconds, so a timer may fire that much before its time.


def now() -> float:
    """Unix seconds. A loop that runs on virtual time offers its own through a `wall_time` method."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:  # In a thread, or in a command that has no loop.
        return time.time()
    return float(getattr(loop, "wall_time", time.time)())


async def wait_for_event(event: asyncio.Event, timeout_s: float | None) -> bool:
    """Wait until the event is set or the time is up, and say whether it is set.

    A timer may fire just before its time. A wait for the remainder lasts a whole tick, or the caller would spin.
    """
    if timeout_s is not None and 0 < timeout_s < TICK_S:
        timeout_s = TICK_S
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout_s):
            await event.wait()
    return event.is_set()
