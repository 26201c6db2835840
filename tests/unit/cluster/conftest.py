import asyncio
import logging

import pytest

from podwright.config.settings import Settings
from support.member import Member
from support.memory_api import MemoryApi


@pytest.fixture(autouse=True)
async def _wall_clock_follows_the_loop_and_nothing_crashes(caplog):
    loop = asyncio.get_running_loop()
    loop.wall_time = lambda: 1_700_000_000 + loop.time()
    yield
    assert not [each for each in caplog.get_records("call") if each.exc_info or each.levelno >= logging.ERROR]


@pytest.fixture
def api():
    return MemoryApi()


@pytest.fixture
def join(api):
    """`async with join() as member`: the node "n1", connected to `api`."""

    def start(wait=True, **settings):
        return Member(Settings(**{"node_name": "n1", "node_ips": ("127.0.0.1",), **settings}), api).running(wait)

    return start
