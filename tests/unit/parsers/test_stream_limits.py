"""A peer that never stops, or never finishes what it began, holds a bounded amount of memory."""

import asyncio
import contextlib
import socket
import weakref

import aiohttp
import pytest

from podwright.cri import methods as m
from podwright.dockershim.execs import Execs
from podwright.rpc.calls import Code
from podwright.streams import forward_server
from podwright.streams.spdy import MAX_STREAMS, over_streams, spdy_session
from support.cri_contract import fails_with
from support.fake_docker_node import cri, node  # noqa: F401


@contextlib.asynccontextmanager
async def sessions():
    ends = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    async with (
        spdy_session(*over_streams(*ends[0]), client=True) as client,
        spdy_session(*over_streams(*ends[1]), client=False) as server,
    ):
        yield client, server
    for _, writer in ends:
        writer.close()


async def test_a_stream_past_the_limit_is_refused_and_the_others_go_on():
    async with sessions() as (client, server):
        first, *_ = await asyncio.gather(*(client.open({}) for _ in range(MAX_STREAMS)))
        with pytest.raises(ConnectionRefusedError):
            await client.open({})
        await first.write(b"a")
        assert await (await server.accept()).read() == b"a"


async def test_halves_of_forwarded_connections_do_not_pile_up():
    async with sessions() as (client, server):
        held, accept = weakref.WeakSet(), server.accept

        async def remembering():
            held.add(stream := await accept())
            return stream

        server.accept = remembering
        serving = asyncio.create_task(forward_server._over_spdy(server, connect=None))
        for number in range(MAX_STREAMS + 100):
            await (await client.open({"streamType": "error", "requestID": str(number)})).reset()
        assert MAX_STREAMS <= len(held) < MAX_STREAMS + 10
        serving.cancel()
        await asyncio.wait([serving])


@pytest.fixture
async def command(cri):  # noqa: F811
    container = await cri.run(await cri.sandbox(host_network=True))
    return lambda: cri(m.EXEC, container_id=container, cmd=["sleep", "600"], stdin=True, stdout=True)


async def test_a_websocket_message_over_4_mib_ends_the_session(command):
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect((await command()).url, protocols=["v5.channel.k8s.io"]) as channel,
    ):
        assert await channel.receive_bytes() == b"\1"
        with contextlib.suppress(ConnectionError):  # The refusal may come before all of it is sent.
            await channel.send_bytes(bytes(4 * 2**20 + 1))
        assert (await channel.receive(timeout=60)).type is not aiohttp.WSMsgType.BINARY


async def test_only_1000_streaming_urls_may_wait(command):
    for _ in range(1000):
        await command()
    with fails_with(Code.RESOURCE_EXHAUSTED):
        await command()


async def test_exec_sync_keeps_8_mib_of_each_stream_and_its_reply_fits_in_16(cri, monkeypatch):  # noqa: F811
    async def flood(self, container_id, argv, client):
        for stream in ("stdout", "stderr") * 20:
            await client.write(stream, bytes(2**20))
        return 3

    monkeypatch.setattr(Execs, "run", flood)
    reply = await cri(m.EXEC_SYNC, container_id=await cri.run(await cri.sandbox(host_network=True)), cmd=["a"])
    assert (round(len(reply.stdout) / 2**20), round(len(reply.stderr) / 2**20), reply.exit_code) == (8, 8, 3)
    assert reply.ByteSize() < 16 * 2**20
