"""One request over HTTP/1.1."""

import re
from functools import partial

from podwright.probes.http.connection import Connection, HttpError
from podwright.probes.http.messages import (
    CONTROL_CHARACTERS,
    MAX_HEADER_BYTES,
    NAME_CHARACTERS,
    Reply,
    Request,
    parse_length,
)

_STATUS_LINE = re.compile(rb"HTTP/([0-9]\.[0-9]) +([0-9+][0-9]{2})(?: |\Z)")
_FIELD = re.compile(f"([{NAME_CHARACTERS}][ {NAME_CHARACTERS}]*):([^{CONTROL_CHARACTERS}]*)".encode())
_CONTINUATION = re.compile(f"[ \t][^{CONTROL_CHARACTERS}]*".encode())
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]{1,16})(?:;[^\r]*|[ \t]*)\r\n")
_KEPT_FIELDS = (b"content-length", b"transfer-encoding", b"trailer", b"location")
_FORBIDDEN_TRAILER = re.compile(rb"(?:^|,)[ \t]*(?:content-length|transfer-encoding|trailer)[ \t]*(?:,|$)", re.I)
_MAX_CHUNK_LINE_BYTES = _MAX_TRAILER_BYTES = 4096
_MAX_CHUNK_OVERHEAD_BYTES = 16 * 1024


async def exchange(connection: Connection, request: Request, last_fields: list[tuple[str, str]]) -> Reply:
    fields = [("Host", request.host), *request.fields(), *last_fields]
    lines = [f"GET {request.url.target} HTTP/1.1", *(name + ": " + value.strip(" \t") for name, value in fields)]
    await connection.write("\r\n".join([*lines, "", ""]).encode(errors="surrogateescape"))
    head = _Lines(connection, MAX_HEADER_BYTES)
    while True:
        reply = await _read_reply(connection, head)
        if reply.status // 100 != 1 or reply.status == 101:  # The other 1xx replies only precede the real one.
            return reply


class _Lines:
    """Lines that end in CRLF or LF, and share one limit on their size."""

    def __init__(self, connection: Connection, limit: int) -> None:
        self._connection, self._limit, self._left = connection, limit, limit
        self.ended_in_crlf = False  # About the last line read.

    async def read(self) -> bytes:
        if (line := await self._connection.read_line(self._left)) is None:
            raise HttpError(f"the reply has more than {self._limit} bytes of headers")
        self._left -= len(line)
        self.ended_in_crlf = line.endswith(b"\r\n")
        return line[: -2 if self.ended_in_crlf else -1]

    async def read_fields(self) -> dict[bytes, list[bytes]]:
        """Check each header up to the blank line, and return the values of those that matter."""
        kept: dict[bytes, list[bytearray]] = {name: [] for name in _KEPT_FIELDS}
        value = None
        while line := await self.read():
            if field := _FIELD.fullmatch(line):
                value = bytearray(field[2].strip())
                if (name := field[1].lower()) in kept:
                    kept[name].append(value)
            elif value is not None and _CONTINUATION.fullmatch(line):
                value += b" " + line.strip()
            else:
                raise HttpError(f"malformed header line {_quoted(line)}")
        return {name: [bytes(each.lstrip()) for each in values] for name, values in kept.items()}


async def _read_reply(connection: Connection, head: _Lines) -> Reply:
    line = await head.read()
    if not (first := _STATUS_LINE.match(line)):
        raise HttpError(f"malformed HTTP response {_quoted(line)}")
    version, status = first[1], int(first[2])
    fields = await head.read_fields()
    length = _declared_length(fields[b"content-length"])
    chunked = version >= b"1.1" and _is_chunked(fields[b"transfer-encoding"], fields[b"trailer"])
    location = next(iter(fields[b"location"]), b"")
    if status // 100 == 1 or status in (204, 304):
        length = 0
    elif chunked:
        return Reply(status, location, None, partial(_read_chunks, connection))
    if length is None:
        return Reply(status, location, None, connection.read)
    return Reply(status, location, length, lambda limit: connection.read_exactly(min(length, limit)))


def _declared_length(values: list[bytes]) -> int | None:
    if not values:
        return None
    length = parse_length(values[0].strip())
    if length is None or len({value.strip() for value in values}) > 1:
        raise HttpError(f"bad Content-Length {_quoted(b', '.join(values))}")
    return length


def _is_chunked(encodings: list[bytes], trailers: list[bytes]) -> bool:
    if not encodings:
        return False
    if (encoding := b", ".join(encodings)).lower() != b"chunked":
        raise HttpError(f"unsupported transfer encoding {_quoted(encoding)}")
    if any(map(_FORBIDDEN_TRAILER.search, trailers)):
        raise HttpError(f"bad trailer key in {_quoted(b', '.join(trailers))}")
    return True


async def _read_chunks(connection: Connection, limit: int) -> bytes:
    body, overhead = b"", 0
    while True:
        line = await connection.read_line(_MAX_CHUNK_LINE_BYTES) or b""
        if not (digits := _CHUNK_SIZE.fullmatch(line)):
            raise HttpError("malformed chunked encoding: a chunk does not begin with its size and CRLF")
        if not (size := int(digits[1], 16)):
            break
        overhead = max(overhead + len(line) - 16 - 2 * size, 0)  # Each chunk earns an allowance for its size line.
        if overhead > _MAX_CHUNK_OVERHEAD_BYTES:
            raise HttpError("malformed chunked encoding: it has far more extensions than data")
        body += await connection.read_exactly(min(size, limit - len(body)))
        if len(body) == limit:
            return body
        if await connection.read_exactly(2) != b"\r\n":
            raise HttpError("malformed chunked encoding: a chunk does not end in CRLF")
    trailer = _Lines(connection, _MAX_TRAILER_BYTES)
    await trailer.read_fields()
    if not trailer.ended_in_crlf:
        raise HttpError("malformed chunked encoding: it does not end in CRLF")
    return body


def _quoted(text: bytes) -> str:
    return repr(text[:80]).removeprefix("b")
