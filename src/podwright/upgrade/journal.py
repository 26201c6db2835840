"""Changing several files so that a kill at any point loses nothing.

An entry that holds every file's old and new bytes is stored before the first of them is touched, and is marked
settled only once the kubelet has proved healthy. Undoing an entry is safe to repeat from any point.
"""

import contextlib
import fcntl
import glob
import os
import posixpath
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from podwright.host.files import BadStateError, sync_directory, write_atomic
from podwright.host.store import Format
from podwright.upgrade.draft import Change
from podwright.upgrade.root import NodeRoot, UpgradeError

_DIRECTORY = "/var/lib/podwright"
_NEW_FILE_MODE = 0o644


@dataclass(frozen=True)
class SavedFile:
    change: Change
    mode: int
    owner: tuple[int, int] | None


@dataclass(frozen=True)
class Entry:
    number: int
    title: str
    files: Sequence[SavedFile]
    new_directories: Sequence[str]
    settled: bool  # False while the files are being changed or restored.

    @property
    def changes(self) -> list[Change]:
        return [saved.change for saved in self.files]


_Id = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


class _StoredFile(msgspec.Struct):
    path: str
    before: bytes | None
    after: bytes | None
    mode: Annotated[int, msgspec.Meta(ge=0, le=0o7777)]
    owner: tuple[_Id, _Id] | None


class _StoredEntry(msgspec.Struct, rename="camel"):
    title: str
    settled: bool
    files: list[_StoredFile]
    new_directories: list[str]


def _check_paths(entry: _StoredEntry) -> None:
    for path in (*(file.path for file in entry.files), *entry.new_directories):
        if not path.startswith("/") or b"\0" in os.fsencode(path):
            raise ValueError(f"{path[:80]!r} is not an absolute path")


FORMAT = Format(_StoredEntry, check=_check_paths)


class Journal:
    """A stack of entries. Each command that changes files has one of its own `name`."""

    def __init__(self, root: NodeRoot, name: str) -> None:
        self.root = root
        self._directory = root.locate(f"{_DIRECTORY}/{name}")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self._directory.parent.mkdir(parents=True, exist_ok=True)
        self._directory.mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(self._directory, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UpgradeError("another podwright is changing this node's files. Wait for it.") from None
            for leftover in self._directory.glob(".*.tmp"):
                leftover.unlink()
            yield
        finally:
            os.close(descriptor)

    def latest(self) -> Entry | None:
        numbers = [int(path.stem) for path in self._directory.glob("*.json") if path.stem.isdecimal()]
        if not numbers:
            return None
        try:
            stored = FORMAT.read(self._path(max(numbers)))
        except BadStateError as error:
            raise BadStateError(f"{error}. Move it away to go on without it.") from None
        if stored is None:
            return None
        files = [SavedFile(Change(each.path, each.before, each.after), each.mode, each.owner) for each in stored.files]
        return Entry(max(numbers), stored.title, files, stored.new_directories, stored.settled)

    def begin(self, title: str, changes: Sequence[Change]) -> Entry:
        files, directories = [], set()
        for change in changes:
            if self.root.read(change.path) != change.before:
                raise UpgradeError(f"{change.path} changed while the plan was made. Run the command again.")
            if change.before is None:
                files.append(SavedFile(change, _NEW_FILE_MODE, None))
            else:
                status = self.root.locate(change.path).stat()
                files.append(SavedFile(change, stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid)))
            directory = change.path
            while not self.root.locate(directory := posixpath.dirname(directory)).exists():
                directories.add(directory)
        latest = self.latest()
        entry = Entry(latest.number + 1 if latest else 1, title, files, sorted(directories), settled=False)
        self.mark(entry, settled=False)
        for directory_to_sync in self._directory.parents[:2]:
            sync_directory(directory_to_sync)
        return entry

    def mark(self, entry: Entry, *, settled: bool) -> None:
        files = [
            _StoredFile(each.change.path, each.change.before, each.change.after, each.mode, each.owner)
            for each in entry.files
        ]
        FORMAT.write(self._path(entry.number), _StoredEntry(entry.title, settled, files, list(entry.new_directories)))

    def write_new(self, entry: Entry) -> None:
        for directory in entry.new_directories:
            self.root.locate(directory).mkdir(exist_ok=True)
            sync_directory(self.root.locate(directory).parent)
        for saved in entry.files:
            self._put(saved, saved.change.after)

    def edited_since(self, entry: Entry) -> list[str]:
        return [
            change.path
            for change in entry.changes
            if self.root.read(change.path) not in (change.before, change.after, None)
        ]

    def write_old(self, entry: Entry) -> None:
        for saved in reversed(entry.files):
            self._put(saved, saved.change.before)
        for directory in reversed(entry.new_directories):
            with contextlib.suppress(OSError):  # Someone has put a file of their own in it.
                self.root.locate(directory).rmdir()

    def forget(self, entry: Entry) -> None:
        self._path(entry.number).unlink()
        sync_directory(self._directory)

    def _path(self, number: int) -> Path:
        return self._directory / f"{number}.json"

    def _put(self, saved: SavedFile, data: bytes | None) -> None:
        path = self.root.locate(saved.change.path)
        for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.tmp"):
            leftover.unlink()
        if self.root.read(saved.change.path) != data:
            if data is None:
                path.unlink()
                sync_directory(path.parent)
            else:
                write_atomic(path, data, mode=saved.mode)
        if data is not None and saved.owner and os.geteuid() == 0:
            status = path.stat()
            if (status.st_uid, status.st_gid) != saved.owner:
                os.chown(path, *saved.owner)
