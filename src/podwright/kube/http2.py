"""One HTTP/2 connection that many requests share.

This uses the frame and header libraries of `h2`, and not its connection, which refuses every frame after a GOAWAY.
An API server sends that to shed load or to shut down, and goes on serving the requests and watches that it has.

The connection is always read, and its own window is reopened as data arrives. A stream's window is reopened only as
its reader takes the data. So a reader that falls behind holds up its own stream, and no other.
"""

import asyncio
import copy
import logging
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import hpack
import msgspec
from hyperframe import frame as frames
from hyperframe.exceptions import HyperframeError

log = logging.getLogger(__name__)

IDLE_S = 75  # The API server closes an idle connection after 90 s.
STREAM_WINDOW = 1024**2
MAX_HEADER_BYTES = 1024**2
_CONNECTION_WINDOW = 1024**3
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
# The protocol's defaults. Every peer accepts a frame of this size, and we accept no larger one.
_FRAME_HEAD_BYTES, _FRAME_BYTES, _FIRST_WINDOW, _HEADER_TABLE_BYTES = 9, 16384, 65535, 4096
_LAST_STREAM_ID = 2**31 - 1
_MOST_STREAMS = 1000  # If the server sets no limit.
_REFUSED_STREAM, _CANCEL = 7, 8
# These are secret, or differ each time and would push the others out of the table of headers.
_NOT_INDEXED = (":path", "authorization", "content-length", "traceparent")
_Settings = frames.SettingsFrame


class Http2Error(ConnectionError):
    """A stream or its connection has failed. The text is the cause, in words."""


class UnprocessedError(Http2Error):
    """The server has promised that it did not act on the request, which may be sent again."""


@dataclass(frozen=True)
class Pings:
    """A connection that is silent for `after_s`, unless that is 0, is pinged and has `timeout_s` to answer."""

    after_s: float = 30
    timeout_s: float = 15

    @classmethod
    def from_environment(cls) -> "Pings":
        """The variables are those of Kubernetes' own clients."""
        return cls(
            _seconds_in("HTTP2_READ_IDLE_TIMEOUT_SECONDS", cls.after_s),
            _seconds_in("HTTP2_PING_TIMEOUT_SECONDS", cls.timeout_s) or cls.timeout_s,
        )


def _seconds_in(variable: str, default_s: float) -> float:
    text = os.environ.get(variable, "")
    if text.isdecimal() and len(text) < 10:
        return int(text)
    if text:
        log.warning("%s is %r, and so %g s is used. Set it to a whole number of seconds.", variable, text, default_s)
    return default_s


class Stream:
    """A request and its reply, for one reader, who must `close` it. Only its Connection writes the fields."""

    __slots__ = ("_connection", "_waiter", "chunks", "ended", "failure", "headers", "id", "status", "unacknowledged")

    def __init__(self, connection: "Connection", stream_id: int) -> None:
        self._connection = connection
        self._waiter: asyncio.Future[None] | None = None
        self.id = stream_id
        self.status = 0
        self.headers: dict[str, str] = {}
        self.chunks: list[bytes] = []
        self.unacknowledged = 0  # Bytes of the stream's window that the server has used.
        self.ended = False
        self.failure: Exception | None = None

    async def wait_for_headers(self) -> None:
        while not self.status:
            await self._news()

    async def read_some(self) -> bytes:
        """What has arrived of the body. It is empty only at the end."""
        while not self.chunks and not self.ended:
            await self._news()
        data, self.chunks = b"".join(self.chunks), []
        self._connection.reopen_window(self)
        return data

    def close(self) -> None:
        self._connection.cancel(self)
        self.failure = None  # Its traceback refers to this stream.

    def wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def _news(self) -> None:
        if self.failure:
            raise self.failure
        self._waiter = asyncio.get_running_loop().create_future()
        await self._waiter


class _Upload(msgspec.Struct):
    """The part of a request's body that waits for the server to open a window."""

    rest: memoryview
    window: int


