"""The client's side of Kubernetes' remote command protocol, version 4, over SPDY."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from podwright.model.errors import PodwrightError
from podwright.model.objects import dig
from podwright.streams import spdy_frames
from podwright.streams.spdy import Receive, Stream, over_streams, spdy_session

UPGRADE_HEADERS = (
    ("Connection", "Upgrade"),
    ("Upgrade", "SPDY/3.1"),
    ("X-Stream-Protocol-Version", "v4.channel.k8s.io"),
)
_MAX_STATUS_BYTES = 64 * 1024

Sink = Callable[[bytes], Awaitable[object]]


@dataclass(frozen=True, kw_only=True)
class Ends:
    """Our ends of the command's streams: those present must be those that the request asked for."""

    stdin: AsyncIterator[bytes] | None = None
    stdout: Sink | None = None
    stderr: Sink | None = None
    sizes: AsyncIterator[tuple[int, int]] | None = None  # Columns and rows; present means a terminal.


async def run_remote(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, ends: Ends, *, keep_alive_s: float | None = None
) -> int:
    """Run the session on an upgraded connection, and return the command's exit code.

    The server is pinged whenever it has been silent for `keep_alive_s`. It is never pinged while its output waits to
    be read: it may have closed its socket by then, and the reset that a ping brings would cut that output.
    """
    receive, send = over_streams(reader, writer)
    sources = {"stdin": ends.stdin, "resize": ends.sizes and _size_messages(ends.sizes)}
    status = bytearray()

    async def keep_status(data: bytes) -> None:
        status.extend(data[: _MAX_STATUS_BYTES - len(status)])

    sinks = {"error": keep_status, "stdout": ends.stdout, "stderr": ends.stderr}
    async with _kept_alive(receive, writer, keep_alive_s) as listen, spdy_session(listen, send, client=True) as session:
        try:
            # The server starts the command once it has them all, so none fills up while we wait for a reply.
            wanted = [name for name, end in (*sinks.items(), *sources.items()) if end]
            streams = {name: await session.open({"streamType": name}) for name in wanted}
        except ConnectionError as error:
            raise PodwrightError(f"the runtime ended the session before it began: {error}") from error
        async with asyncio.TaskGroup() as group:
            feeders = [group.create_task(_feed(end, streams[name])) for name, end in sources.items() if end]
            await asyncio.wait([group.create_task(_drain(streams[n], end)) for n, end in sinks.items() if end])
            for feeder in feeders:
                feeder.cancel()
    return exit_code(bytes(status))


def exit_code(status: bytes) -> int:
    """The code in the Status object that ends a session. Raises PodwrightError if the command did not run."""
    if not status:
        raise PodwrightError("the connection was lost before the command ended")
    try:
        result = json.loads(status)
        if result["status"] == "Success":
            return 0
        for cause in dig(result, "details", "causes") or ():
            if cause.get("reason") == "ExitCode":
                return int(cause["message"])
        raise PodwrightError(result["message"])
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        raise PodwrightError(status.decode(errors="replace")) from None


@contextlib.asynccontextmanager
async def _kept_alive(receive: Receive, writer: asyncio.StreamWriter, period_s: float | None) -> AsyncIterator[Receive]:
    """Gives `receive` in a form that pings the server after each `period_s` of waiting for it."""
    if not period_s:
        yield receive
        return
    loop = asyncio.get_running_loop()
    waiting_since: float | None = None
    timer: asyncio.TimerHandle

    async def listen() -> bytes:  # It runs for every frame, so it moves no timer.
        nonlocal waiting_since
        waiting_since = loop.time()
        try:
            return await receive()
        finally:
            waiting_since = None

    def check(seen: float | None) -> None:
        nonlocal timer
        due_at = loop.time() + period_s
        if waiting_since is not None:
            if waiting_since != seen:
                due_at = waiting_since + period_s
            elif not writer.is_closing():
                writer.write(spdy_frames.Encoder().encode(spdy_frames.Ping(1)))
        timer = loop.call_at(due_at, check, waiting_since)

    timer = loop.call_later(period_s, check, None)
    try:
        yield listen
    finally:
        timer.cancel()


async def _size_messages(sizes: AsyncIterator[tuple[int, int]]) -> AsyncIterator[bytes]:
    async for columns, rows in sizes:
        yield json.dumps({"Width": columns, "Height": rows}).encode() + b"\n"


async def _feed(source: AsyncIterator[bytes], stream: Stream) -> None:
    with contextlib.suppress(ConnectionError):  # The command need not read all its input.
        async for data in source:
            await stream.write(data)
        await stream.close()


async def _drain(stream: Stream, sink: Sink) -> None:
    while data := await stream.read():
        await sink(data)
