"""Finding and reading the manifests that a user names. These calls block."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from podwright.manifests.manifest import Manifest, Reading
from podwright.manifests.precedence import EXTENSIONS, choose, is_backup
from podwright.manifests.problems import Problem
from podwright.model.documents.events import MAX_BYTES
from podwright.sources.local_files import Listing, backup_problem, list_manifests, unreadable
from podwright.workloads.reading import STDIN, read_workloads, skipped_problem

_OPENING = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|(?:#|%YAML)[^\n]*+|---)*+"
    rb"(?:\{|[\"']?(?:apiVersion|kind|metadata|spec|items|data|binaryData|stringData|type|immutable)[\"']? *:)"
)
_OPENING_BYTES = 16 * 1024


@dataclass(frozen=True)
class Finder:
    """How paths are searched and read."""

    recursive: bool = False
    namespace: str = ""

    def read(self, name: str, data: bytes) -> Reading:
        return read_workloads(data, name, self.namespace)

    def list(self, path: Path) -> Listing:
        """A directory's manifest files, or any other path itself. Raises OSError."""
        if not path.is_dir():
            return list_manifests(path)
        listing, pending, visited = Listing(), [path], {path.resolve()}
        for directory in pending:
            names = {name for name in os.listdir(directory) if not name.startswith(".")}
            for file in (directory / name for name in sorted(names)):
                if is_backup(file.name, names):
                    listing.problems.append(backup_problem(file))
                elif not os.path.isdir(file):
                    listing.files += [file] if _is_manifest(file) else []
                elif not self.recursive:
                    if any(os.path.splitext(name)[1] in EXTENSIONS for name in _names_in(file)):
                        listing.problems.append(Problem("warning", str(file), "is a subdirectory", "add -R to read it"))
                elif file.resolve() not in visited:
                    visited.add(file.resolve())
                    pending.append(file)
        listing.directories = pending[1:]
        return listing


@dataclass
class Found:
    manifests: list[Manifest] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    once: dict[Path, Reading] = field(default_factory=dict)  # What standard input and pipes gave.

    @property
    def failed(self) -> bool:
        return any(problem.severity == "error" for problem in self.problems)


def read_paths(
    paths: Sequence[Path], list_files: Callable[[Path], Listing], read: Callable[[str, bytes], Reading]
) -> Found:
    """The objects that count, and all problems. An earlier path wins over a later one."""
    found = Found()
    groups: list[list[Manifest]] = []
    readings: dict[Path, Reading] = {}
    for path in paths:
        groups.append([])
        for file in _files(path, list_files, found.problems):
            if file in readings:
                continue
            try:
                reading = readings[file] = read(str(file), _content(file, named=file == path))
            except OSError as error:
                found.problems.append(unreadable(file, error))
                continue
            if str(file) == STDIN or not file.is_file():
                found.once[file] = reading
            groups[-1] += reading.manifests
            found.problems += reading.problems
    found.manifests, duplicates = choose(groups)
    found.problems += duplicates + skipped_problem(readings.values(), " ".join(map(str, paths)))
    return found


def _files(path: Path, list_files: Callable[[Path], Listing], problems: list[Problem]) -> list[Path]:
    if str(path) == STDIN:
        return [path]
    try:
        listing = list_files(path)
    except OSError as error:
        problems.append(unreadable(Path(error.filename or path), error))
        return []
    problems += listing.problems
    if not listing.files:
        problems.append(Problem("warning", str(path), "holds no manifest files", "check the path"))
    return listing.files


def _content(file: Path, *, named: bool) -> bytes:
    """A pipe is read only if the user named it."""
    if str(file) == STDIN:
        return sys.stdin.buffer.read(MAX_BYTES + 1)
    if not named and file.exists() and not file.is_file():
        raise OSError(0, "Not a regular file")
    with file.open("rb") as stream:
        return stream.read(MAX_BYTES + 1)


def _is_manifest(file: Path) -> bool:
    """A file with another ending counts if it begins as a manifest does, which a README or a script does not."""
    if file.suffix.lower() in EXTENSIONS:
        return True
    if not os.path.isfile(file):
        return False
    try:
        with file.open("rb") as stream:
            return bool(_OPENING.match(stream.read(_OPENING_BYTES)))
    except OSError:
        return True  # Reading it then names the cause.


def _names_in(directory: Path) -> list[str]:
    return os.listdir(directory) if os.access(directory, os.R_OK) else []
