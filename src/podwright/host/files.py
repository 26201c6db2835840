"""State files that are whole or absent after a crash. These calls block: use `in_thread`."""

import contextlib
import json
import math
import os
import tempfile
from pathlib import Path

from podwright.model.errors import PodwrightError, naming
from podwright.model.objects import Obj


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


def write_state(path: Path, version: int, content: Obj, *, sync: bool = True) -> None:
    """Store one of our own formats: a JSON object, for root alone, whose `version` says how to read it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomic(path, json.dumps({"version": version, **content}).encode(), sync=sync)


def read_state(path: Path, newest_version: int) -> Obj | None:
    """What `write_state` stored, or None if there is no such file."""
    try:
        content = json.loads(path.read_bytes(), parse_float=_finite, parse_constant=_finite)
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError) as error:
        raise BadStateError(f"{path} is damaged: {error}") from error
    version = content.get("version") if isinstance(content, dict) else None
    if not isinstance(version, int) or not 1 <= version <= newest_version:
        raise BadStateError(f"{path} has format version {version!r:.40}; this podwright reads up to {newest_version}")
    return dict(content)


def _finite(text: str) -> float:
    """Python reads NaN and 1e999, which no reader expects and no writer of JSON could pass on."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number


def set_aside(path: Path) -> Path:
    """Keep a bad state file for inspection, out of the way. Returns its new path."""
    return path.replace(path.with_name(path.name + ".bad"))
