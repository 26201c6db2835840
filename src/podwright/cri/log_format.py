"""Container log files, with no I/O: the CRI format, and Docker's JSON lines.

A CRI line is `TIME STREAM TAGS TEXT`. The first tag is P where the container's line goes on in the next one.
"""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

STDOUT, STDERR = b"stdout", b"stderr"
MAX_LINE_BYTES = 1 << 20  # A longer CRI line is passed on in pieces; any other is dropped.

_TIME = rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)"
_WHOLE_TIME = re.compile(_TIME)
_CRI_HEAD = re.compile(_TIME + rb" (stdout|stderr) ([^ ]{0,64}) ")


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    tail_lines: int | None = None  # Lines of the file, as the Go kubelet counts them.
    since: float | None = None  # Unix seconds.
    timestamps: bool = False
    limit_bytes: int | None = None
    streams: tuple[bytes, ...] = (STDOUT, STDERR)


class Entry(NamedTuple):
    second: bytes
    fraction: bytes
    zone: bytes
    stream: bytes
    text: bytes  # With its newline, unless the line goes on.

    @property
    def unix_ns(self) -> int:
        return _unix_s(self.second + self.zone) * 10**9 + int(self.fraction.ljust(9, b"0"))

    @property
    def stamp(self) -> bytes:
        return b"%b.%b%b " % (self.second, self.fraction.ljust(9, b"0"), self.zone)


@lru_cache(maxsize=64)
def _unix_s(text: bytes) -> int:
    try:
        return int(datetime.fromisoformat(text.decode()).timestamp())
    except ValueError:  # Shaped like a time, but no day of the calendar.
        return 0


def parse_line(line: bytes) -> Entry | None:
    """The entry in one line, given without its newline, or None if it is in neither format."""
    if head := _CRI_HEAD.match(line):
        second, fraction, zone, stream, tags = head.groups(b"")
        partial = tags.partition(b":")[0] == b"P"
        return Entry(second, fraction, zone, stream, line[head.end() :] + (b"" if partial else b"\n"))
    if not line.startswith(b"{"):
        return None
    try:
        record = json.loads(line.decode(errors="replace"))
        time = _WHOLE_TIME.fullmatch(record["time"].encode())
        stream, text = record["stream"].encode(), record.get("log", "").encode(errors="replace")
    except (ValueError, KeyError, AttributeError, RecursionError):
        return None
    if time is None:
        return None
    second, fraction, zone = time.groups(b"")
    return Entry(second, fraction, zone, stream, text)


class LogDecoder:
    """Turns the bytes of a log file, cut anywhere, into what the container wrote."""

    def __init__(self, options: LogOptions) -> None:
        self._options = options
        self._since_ns = None if options.since is None else round(options.since * 1e6) * 1000
        self._room = options.limit_bytes
        self._rest = b""
        self._at_line_start = True

    @property
    def full(self) -> bool:
        """Whether the limit on bytes is reached."""
        return self._room == 0

    def feed(self, data: bytes) -> bytes:
        *lines, self._rest = (self._rest + data).split(b"\n")
        entries = [parse_line(line) for line in lines]
        if len(self._rest) > MAX_LINE_BYTES:
            head = _CRI_HEAD.match(self._rest)
            if entry := head and parse_line(self._rest):
                entries.append(entry._replace(text=entry.text.removesuffix(b"\n")))
            self._rest = head.group() if head else b"?"  # Nothing that follows "?" parses.
        return self._render(entries)

    def finish(self) -> bytes:
        """What is left at the end of a file whose last line was cut short."""
        entry, self._rest = parse_line(self._rest), b""
        return self._render([entry])

    def _render(self, entries: list[Entry | None]) -> bytes:
        parts = []
        for entry in entries:
            if entry is None or entry.stream not in self._options.streams:
                continue
            if self._since_ns is not None and entry.unix_ns < self._since_ns:
                continue
            if self._options.timestamps and self._at_line_start:
                parts.append(entry.stamp)
            parts.append(entry.text)
            self._at_line_start = entry.text.endswith(b"\n")
        output = b"".join(parts)
        if self._room is not None:
            output = output[: self._room]
            self._room -= len(output)
        return output
