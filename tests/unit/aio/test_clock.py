import asyncio

import pytest

from podwright.aio.clock import wait_for_event

pytestmark = pytest.mark.looptime


@pytest.mark.parametrize("remainder_s", [1e-12, 3e-10, 4e-7, 6e-4])
async def test_a_deadline_between_two_ticks_of_the_clock_is_reached_in_two_waits(remainder_s):
    loop, never = asyncio.get_running_loop(), asyncio.Event()
    deadline = loop.time() + 300 + remainder_s
    for _ in range(2):
        assert not await wait_for_event(never, deadline - loop.time())
    assert deadline <= loop.time() < deadline + 0.002


@pytest.mark.parametrize("timeout_s", [0, -1])
async def test_a_time_that_is_up_takes_no_longer(timeout_s):
    loop = asyncio.get_running_loop()
    began = loop.time()
    assert not await wait_for_event(asyncio.Event(), timeout_s)
    assert loop.time() == began
