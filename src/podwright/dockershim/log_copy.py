"""Copying Docker's json-file log into the CRI format, one line for each record. These calls block.

Docker cannot reopen a log, so a kubelet could not rotate Docker's own file. The copy needs no state of its
own: its last line's timestamp finds the place to go on from, so a restart loses and repeats nothing.
"""

import contextlib
import glob
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

_BATCH_BYTES = 1 << 18
_TAIL_BYTES = 1 << 20


class _Record(msgspec.Struct):
    log: str
    stream: str
    time: str


_decode = msgspec.json.Decoder(_Record).decode


def _convert(line: bytes) -> bytes:
    try:
        record = _decode(line)
    except (ValueError, RecursionError):  # Torn by a power cut.
        return b""
    text = record.log.removesuffix("\n")
    return f"{record.time} {record.stream} {'P' if text == record.log else 'F'} {text}\n".encode()


class LogCopy:
    def __init__(self, source: Path, target: Path, *, from_end: bool = False) -> None:
        self._source_path = source
        self._target_path = target
        self._source: BinaryIO | None = None
        self._target = self._open_target()
        try:
            if from_end:
                self._source = source.open("rb")
                self._source.seek(0, os.SEEK_END)
            else:
                self._resume()
        except OSError:
            self.close()
            raise

    def advance(self) -> bool:
        """Copy one batch, and say whether there may be more."""
        successor = self._successor()  # Looked for first: once there is one, this file has its last line.
        if self._source and (lines := self._source.readlines(_BATCH_BYTES)):
            if not lines[-1].endswith(b"\n") and not successor:
                self._source.seek(-len(lines.pop()), os.SEEK_CUR)
            self._append(b"".join(map(_convert, lines)), sum(map(len, lines)))
            return bool(lines)
        if successor is None:
            return False
        with contextlib.suppress(FileNotFoundError):
            opened = successor.open("rb")
            if self._successor() != successor:  # Docker rotated again just now.
                opened.close()
                return True
            if self._source:
                self._source.close()
            self._source = opened
        return True

    def reopen(self) -> None:
        target = self._open_target()
        self._target.close()
        self._target = target

    def close(self) -> None:
        self._target.close()
        if self._source:
            self._source.close()

    def _append(self, data: bytes, source_bytes: int) -> None:
        """All or nothing, so that a full disk only delays the copy."""
        assert self._source is not None
        size = self._target.seek(0, os.SEEK_END)
        try:
            while data:
                data = data[self._target.write(data) :]
        except OSError:
            self._source.seek(-source_bytes, os.SEEK_CUR)
            self._target.truncate(size)
            raise

    def _open_target(self) -> BinaryIO:
        flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
        return open(os.open(self._target_path, flags, 0o640), "r+b", buffering=0)

    def _generations(self) -> list[Path]:
        """Docker's files, oldest first. It rotates them as NAME.1, NAME.2 and so on."""
        rotated = self._source_path.parent.glob(f"{glob.escape(self._source_path.name)}.*")
        numbered = sorted((int(path.suffix[1:]), path) for path in rotated if path.suffix[1:].isdecimal())
        older = [path for _, path in reversed(numbered)]
        return [*older, self._source_path] if self._source_path.exists() else older

    def _successor(self) -> Path | None:
        """The file after the open one; the oldest if the open one has been deleted."""
        paths = [self._source_path]
        if self._source is None or not self._is_open(self._source_path):
            paths = self._generations()
        place = next((index + 1 for index, path in enumerate(paths) if self._is_open(path)), 0)
        if not place and self._source and os.fstat(self._source.fileno()).st_nlink:
            return None  # Renamed while we looked. The rename wakes the copy again.
        return paths[place] if place < len(paths) else None

    def _is_open(self, path: Path) -> bool:
        try:
            return self._source is not None and os.path.samestat(path.stat(), os.fstat(self._source.fileno()))
        except FileNotFoundError:
            return False

    def _resume(self) -> None:
        """Open Docker's log just after the last record that the copy has."""
        lines = _tail(self._target)
        if lines[-1]:  # Cut short by a crash; it is copied again.
            self._target.truncate(self._target.seek(0, os.SEEK_END) - len(lines[-1]))
        if len(lines) < 2:
            rotated = self._target_path.parent.glob(f"{glob.escape(self._target_path.name)}.*[0-9]")
            if newest := max(rotated, default=None):
                with newest.open("rb") as file:
                    lines = _tail(file)
        if len(lines) < 2:
            return
        stamp = lines[-2].partition(b" ")[0]
        copied = sum(line.startswith(stamp + b" ") for line in lines[:-1])  # A long line's parts share a time.
        needle = b'"time":"%s"}\n' % stamp
        for path in self._generations():
            file = path.open("rb")
            ends = list(itertools.islice(_ends_of(needle, file), copied))
            copied -= len(ends)
            if not ends:
                file.close()
                continue
            if self._source:
                self._source.close()
            file.seek(ends[-1])
            self._source = file
            if not copied:
                return


def _ends_of(needle: bytes, file: BinaryIO) -> Iterator[int]:
    """The offset after each occurrence. By default Docker's file has no limit, so it is read in batches."""
    kept, offset = b"", 0
    while batch := file.read(_BATCH_BYTES):
        window, end = kept + batch, 0
        while (found := window.find(needle, end)) >= 0:
            end = found + len(needle)
            yield offset + end
        kept = window[max(end, len(window) - len(needle)) :]
        offset += len(window) - len(kept)


def _tail(file: BinaryIO) -> list[bytes]:
    """The last lines, then whatever follows the last newline."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    return file.read().split(b"\n")
