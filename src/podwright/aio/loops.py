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
    loop = asyncio.get_running_loop()
    backoff = Backoff(first_s, most_s)
    while True:
        began = loop.time()
        try:
            await body()
            return
        except (PodwrightError, OSError) as error:
            log.warning("%s: %s", name, error)
        except Exception:
            log.exception("%s crashed, and starts again", name)
        if loop.time() - began > 2 * most_s:
            backoff.reset()
        await backoff.sleep()
