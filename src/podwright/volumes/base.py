"""What every type of volume shares: its result, its failure and its directories."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from podwright.model.errors import PodwrightError
from podwright.model.objects import Obj, dig
from podwright.model.pod import Pod

if TYPE_CHECKING:
    from podwright.volumes.csi.publication import Publication

RETRY_S = 10.0  # For a refresh that failed while the volume stays usable.


class VolumeError(PodwrightError):
    """`step` is upstream's name for the operation, which opens the Event's message."""

    def __init__(self, message: str, remedy: str = "", *, step: str = "MountVolume.SetUp") -> None:
        super().__init__(message)
        self.remedy = remedy
        self.step = step


@dataclass(frozen=True)
class Claim:
    """A pod's claim, and the PersistentVolume that it is bound to."""

    name: str
    volume: str
    spec: Obj  # The PersistentVolume's.
    read_only: bool

    @property
    def block(self) -> bool:
        return self.spec.get("volumeMode") == "Block"


@dataclass(frozen=True)
class Ready:
    """A volume that containers may use."""

    path: Path
    name: str  # On disk: the PersistentVolume's, else the one in the pod.
    plugin: str
    read_only: bool = False
    relabel: bool = False  # Whether the runtime may change its SELinux labels.
    foreign: bool = False  # On a filesystem that is not ours, and so may hang.
    mount_point: Path | None = None  # While this is not mounted, `path` is not the volume.
    block: bool = False
    claim: str = ""
    csi: "Publication | None" = None
    renew_at: float | None = None  # Unix seconds.
    content: bytes = b""  # A digest of the projected files.


class Locks:
    """A lock for each name, kept only while it is wanted."""

    def __init__(self) -> None:
        self._locks: dict[str, tuple[asyncio.Lock, int]] = {}

    @contextlib.asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        lock, users = self._locks.get(name) or (asyncio.Lock(), 0)
        self._locks[name] = (lock, users + 1)
        try:
            async with lock:
                yield
        finally:
            if (users := self._locks.pop(name)[1]) > 1:
                self._locks[name] = (lock, users - 1)


def quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def file_name(name: str) -> str:
    """A name that is to be one part of a path. The API server refuses bad ones first; this does not rely on it."""
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise VolumeError(f"{quoted(name)} cannot be the name of a directory")
    return name


def make_directory(path: Path, mode: int = 0o750) -> None:
    """Make it and its missing parents with exactly this mode, whatever the umask."""
    try:
        path.mkdir(mode)
    except FileExistsError:
        return
    except FileNotFoundError:
        make_directory(path.parent, mode)
        make_directory(path, mode)
    else:
        path.chmod(mode)


def entries(directory: Path) -> list[Path]:
    """What is in a directory that may be missing. No entry is looked at, as one may be a dead mount."""
    try:
        return [directory / name for name in sorted(os.listdir(directory))]
    except (FileNotFoundError, NotADirectoryError):
        return []


def remove_if_empty(*directories: Path) -> None:
    for directory in directories:
        with contextlib.suppress(OSError):
            directory.rmdir()


def fs_group(pod: Pod) -> int | None:
    group: int | None = dig(pod.spec, "securityContext", "fsGroup")
    return group
