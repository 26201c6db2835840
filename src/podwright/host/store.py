"""podwright's own files of state. These calls block: use `in_thread`.

Each file is a JSON object for root alone. Its `version` says how to read it, and the other keys are the fields of
one type. Every later release must open it, so a new format needs a fixture in tests/fixtures/formats.
"""

import json
import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from podwright.host.files import BadStateError, set_aside, write_atomic

log = logging.getLogger(__name__)

T = TypeVar("T")
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)  # What odd JSON does to its reader.


class Format(msgspec.Struct, Generic[T], frozen=True):
    content: type[T]  # A msgspec Struct or a dataclass. Fields of type bytes are stored as base64.
    version: int = 1  # The one that is written. Earlier ones are read too, so new fields need defaults.
    directory_mode: int | None = 0o700  # For a directory that is missing. None: the write fails instead.
    check: Callable[[T], object] | None = None  # Raises one of MALFORMED for content that the type lets through.

    def write(self, path: Path, content: T, *, sync: bool = True) -> None:
        """Replace the file in one step. With `sync` the new content also survives a power cut."""
        if self.directory_mode is not None:
            path.parent.mkdir(mode=self.directory_mode, parents=True, exist_ok=True)
        write_atomic(path, json.dumps({"version": self.version, **msgspec.to_builtins(content)}).encode(), sync=sync)

    def read(self, path: Path) -> T | None:
        """None if there is no such file. Raises BadStateError if it is damaged, or from a later release."""
        try:
            stored = json.loads(path.read_bytes(), parse_float=_finite, parse_constant=_finite)
            version = stored.get("version") if isinstance(stored, dict) else None
            if not isinstance(version, int) or not 1 <= version <= self.version:
                cause = f"has format version {version!r:.40}; this podwright reads up to {self.version}"
                raise BadStateError(f"{path} {cause}")
            content = msgspec.convert(stored, self.content)
            if self.check:
                self.check(content)
        except FileNotFoundError:
            return None
        except MALFORMED as error:
            raise BadStateError(f"{path} is damaged: {error}") from error
        return content

    def read_or_warn(self, path: Path, consequence: str) -> T | None:
        """For what can be found out again. A file that cannot be used counts as absent."""
        try:
            return self.read(path)
        except (BadStateError, OSError) as error:
            log.warning("%s; %s", error, consequence)
            return None

    def read_or_set_aside(self, path: Path, consequence: str) -> T | None:
        """A damaged file is kept under another name, and counts as absent."""
        try:
            return self.read(path)
        except BadStateError as error:
            log.warning("%s; it is kept as %s, and %s", error, set_aside(path).name, consequence)
            return None


def _finite(text: str) -> float:
    """Python reads NaN and 1e999, which no reader expects and no writer of JSON could pass on."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number
