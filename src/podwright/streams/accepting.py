"""The server's side of an upgrade to SPDY or to WebSocket channels, from an aiohttp handler."""

import asyncio
import contextlib
import fcntl
import math
import termios
from collections.abc import AsyncIterator, Callable, Sequence

from aiohttp import WSMsgType, web

from podwright.streams.spdy import Session, over_streams, spdy_session
from podwright.streams.upgrade import as_streams

PROTOCOL_HEADER = "X-Stream-Protocol-Version"
_WEBSOCKET_PROTOCOL_HEADER = "Sec-WebSocket-Protocol"
_MAX_MESSAGE_BYTES = 4 << 20
_CLOSE_ANSWER_S = 10.0


def wants_websocket(request: web.BaseRequest) -> bool:
    return request.headers.get("Upgrade", "").lower() == "websocket"


def websocket_protocols(request: web.BaseRequest) -> list[str]:
    """What the client offers; nothing if it does not ask for a WebSocket."""
    return _offered(request, _WEBSOCKET_PROTOCOL_HEADER) if wants_websocket(request) else []


def _offered(request: web.BaseRequest, header: str) -> list[str]:
    return [word.strip() for line in request.headers.getall(header, ()) for word in line.split(",")]


def _negotiate(request: web.BaseRequest, header: str, known: Sequence[str]) -> str:
    if protocol := next((each for each in _offered(request, header) if each in known), None):
        return protocol
    raise web.HTTPForbidden(text=f"unable to upgrade: {header} must offer one of {', '.join(known)}")


async def accept_websocket(request: web.BaseRequest, protocols: Sequence[str]) -> web.WebSocketResponse:
    """Read it with `next_message`, which answers pings, and end it with `close_websocket`."""
    protocol = _negotiate(request, _WEBSOCKET_PROTOCOL_HEADER, protocols)
    socket = web.WebSocketResponse(
        protocols=[protocol], max_msg_size=_MAX_MESSAGE_BYTES, compress=False, autoping=False, timeout=math.inf
    )
    await socket.prepare(request)
    return socket


async def next_message(socket: web.WebSocketResponse, on_traffic: Callable[[], None] = lambda: None) -> bytes:
    """The next message that is not empty, or b"" at the end. Pings count as traffic."""
    async for message in socket:
        on_traffic()
        if message.type is WSMsgType.PING:
            with contextlib.suppress(ConnectionError):
                await socket.pong(message.data)
        if message.type is WSMsgType.BINARY and message.data:
            return bytes(message.data)
        if message.type is WSMsgType.TEXT and message.data:
            return str(message.data).encode()
    return b""


async def close_websocket(request: web.BaseRequest, socket: web.WebSocketResponse) -> None:
    """Wait for a slow client: to close while it still sends, if only a ping, would cut the output that it is owed."""
    async with asyncio.TaskGroup() as group:
        closing = group.create_task(socket.close())
        while not closing.done():
            await asyncio.wait([closing], timeout=_CLOSE_ANSWER_S)
            if not has_unsent_bytes(request.transport):
                break
        closing.cancel()


def has_unsent_bytes(transport: asyncio.BaseTransport | None) -> bool:
    if transport is None or transport.is_closing():
        return False
    with contextlib.suppress(OSError, ValueError):
        return any(fcntl.ioctl(transport.get_extra_info("socket").fileno(), termios.TIOCOUTQ, bytes(4)))
    return False


@contextlib.asynccontextmanager
async def accept_spdy(request: web.BaseRequest, protocols: Sequence[str]) -> AsyncIterator[Session]:
    """Take the connection over from aiohttp. At the end it is closed, and aiohttp is told so."""
    if request.headers.get("Upgrade", "").upper() != "SPDY/3.1":
        raise web.HTTPBadRequest(text="unable to upgrade: ask for SPDY/3.1 or websocket")
    protocol, transport = _negotiate(request, PROTOCOL_HEADER, protocols), request.transport
    if transport is None:
        raise ConnectionResetError("the client has gone")
    reader, writer = as_streams(transport)
    head = f"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n{PROTOCOL_HEADER}: "
    writer.write(f"{head}{protocol}\r\n\r\n".encode())
    try:
        async with spdy_session(*over_streams(reader, writer), client=False) as session:
            yield session
    finally:
        writer.close()
        request.protocol.connection_lost(None)
