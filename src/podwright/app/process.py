"""What a long-running command does about its own process."""

import asyncio
import contextlib
import logging
import resource
from collections.abc import Coroutine
from typing import Any, TypeVar

import uvloop

from podwright.model.errors import PodwrightError

log = logging.getLogger(__name__)

T = TypeVar("T")


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """uvloop calls it fatal when a TLS connection closes during a read. Its user is told, as of any other loss."""
    error = context.get("exception")
    if context["message"] == "Fatal error on SSL protocol" and "the handler is closed" in str(error):
        log.debug("a TLS connection closed during a read: %s", error)
    else:
        loop.default_exception_handler(context)


def run_to_the_end(work: Coroutine[Any, Any, T]) -> T:
    """Run the event loop. An error meant for the operator is raised as itself, out of any task group."""
    # Each container costs a descriptor or two, and the usual soft limit is 1,024.
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    try:
        with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
            runner.get_loop().set_exception_handler(_report)
            return runner.run(work)
    except ExceptionGroup as group:
        error: BaseException | None = group.subgroup(PodwrightError)
        if error is None:
            raise
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from None
