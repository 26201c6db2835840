"""The two WebSocket protocols that the node speaks itself, with SPDY towards the runtime, which every runtime has."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Collection, Sequence
from functools import partial

from aiohttp import web

from podwright.server.relay import copy_to, idle_limit, runtime_connection
from podwright.server.served import RefusedError
from podwright.streams import accepting, exec_client, exec_server
from podwright.streams.exec_client import Ends
from podwright.streams.spdy import READ_BYTES

_TUNNEL_PREFIX = "SPDY/3.1+"
_KEEP_ALIVE_S = 5.0  # The caller's pings end here, and a runtime ends a silent connection.


def wants_version_5(request: web.BaseRequest) -> bool:
    return exec_server.VERSION_5 in accepting.websocket_protocols(request)


def tunnelled_protocols(request: web.BaseRequest) -> list[str]:
    """The SPDY protocols that the caller offers to carry inside a WebSocket."""
    return [
        protocol.removeprefix(_TUNNEL_PREFIX)
        for protocol in accepting.websocket_protocols(request)
        if protocol.startswith(_TUNNEL_PREFIX) and protocol.endswith(".k8s.io")
    ]


async def translate(
    request: web.BaseRequest, url: str, streams: Collection[str], idle_timeout_s: float
) -> web.StreamResponse:
    """Serve an exec or attach in version 5. `streams` are those that the runtime expects at `url`."""

    async def run(client: exec_server.Client) -> int:
        async def write(stream: str, data: bytes) -> None:
            # The caller may have left, and then this command is about to be cancelled.
            with contextlib.suppress(ConnectionError):
                await client.write(stream, data)

        ends = Ends(
            stdin=client.stdin() if "stdin" in streams else None,
            stdout=partial(write, "stdout") if "stdout" in streams else None,
            stderr=partial(write, "stderr") if "stderr" in streams else None,
            sizes=client.sizes() if "resize" in streams else None,
        )
        async with runtime_connection(url, "POST", exec_client.UPGRADE_HEADERS) as (runtime, _):
            return await exec_client.run_remote(*runtime, ends, keep_alive_s=_KEEP_ALIVE_S)

    async with idle_limit(request, idle_timeout_s) as on_traffic:
        return await exec_server.serve_websocket(request, streams, run, [exec_server.VERSION_5], on_traffic)
    return web.Response()  # aiohttp wants one, and cannot send it on the closed connection.


async def tunnel(
    request: web.BaseRequest, url: str, protocols: Sequence[str], idle_timeout_s: float
) -> web.StreamResponse:
    """Carry a SPDY connection in the messages of a WebSocket. The runtime chooses among `protocols`."""
    headers = [("Connection", "Upgrade"), ("Upgrade", "SPDY/3.1")]
    headers += [(accepting.PROTOCOL_HEADER, protocol) for protocol in protocols]
    async with (
        idle_limit(request, idle_timeout_s) as on_traffic,
        runtime_connection(url, "POST", headers) as ((reader, writer), head),
    ):
        chosen = re.search(rf"\r\n{accepting.PROTOCOL_HEADER}: *(\S+)", head.decode("latin-1"), re.IGNORECASE)
        if chosen is None:
            raise RefusedError(502, "unable to upgrade: the runtime chose none of the offered protocols")
        socket = await accepting.accept_websocket(request, [_TUNNEL_PREFIX + chosen[1]])
        async with asyncio.TaskGroup() as group:
            copies = [
                group.create_task(copy_to(writer, partial(accepting.next_message, socket, on_traffic))),
                group.create_task(_copy_to_websocket(socket, reader, on_traffic)),
            ]
            await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
            for copy in copies:
                copy.cancel()
        await accepting.close_websocket(request, socket)
        return socket
    return web.Response()


async def _copy_to_websocket(
    socket: web.WebSocketResponse, source: asyncio.StreamReader, on_traffic: Callable[[], None]
) -> None:
    with contextlib.suppress(ConnectionError):
        while data := await source.read(READ_BYTES):
            on_traffic()
            await socket.send_bytes(data)
