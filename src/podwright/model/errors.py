"""Errors that cross layers. Code branches on the type, never on the text."""

import contextlib
import errno
import os
from collections.abc import Iterator

from podwright.model.reasons import Reason

_REMEDIES = {
    errno.ENOSPC: "Free some space or inodes on that filesystem.",
    errno.EDQUOT: "Free some space on that filesystem, or raise its quota.",
    errno.EROFS: "See the kernel's log for why, and mount that filesystem for writing.",
}


class PodwrightError(Exception):
    """A failure whose message is fit for an operator: the thing, the cause and the remedy."""


class ConfigError(PodwrightError):
    """A flag, setting or file that the node cannot start with."""


class UnavailableError(PodwrightError):
    """The runtime or the API server cannot answer now. It says nothing about the thing asked for."""


class BlockedError(PodwrightError):
    """One step of one pod cannot be done now, and is tried again.

    `reason` is upstream's word for it, such as FailedMount: it goes into Events and waiting states.
    """

    def __init__(self, reason: Reason, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.remedy = remedy
        self.image = ""  # Of a volume, if it is that image which cannot be pulled, and not the container's own.


def describe(error: BaseException) -> str:
    """The error's message. That of an OSError names the path, the cause and, for a full disk, the remedy."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    path = error.filename2 or error.filename  # Of a link or a rename, the second path is the one written.
    message = f"{path}: {error.strerror}" if path else error.strerror
    return f"{message}. {_REMEDIES[error.errno]}" if error.errno in _REMEDIES else message


@contextlib.contextmanager
def naming(path: os.PathLike[str]) -> Iterator[None]:
    """Put this path in any OSError of the block. A failed write to an open file names none by itself."""
    try:
        yield
    except OSError as error:
        error.filename, error.filename2 = os.fspath(path), None
        raise