class Connection(asyncio.Protocol):
    """Takes a new TLS connection that has offered "h2". If the server chose otherwise, it closes."""

    def __init__(self, pings: Pings) -> None:
        self._loop = asyncio.get_running_loop()
        self._pings = pings
        self._transport: asyncio.Transport | None = None
        self._greeted = asyncio.Event()  # The server's settings have come, or never will.
        self._declined = False
        self._failure: Exception | None = None
        self._draining = False  # It takes no new stream, and closes after its last.
        self._received = b""
        self._encoder, self._decoder = hpack.Encoder(), hpack.Decoder(MAX_HEADER_BYTES)
        self._open_block: tuple[frames.HeadersFrame, bytearray] | None = None  # Headers that are to be continued.
        self._streams: dict[int, Stream] = {}
        self._uploads: dict[int, _Upload] = {}
        self._next_id = 1
        self._most_streams = _MOST_STREAMS
        self._send_window = self._first_upload_window = _FIRST_WINDOW
        self._unacknowledged = 0
        self._heard_at = self._used_at = self._loop.time()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def closed(self) -> bool:
        return self._failure is not None

    @property
    def has_room(self) -> bool:
        return not (self.closed or self._draining) and len(self._streams) < self._most_streams

    async def agreed(self) -> bool:
        """Whether the server speaks HTTP/2. If so, its limit of streams is known, and has room for one."""
        await self._greeted.wait()
        if self._declined:
            return False
        if not self.has_room:
            raise self._failure or Http2Error("it takes no request on a new connection")
        return True

    def start(self, fields: Iterable[tuple[str, str]], body: bytes | None) -> Stream:
        """Send a request, on a connection that `has_room`."""
        block = self._encoder.encode([(name, value, name in _NOT_INDEXED) for name, value in fields], huffman=False)
        stream = self._streams[self._next_id] = Stream(self, self._next_id)
        self._next_id += 2
        self._draining = self._next_id > _LAST_STREAM_ID
        first, *rest = (block[at : at + _FRAME_BYTES] for at in range(0, len(block), _FRAME_BYTES))
        head: list[frames.Frame] = [frames.HeadersFrame(stream.id, first, flags=[] if body else ["END_STREAM"])]
        head += [frames.ContinuationFrame(stream.id, part) for part in rest]
        head[-1].flags.add("END_HEADERS")
        if body:
            self._uploads[stream.id] = _Upload(memoryview(body), self._first_upload_window)
        self._send(*head, *self._sendable_data())
        return stream

    def reopen_window(self, stream: Stream) -> None:
        """Let the server send more. The reader has taken all that had come."""
        if stream.unacknowledged >= STREAM_WINDOW // 2 and stream.id in self._streams:
            self._send(frames.WindowUpdateFrame(stream.id, stream.unacknowledged))
            stream.unacknowledged = 0

    def cancel(self, stream: Stream) -> None:
        if stream.id in self._streams:
            self._send(frames.RstStreamFrame(stream.id, _CANCEL))
            self._remove(stream)

    def close(self) -> None:
        self._fail(Http2Error("the connection was closed"))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if transport.get_extra_info("ssl_object").selected_alpn_protocol() != "h2":
            self._declined = True
            transport.close()
            self._transport = None
            self.close()
            return
        ours = {
            _Settings.ENABLE_PUSH: 0,
            _Settings.INITIAL_WINDOW_SIZE: STREAM_WINDOW,
            _Settings.MAX_HEADER_LIST_SIZE: MAX_HEADER_BYTES,
        }
        window = frames.WindowUpdateFrame(0, _CONNECTION_WINDOW - _FIRST_WINDOW)
        self._transport.write(_PREFACE + _Settings(0, ours).serialize() + window.serialize())
        self._check_health()

    def connection_lost(self, error: Exception | None) -> None:
        self._fail(error if isinstance(error, OSError) else Http2Error("the connection was closed"))

    def data_received(self, data: bytes) -> None:
        self._heard_at = self._loop.time()
        view, at = memoryview(self._received + data), 0
        try:
            while len(view) - at >= _FRAME_HEAD_BYTES and not self.closed:
                body_at = at + _FRAME_HEAD_BYTES
                frame, length = frames.Frame.parse_frame_header(view[at:body_at])
                if length > _FRAME_BYTES:
                    raise Http2Error(f"a frame has {length} bytes")
                if body_at + length > len(view):
                    break
                at = body_at + length
                frame.parse_body(view[body_at:at])
                self._handle(frame, length)
        except (Http2Error, HyperframeError, hpack.HPACKError) as error:
            self._fail(Http2Error(f"its HTTP/2 is malformed: {error}"))
        self._received = bytes(view[at:])

    def _handle(self, frame: frames.Frame, length: int) -> None:
        if not (self._greeted.is_set() or isinstance(frame, _Settings)):
            raise Http2Error("it does not begin with settings")
        if self._open_block:
            first, block = self._open_block
            if not isinstance(frame, frames.ContinuationFrame) or frame.stream_id != first.stream_id:
                raise Http2Error("a reply's headers are cut short")
            self._on_header_part(first, block, frame)
            return
        match frame:
            case frames.DataFrame():
                self._on_data(frame, length)
            case frames.HeadersFrame():
                self._on_header_part(frame, bytearray(), frame)
            case frames.WindowUpdateFrame():
                if frame.stream_id == 0:
                    self._send_window += frame.window_increment
                elif upload := self._uploads.get(frame.stream_id):
                    upload.window += frame.window_increment
                self._send(*self._sendable_data())
            case frames.RstStreamFrame() if stream := self._streams.get(frame.stream_id):
                kind = UnprocessedError if frame.error_code == _REFUSED_STREAM and not stream.status else Http2Error
                self._remove(stream, kind(f"it broke off the request with HTTP/2 error {frame.error_code}"))
            case frames.PingFrame() if "ACK" not in frame.flags:
                self._send(frames.PingFrame(0, frame.opaque_data, flags=["ACK"]))
            case frames.SettingsFrame() if "ACK" not in frame.flags:
                self._on_settings(frame.settings)
            case frames.GoAwayFrame():
                self._on_go_away(frame.last_stream_id)
            case frames.PushPromiseFrame() | frames.ContinuationFrame():
                raise Http2Error("it sent headers that answer no request")

    def _on_settings(self, settings: dict[int, int]) -> None:
        self._most_streams = settings.get(_Settings.MAX_CONCURRENT_STREAMS, self._most_streams)
        if (table_bytes := settings.get(_Settings.HEADER_TABLE_SIZE)) is not None:
            table_bytes = min(table_bytes, _HEADER_TABLE_BYTES)
            if table_bytes != self._encoder.header_table_size:  # Setting the same size again would drop the notice.
                self._encoder.header_table_size = table_bytes
        window = settings.get(_Settings.INITIAL_WINDOW_SIZE, self._first_upload_window)
        for upload in self._uploads.values():
            upload.window += window - self._first_upload_window
        self._first_upload_window = window
        self._send(_Settings(0, flags=["ACK"]), *self._sendable_data())
        self._greeted.set()

    def _on_go_away(self, last_stream_id: int) -> None:
        self._draining = True
        for stream in [each for each in self._streams.values() if each.id > last_stream_id]:
            self._remove(stream, UnprocessedError("it is closing the connection"))
        if not self._streams:
            self.close()

    def _on_header_part(
        self, first: frames.HeadersFrame, block: bytearray, part: frames.HeadersFrame | frames.ContinuationFrame
    ) -> None:
        block += part.data
        if len(block) > MAX_HEADER_BYTES:
            raise Http2Error(f"a reply has more than {MAX_HEADER_BYTES} bytes of headers")
        self._open_block = None if "END_HEADERS" in part.flags else (first, block)
        if self._open_block:
            return
        # Decoded even if the stream was cancelled, since each block changes the table that later ones refer to.
        fields = cast(list[tuple[bytes, bytes]], self._decoder.decode(bytes(block), raw=True))
        if (stream := self._streams.get(first.stream_id)) is None:
            return
        if not stream.status:  # Later headers are trailers.
            headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in fields}
            if len(status := headers.get(":status", "")) != 3 or not status.isdecimal():
                raise Http2Error("a reply has no status")
            if int(status) >= 200:
                stream.status, stream.headers = int(status), headers
                stream.wake()
        if "END_STREAM" in first.flags:
            self._on_end(stream)

    def _on_data(self, frame: frames.DataFrame, length: int) -> None:
        self._unacknowledged += length
        if self._unacknowledged >= _CONNECTION_WINDOW // 2:
            self._send(frames.WindowUpdateFrame(0, self._unacknowledged))
            self._unacknowledged = 0
        if (stream := self._streams.get(frame.stream_id)) is None:
            return
        stream.unacknowledged += length
        if stream.unacknowledged > STREAM_WINDOW or not stream.status:
            raise Http2Error("it sent data out of turn")
        if frame.data:
            stream.chunks.append(frame.data)
            stream.wake()
        elif not stream.chunks:  # Padding alone, which no reader will take.
            self.reopen_window(stream)
        if "END_STREAM" in frame.flags:
            self._on_end(stream)

    def _on_end(self, stream: Stream) -> None:
        if not stream.status:
            raise Http2Error("a reply has no status")
        stream.ended = True
        if stream.id in self._uploads:  # The server has answered without the rest of the body.
            self._send(frames.RstStreamFrame(stream.id, _CANCEL))
        self._remove(stream)

    def _sendable_data(self) -> list[frames.Frame]:
        """Take from the uploads all that the windows allow."""
        sendable: list[frames.Frame] = []
        for stream_id, upload in list(self._uploads.items()):
            while (size := min(len(upload.rest), upload.window, self._send_window, _FRAME_BYTES)) > 0:
                part, upload.rest = bytes(upload.rest[:size]), upload.rest[size:]
                upload.window -= size
                self._send_window -= size
                sendable.append(frames.DataFrame(stream_id, part, flags=[] if upload.rest else ["END_STREAM"]))
            if not upload.rest:
                del self._uploads[stream_id]
        return sendable

    def _send(self, *sent: frames.Frame) -> None:
        if sent and self._transport and not self._transport.is_closing():
            self._transport.write(b"".join(each.serialize() for each in sent))

    def _remove(self, stream: Stream, failure: Exception | None = None) -> None:
        del self._streams[stream.id]
        self._uploads.pop(stream.id, None)
        self._used_at = self._loop.time()
        stream.failure = failure
        stream.wake()
        if self._draining and not self._streams:
            self.close()

    def _fail(self, failure: OSError) -> None:
        if self.closed:
            return
        self._failure = failure
        self._greeted.set()
        if self._timer:
            self._timer.cancel()
        if self._transport:
            self._transport.abort()  # An orderly close would wait for a peer that may be gone.
            self._transport = None
        for stream in list(self._streams.values()):
            # A copy for each, since an exception that is raised many times keeps every traceback.
            self._remove(stream, copy.copy(failure))

    def _check_health(self, pinged_at: float | None = None) -> None:
        """Close a connection that is unused or dead, ping one that is silent, and set the time of the next look."""
        now, pings = self._loop.time(), self._pings
        if pinged_at is not None and self._heard_at < pinged_at:
            self._fail(Http2Error(f"it did not answer a ping within {pings.timeout_s:g} s"))
        elif not self._streams and now - self._used_at >= IDLE_S:
            self.close()
        elif pings.after_s and now - self._heard_at >= pings.after_s:
            self._timer = self._loop.call_later(pings.timeout_s, self._check_health, now)
            self._send(frames.PingFrame(0, bytes(8)))
        else:
            ping_at = self._heard_at + pings.after_s if pings.after_s else math.inf
            idle_at = (now if self._streams else self._used_at) + IDLE_S
            self._timer = self._loop.call_later(max(min(ping_at, idle_at) - now, 0.01), self._check_health)
