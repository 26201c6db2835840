"""One request over HTTP/2.

This uses the frame and header libraries of `h2`, and not its connection, which refuses a reply that follows a GOAWAY.
Servers that close a connection after one request send them in that order.
"""

import re

import hpack
from hyperframe import frame as frames
from hyperframe.exceptions import HyperframeError

from podwright.aio.threads import in_thread
from podwright.probes.http.connection import Connection, HttpError, RefusedStreamError
from podwright.probes.http.messages import (
    CONTROL_CHARACTERS,
    MAX_HEADER_BYTES,
    NAME_CHARACTERS,
    Reply,
    Request,
    parse_length,
)

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_SETTINGS = {frames.SettingsFrame.ENABLE_PUSH: 0}
_STREAM = 1
_FRAME_HEAD_BYTES, _MAX_SENT_FRAME_BYTES = 9, 16384
_NO_ERROR, _PROTOCOL_ERROR, _REFUSED_STREAM = 0, 1, 7
_HTTP1_ONLY = ("Connection", "Keep-Alive", "Proxy-Connection", "Upgrade")
_NAME = re.compile(f":status|(?!.*[A-Z])[{NAME_CHARACTERS}]+".encode())
_CONTROL = re.compile(f"[{CONTROL_CHARACTERS}]".encode())


async def exchange(connection: Connection, request: Request) -> Reply:
    await connection.write(_PREFACE + frames.SettingsFrame(0, _SETTINGS).serialize() + _request_frames(request))
    return await _Stream(connection).read_reply()


def _request_frames(request: Request) -> bytes:
    if not request.host:
        raise HttpError("the header 'Host' is not a host's name")
    url = request.url
    fields = [(":authority", request.host), (":method", "GET"), (":path", url.target), (":scheme", url.scheme)]
    for name, value in request.fields():
        if name == "Cookie":
            fields += [("cookie", each) for each in re.split("; *", value) if each]
        elif name not in _HTTP1_ONLY:
            fields.append((name.lower(), value))
    block = hpack.Encoder().encode([(name, value.encode(errors="surrogateescape")) for name, value in fields], False)
    first, *rest = (block[at : at + _MAX_SENT_FRAME_BYTES] for at in range(0, len(block), _MAX_SENT_FRAME_BYTES))
    sent: list[frames.Frame] = [frames.HeadersFrame(_STREAM, first, flags=["END_STREAM"])]
    sent += [frames.ContinuationFrame(_STREAM, part) for part in rest]
    sent[-1].flags.add("END_HEADERS")
    return b"".join(each.serialize() for each in sent)


class _Stream:
    """The only stream of its connection. The first flow-control window is larger than any body that is read."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._decoder = hpack.Decoder(MAX_HEADER_BYTES)
        self._has_settings = self._ended = False
        self._length: int | None = None

    async def read_reply(self) -> Reply:
        while not self._ended:
            if not isinstance(frame := await self._next_of_stream(), frames.HeadersFrame):
                raise HttpError("the HTTP/2 server sent data before the headers")
            fields = await self._read_fields(frame)
            if not fields or fields[0][0] != b":status" or (status := parse_length(fields[0][1])) is None:
                raise HttpError("the HTTP/2 reply does not begin with a status")
            if status // 100 != 1:
                lengths = [value for name, value in fields if name == b"content-length"]
                self._length = parse_length(lengths[0]) if len(lengths) == 1 else None
                location = next((value for name, value in fields if name == b"location"), b"")
                return Reply(status, location, self._length, self._read_body)
        raise HttpError("the HTTP/2 server sent only a 1xx reply")

    async def _read_body(self, limit: int) -> bytes:
        body = b""
        while not self._ended and len(body) < limit:
            if isinstance(frame := await self._next_of_stream(), frames.DataFrame):
                body += frame.data
            elif not self._ended:
                raise HttpError("the HTTP/2 server sent headers in the middle of the body")
        if self._length is not None and min(len(body), limit) != min(self._length, limit):
            raise HttpError(f"the body does not have the {self._length} bytes that Content-Length declares")
        return body[:limit]

    async def _read_fields(self, first: frames.HeadersFrame) -> list[tuple[bytes, bytes]]:
        block, flags = bytearray(first.data), first.flags
        while "END_HEADERS" not in flags:
            if not isinstance(frame := await self._next_frame(), frames.ContinuationFrame):
                raise HttpError("the HTTP/2 server did not finish its headers")
            block += frame.data
            flags = frame.flags
            if len(block) > MAX_HEADER_BYTES:
                raise HttpError(f"the reply has more than {MAX_HEADER_BYTES} bytes of headers")
        # hpack is pure Python, and takes seconds for the largest block.
        return await in_thread(self._decode, block) if len(block) > 4096 else self._decode(block)

    def _decode(self, block: bytearray) -> list[tuple[bytes, bytes]]:
        try:
            fields = [(bytes(name), bytes(value)) for name, value in self._decoder.decode(bytes(block), raw=True)]
        except hpack.HPACKError as error:
            raise HttpError(f"cannot decode the HTTP/2 headers: {error}") from None
        for name, value in fields:
            if not _NAME.fullmatch(name) or _CONTROL.search(value):
                raise HttpError(f"malformed HTTP/2 header {name[:80].decode(errors='replace')!r}")
        return fields

    async def _next_of_stream(self) -> frames.HeadersFrame | frames.DataFrame:
        """Answer or skip the frames about the connection on the way."""
        while True:
            frame = await self._next_frame()
            match frame:
                case frames.HeadersFrame() | frames.DataFrame():
                    self._ended = "END_STREAM" in frame.flags
                    return frame
                case frames.SettingsFrame() if "ACK" not in frame.flags:
                    await self._connection.write(frames.SettingsFrame(0, flags=["ACK"]).serialize())
                case frames.PingFrame() if "ACK" not in frame.flags:
                    await self._connection.write(frames.PingFrame(0, frame.opaque_data, flags=["ACK"]).serialize())
                case frames.RstStreamFrame():
                    kind = RefusedStreamError if frame.error_code in (_PROTOCOL_ERROR, _REFUSED_STREAM) else HttpError
                    raise kind(f"the HTTP/2 server reset the stream with error code {frame.error_code}")
                case frames.GoAwayFrame() if frame.last_stream_id < _STREAM:
                    kind = RefusedStreamError if frame.error_code == _NO_ERROR else HttpError
                    raise kind(f"the HTTP/2 server sent GOAWAY with error code {frame.error_code}")

    async def _next_frame(self) -> frames.Frame:
        try:
            head = await self._connection.read_exactly(_FRAME_HEAD_BYTES)
            if not self._has_settings and head.startswith(b"HTTP/1."):
                raise HttpError("the server answered an HTTP/2 request in HTTP/1")
            frame, length = frames.Frame.parse_frame_header(memoryview(head))
            if not (self._has_settings or isinstance(frame, frames.SettingsFrame)):
                raise HttpError("the HTTP/2 server did not begin with its settings")
            self._has_settings = True
            frame.parse_body(memoryview(await self._connection.read_exactly(length)))
        except HyperframeError as error:
            raise HttpError(f"malformed HTTP/2 frame: {error}") from None
        return frame
