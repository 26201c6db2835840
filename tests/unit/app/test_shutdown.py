"""A shutdown always ends."""

import asyncio
import signal
import subprocess
import sys

import pytest

from podwright.aio.loops import supervise
from podwright.model.errors import UnavailableError

PROGRAM = """
import asyncio, contextlib, threading
from podwright.aio.threads import in_thread
from podwright.app.process import on_termination, run_to_the_end

async def obedient():
    await asyncio.Future()

async def deaf():
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Future()

async def stuck_in_a_thread():
    await in_thread(lambda: print("ready", flush=True) or threading.Event().wait())

async def blocking_the_loop():
    try:
        await asyncio.Future()
    finally:
        threading.Event().wait()

async def main(work, within_s):
    on_termination(asyncio.current_task().cancel, within_s)
    if work is not stuck_in_a_thread:
        print("ready", flush=True)
    await work()

with contextlib.suppress(asyncio.CancelledError):
    run_to_the_end(main({work}, {within_s}))
"""


@pytest.mark.parametrize(
    "work, within_s, status",
    [("obedient", 3600, 0), ("deaf", 0.1, 1), ("stuck_in_a_thread", 0.1, 1), ("blocking_the_loop", 0.1, 1)],
)
def test_sigterm_ends_the_process_whatever_it_does(work, within_s, status):
    command = [sys.executable, "-c", PROGRAM.format(work=work, within_s=within_s)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == status
        finally:
            process.kill()
        assert ("the shutdown has not ended after 0.1 s" in process.stderr.read()) == bool(status)


async def fails_to_clean_up():
    try:
        await asyncio.Future()
    finally:
        raise UnavailableError("cannot clean up")


async def has_a_child_that_fails_to_clean_up():
    async with asyncio.TaskGroup() as group:
        group.create_task(fails_to_clean_up())


@pytest.mark.looptime
@pytest.mark.parametrize("body", [fails_to_clean_up, has_a_child_that_fails_to_clean_up])
async def test_an_error_during_its_cancellation_does_not_restart_a_loop(body):
    task = asyncio.create_task(supervise("the loop", body))
    await asyncio.sleep(1)
    task.cancel()
    await asyncio.wait([task], timeout=100)
    assert task.cancelled()


@pytest.mark.looptime
async def test_a_loop_restarts_though_its_task_group_has_cancelled_it():
    failures = [UnavailableError("away")] * 2

    async def child():
        await asyncio.sleep(1)
        if failures:
            raise failures.pop()

    async def body():
        async with asyncio.TaskGroup() as group:
            group.create_task(child())

    await supervise("the loop", body)
    assert not failures
