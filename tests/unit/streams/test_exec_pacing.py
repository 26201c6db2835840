"""When a command's session sends pings, and how it batches input."""

import asyncio
from types import SimpleNamespace

import pytest

from podwright.streams.exec_client import _kept_alive
from podwright.streams.exec_server import _take_all
from podwright.testing.virtual_time import run_on_virtual_time

# Each step is how long the server is silent, and how long we then take to pass its output on. The period is 5 s.
PINGS = {
    "a silent server is pinged in each period": ([(17, 0)], [5, 10, 15]),
    "a talking server is not": ([(3, 0)] * 6, []),
    "the period counts from the last output": ([(3, 0), (7, 0)], [8]),
    "nor is one whose output waits for us": ([(1, 22), (7, 0)], [28]),
}


@pytest.mark.parametrize("steps, expected", PINGS.values(), ids=list(PINGS))
def test_pings(steps, expected):
    async def main():
        loop, pings, silences = asyncio.get_running_loop(), [], (silent_s for silent_s, _ in steps)
        began = loop.time()
        writer = SimpleNamespace(is_closing=lambda: False, write=lambda _: pings.append(loop.time() - began))
        async with _kept_alive(lambda: asyncio.sleep(next(silences), b"output"), writer, 5) as listen:
            for _, busy_s in steps:
                assert await listen() == b"output"
                await asyncio.sleep(busy_s)
        await asyncio.sleep(60)  # None follows the end.
        return pings

    assert run_on_virtual_time(main()) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("waiting, reads", [([b"a", b"b"], [b"ab"]), ([b"a", b"b", b""], [b"ab", b""]), ([b""], [b""])])
async def test_input_that_waits_is_taken_at_once_and_its_end_is_kept(waiting, reads):
    queue = asyncio.Queue(len(waiting))
    for message in waiting:
        queue.put_nowait(message)
    assert [await _take_all(queue) for _ in reads] == reads
    assert queue.empty()
