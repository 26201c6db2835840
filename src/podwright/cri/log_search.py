"""Finding where a read that has a `since` must begin.

A clock can step back, so bisecting a log could lose lines. The first search checks the time of every line that it
passes, and leaves marks from which later searches go on. This rests on runtimes only ever appending to a log.
"""

import os
from typing import NamedTuple

from podwright.cri.log_files import CHUNK_BYTES, LogFile
from podwright.cri.log_format import time_span_ns

MARKED_FILES = 256
_BYTES_A_MARK = 1 << 20
_SAMPLE_BYTES = 128


class _Mark(NamedTuple):
    offset: int  # The start of a line.
    until_ns: int  # Every entry before the offset is older than this.
    sample: int  # The hash of the bytes just before the offset, which shows a file that was cut back.


_START = _Mark(0, 0, 0)
# By file, the least recently searched first, and then by MiB of the file. Only the log thread uses it.
_marks: dict[tuple[int, int, bytes], dict[int, _Mark]] = {}


class SinceSearch:
    """Moves a file from its start past lines that are older than `since_ns`, though not always past the last ones."""

    def __init__(self, file: LogFile, since_ns: int) -> None:
        self._file, self._since_ns = file, since_ns
        self._reached = _START

    def advance(self, chunks: int) -> bool:
        """Read at most so many chunks, and say whether to go on. Blocks."""
        marks = self._marks_of_file()
        # At every step, so that searches which run together share the work.
        usable = (mark for mark in marks.values() if mark.until_ns <= self._since_ns)
        best = max(usable, default=_START)
        if best.offset > self._reached.offset and best.sample == self._sample(best.offset):
            self._reached = best
        offset, until_ns, _ = self._reached
        going = True
        for _ in range(chunks):
            data = os.pread(self._file.fileno(), CHUNK_BYTES, offset)
            lines = data[: data.rfind(b"\n") + 1]
            span = time_span_ns(lines)
            if span is None or span.stop > self._since_ns:
                going = False
                break
            offset, until_ns = offset + len(lines), max(until_ns, span.stop)
        if offset > self._reached.offset:
            self._reached = marks[offset // _BYTES_A_MARK] = _Mark(offset, until_ns, self._sample(offset))
        self._file.seek(offset)
        return going

    def _marks_of_file(self) -> dict[int, _Mark]:
        """Inodes are reused, and files truncated, so the first line's time is part of what names a file."""
        status = os.fstat(self._file.fileno())
        key = status.st_dev, status.st_ino, os.pread(self._file.fileno(), _SAMPLE_BYTES, 0)
        marks = _marks[key] = _marks.pop(key, {})
        if len(_marks) > MARKED_FILES:
            del _marks[next(iter(_marks))]
        return marks

    def _sample(self, offset: int) -> int:
        size = min(offset, _SAMPLE_BYTES)
        return hash(os.pread(self._file.fileno(), size, offset - size))
