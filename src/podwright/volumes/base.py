"""Errors, names and directories that all volume code shares."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import cast

import msgspec

from podwright.model.api_types.storage import PersistentVolumeSpec
from podwright.model.errors import PodwrightError
from podwright.model.objects import Obj
from podwright.model.pod import Pod

RETRY_S = 10.0  # Before another try at updating a usable volume, while the API server or a driver is away.


class VolumeError(PodwrightError):
    """`step` is upstream's name for the operation, which opens the Event's message."""

    def __init__(self, message: str, remedy: str = "", *, step: str = "MountVolume.SetUp") -> None:
        super().__init__(message)
        self.remedy = remedy
        self.step = step


class Claim(msgspec.Struct, frozen=True, omit_defaults=True):
    """A pod's claim, and the PersistentVolume that it is bound to."""

    name: str  # Empty for a cloud volume in a pod's spec, which a CSI driver gets as if it had a claim.
    volume: str
    spec: Obj  # The PersistentVolume's. Read into a TypedDict, it would lose the fields that are not listed.
    read_only: bool
    group: int | None = None  # From the PersistentVolume's annotation. The pod's containers are put in it.

    @property
    def settings(self) -> PersistentVolumeSpec:
        return cast(PersistentVolumeSpec, self.spec)

    @property
    def block(self) -> bool:
        return self.settings.get("volumeMode") == "Block"


class Locks:
    """A lock for each name, which exists only while a task holds it or waits for it."""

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


def mounts_on_the_node(pod: Pod) -> bool:
    """Whether its containers may mount something over their volumes, which could then hang like any filesystem."""
    mounts = (mount for each in pod.all_containers for mount in each.raw.get("volumeMounts") or ())
    return any(mount.get("mountPropagation") == "Bidirectional" for mount in mounts)


def fs_group(pod: Pod) -> int | None:
    return pod.security_context.get("fsGroup")
