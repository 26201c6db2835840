"""The server's side of Kubernetes' port forwarding: SPDY, SPDY inside a WebSocket, and WebSocket channels."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Sequence

from aiohttp import web

from podwright.model.errors import PodwrightError
from podwright.streams.accepting import accept_spdy, accept_websocket, close_websocket, next_message, wants_websocket
from podwright.streams.exec_client import Sink
from podwright.streams.exec_server import Source
from podwright.streams.spdy import MAX_STREAMS, Session, Stream, spdy_session

_PROTOCOL = "portforward.k8s.io"
_TUNNEL = f"SPDY/3.1+{_PROTOCOL}"
_CHANNELS = "v4.channel.k8s.io"
_MAX_CHANNEL_PORTS = 127  # A channel's number is one byte, and each port has two.

Connect = Callable[[int], Awaitable[tuple[asyncio.StreamReader, asyncio.StreamWriter]]]


async def serve_forwarding(request: web.BaseRequest, ports: Sequence[int], connect: Connect) -> web.StreamResponse:
    """Only WebSocket channels use `ports`; a SPDY client names a port with each connection."""
    if not wants_websocket(request):
        async with accept_spdy(request, [_PROTOCOL]) as session:
            await _over_spdy(session, connect)
        return web.Response()
    socket = await accept_websocket(request, [_TUNNEL, _CHANNELS])
    if socket.ws_protocol == _TUNNEL:
        async with spdy_session(lambda: next_message(socket), socket.send_bytes, client=False) as session:
            await _over_spdy(session, connect)
    else:
        await _over_channels(request, socket, ports[:_MAX_CHANNEL_PORTS], connect)
    await close_websocket(request, socket)
    return socket


async def _over_spdy(session: Session, connect: Connect) -> None:
    """Each connection is a pair of streams, error and data, with one request ID."""

    async def serve(data: Stream, error: Stream) -> None:
        port = data.headers.get("port", "")
        await _forward(
            connect, int(port) if port.isdecimal() and len(port) < 6 else 0, data.read, data.write, error.write
        )
        await error.close()
        await data.close()
        while await data.read():  # Unread data would hold up every other connection.
            pass

    waiting: dict[str, dict[str, Stream]] = {}
    tasks: set[asyncio.Task[None]] = set()
    async with asyncio.TaskGroup() as group:
        while stream := await session.accept():
            kind, key = stream.headers.get("streamtype", ""), stream.headers.get("requestid", "")
            if kind not in ("data", "error") or kind in waiting.get(key, ()):
                await stream.reset()
                continue
            waiting.setdefault(key, {})[kind] = stream
            if len(waiting[key]) == 2:
                tasks.add(task := group.create_task(serve(**waiting.pop(key))))
                task.add_done_callback(tasks.discard)
            elif len(waiting) > MAX_STREAMS:  # Unpaired streams that the client has reset would otherwise pile up.
                for half in waiting.pop(next(iter(waiting))).values():
                    await half.reset()
        for task in tasks:
            task.cancel()


async def _over_channels(
    request: web.BaseRequest, socket: web.WebSocketResponse, ports: Sequence[int], connect: Connect
) -> None:
    """Port number N has channel 2N for data and 2N+1 for errors; each begins with the port."""
    queues = {2 * index: asyncio.Queue[bytes](8) for index in range(len(ports))}

    async def send(channel: int, data: bytes) -> None:
        await socket.send_bytes(bytes([channel]) + data)

    async def serve(channel: int, port: int) -> None:
        data, error = (functools.partial(send, each) for each in (channel, channel + 1))
        with contextlib.suppress(ConnectionError):
            await data(port.to_bytes(2, "little"))
            await error(port.to_bytes(2, "little"))
        await _forward(connect, port, queues[channel].get, data, error)
        queue = queues.pop(channel)
        while not queue.empty():  # Frees a receiver that waits for room.
            queue.get_nowait()
        if not queues:
            await close_websocket(request, socket)

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(serve(2 * index, port)) for index, port in enumerate(ports)]
        while queues and (message := await next_message(socket)):
            if message[1:] and message[0] in queues:
                await queues[message[0]].put(message[1:])
        for task in tasks if queues else ():
            task.cancel()


async def _forward(connect: Connect, port: int, read: Source, write: Sink, report: Sink) -> None:
    """Forward until the pod's side closes. The client's end of data is passed on, so an answer can still come."""
    with contextlib.suppress(OSError):  # Either side may hang up, which is not an error of forwarding.
        try:
            if not 0 < port < 65536:
                raise PodwrightError("a port is a number from 1 to 65535")
            reader, writer = await connect(port)
        except (PodwrightError, OSError) as error:
            await report(f"error forwarding port {port} to the pod: {error}".encode())
            return

        async def upload() -> None:
            with contextlib.suppress(OSError, RuntimeError):  # uvloop raises the second for a closed connection.
                while data := await read():
                    writer.write(data)
                    await writer.drain()
                writer.write_eof()

        uploading = asyncio.create_task(upload())
        try:
            while data := await reader.read(32768):
                await write(data)
        finally:
            uploading.cancel()
            writer.transport.abort()
            await asyncio.wait([uploading])
