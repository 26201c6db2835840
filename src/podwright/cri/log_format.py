"""Container log files, with no I/O: the CRI format, and Docker's JSON lines.

A CRI line is `TIME STREAM TAGS TEXT`. The first tag is P where the container's line goes on in the next one.

`parse_line` defines both formats. It costs about 2 µs a line, so the usual lines are taken many at a time, by patterns
that accept only what `parse_line` would read in the same way.
"""

import json
import re
from datetime import datetime
from functools import cache, lru_cache
from itertools import repeat
from typing import NamedTuple

import msgspec

STDOUT, STDERR = b"stdout", b"stderr"
MAX_LINE_BYTES = 1 << 20  # A longer CRI line is passed on in pieces; any other is dropped.

_TIME = rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)"
_WHOLE_TIME = re.compile(_TIME)
_CRI_HEAD = re.compile(_TIME + rb" (stdout|stderr) ([^ ]{0,64}) ")

_PIECE_BYTES = 4096  # So many bytes of lines go one by one, if one of them is unusual.
_SECOND = rb"\d\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d".replace(rb"\d", b"[0-9]")  # This spelling matches the fastest.
_FRACTION, _ZONE = rb"[0-9]{1,9}+", rb"(?:Z|[+-][0-9][0-9]:[0-9][0-9])"
_SHORT_TEXT = rb"(.{0,256}+\n)"
# The head of a whole line, from the newline before it.
_HEAD = re.compile(rb"\n%b\.%b%b std(?:out|err) F " % (_SECOND, _FRACTION, _ZONE))
_STAMPED_HEAD = re.compile(rb"(\n%b\.%b)(%b) std(?:out|err) F(?= )" % (_SECOND, _FRACTION, _ZONE))
_STAMP_BYTES = len("\n2025-01-31T08:00:00.000000000")
_SAME_SECOND = rb"\1[.0-9]*+\2.*+"
# The same for a fraction of seven to nine digits, which it skips unread. In an entry, only the zone can match there.
_USUAL_SAME = rb"\1\..{7}+[^Z]{0,2}+\2.*+"


# These two are long, so they are compiled at their first use and not at the agent's start.
@cache
def _burst() -> re.Pattern[bytes]:
    """64 short, whole lines of one second and stream. Comparing a head with the first is twice as fast as a check."""
    first = rb"(%b\.)%b(%b std(?:out|err) F )%b" % (_SECOND, _FRACTION, _ZONE, _SHORT_TEXT)
    return re.compile(first + rb"\1%b\2%b" % (_FRACTION, _SHORT_TEXT) * 63)


@cache
def _one_second() -> re.Pattern[bytes]:
    """Any number of lines of one second and zone, or the start of a JSON line."""
    return re.compile(rb"(\n%b)[.0-9]*+(%b).*+(?:%b|%b)*|\n\{" % (_SECOND, _ZONE, _USUAL_SAME * 16, _SAME_SECOND))


class LogOptions(msgspec.Struct, frozen=True, kw_only=True):
    tail_lines: int | None = None  # Lines of the file, as the Go kubelet counts them.
    since: float | None = None  # Unix seconds.
    timestamps: bool = False
    limit_bytes: int | None = None
    streams: tuple[bytes, ...] = (STDOUT, STDERR)

    @property
    def since_ns(self) -> int | None:
        return None if self.since is None else round(self.since * 1e6) * 1000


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


def time_span_ns(lines: bytes) -> range | None:
    """Whole seconds that hold the time of every entry in these lines, or None if that takes parsing each line."""
    found = set(_one_second().findall(b"\n" + lines))
    if not found or (b"", b"") in found:
        return None
    seconds = [_unix_s(second[1:] + zone) for second, zone in found]
    return range(min(seconds) * 10**9, (max(seconds) + 1) * 10**9)


class LogDecoder:
    """Turns the bytes of a log file, cut anywhere, into what the container wrote."""

    def __init__(self, options: LogOptions) -> None:
        self._options = options
        self._since_ns = options.since_ns
        self._both_streams = {STDOUT, STDERR} <= set(options.streams)
        self._room = options.limit_bytes
        self._rest = b""
        self._at_line_start = True

    @property
    def full(self) -> bool:
        """Whether the limit on bytes is reached."""
        return self._room == 0

    def feed(self, data: bytes) -> bytes:
        data = self._rest + data
        end = data.rfind(b"\n") + 1
        parts, self._rest = self._lines(data, end), data[end:]
        if len(self._rest) > MAX_LINE_BYTES:
            head = _CRI_HEAD.match(self._rest)
            if entry := head and parse_line(self._rest):
                parts.append(self._render([entry._replace(text=entry.text.removesuffix(b"\n"))]))
            self._rest = head.group() if head else b"?"  # Nothing that follows "?" parses.
        return self._within_limit(b"".join(parts))

    def finish(self) -> bytes:
        """What is left at the end of a file whose last line was cut short."""
        entry, self._rest = parse_line(self._rest), b""
        return self._within_limit(self._render([entry]))

    def _lines(self, data: bytes, end: int) -> list[bytes]:
        """The output for the whole lines before `end`."""
        only_text = self._both_streams and self._since_ns is None and not self._options.timestamps
        parts: list[bytes] = []
        at = 0
        while at < end:
            if only_text and (burst := _burst().match(data, at)):
                parts += burst.groups()[2:]
                at = burst.end()
            else:
                start, at = at, data.find(b"\n", at + _PIECE_BYTES) + 1 or end
                parts.append(self._piece(data[start:at]))
        return parts

    def _piece(self, lines: bytes) -> bytes:
        all_wanted = self._both_streams
        if self._since_ns is not None:
            span = time_span_ns(lines)
            if span and span.stop <= self._since_ns:
                return b""
            all_wanted &= span is not None and span.start >= self._since_ns
        output = self._at_once(lines) if all_wanted else None
        return output or self._render([parse_line(line) for line in lines.split(b"\n")[:-1]])

    def _at_once(self, lines: bytes) -> bytes | None:
        """None unless each is a whole CRI line."""
        text, count = b"\n" + lines, lines.count(b"\n")
        if not self._options.timestamps:
            parts = _HEAD.split(text)
            return b"\n".join(parts[1:]) if len(parts) == count + 1 else None
        parts = _STAMPED_HEAD.split(text)[1:]  # For each line its time, its zone and its text.
        if len(parts) != 3 * count or not self._at_line_start:
            return None
        parts[::3] = map(bytes.ljust, parts[::3], repeat(_STAMP_BYTES), repeat(b"0"))
        return b"".join(parts)[1:]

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
        return b"".join(parts)

    def _within_limit(self, output: bytes) -> bytes:
        if self._room is not None:
            output = output[: self._room]
            self._room -= len(output)
        return output
