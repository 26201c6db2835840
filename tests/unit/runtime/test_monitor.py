"""The pace at which the runtime is asked for its health and its pods."""

import asyncio
import contextlib

import pytest

from podwright.cri.listing import READ_TIMEOUT_S
from podwright.model.node import NodeFacts
from podwright.rpc.calls import Code, RpcError
from podwright.runtime.monitor import QUICK_S, REST_AFTER_S, RESTING_S, SLOW_S, Monitor
from podwright.wire import cri_pb2 as pb

pytestmark = pytest.mark.looptime


class Node:
    """The runtime and the pods, as the monitor sees them."""

    def __init__(self):
        self.facts, self.lists, self.watched, self.network, self.hung = NodeFacts("node"), 0, True, True, False

    async def call(self, method, request, *, timeout_s=None):
        if self.hung:
            await asyncio.sleep(timeout_s or 120)
            raise RpcError(Code.DEADLINE_EXCEEDED, "no answer")
        reply = method.reply()
        if isinstance(reply, pb.StatusResponse):
            reply.status.conditions.add(type="RuntimeReady", status=True)
            reply.status.conditions.add(type="NetworkReady", status=self.network)
        return reply

    def relisted(self, pods, *, after_outage):
        self.lists += 1

    def watches_every_exit(self):
        return self.watched

    async def lists_in(self, seconds):
        before = self.lists
        await asyncio.sleep(seconds)
        return self.lists - before


@contextlib.asynccontextmanager
async def at_rest():
    """Begins half a second after a list."""
    node = Node()
    monitor = Monitor(node, node.facts, use_events=False)
    node.change_a_pod = monitor.stir
    await monitor.connect()
    task = asyncio.create_task(monitor.run(node))
    await asyncio.sleep(2 * RESTING_S + 0.5)
    while not await node.lists_in(1):
        pass
    try:
        yield node
    finally:
        task.cancel()
        await asyncio.wait([task])


async def test_lists_are_rare_until_a_pod_changes():
    async with at_rest() as node:
        assert await node.lists_in(3 * RESTING_S) == 3
        node.change_a_pod()
        assert await node.lists_in(REST_AFTER_S) == REST_AFTER_S / SLOW_S


async def test_pods_that_keep_changing_neither_put_the_list_off_nor_add_lists():
    async with at_rest() as node:
        lists = 0
        for _ in range(100):
            node.change_a_pod()
            lists += await node.lists_in(SLOW_S / 50)
        assert lists == 2


async def test_a_process_that_cannot_be_watched_ends_the_rest_at_once():
    async with at_rest() as node:
        node.watched = False
        node.change_a_pod()
        assert await node.lists_in(5.5 * QUICK_S) == 5


async def test_a_failed_network_is_seen_as_soon_at_rest():
    async with at_rest() as node:
        node.network = False
        await asyncio.sleep(SLOW_S)
        assert "network not ready" in node.facts.network_error


async def test_a_hung_runtime_is_waited_for_only_once():
    async with at_rest() as node:
        node.hung = True
        await asyncio.sleep(SLOW_S + QUICK_S + READ_TIMEOUT_S)
        assert "runtime is down" in node.facts.runtime_error
