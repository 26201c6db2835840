"""How late the event loop runs, which is how late every probe and heartbeat runs."""

import asyncio
from collections.abc import Callable

from prometheus_client.metrics import Histogram

_LAG_SECONDS = Histogram(
    "podwright_event_loop_lag_seconds",
    "How late a timer of the agent's event loop fired.",
    buckets=(0.001, 0.005, 0.02, 0.1, 0.5, 2, 10),
)


async def measure_lag(every_s: float, beat: Callable[[], None]) -> None:
    """Also calls `beat` each time, as a sign of life."""
    loop = asyncio.get_running_loop()
    while True:
        beat()
        due = loop.time() + every_s
        await asyncio.sleep(every_s)
        _LAG_SECONDS.observe(max(loop.time() - due, 0))
