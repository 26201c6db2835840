"""A SPDY/3.1 session over an upgraded connection, in either role.

Kubernetes' SPDY has no flow control: a stream that is not read holds up the whole connection, so read each
stream that you accept, or reset it.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

from podwright.streams import spdy_frames as frames
from podwright.streams.spdy_frames import SpdyError

__all__ = ["READ_BYTES", "Session", "SpdyError", "Stream", "over_streams", "spdy_session"]

MAX_STREAMS = 1024  # Open at once; a peer's further ones are refused.
READ_BYTES = 256 * 1024  # A busy loop finds more waiting, and takes it in one step.
_UNREAD_BYTES = 128 * 1024  # For one stream, before the connection is no longer read.

Receive = Callable[[], Awaitable[bytes]]  # Gives b"" at the end.
Send = Callable[[bytes], Awaitable[object]]  # Keeps the order of its calls, and waits while the peer is slow.


class Stream:
    """One two-way stream. `headers` are those it was opened with, their names in lower case."""

    def __init__(self, session: "Session", stream_id: int, headers: Mapping[str, str]) -> None:
        self.id = stream_id
        self.headers = headers
        self._session = session
        self._unread: list[bytes] = []
        self._unread_bytes = 0
        self._changed = asyncio.Event()  # Set whenever any of this stream's state changes.
        self._replied = False
        self._may_read = True
        self._may_write = True

    async def read(self) -> bytes:
        """All that has come, or b"" once the peer has ended or reset the stream, or the connection is gone."""
        while self._may_read and not self._unread:
            await self._change()
        data, self._unread, self._unread_bytes = b"".join(self._unread), [], 0
        self._changed.set()
        return data

    async def write(self, data: bytes) -> None:
        """Raises ConnectionError if nobody will read it."""
        for start in range(0, len(data), READ_BYTES):
            if not self._may_write:
                raise ConnectionResetError("the stream is closed")
            places = range(start, min(start + READ_BYTES, len(data)), frames.MAX_DATA_BYTES)
            await self._session._send_frames(
                *[frames.Data(self.id, data[at : at + frames.MAX_DATA_BYTES]) for at in places]
            )

    async def close(self) -> None:
        """End our half. The peer may still write."""
        if self._may_write:
            self._end(writing=True)
            await self._session._send_if_connected(frames.Data(self.id, b"", fin=True))

    async def reset(self) -> None:
        """End both halves, and drop what is unread."""
        self._unread.clear()
        if self._may_read or self._may_write:
            self._end(reading=True, writing=True)
            await self._session._send_if_connected(frames.Reset(self.id))

    def _end(self, *, reading: bool = False, writing: bool = False) -> None:
        self._may_read &= not reading
        self._may_write &= not writing
        if not (self._may_read or self._may_write):
            self._session._streams.pop(self.id, None)
        self._changed.set()

    async def _deliver(self, data: bytes) -> None:
        while self._may_read and self._unread_bytes >= _UNREAD_BYTES:
            await self._change()
        if data and self._may_read:
            self._unread.append(data)
            self._unread_bytes += len(data)
            self._changed.set()

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()


class Session:
    """Made by `spdy_session`. `closed` is set once the connection has ended, and `error` says if badly."""

    def __init__(self, send: Send, *, client: bool) -> None:
        self.closed = asyncio.Event()
        self.error: Exception | None = None
        self._send = send
        self._client = client
        self._encoder = frames.Encoder()
        self._next_id = 1 if client else 2
        self._last_peer_id = 0
        self._streams: dict[int, Stream] = {}
        self._unaccepted: asyncio.Queue[Stream | None] = asyncio.Queue()

    async def open(self, headers: Mapping[str, str]) -> Stream:
        """Open a stream, and wait for the peer to take it. Raises ConnectionError if it does not."""
        stream = self._streams[self._next_id] = Stream(self, self._next_id, headers)
        self._next_id += 2
        await self._send_frames(frames.SynStream(stream.id, headers))
        while stream._may_read and not stream._replied and not self.closed.is_set():
            await stream._change()
        if not stream._replied:
            raise ConnectionRefusedError("the peer refused a stream")
        return stream

    async def accept(self) -> Stream | None:
        """The next stream that the peer opened, already replied to; None once the connection has ended."""
        stream = await self._unaccepted.get()
        if stream is None:
            self._unaccepted.put_nowait(None)
        return stream

    async def _send_frames(self, *several: frames.Frame) -> None:
        if self.closed.is_set():
            raise ConnectionResetError("the connection is closed")
        await self._send(b"".join(map(self._encoder.encode, several)))

    async def _send_if_connected(self, frame: frames.Frame) -> None:
        with contextlib.suppress(OSError):
            await self._send_frames(frame)

    async def _listen(self, receive: Receive) -> None:
        decoder = frames.Decoder()
        try:
            while data := await receive():
                for frame in decoder.feed(data):
                    await self._handle(frame)
        except (OSError, SpdyError) as error:
            self.error = error
        finally:
            self.closed.set()
            self._unaccepted.put_nowait(None)
            for stream in tuple(self._streams.values()):
                stream._end(reading=True, writing=True)

    async def _handle(self, frame: frames.Frame) -> None:
        match frame:
            case frames.Data() if stream := self._streams.get(frame.stream_id):
                await stream._deliver(frame.data)
                if frame.fin:
                    stream._end(reading=True)
            case frames.SynStream():
                await self._handle_new_stream(frame)
            case frames.Ping(number) if number % 2 != self._client:  # The client's numbers are the odd ones.
                await self._send_if_connected(frame)
            case frames.SynReply(stream_id, _, fin) if stream := self._streams.get(stream_id):
                stream._replied = True
                stream._end(reading=fin)
            case frames.Reset(stream_id) if stream := self._streams.get(stream_id):
                stream._end(reading=True, writing=True)

    async def _handle_new_stream(self, frame: frames.SynStream) -> None:
        if frame.stream_id <= self._last_peer_id or frame.stream_id % 2 == self._client:
            raise SpdyError(f"the peer may not open a stream with the number {frame.stream_id}")
        self._last_peer_id = frame.stream_id
        if self._client or max(len(self._streams), self._unaccepted.qsize()) >= MAX_STREAMS:
            await self._send_if_connected(frames.Reset(frame.stream_id, frames.REFUSED_STREAM))
            return
        stream = self._streams[frame.stream_id] = Stream(self, frame.stream_id, frame.headers)
        stream._end(reading=frame.fin)
        await self._send_if_connected(frames.SynReply(stream.id))
        self._unaccepted.put_nowait(stream)


@contextlib.asynccontextmanager
async def spdy_session(receive: Receive, send: Send, *, client: bool) -> AsyncIterator[Session]:
    """Read the connection while the block runs. Closing the connection afterwards is for the caller."""
    session = Session(send, client=client)
    listener = asyncio.create_task(session._listen(receive))
    try:
        yield session
        await session._send_if_connected(frames.GoAway(session._last_peer_id))
    finally:
        listener.cancel()
        await asyncio.wait([listener])
        if not listener.cancelled():
            listener.result()


def over_streams(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> tuple[Receive, Send]:
    """The first two arguments of `spdy_session`, for asyncio's streams."""

    async def send(data: bytes) -> None:
        if writer.is_closing():
            raise ConnectionResetError("the connection is closed")
        writer.write(data)
        await writer.drain()

    return lambda: reader.read(READ_BYTES), send
