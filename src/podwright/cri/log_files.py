"""A container's log on disk: the live file and those rotated out of it. These calls block."""

import contextlib
import fcntl
import gzip
import os
import signal
import zlib
from pathlib import Path
from typing import BinaryIO, cast

from podwright.cri.log_format import MAX_LINE_BYTES, parse_line

CHUNK_BYTES = 64 * 1024
COMPRESSED, UNFINISHED = ".gz", ".tmp"


def rotated_files(path: Path) -> list[Path]:
    """The files rotated out of `path`, by name: with a kubelet's names, the oldest first."""
    try:
        names = os.listdir(path.parent)
    except FileNotFoundError:
        return []
    return [path.parent / name for name in sorted(names) if name.startswith(path.name + ".")]


class LogFile:
    """One open file. It stays readable after it is renamed, compressed or removed."""

    def __init__(self, path: Path) -> None:
        self._compressed = path.name.endswith(COMPRESSED)
        self._file = cast(BinaryIO, (gzip.open if self._compressed else open)(path, "rb"))

    def fileno(self) -> int:
        return self._file.fileno()

    def seek(self, offset: int) -> None:
        self._file.seek(offset)

    def close(self) -> None:
        self._file.close()

    def read(self) -> bytes:
        try:
            return self._file.read(CHUNK_BYTES)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            return b""

    def unread_bytes(self) -> int:
        return os.fstat(self._file.fileno()).st_size - self._file.tell()

    def seek_tail(self, lines: int) -> None:
        """Go to the start of the last `lines` whole lines."""
        descriptor = self._file.fileno()
        end = os.fstat(descriptor).st_size
        wanted = lines + 1
        while end:
            start = max(0, end - CHUNK_BYTES)
            block = os.pread(descriptor, end - start, start)
            found = block.count(b"\n")
            if found >= wanted:
                self._file.seek(start + len(block.rsplit(b"\n", wanted)[0]) + 1)
                return
            wanted, end = wanted - found, start

    def began_ns(self) -> int | None:
        """The time of the first line."""
        position = self._file.tell()
        try:
            self._file.seek(0)
            entry = parse_line(self._file.readline(MAX_LINE_BYTES).removesuffix(b"\n"))
            self._file.seek(position)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            return None
        return entry.unix_ns if entry else None

    def replaced(self, path: Path) -> bool:
        """Whether `path` now names another file."""
        try:
            return not os.path.samestat(os.fstat(self._file.fileno()), path.stat())
        except FileNotFoundError:
            return False

    def rewind_if_truncated(self) -> None:
        """An outside tool may rotate by copying and truncating."""
        if not self._compressed and self.unread_bytes() < 0:
            self._file.seek(0)

    def has_writer(self) -> bool:
        """Whether any process has the file open to write, which is when the kernel refuses a read lease."""
        descriptor = self._file.fileno()
        try:
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # A broken lease's SIGIO would kill us.
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError:  # Also where there are no leases: then the caller's patience decides.
            return True
        return False

    def successor(self, path: Path) -> "LogFile":
        """Open the file that was written next, which for a slow reader is not the live one.

        Files are told apart by their first lines: names and inodes both change under a reader.
        """
        best = LogFile(path)  # Before the listing, so that a rotation between the two hides nothing.
        ours, best_ns = self.began_ns(), best.began_ns()
        for rotated in rotated_files(path) if ours is not None else ():
            if (other := _open_rotated(rotated)) is None:
                continue
            began = other.began_ns()
            if ours is not None and began and ours < began and (best_ns is None or began < best_ns):
                best, other, best_ns = other, best, began
            other.close()
        return best


def _open_rotated(path: Path) -> LogFile | None:
    if not path.name.endswith(UNFINISHED):
        for candidate in (path, path.with_name(path.name + COMPRESSED)):
            with contextlib.suppress(FileNotFoundError):
                return LogFile(candidate)
    return None
