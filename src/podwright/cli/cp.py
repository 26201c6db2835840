"""podwright cp: copy files into or out of a container, through the container's own tar."""

import argparse
import os
import posixpath
import shutil
import sys
import tarfile
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from podwright.cli.exec import command_target, run_command_in_pod
from podwright.cli.local import local_parser
from podwright.model.errors import PodwrightError, describe
from podwright.model.text import printable
from podwright.streams.exec_client import Ends

_SPOOL = "/var/tmp"  # /tmp may be in memory.
_MAX_ERROR_BYTES = 4096


def main(argv: Sequence[str]) -> int:
    parser = local_parser(
        "cp",
        "Copy a file or a directory between this machine and a container, which must have tar. Into a directory that "
        "exists, it is copied under its own name. Links and devices are not copied out of a container.",
        pod=False,
    )
    parser.add_argument("source", help="a path, or POD:PATH")
    parser.add_argument("destination", help="POD:PATH, or a path")
    parser.add_argument("-c", "--container", help="default: the pod's default container, else its first")
    options = parser.parse_args(argv)
    source, destination = (_remote(text) for text in (options.source, options.destination))
    if bool(source) == bool(destination):
        parser.error("exactly one side must be POD:PATH. Begin a local path that holds a colon with ./")
    try:
        with tempfile.TemporaryFile(dir=_SPOOL) as archive:
            if source:
                options.pod, path = source
                _copy_out(options, path, Path(options.destination), archive)
            elif destination:
                options.pod, path = destination
                _copy_in(options, Path(options.source), path, archive)
    except (OSError, tarfile.TarError) as error:
        raise PodwrightError(f"cannot copy: {describe(error)}") from None
    return 0


def _remote(text: str) -> tuple[str, str] | None:
    pod, colon, path = text.partition(":")
    return (pod, posixpath.normpath(path)) if colon and pod and not text.startswith(("/", ".")) else None


def _copy_in(options: argparse.Namespace, source: Path, path: str, archive: IO[bytes]) -> None:
    directory, name = posixpath.split(path)
    if _run(options, ["test", "-d", path], may_fail=True) == 0:
        directory, name = path, os.path.basename(os.path.abspath(source))
    elif source.is_file():
        _refuse_missing_directory(options.destination)

    def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(fileobj=archive, mode="w") as packed:
        packed.add(source.resolve(strict=True), name or ".", filter=without_owner)
    archive.seek(0)
    _run(options, ["tar", "-xmf", "-", "-C", directory or "."], stdin=archive)


def _copy_out(options: argparse.Namespace, path: str, destination: Path, archive: IO[bytes]) -> None:
    directory, name = posixpath.split(path)
    _run(options, ["tar", "-cf", "-", "-C", directory or ".", f"./{name}"], stdout=archive)
    archive.seek(0)
    with tarfile.open(fileobj=archive, mode="r:") as packed:
        if (first := packed.next()) and not first.isdir() and not destination.is_dir():
            _refuse_missing_directory(options.destination)
    archive.seek(0)
    unpack(archive, name, destination / name if destination.is_dir() and name != ".." else destination)


def _refuse_missing_directory(destination: str) -> None:
    """For a file whose destination is no directory. As with cp, a final slash says that one was meant."""
    if destination.endswith(("/", "/.")):
        shown = printable(posixpath.normpath(destination))
        raise PodwrightError(f"cannot copy: {shown} is not a directory. Make it first, or name the file in full.")


def unpack(archive: IO[bytes], name: str, destination: Path) -> None:
    """The container wrote the archive, so only plain files and directories below `name` are taken from it."""
    with tarfile.open(fileobj=archive, mode="r:") as packed:
        for member in packed:
            inner = PurePosixPath(member.name)
            below = inner.relative_to(name or ".") if inner.is_relative_to(name or ".") else None
            if below is None or below.is_absolute() or ".." in below.parts:
                raise PodwrightError(f"the container's tar sent {printable(member.name)}, which was not asked for.")
            target = destination / below
            if member.isdir():
                target.mkdir(exist_ok=True)
            elif (member.isfile() or member.islnk()) and (content := _content(packed, member)):
                flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | (os.O_NOFOLLOW if below.parts else 0)
                with open(os.open(target, flags, member.mode & 0o777), "wb") as file:
                    shutil.copyfileobj(content, file)
            else:
                print(f"podwright: {printable(member.name)} is a link or a device, and is left out", file=sys.stderr)


def _content(packed: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes] | None:
    try:
        return packed.extractfile(member)
    except (KeyError, RecursionError):  # A hard link to nothing, or to itself.
        return None


def _run(
    options: argparse.Namespace,
    command: list[str],
    *,
    stdin: IO[bytes] | None = None,
    stdout: IO[bytes] | None = None,
    may_fail: bool = False,
) -> int:
    said = bytearray()

    async def read(file: IO[bytes]) -> AsyncIterator[bytes]:
        while data := file.read(65536):
            yield data

    async def complain(data: bytes) -> None:
        said.extend(data[: _MAX_ERROR_BYTES - len(said)])

    async def write(data: bytes) -> None:
        if stdout:
            stdout.write(data)

    path = command_target(options, command, stdin=stdin is not None)
    try:
        status = run_command_in_pod(
            options.socket, path, Ends(stdin=read(stdin) if stdin else None, stdout=write, stderr=complain)
        )
    except PodwrightError as error:
        if may_fail:
            return 1
        raise PodwrightError(f"cannot run tar in the container, and cp needs it: {error}") from None
    if status and not may_fail:
        raise PodwrightError(f"tar failed in the container: {printable(said.decode(errors='replace').strip())}")
    return status
