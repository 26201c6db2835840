"""Joining a caller's connection to the runtime's streaming server. Each side is read only as fast as the other."""

import asyncio
import contextlib
import fcntl
import ssl
import termios
from collections.abc import Callable
from urllib.parse import urlsplit

from aiohttp import web

from podwright.server.served import RefusedError
from podwright.streams.upgrade import UpgradeRefusedError, as_streams, upgrade

_CONNECT_TIMEOUT_S = 30.0
_LINGER_STEP_S = 0.5
# Only these headers are passed on, so the runtime never sees the caller's credentials.
_PASSED_HEADERS = ("connection", "upgrade", "origin", "user-agent", "x-stream-protocol-version")

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def relay(request: web.BaseRequest, url: str, idle_timeout_s: float) -> web.StreamResponse:
    """Carry the request's connection until either side ends it. An idle timeout of 0 means none."""
    runtime, head = await _connect(request, url)
    with contextlib.closing(runtime[1]):
        http, transport = request.protocol, request.transport
        if transport is not None:
            caller = as_streams(transport)
            transport.resume_reading()
            try:
                caller[1].write(head)
                await _copy_both_ways(caller, runtime, idle_timeout_s)
            except (TimeoutError, asyncio.CancelledError) as error:
                transport.abort()
                runtime[1].transport.abort()
                if not isinstance(error, TimeoutError):
                    raise
            finally:
                caller[1].close()
                http.connection_lost(None)  # aiohttp has lost the transport to us, and would never learn of its end.
    return web.Response()  # aiohttp wants one, and cannot send it on the closed connection.


async def _connect(request: web.BaseRequest, url: str) -> tuple[_Streams, bytes]:
    place = urlsplit(url)
    tls = None
    if place.scheme == "https":  # Runtimes sign their own certificate; the URL came over their socket.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    headers = [("Host", place.netloc), ("Content-Length", "0")] + [
        (name, value)
        for name, value in request.headers.items()
        if name.lower() in _PASSED_HEADERS or name.lower().startswith("sec-websocket-")
    ]
    target = place.path + (f"?{place.query}" if place.query else "")
    with contextlib.ExitStack() as on_failure:
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                transport, _ = await asyncio.get_running_loop().create_connection(
                    asyncio.Protocol, place.hostname or "127.0.0.1", place.port or (443 if tls else 80), ssl=tls
                )
                on_failure.callback(transport.abort)
                streams = as_streams(transport)
                head = await upgrade(*streams, request.method, target, headers)
        except UpgradeRefusedError as error:
            raise RefusedError(error.status, str(error)) from error
        except OSError as error:
            cause = error.strerror or "no answer in time"
            raise RefusedError(502, f"cannot reach the runtime's streams at {place.netloc}: {cause}") from error
        on_failure.pop_all()
    return streams, head


async def _copy_both_ways(caller: _Streams, runtime: _Streams, idle_timeout_s: float) -> None:
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(idle_timeout_s or None) as idle, asyncio.TaskGroup() as group:

        def on_traffic() -> None:
            if idle_timeout_s and not idle.expired():
                idle.reschedule(loop.time() + idle_timeout_s)

        to_runtime = group.create_task(_copy(caller[0], runtime[1], on_traffic))
        to_caller = group.create_task(_copy(runtime[0], caller[1], on_traffic))
        await asyncio.wait([to_runtime, to_caller], return_when=asyncio.FIRST_COMPLETED)
        # Closing while the caller still sends, if only a ping, would reset the connection and cut its output.
        while not to_runtime.done():
            await asyncio.wait([to_runtime], timeout=_LINGER_STEP_S)
            if not _has_unsent_bytes(caller[1]):
                break
        to_runtime.cancel()
        to_caller.cancel()


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter, on_traffic: Callable[[], None]) -> None:
    """Copy until the source ends. What a target that has gone cannot take is dropped."""
    while data := await source.read(65536):
        on_traffic()
        if not target.is_closing():
            with contextlib.suppress(ConnectionError):
                target.write(data)
                await target.drain()


def _has_unsent_bytes(writer: asyncio.StreamWriter) -> bool:
    if writer.is_closing():
        return False
    with contextlib.suppress(OSError, ValueError):
        return any(fcntl.ioctl(writer.get_extra_info("socket").fileno(), termios.TIOCOUTQ, bytes(4)))
    return False
