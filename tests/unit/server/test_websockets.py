"""The WebSocket protocols that the node turns into SPDY. tests/cluster has kubectl and a real runtime."""

import asyncio
import json
import socket

import aiohttp
import pytest

from podwright.streams import spdy_frames
from podwright.streams.exec_client import Ends, run_remote
from podwright.streams.spdy import over_streams, spdy_session
from podwright.wire import cri_pb2 as pb

V4, V5, TUNNEL = "v4.channel.k8s.io", "v5.channel.k8s.io", "SPDY/3.1+portforward.k8s.io"
EXEC = "/exec/default/web/app?command=cat&input=1&output=1&error=1"
ATTACH = "/attach/default/web/app?input=1&output=1&error=1"
FORWARD = "/portForward/default/web"
FORWARDING = b"HTTP/1.1 101 Switching Protocols\r\nX-Stream-Protocol-Version: portforward.k8s.io\r\n\r\n"
REFUSING = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 6\r\n\r\nnot so"


async def channels(websocket):
    received = {}
    async for message in websocket:
        received.setdefault(message.data[0], bytearray()).extend(message.data[1:])
    return received


@pytest.mark.parametrize("path", [EXEC, ATTACH])
async def test_version_5_can_end_the_input_though_the_runtime_speaks_version_4(node, path):
    await node.start()
    async with node.websocket(path, V4, V5) as websocket:
        assert websocket.protocol == V5
        for message in (b"\0one ", b"\0two", b"\xff\0"):
            await websocket.send_bytes(message)
        received = await channels(websocket)
    assert received[1] == b"one two"
    assert json.loads(received[3])["details"]["causes"] == [{"reason": "ExitCode", "message": "7"}]
    assert f"Upgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: {V4}\r\n".encode() in node.stream_heads[0]
    assert b"of-ann" not in node.stream_heads[0]


async def test_a_tunnel_carries_bytes_both_ways_until_the_runtime_ends(node):
    async def answer(reader, writer):
        writer.write((await reader.readexactly(4)).upper())

    node.stream_answer, node.on_stream = FORWARDING, answer
    await node.start()
    async with node.websocket(f"{FORWARD}?port=unread", "other", "SPDY/3.1+new.k8s.io", TUNNEL) as websocket:
        assert websocket.protocol == TUNNEL
        await websocket.send_bytes(b"sp")
        await websocket.send_bytes(b"dy")
        assert b"".join([message.data async for message in websocket]) == b"SPDY"
    assert node.stream_requests == [pb.PortForwardRequest(pod_sandbox_id=node.pods.states()[0].observed.sandbox.id)]
    assert b"Version: new.k8s.io\r\nX-Stream-Protocol-Version: portforward.k8s.io\r\n" in node.stream_heads[0]
    assert b"websocket" not in node.stream_heads[0].lower()


@pytest.mark.parametrize("protocol, gates", [(V4, {}), (V5, {"ExtendWebSocketsToKubelet": False})])
async def test_other_websockets_are_left_to_the_runtime(node, protocol, gates):
    node.stream_answer = REFUSING
    await node.start(feature_gates=gates)
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await node.websocket(EXEC, protocol)
    assert f"Sec-WebSocket-Protocol: {protocol}".lower().encode() in node.stream_heads[0].lower()


@pytest.mark.parametrize(
    "answer, gates, status",
    [
        (REFUSING, {}, 403),
        (b"HTTP/1.1 101 Switching Protocols\r\n\r\n", {}, 502),
        (FORWARDING, {"ExtendWebSocketsToKubelet": False}, 400),
    ],
    ids=["by the runtime", "with no protocol", "by the gate"],
)
async def test_a_tunnel_is_refused(node, answer, gates, status):
    node.stream_answer = answer
    await node.start(feature_gates=gates)
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        await node.websocket(FORWARD, TUNNEL)
    assert refusal.value.status == status


@pytest.mark.parametrize("answer, cause", [(REFUSING, "not so"), (FORWARDING, "ended the session before it began")])
async def test_a_runtime_that_fails_is_never_taken_for_a_success(node, answer, cause):
    node.stream_answer, node.on_stream = answer, lambda reader, _: reader.read(1)
    await node.start()
    async with node.websocket(EXEC, V5) as websocket:
        status = json.loads((await channels(websocket))[3])
    assert status["status"] == "Failure"
    assert cause in status["message"]


@pytest.mark.parametrize("path, protocol", [(EXEC, V5), (FORWARD, TUNNEL)])
@pytest.mark.parametrize("end", ["the caller leaves", "no traffic"])
async def test_the_runtimes_connection_ends_with_the_callers(node, path, protocol, end):
    began, ended = asyncio.Event(), asyncio.Event()

    async def listen(reader, _):
        began.set()
        await reader.read()
        ended.set()

    node.stream_answer, node.on_stream = FORWARDING, listen
    await node.start(streaming_connection_idle_timeout_s=0.5 if end == "no traffic" else 0)
    async with node.websocket(path, protocol, autoping=False) as websocket:
        await began.wait()
        if end == "no traffic":
            await channels(websocket)
        else:
            await websocket.ping(b"there?")
            while (message := await websocket.receive()).type is aiohttp.WSMsgType.BINARY:
                pass
            assert (message.type, message.data) == (aiohttp.WSMsgType.PONG, b"there?")
    await ended.wait()


async def test_a_slow_caller_holds_the_command_back_and_loses_nothing(node):
    chunk, chunks, sent = b"x" * 65536, 1024, 0

    async def flood(reader, writer):
        nonlocal sent
        async with spdy_session(*over_streams(reader, writer), client=False) as session:
            streams = {each.headers["streamtype"]: each for each in [await session.accept() for _ in range(4)]}
            for _ in range(chunks):
                await streams["stdout"].write(chunk)
                sent += 1
            await streams["error"].write(b'{"status": "Success"}')

    node.on_stream = flood
    await node.start()
    async with node.websocket(EXEC, V5) as websocket:
        before = 0
        while not sent or sent != before:
            before = sent
            await asyncio.sleep(0.2)
        assert sent < chunks / 2  # The kernel's buffers hold a part.
        received = await channels(websocket)
    assert (len(received[1]), json.loads(received[3])["status"]) == (chunks * len(chunk), "Success")


async def test_a_silent_runtime_is_pinged():
    ours, (reader, writer) = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    session = asyncio.create_task(run_remote(*ours, Ends(), keep_alive_s=0.01))
    decoder = spdy_frames.Decoder()
    while spdy_frames.Ping(1) not in list(decoder.feed(await reader.read(4096))):
        assert not session.done()
    session.cancel()
    await asyncio.wait([session])
    ours[1].close()
    writer.close()
