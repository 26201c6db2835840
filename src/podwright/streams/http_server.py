"""Serving HTTP with Go's limit on a request: 1 MiB for its line and headers together."""

import asyncio
import contextlib
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeAlias

from aiohttp import web
from aiohttp.http import HttpProcessingError

log = logging.getLogger(__name__)

Handler: TypeAlias = Callable[[web.Request], Awaitable[web.StreamResponse]]

MAX_REQUEST_BYTES = (1 << 20) + 4096  # Go allows the same slack.
_IDLE_CONNECTION_S = 90.0
_CLOSE_DELAY_S = 0.5  # To close while the caller still sends would reset the connection, and lose the refusal.
_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\nContent-Type: text/plain\r\nConnection: close\r\n"
    b"Content-Length: 50\r\n\r\nthe request's line and headers are more than 1 MiB"
)


class _Connection(web.RequestHandler):
    """aiohttp limits each header, and their number. Only a limit on the sum bounds what a stranger can make us hold.

    No route takes a large body, so one counts towards the limit too.
    """

    received_bytes = 0  # Since the last request was parsed.
    _is_websocket = _refused = False

    def set_parser(self, *args: Any, **kwargs: Any) -> None:
        self._is_websocket = True
        super().set_parser(*args, **kwargs)

    def data_received(self, data: bytes) -> None:
        self.received_bytes += len(data)
        if self._refused:
            return
        if self._is_websocket or self.received_bytes <= MAX_REQUEST_BYTES:
            super().data_received(data)
        elif self.transport:
            self._refused = True
            self.transport.write(_TOO_LARGE)
            asyncio.get_running_loop().call_later(_CLOSE_DELAY_S, self.transport.abort)


class _ProtocolLog(logging.LoggerAdapter[logging.Logger]):
    """aiohttp's reports. That of a malformed request quotes it, token and all, so it is left out."""

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        if not isinstance(kwargs.get("exc_info"), HttpProcessingError | ConnectionError):
            super().log(level, msg, *args, **kwargs)


@contextlib.asynccontextmanager
async def serving_http(
    app: web.Application, listener: socket.socket, tls: ssl.SSLContext | None = None, *, cancel_on_hang_up: bool = True
) -> AsyncIterator[None]:
    """Serve while the block runs. At its end every connection is cut, and every handler cancelled."""
    loop = asyncio.get_running_loop()
    handling: set[asyncio.Task[object]] = set()

    @web.middleware
    async def track(request: web.Request, handler: Handler) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task is not None and isinstance(request.protocol, _Connection)
        request.protocol.received_bytes = 0
        handling.add(task)
        try:
            return await handler(request)
        finally:
            handling.discard(task)

    app.middlewares.insert(0, track)
    runner = web.AppRunner(app, handler_cancellation=cancel_on_hang_up)
    await runner.setup()
    server = runner.server
    assert server is not None
    options: dict[str, Any] = {
        **dict.fromkeys(("max_line_size", "max_field_size", "max_headers"), MAX_REQUEST_BYTES),
        "access_log": None,
        "logger": _ProtocolLog(log),
        "keepalive_timeout": _IDLE_CONNECTION_S,
        "auto_decompress": False,
    }
    accepting = await loop.create_server(
        lambda: _Connection(server, loop=loop, **options), sock=listener, ssl=tls, backlog=256
    )
    try:
        yield
    finally:
        accepting.close()
        for connection in server.connections:
            if connection.transport:
                connection.transport.abort()
        for task in handling:
            task.cancel()
        await asyncio.gather(*handling, return_exceptions=True)
