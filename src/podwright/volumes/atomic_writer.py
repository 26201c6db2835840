"""A set of files that changes in one step. These calls block.

    ..2025_01_31_08_00_00.123456789/key    the files
    ..data -> ..2025_01_31_08_00_00.123456789
    key -> ..data/key

Programs watch for the rename of `..data`. Nothing is synced: after a power cut the files are compared
and written again.
"""

import contextlib
import logging
import os
import random
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from podwright.host.trees import give_to_group, remove_tree
from podwright.model.errors import naming
from podwright.volumes.base import VolumeError, make_directory, quoted

log = logging.getLogger(__name__)

DATA = "..data"
MOST_DEPTH = 64
MOST_PATH_BYTES = 4096
_MOST_NAME_BYTES = 255


class File(NamedTuple):
    data: bytes
    mode: int
    owner: int | None = None


def clean_path(path: str) -> str:
    """The path in its shortest form. Refuses one that could leave the volume or clash with its layout."""
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if not parts or path.startswith("/") or "\0" in path:
        problem = "it must be a relative path"
    elif ".." in parts or parts[0].startswith(".."):
        problem = "it must not contain '..' or start with '..'"
    elif len(path.encode()) > MOST_PATH_BYTES or len(parts) > MOST_DEPTH:
        problem = f"it must be at most {MOST_PATH_BYTES} bytes long and {MOST_DEPTH} names deep"
    elif any(len(part.encode()) > _MOST_NAME_BYTES for part in parts):
        problem = f"each name in it must be at most {_MOST_NAME_BYTES} bytes long"
    else:
        return "/".join(parts)
    raise VolumeError(f"invalid path {quoted(path[:200])}: {problem}", "Change the key or the item's path.")


def is_populated(volume: Path) -> bool:
    return (volume / DATA).is_dir()


def write_files(volume: Path, files: Mapping[str, File], group: int | None) -> None:
    """Make the volume hold exactly `files`, keyed by clean paths. It also finishes a write that was cut short."""
    if not (is_populated(volume) and _holds(volume / DATA, files)):
        _swap_in(volume, files, group)
    current = os.readlink(volume / DATA)
    visible = {path.partition("/")[0] for path in files}
    for name in os.listdir(volume):
        if name in visible:
            visible.remove(name)
        elif name not in (DATA, current) and (name.startswith("..") or (volume / name).is_symlink()):
            remove_tree(volume / name)
    for name in visible:
        (volume / name).symlink_to(f"{DATA}/{name}")


def _holds(directory: Path, files: Mapping[str, File]) -> bool:
    found = {os.path.join(parent, name) for parent, _, names in os.walk(directory) for name in names}
    return found == {f"{directory}/{path}" for path in files} and all(
        (directory / path).read_bytes() == file.data for path, file in files.items()
    )


def _swap_in(volume: Path, files: Mapping[str, File], group: int | None) -> None:
    fresh = volume / f"{time.strftime('..%Y_%m_%d_%H_%M_%S', time.gmtime())}.{random.getrandbits(32)}"
    link = volume / "..data_tmp"
    try:
        make_directory(fresh, 0o755)
        for path, file in files.items():
            if "/" in path:
                make_directory((fresh / path).parent, 0o755)
            descriptor = os.open(fresh / path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with naming(fresh / path), open(descriptor, "wb") as opened:
                opened.write(file.data)
                if file.owner is not None:
                    os.fchown(descriptor, file.owner, -1)
                os.fchmod(descriptor, file.mode & 0o777)
        if group is not None and (refusals := give_to_group(fresh, group, read_only=True)):
            log.warning("fsGroup was applied to only a part of %s: %s", volume, refusals)
        link.unlink(missing_ok=True)
        link.symlink_to(fresh.name)
        link.replace(volume / DATA)
    except OSError:
        with contextlib.suppress(OSError):
            remove_tree(fresh)
        raise
