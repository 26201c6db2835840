"""SPDY/3.1 frames, with no I/O. Only those that Kubernetes' streams use; others are read and dropped."""

import struct
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from podwright.model.errors import PodwrightError

MAX_CONTROL_BYTES = 64 * 1024  # Also the limit on a header block once it is inflated.
MAX_DATA_BYTES = 32 * 1024  # Of the frames we send. Longer ones from a peer come out in pieces.
REFUSED_STREAM, CANCEL = 3, 5

_VERSION = 0x8003  # The control bit, and version 3.
_SYN_STREAM, _SYN_REPLY, _RST_STREAM, _PING, _GOAWAY, _HEADERS = 1, 2, 3, 6, 7, 8
_FIN = 1
_ID_MASK = 0x7FFF_FFFF


def _counted(data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + data


# The compression dictionary that the protocol fixes.
DICTIONARY = b"".join(
    _counted(word)
    for word in (
        b"options,head,post,put,delete,trace,accept,accept-charset,accept-encoding,accept-language,"
        b"accept-ranges,age,allow,authorization,cache-control,connection,content-base,content-encoding,"
        b"content-language,content-length,content-location,content-md5,content-range,content-type,date,etag,"
        b"expect,expires,from,host,if-match,if-modified-since,if-none-match,if-range,if-unmodified-since,"
        b"last-modified,location,max-forwards,pragma,proxy-authenticate,proxy-authorization,range,referer,"
        b"retry-after,server,te,trailer,transfer-encoding,upgrade,user-agent,vary,via,warning,"
        b"www-authenticate,method,get,status,200 OK,version,HTTP/1.1,url,public,set-cookie,keep-alive,origin"
    ).split(b",")
) + (
    b"100101201202205206300302303304305306307402405406407408409410411412413414415416417502504505"
    b"203 Non-Authoritative Information204 No Content301 Moved Permanently400 Bad Request401 Unauthorized"
    b"403 Forbidden404 Not Found500 Internal Server Error501 Not Implemented503 Service Unavailable"
    b"Jan Feb Mar Apr May Jun Jul Aug Sept Oct Nov Dec 00:00:00 Mon, Tue, Wed, Thu, Fri, Sat, Sun, GMT"
    b"chunked,text/html,image/png,image/jpg,image/gif,application/xml,application/xhtml+xml,text/plain,"
    b"text/javascript,publicprivatemax-age=gzip,deflate,sdchcharset=utf-8charset=iso-8859-1,utf-,*,enq=0."
)


class SpdyError(PodwrightError):
    """The peer broke the protocol or a limit. The connection is of no further use."""


@dataclass(frozen=True, slots=True)
class SynStream:
    stream_id: int
    headers: Mapping[str, str]  # Names are in lower case.
    fin: bool = False


@dataclass(frozen=True, slots=True)
class SynReply:
    stream_id: int
    headers: Mapping[str, str] = field(default_factory=dict)
    fin: bool = False


@dataclass(frozen=True, slots=True)
class Data:
    stream_id: int
    data: bytes
    fin: bool = False


@dataclass(frozen=True, slots=True)
class Reset:
    stream_id: int
    status: int = CANCEL


@dataclass(frozen=True, slots=True)
class Ping:
    id: int


@dataclass(frozen=True, slots=True)
class GoAway:
    last_stream_id: int


Frame: TypeAlias = SynStream | SynReply | Data | Reset | Ping | GoAway


class Encoder:
    """Header blocks share one compressor, so frames must be sent in the order in which they are encoded."""

    def __init__(self) -> None:
        self._deflate = zlib.compressobj(1, zlib.DEFLATED, 11, 1, zdict=DICTIONARY)

    def encode(self, frame: Frame) -> bytes:
        match frame:
            case Data():
                return struct.pack(">II", frame.stream_id, frame.fin << 24 | len(frame.data)) + frame.data
            case SynStream(stream_id, headers, fin):
                return _control(_SYN_STREAM, struct.pack(">IIH", stream_id, 0, 0) + self._block(headers), fin)
            case SynReply(stream_id, headers, fin):
                return _control(_SYN_REPLY, struct.pack(">I", stream_id) + self._block(headers), fin)
            case Reset(stream_id, status):
                return _control(_RST_STREAM, struct.pack(">II", stream_id, status))
            case Ping(number):
                return _control(_PING, struct.pack(">I", number))
            case GoAway(last_stream_id):
                return _control(_GOAWAY, struct.pack(">II", last_stream_id, 0))

    def _block(self, headers: Mapping[str, str]) -> bytes:
        pairs = (_counted(name.lower().encode()) + _counted(value.encode()) for name, value in headers.items())
        plain = struct.pack(">I", len(headers)) + b"".join(pairs)
        return self._deflate.compress(plain) + self._deflate.flush(zlib.Z_SYNC_FLUSH)


def _control(kind: int, body: bytes, fin: bool = False) -> bytes:
    return struct.pack(">HHI", _VERSION, kind, fin << 24 | len(body)) + body


class Decoder:
    """Takes bytes cut anywhere, and keeps no more than one control frame between calls."""

    def __init__(self) -> None:
        self._inflate = zlib.decompressobj(zdict=DICTIONARY)
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Frame]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= 8:
            first, second = struct.unpack_from(">II", buffer)
            fin, length = bool(second >> 24 & _FIN), second & 0xFF_FFFF
            control = first > _ID_MASK
            if control and first >> 16 != _VERSION:
                raise SpdyError(f"the peer speaks SPDY version {first >> 16 & 0x7FFF}, not 3")
            if control and length > MAX_CONTROL_BYTES:
                raise SpdyError(f"a SPDY control frame of {length} bytes is over {MAX_CONTROL_BYTES}")
            missing = 8 + length - len(buffer)
            if missing > 0 and (control or len(buffer) < 8 + MAX_DATA_BYTES):
                return
            body = bytes(memoryview(buffer)[8 : 8 + length])
            if missing > 0:  # Leave the head of a frame for the rest.
                buffer[:] = struct.pack(">II", first, fin << 24 | missing)
            else:
                del buffer[: 8 + length]
            if not control:
                yield Data(first, body, fin and missing <= 0)
            elif frame := self._control(first & 0xFFFF, body, fin):
                yield frame

    def _control(self, kind: int, body: bytes, fin: bool) -> Frame | None:
        try:
            (number,) = struct.unpack_from(">I", body)
            stream_id = number & _ID_MASK
            if kind == _SYN_STREAM:
                return SynStream(stream_id, self._headers(body[10:]), fin)
            if kind == _SYN_REPLY:
                return SynReply(stream_id, self._headers(body[4:]), fin)
            if kind == _HEADERS:
                self._headers(body[4:])  # Unused, but the blocks that follow depend on it.
                return Data(stream_id, b"", fin)
            if kind == _RST_STREAM:
                return Reset(stream_id, struct.unpack_from(">I", body, 4)[0])
        except (struct.error, zlib.error) as error:
            raise SpdyError(f"a SPDY control frame of type {kind} is damaged: {error}") from error
        return Ping(number) if kind == _PING else GoAway(stream_id) if kind == _GOAWAY else None

    def _headers(self, packed: bytes) -> dict[str, str]:
        plain = self._inflate.decompress(packed, MAX_CONTROL_BYTES + 1)
        if len(plain) > MAX_CONTROL_BYTES:
            raise SpdyError(f"a SPDY header block is over {MAX_CONTROL_BYTES} bytes")
        texts, offset = [], 4
        for _ in range(2 * struct.unpack_from(">I", plain)[0]):
            (length,) = struct.unpack_from(">I", plain, offset)
            texts.append(struct.unpack_from(f"{length}s", plain, offset + 4)[0].decode(errors="replace"))
            offset += 4 + length
        return {name.lower(): value for name, value in zip(texts[::2], texts[1::2], strict=True)}
