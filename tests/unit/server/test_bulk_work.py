"""What scrapes and copies cost, as counts of work."""

import asyncio
import gzip
import json
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import make_mocked_request

from podwright.model.node import NodeFacts
from podwright.server import reports
from podwright.server.relay import idle_limit
from podwright.server.served import Call, Served
from podwright.stats import metrics
from podwright.stats.collector import SHARED_S
from podwright.streams import spdy_frames
from podwright.streams.spdy import spdy_session
from podwright.testing.virtual_time import run_on_virtual_time
from support.directory import running_state
from support.fakes import make_pod
from support.stats_rig import cgroup_stats


class Scraped:
    """A node whose readings of all pods each take a tenth of a second, and are counted."""

    def __init__(self, tmp_path):
        self.stats, self.readings = cgroup_stats(tmp_path, 2, "cgroupfs"), 0
        parts = {"settings": self.stats.settings, "pods": self.stats.pods, "stats": self.stats}
        self._node = Served(facts=NodeFacts("box"), runtime=None, **parts)
        read = self.stats._provider.read

        async def counted(*args, **kwargs):
            self.readings += 1
            await asyncio.sleep(0.1)
            return await read(*args, **kwargs)

        self.stats._provider.read = counted

    async def get(self, page, encoding=""):
        request = make_mocked_request("GET", "/", {"Accept-Encoding": encoding})
        handle = reports.summary if page == "summary" else reports.metrics
        body = (await handle(Call(self._node, request, {"page": page}))).body
        return gzip.decompress(body) if encoding else body


def test_scrapes_that_arrive_together_share_one_reading_and_one_page(tmp_path, monkeypatch):
    node, pages, write = Scraped(tmp_path), [], metrics.cadvisor_page
    monkeypatch.setattr(metrics, "cadvisor_page", lambda *args: pages.append(args) or write(*args))

    async def main():
        return await asyncio.gather(*(node.get("cadvisor", encoding) for encoding in ("", "gzip") * 10))

    (body,) = set(run_on_virtual_time(main()))
    assert b"container_memory_rss" in body
    assert node.readings == len(pages) == 1


def test_a_reading_serves_a_whole_round_but_not_the_next_round_or_a_new_pod(tmp_path):
    node = Scraped(tmp_path)

    async def readings_for_a_round():
        before = node.readings
        await node.get("cadvisor")
        return len(json.loads(await node.get("summary"))["pods"]), node.readings - before

    async def main():
        assert await readings_for_a_round() == (1, 2)  # The first rate takes two.
        await asyncio.sleep(SHARED_S + 0.1)
        assert await readings_for_a_round() == (1, 1)
        assert await readings_for_a_round() == (1, 0)
        node.stats.pods.put(running_state(make_pod("new", uid="uid-new")))
        assert await readings_for_a_round() == (2, 1)
        await node.stats.snapshot(detail=True, disk=True)
        assert node.readings == 5, "eviction must have a reading of its own"

    run_on_virtual_time(main())


@pytest.mark.parametrize("traffic_s, timeout_s, ends_at_s", [(0, 10, 10), (25, 10, 35), (25, 0, 125)])
def test_traffic_puts_the_idle_limit_off_without_a_timer_for_each_frame(traffic_s, timeout_s, ends_at_s, monkeypatch):
    timers = []

    async def main():
        loop = asyncio.get_running_loop()
        began, call_at = loop.time(), loop.call_at
        monkeypatch.setattr(loop, "call_at", lambda *args, **kwargs: timers.append(args) or call_at(*args, **kwargs))
        async with idle_limit(SimpleNamespace(transport=None), timeout_s) as on_traffic:
            for _ in range(traffic_s):
                await asyncio.sleep(1)
                for _ in range(100):
                    on_traffic()
            await asyncio.sleep(100)
        return loop.time() - began

    assert run_on_virtual_time(main()) == pytest.approx(ends_at_s, abs=0.1)
    assert len(timers) < traffic_s + 10


async def test_frames_that_wait_are_read_and_sent_in_one_step():
    arriving, sent, encoder = asyncio.Queue(), [], spdy_frames.Encoder()
    frames = [spdy_frames.SynStream(1, {}), *(spdy_frames.Data(1, bytes([n]) * 1000) for n in range(100))]
    arriving.put_nowait(b"".join(map(encoder.encode, frames)))

    async def send(data):
        sent.append(data)

    async with spdy_session(arriving.get, send, client=False) as session:
        stream = await session.accept()
        await stream.write(data := await stream.read())
        _reply, echo = sent
    assert data == b"".join(frame.data for frame in frames[1:])
    pieces = [frame.data for frame in spdy_frames.Decoder().feed(echo)]
    assert b"".join(pieces) == data
    assert max(map(len, pieces)) == spdy_frames.MAX_DATA_BYTES
