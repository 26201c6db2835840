"""What a long-running command does about its own process."""

import asyncio
import contextlib
import ctypes
import logging
import os
import resource
import signal
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import uvloop

from podwright.model.errors import PodwrightError

log = logging.getLogger(__name__)

T = TypeVar("T")

SHUTDOWN_S = 25  # Longer than the wait for calls to the runtime, in pods/jobs.py and in the Docker shim.
_M_ARENA_MAX = -8  # From glibc's malloc.h.


def on_termination(stop: Callable[[], object], within_s: float = SHUTDOWN_S) -> None:
    """Call `stop` at SIGTERM or SIGINT, and end the process by force if it is still there `within_s` later."""

    def terminate() -> None:
        exit_within(within_s)
        stop()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, terminate)


def exit_within(limit_s: float) -> None:
    """Bound a shutdown. A thread does this, since the event loop may be what hangs, or may have ended already."""

    def give_up() -> None:
        log.error("the shutdown has not ended after %g s, so the process exits without finishing it", limit_s)
        os._exit(1)

    timer = threading.Timer(limit_s, give_up)
    timer.daemon = True
    timer.start()


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """uvloop calls it fatal when a TLS connection closes during a read. Its user is told, as of any other loss."""
    error = context.get("exception")
    if context["message"] == "Fatal error on SSL protocol" and "the handler is closed" in str(error):
        log.debug("a TLS connection closed during a read: %s", error)
    else:
        loop.default_exception_handler(context)


def use_one_heap() -> None:
    """glibc gives each thread a heap of its own, whose free end it keeps. Python's threads take turns anyway.

    Call it before the first thread starts.
    """
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_ARENA_MAX, 1)


def run_to_the_end(work: Coroutine[Any, Any, T]) -> T:
    """Run the event loop. An error meant for the operator is raised as itself, out of any task group."""
    use_one_heap()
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
