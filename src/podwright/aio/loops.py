"""Loops that outlive their own failures."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from podwright.aio.backoff import Backoff
from podwright.model.errors import PodwrightError

log = logging.getLogger(__name__)


async def supervise(
    name: str, body: Callable[[], Awaitable[object]], *, first_s: float = 0.5, most_s: float = 30.0
) -> None:
    """Run `body` until it returns. After a failure, log it and run it again, with back-off."""
    loop, supervisor = asyncio.get_running_loop(), asyncio.current_task()
    assert supervisor is not None
    backoff = Backoff(first_s, most_s)
    while True:
        began = loop.time()
        try:
            # In a task of its own, so that the count of our cancellations is not that of a task group's or a library's.
            await asyncio.ensure_future(body())
            return
        except (PodwrightError, OSError) as error:
            log.warning("%s: %s", name, error)
        except Exception:
            log.exception("%s crashed, and starts again", name)
        if (
            supervisor.cancelling()
        ):  # The body failed while it was being cancelled, and that error hid the cancellation.
            raise asyncio.CancelledError
        if loop.time() - began > 2 * most_s:
            backoff.reset()
        await backoff.sleep()
