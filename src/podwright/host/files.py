"""Files that are whole or absent after a crash. These calls block: use `in_thread`."""

import contextlib
import os
import tempfile
from pathlib import Path

from podwright.model.errors import PodwrightError, naming


class BadStateError(PodwrightError):
    """A state file that cannot be used."""


def write_atomic(path: Path, data: bytes, *, mode: int = 0o600, sync: bool = True) -> None:
    """Replace the file in one step. With `sync` the new content also survives a power cut."""
    with naming(path):
        descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name[:200]}.", suffix=".tmp")
        try:
            with open(descriptor, "wb") as file:
                os.fchmod(descriptor, mode)
                file.write(data)
                if sync:
                    file.flush()
                    os.fsync(descriptor)
            os.replace(temporary, path)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(temporary)
            raise
    if sync:
        sync_directory(path.parent)


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def set_aside(path: Path) -> Path:
    """Keep a bad state file for inspection, out of the way. Returns its new path."""
    return path.replace(path.with_name(path.name + ".bad"))
