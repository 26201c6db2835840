"""The server's side of an upgrade to SPDY or to WebSocket channels, from an aiohttp handler."""

import contextlib
from collections.abc import AsyncIterator, Sequence

from aiohttp import WSMsgType, web

from podwright.streams.spdy import Session, over_streams, spdy_session
from podwright.streams.upgrade import as_streams

_PROTOCOL_HEADER = "X-Stream-Protocol-Version"
_MAX_MESSAGE_BYTES = 4 << 20


def wants_websocket(request: web.BaseRequest) -> bool:
    return request.headers.get("Upgrade", "").lower() == "websocket"


def _negotiate(request: web.BaseRequest, header: str, known: Sequence[str]) -> str:
    offered = [word.strip() for line in request.headers.getall(header, ()) for word in line.split(",")]
    if protocol := next((each for each in offered if each in known), None):
        return protocol
    raise web.HTTPForbidden(text=f"unable to upgrade: {header} must offer one of {', '.join(known)}")


async def accept_websocket(request: web.BaseRequest, protocols: Sequence[str]) -> web.WebSocketResponse:
    protocol = _negotiate(request, "Sec-WebSocket-Protocol", protocols)
    socket = web.WebSocketResponse(protocols=[protocol], max_msg_size=_MAX_MESSAGE_BYTES, compress=False)
    await socket.prepare(request)
    return socket


async def next_message(socket: web.WebSocketResponse) -> bytes:
    """The next message that is not empty, or b"" at the end."""
    async for message in socket:
        if message.type is WSMsgType.BINARY and message.data:
            return bytes(message.data)
        if message.type is WSMsgType.TEXT and message.data:
            return str(message.data).encode()
    return b""


@contextlib.asynccontextmanager
async def accept_spdy(request: web.BaseRequest, protocols: Sequence[str]) -> AsyncIterator[Session]:
    """Take the connection over from aiohttp. At the end it is closed, and aiohttp is told so."""
    if request.headers.get("Upgrade", "").upper() != "SPDY/3.1":
        raise web.HTTPBadRequest(text="unable to upgrade: ask for SPDY/3.1 or websocket")
    protocol, transport = _negotiate(request, _PROTOCOL_HEADER, protocols), request.transport
    if transport is None:
        raise ConnectionResetError("the client has gone")
    reader, writer = as_streams(transport)
    head = f"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n{_PROTOCOL_HEADER}: "
    writer.write(f"{head}{protocol}\r\n\r\n".encode())
    try:
        async with spdy_session(*over_streams(reader, writer), client=False) as session:
            yield session
    finally:
        writer.close()
        request.protocol.connection_lost(None)
