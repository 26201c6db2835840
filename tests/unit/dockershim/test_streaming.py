import asyncio
import socket

import aiohttp
import pytest

from podwright.cri import methods as m
from podwright.model.errors import PodwrightError
from podwright.rpc.calls import Code
from podwright.streams.exec_client import UPGRADE_HEADERS
from podwright.streams.spdy import over_streams, spdy_session
from podwright.streams.upgrade import UpgradeRefusedError
from support.cri_contract import fails_with, until
from support.shim_contract import each_of, over_spdy, upgraded


@pytest.fixture
async def pod(cri):
    return await cri.sandbox(host_network=True)


@pytest.fixture
async def container(cri, pod):
    return await cri.run(pod)


@pytest.fixture
async def port():
    """A server that answers five bytes in capitals, and hangs up."""

    async def shout(reader, writer):
        writer.write((await reader.readexactly(5)).upper())
        writer.close()

    async with await asyncio.start_server(shout, "127.0.0.1") as server:
        yield server.sockets[0].getsockname()[1]


async def test_attach_carries_input_and_output(cri, container):
    url = (await cri(m.ATTACH, container_id=container, stdin=True, stdout=True)).url
    assert await over_spdy(url, stdin=each_of(b"hello")) == (0, b"hello")


async def test_a_terminal_is_resized_and_a_client_that_leaves_ends_the_command(node, cri, container):
    url = (await cri(m.EXEC, container_id=container, cmd=["sleep", "600"], stdout=True, tty=True)).url
    client = asyncio.create_task(over_spdy(url, sizes=each_of((80, 24), (100, 40))))
    await until(lambda: node.docker.resizes == [(80, 24), (100, 40)])
    client.cancel()
    await until(lambda: [state["ExitCode"] for state in node.docker.execs.values()] == [137])


async def test_a_request_that_cannot_be_served_says_why(cri, container):
    async def url():
        return (await cri(m.EXEC, container_id=container, cmd=["no-such-program"], stdout=True)).url

    with pytest.raises(PodwrightError, match="executable file not found"):
        await over_spdy(await url())
    with pytest.raises(UpgradeRefusedError, match=r"v4\.channel"):
        async with upgraded(await url(), [*UPGRADE_HEADERS[:2], ("X-Stream-Protocol-Version", "channel.k8s.io")]):
            pass
    for streams in ({}, {"tty": True, "stderr": True}):
        with fails_with(Code.INVALID_ARGUMENT):
            await cri(m.EXEC, container_id=container, cmd=["true"], **streams)


@pytest.mark.parametrize(
    ("protocol", "sent", "echoed"),
    [
        ("channel.k8s.io", b"\0hi", b"\1hi"),
        ("base64.channel.k8s.io", "0aGk=", "1aGk="),
        ("v4.base64.channel.k8s.io", "0aGk=", "1aGk="),
    ],
)
async def test_older_and_textual_websocket_protocols(cri, container, protocol, sent, echoed):
    url = (await cri(m.ATTACH, container_id=container, stdin=True, stdout=True)).url
    async with aiohttp.ClientSession() as http, http.ws_connect(url, protocols=[protocol]) as channels:
        await (channels.send_str if isinstance(sent, str) else channels.send_bytes)(sent)
        assert [(await channels.receive()).data for _ in range(2)] == [echoed[:1], echoed]


async def test_a_request_may_have_1_mib_of_headers_and_its_session_any_amount_of_input(cri, container):
    url = (await cri(m.ATTACH, container_id=container, stdin=True, stdout=True)).url
    async with (
        aiohttp.ClientSession(headers={"User-Agent": "x" * 1_000_000}) as http,
        http.ws_connect(url, protocols=["channel.k8s.io"]) as channels,
    ):
        for _ in range(40):
            await channels.send_bytes(bytes(1 + 32_768))
            echoed = 0
            while echoed < 32_768:
                echoed += len(await channels.receive_bytes()) - 1


@pytest.mark.parametrize(
    ("code", "said"), [(0, []), (3, [b"\3command terminated with non-zero exit code: 3"])], ids=["success", "failure"]
)
async def test_before_version_4_only_a_failure_is_reported(cri, container, code, said):
    url = (await cri(m.EXEC, container_id=container, cmd=["sh", "-c", f"exit {code}"], stdout=True)).url
    async with aiohttp.ClientSession() as http, http.ws_connect(url, protocols=["channel.k8s.io"]) as channels:
        assert [message.data async for message in channels] == [b"\1", *said]


async def forward_twice(session, port):
    """To a closed port, and then to an open one: the first failure must not end the session."""
    results = []
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for number, target in enumerate((closed.getsockname()[1], port)):
            headers = {"port": str(target), "requestID": str(number)}
            error, data = [await session.open({"streamType": kind, **headers}) for kind in ("error", "data")]
            await data.write(b"hello")
            results.append((await data.read(), await error.read()))
    assert results[0][0] == b"" and b"Connection refused" in results[0][1]
    assert results[1] == (b"HELLO", b"")


async def test_port_forward_over_spdy(cri, pod, port):
    url = (await cri(m.PORT_FORWARD, pod_sandbox_id=pod)).url
    headers = [*UPGRADE_HEADERS[:2], ("X-Stream-Protocol-Version", "portforward.k8s.io")]
    async with upgraded(url, headers) as connection, spdy_session(*over_streams(*connection), client=True) as session:
        await forward_twice(session, port)


async def test_port_forward_over_spdy_in_a_websocket(cri, pod, port):
    url = (await cri(m.PORT_FORWARD, pod_sandbox_id=pod)).url
    async with (
        aiohttp.ClientSession() as http,
        http.ws_connect(url, protocols=["SPDY/3.1+portforward.k8s.io"]) as tunnel,
        spdy_session(tunnel.receive_bytes, tunnel.send_bytes, client=True) as session,
    ):
        await forward_twice(session, port)


async def test_port_forward_over_websocket_channels(cri, pod, port):
    url = (await cri(m.PORT_FORWARD, pod_sandbox_id=pod, port=[port])).url
    async with aiohttp.ClientSession() as http, http.ws_connect(url, protocols=["v4.channel.k8s.io"]) as channels:
        await channels.send_bytes(b"\0hello")
        number = port.to_bytes(2, "little")
        assert [message.data async for message in channels] == [b"\0" + number, b"\1" + number, b"\0HELLO"]
