"""Finding and reading manifest files. These calls block."""

import fcntl
import os
import signal
import stat
import time
from pathlib import Path

import msgspec

from podwright.manifests.precedence import is_backup
from podwright.manifests.problems import Problem
from podwright.model.documents.events import MAX_BYTES

WRITING_S = 5.0  # A file that is open for writing but has been still for this long counts as whole.
_NEW_FILE_S = 1.0


class StillWrittenError(Exception):
    """The file may be half written."""

    def __init__(self, still_for_s: float) -> None:
        self.still_for_s = still_for_s


class Listing(msgspec.Struct):
    files: list[Path] = msgspec.field(default_factory=list)
    problems: list[Problem] = msgspec.field(default_factory=list)
    directories: list[Path] = msgspec.field(default_factory=list)  # Those below the path that were searched too.


def list_manifests(path: Path) -> Listing:
    """A directory's manifest files, or any other path itself. Raises OSError."""
    try:
        names = {name for name in os.listdir(path) if not name.startswith(".")}
    except NotADirectoryError:
        path.stat()  # It may be a parent that is not a directory.
        return Listing([path])
    listing = Listing()
    for name in sorted(names):
        file = path / name
        if is_backup(name, names):
            listing.problems.append(backup_problem(file))
        elif os.path.isdir(file):
            remedy = "move its manifests up one level"
            listing.problems.append(Problem("warning", str(file), "is a subdirectory and is ignored", remedy))
        else:
            listing.files.append(file)
    return listing


def backup_problem(file: Path) -> Problem:
    remedy = "move it away, or give it a name that ends in .yaml if it should run"
    return Problem("warning", str(file), "is ignored as a backup or editor file", remedy)


def read_whole(file: Path) -> bytes:
    """The content of a regular file that nobody is writing, cut just past the size limit.

    Raises OSError or StillWrittenError. Half a manifest is often a valid one, so content cannot tell.
    """
    if not stat.S_ISREG(file.stat().st_mode):  # Opening a pipe or a device can block or have effects.
        raise OSError(0, "Not a regular file")
    with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb") as stream:
        has_writer = not _keep_writers_out(stream.fileno())
        data = stream.read(MAX_BYTES + 1)
        still_for_s = abs(time.time() - os.fstat(stream.fileno()).st_mtime)
    # A new file exists a moment before its creator counts as a writer.
    if (has_writer and still_for_s < WRITING_S) or (not data and still_for_s < _NEW_FILE_S):
        raise StillWrittenError(still_for_s)
    return data


def _keep_writers_out(descriptor: int) -> bool:
    """Take a read lease, which ends with the descriptor. The kernel refuses one while there is a writer."""
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # A waiting writer would send a fatal SIGIO.
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Another user's file, or a file system without leases: nothing is known.
    return True


def unreadable(path: Path, error: OSError) -> Problem:
    remedy = "check the path" if isinstance(error, FileNotFoundError) else "check its type and permissions"
    return Problem("error", str(path), f"cannot be read: {(error.strerror or str(error)).lower()}", remedy)
