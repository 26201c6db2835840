"""The server's side of Kubernetes' remote command protocol: versions 4 and 5 over SPDY, and all over WebSocket."""

import asyncio
import base64
import binascii
import contextlib
import functools
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Mapping, Sequence
from typing import Any

from aiohttp import web

from podwright.aio import clock
from podwright.model.errors import PodwrightError
from podwright.streams.accepting import accept_spdy, accept_websocket, close_websocket, next_message, wants_websocket
from podwright.streams.exec_client import Sink
from podwright.streams.spdy import Stream

VERSION_5 = "v5.channel.k8s.io"
_PROTOCOLS = (VERSION_5, "v4.channel.k8s.io")
# Before version 4 a failure is plain text, and nothing is sent for a success.
_WITHOUT_STATUS = ("channel.k8s.io", "base64.channel.k8s.io")
_WEBSOCKET_PROTOCOLS = (*_PROTOCOLS, "v4.base64.channel.k8s.io", *_WITHOUT_STATUS)
_CHANNELS = {"stdin": 0, "stdout": 1, "stderr": 2, "error": 3, "resize": 4}
_CLOSE = 255  # Version 5: the next byte names the channel that has ended.
_STREAM_CREATION_TIMEOUT_S = 30
_LINGER_S = 5  # For the client to close first, once the command has ended.

Source = Callable[[], Awaitable[bytes]]  # Gives b"" at the end.


class Client:
    """The client's streams, as the command sees them. Output that it did not ask for is dropped."""

    def __init__(self, sources: Mapping[str, Source], sinks: Mapping[str, Sink]) -> None:
        self._sources = sources
        self._sinks = sinks

    async def write(self, stream: str, data: bytes) -> None:
        if sink := self._sinks.get(stream):
            await sink(data)

    async def stdin(self) -> AsyncIterator[bytes]:
        while data := await self._sources["stdin"]():
            yield data

    async def sizes(self) -> AsyncIterator[tuple[int, int]]:
        """Columns and rows. They come as JSON objects, divided among messages in any way."""
        unread = b""
        while data := await self._sources["resize"]():
            *objects, unread = (unread[-256:] + data).split(b"}")
            for each in objects:
                size = [re.search(rb'"%s": *(\d{1,5})' % key, each, re.IGNORECASE) for key in (b"Width", b"Height")]
                if size[0] and size[1]:
                    yield int(size[0][1]), int(size[1][1])


Command = Callable[[Client], Coroutine[Any, Any, int]]


async def serve_command(request: web.BaseRequest, streams: Collection[str], command: Command) -> web.StreamResponse:
    """`streams` are among stdin, stdout, stderr and resize. The command is cancelled if the client leaves."""
    if wants_websocket(request):
        return await serve_websocket(request, streams, command, _WEBSOCKET_PROTOCOLS)
    async with accept_spdy(request, _PROTOCOLS) as session:
        opened: dict[str, Stream] = {}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_STREAM_CREATION_TIMEOUT_S):
                while len(opened) <= len(streams) and (stream := await session.accept()):
                    if (name := stream.headers.get("streamtype", "")) in {"error", *streams} - opened.keys():
                        opened[name] = stream
                    else:
                        await stream.reset()
        if len(opened) > len(streams):
            sources = {name: stream.read for name, stream in opened.items()}
            client = Client(sources, {name: stream.write for name, stream in opened.items()})
            await _run(command, client, session.closed.wait())
            for name, stream in opened.items():
                await (stream.reset() if name in ("stdin", "resize") else stream.close())
            # Closing first, with input unread, would reset the connection and could lose the last output.
            await clock.wait_for_event(session.closed, _LINGER_S)
    return web.Response()


async def serve_websocket(
    request: web.BaseRequest,
    streams: Collection[str],
    command: Command,
    protocols: Sequence[str],
    on_traffic: Callable[[], None] = lambda: None,
) -> web.StreamResponse:
    """As `serve_command`, for a request that asks for a WebSocket in one of `protocols`."""
    socket = await accept_websocket(request, protocols)
    as_text = "base64" in str(socket.ws_protocol)  # The channel is then a digit.
    queues = {_CHANNELS[name]: asyncio.Queue[bytes](8) for name in ("stdin", "resize") if name in streams}

    async def receive() -> None:
        while message := await next_message(socket, on_traffic):
            channel, data = message[0], message[1:]
            if as_text:
                try:
                    channel, data = channel - ord("0"), base64.b64decode(data)
                except binascii.Error:
                    return
            if channel == _CLOSE and data and socket.ws_protocol == VERSION_5:
                if queue := queues.pop(data[0], None):
                    await queue.put(b"")
            elif data and channel in queues:
                await queues[channel].put(data)

    async def send(channel: int, data: bytes) -> None:
        on_traffic()
        if as_text:
            await socket.send_str(f"{channel}{base64.b64encode(data).decode()}")
        else:
            await socket.send_bytes(bytes([channel]) + data)

    sources = {
        name: functools.partial(_take_all, queues[number]) for name, number in _CHANNELS.items() if number in queues
    }
    names = [name for name in ("stdout", "stderr", "error") if name in {"error", *streams}]
    client = Client(sources, {name: functools.partial(send, _CHANNELS[name]) for name in names})
    await client.write(names[0], b"")  # Tells the client that the session is open.
    await _run(command, client, receive(), with_status=socket.ws_protocol not in _WITHOUT_STATUS)
    await close_websocket(request, socket)
    return socket


async def _take_all(queue: asyncio.Queue[bytes]) -> bytes:
    """The messages that wait, as one. An empty one is the last, and is left for a call of its own."""
    parts = [await queue.get()]
    while not queue.empty():
        parts.append(queue.get_nowait())
    if len(parts) > 1 and not parts[-1]:
        queue.put_nowait(b"")
    return b"".join(parts)


async def _run(
    command: Command, client: Client, until_gone: Coroutine[Any, Any, object], *, with_status: bool = True
) -> None:
    async def run_and_report() -> None:
        with contextlib.suppress(ConnectionError):
            try:
                status = _status_of(await command(client))
            except PodwrightError as error:
                message = f"Internal error occurred: {getattr(error, 'message', error)}"
                status = {"status": "Failure", "reason": "InternalError", "code": 500, "message": message}
            if with_status:
                await client.write("error", json.dumps({"metadata": {}, **status}).encode())
            elif "message" in status:
                await client.write("error", str(status["message"]).encode())

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(run_and_report()), group.create_task(until_gone)]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()


def _status_of(exit_code: int) -> dict[str, object]:
    if not exit_code:
        return {"status": "Success"}
    return {
        "status": "Failure",
        "reason": "NonZeroExitCode",
        "message": f"command terminated with non-zero exit code: {exit_code}",
        "details": {"causes": [{"reason": "ExitCode", "message": str(exit_code)}]},
    }
