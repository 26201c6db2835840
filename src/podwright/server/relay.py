"""Joining a caller's connection to the runtime's streaming server. Each side is read only as fast as the other."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Callable, Iterable
from urllib.parse import urlsplit

from aiohttp import web

from podwright.server.served import RefusedError
from podwright.streams.accepting import has_unsent_bytes
from podwright.streams.spdy import READ_BYTES, Receive
from podwright.streams.upgrade import UpgradeRefusedError, as_streams, upgrade

_CONNECT_TIMEOUT_S = 30.0
_CLOSE_TIMEOUT_S = 5.0
_LINGER_STEP_S = 0.5
# Only these headers are passed on, so the runtime never sees the caller's credentials.
_PASSED_HEADERS = ("connection", "upgrade", "origin", "user-agent", "x-stream-protocol-version")

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def relay(request: web.BaseRequest, url: str, idle_timeout_s: float) -> web.StreamResponse:
    """Carry the request's connection until either side ends it. An idle timeout of 0 means none."""
    headers = [
        (name, value)
        for name, value in request.headers.items()
        if name.lower() in _PASSED_HEADERS or name.lower().startswith("sec-websocket-")
    ]
    async with runtime_connection(url, request.method, headers) as (runtime, head):
        http, transport = request.protocol, request.transport
        if transport is not None:
            caller = as_streams(transport)
            transport.resume_reading()
            try:
                caller[1].write(head)
                async with idle_limit(request, idle_timeout_s) as on_traffic:
                    await _copy_both_ways(caller, runtime, on_traffic)
            finally:
                caller[1].close()
                http.connection_lost(None)  # aiohttp has lost the transport to us, and would never learn of its end.
    return web.Response()  # aiohttp wants one, and cannot send it on the closed connection.


@contextlib.asynccontextmanager
async def idle_limit(request: web.BaseRequest, timeout_s: float) -> AsyncIterator[Callable[[], None]]:
    """Gives a function to call at any traffic. After too long with none, the block ends and the caller is cut off."""
    loop, transport = asyncio.get_running_loop(), request.transport
    last_at = loop.time()
    timer: asyncio.TimerHandle | None = None

    def on_traffic() -> None:  # It runs for every frame, so it moves no timer.
        nonlocal last_at
        last_at = loop.time()

    def check(seen_at: float) -> None:
        nonlocal timer
        if last_at == seen_at:
            idle.reschedule(loop.time())
        else:
            timer = loop.call_at(last_at + timeout_s, check, last_at)

    if timeout_s:
        timer = loop.call_later(timeout_s, check, last_at)
    try:
        async with asyncio.timeout(None) as idle:
            yield on_traffic
    except (TimeoutError, asyncio.CancelledError) as error:
        if transport:
            transport.abort()
        if not isinstance(error, TimeoutError):
            raise
    finally:
        if timer:
            timer.cancel()


@contextlib.asynccontextmanager
async def runtime_connection(
    url: str, method: str, headers: Iterable[tuple[str, str]]
) -> AsyncIterator[tuple[_Streams, bytes]]:
    """An upgraded connection to the streaming server, and the head of its answer."""
    (reader, writer), head = await _connect(url, method, headers)
    try:
        yield (reader, writer), head
    finally:
        if writer.transport.get_write_buffer_size():  # A close would wait for ever if the runtime does not read.
            asyncio.get_running_loop().call_later(_CLOSE_TIMEOUT_S, writer.transport.abort)
        writer.close()


async def _connect(url: str, method: str, headers: Iterable[tuple[str, str]]) -> tuple[_Streams, bytes]:
    place = urlsplit(url)
    tls = None
    if place.scheme == "https":  # Runtimes sign their own certificate; the URL came over their socket.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    headers = [("Host", place.netloc), ("Content-Length", "0"), *headers]
    target = place.path + (f"?{place.query}" if place.query else "")
    with contextlib.ExitStack() as on_failure:
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                transport, _ = await asyncio.get_running_loop().create_connection(
                    asyncio.Protocol, place.hostname or "127.0.0.1", place.port or (443 if tls else 80), ssl=tls
                )
                on_failure.callback(transport.abort)
                streams = as_streams(transport)
                head = await upgrade(*streams, method, target, headers)
        except UpgradeRefusedError as error:
            raise RefusedError(error.status, str(error)) from error
        except OSError as error:
            cause = error.strerror or "no answer in time"
            raise RefusedError(502, f"cannot reach the runtime's streams at {place.netloc}: {cause}") from error
        on_failure.pop_all()
    return streams, head


async def _copy_both_ways(caller: _Streams, runtime: _Streams, on_traffic: Callable[[], None]) -> None:
    async def receive(source: asyncio.StreamReader) -> bytes:
        data = await source.read(READ_BYTES)
        on_traffic()
        return data

    async with asyncio.TaskGroup() as group:
        to_runtime = group.create_task(copy_to(runtime[1], lambda: receive(caller[0])))
        to_caller = group.create_task(copy_to(caller[1], lambda: receive(runtime[0])))
        await asyncio.wait([to_runtime, to_caller], return_when=asyncio.FIRST_COMPLETED)
        # Closing while the caller still sends, if only a ping, would reset the connection and cut its output.
        while not to_runtime.done():
            await asyncio.wait([to_runtime], timeout=_LINGER_STEP_S)
            if not has_unsent_bytes(caller[1].transport):
                break
        to_runtime.cancel()
        to_caller.cancel()


async def copy_to(target: asyncio.StreamWriter, receive: Receive) -> None:
    """Copy until the source ends. What a target that has gone cannot take is dropped."""
    while data := await receive():
        if not target.is_closing():
            with contextlib.suppress(ConnectionError):
                target.write(data)
                await target.drain()
