"""Container images made from local files, for hosts that reach no registry.

The result is a `docker save` archive with one layer. Equal inputs give equal bytes, and so an equal image ID.
"""

import hashlib
import io
import json
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from podwright.host.architecture import architecture
from podwright.model.errors import PodwrightError

_PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Symlink:
    target: str


@dataclass(frozen=True)
class Directory:
    mode: int = 0o755


Entry = Path | bytes | Symlink | Directory
"""A local file to copy with its permissions, the content of a plain file, a link or a directory."""


def write_image(
    path: Path,
    name: str,
    files: Mapping[str, Entry],
    entrypoint: Sequence[str] = (),
    user: str = "",
    *,
    cmd: Sequence[str] = (),
    env: Sequence[str] = (),
    working_dir: str = "",
) -> str:
    """Write the image `name` (with its tag) to `path`, and return its ID. `files` is keyed by image path."""
    with tempfile.TemporaryFile() as layer:
        _write_layer(layer, files)
        layer_size = layer.tell()
        layer.seek(0)
        layer_digest = hashlib.file_digest(layer, "sha256").hexdigest()
        layer.seek(0)
        settings = {
            "Entrypoint": list(entrypoint),
            "Cmd": list(cmd),
            "Env": [_PATH, *env],
            "User": user,
            "WorkingDir": working_dir,
        }
        config = {
            "architecture": architecture(),
            "os": "linux",
            "created": "1970-01-01T00:00:00Z",
            "config": {key: value for key, value in settings.items() if value},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer_digest}"]},
        }
        config_json = json.dumps(config).encode()
        image_id = hashlib.sha256(config_json).hexdigest()
        config_name, layer_name = f"{image_id}.json", f"{layer_digest}/layer.tar"
        manifest = [{"Config": config_name, "RepoTags": [name], "Layers": [layer_name]}]
        with tarfile.open(path, "w") as archive:
            _add(archive, "manifest.json", json.dumps(manifest).encode())
            _add(archive, config_name, config_json)
            member = tarfile.TarInfo(layer_name)
            member.size = layer_size
            archive.addfile(member, layer)
    return f"sha256:{image_id}"


def with_libraries(binary: Path, destination: str) -> dict[str, Entry]:
    """The entries that let a trusted local `binary` run as `destination`: itself, loader and libraries."""
    try:
        # A static binary makes ldd fail, with nothing to list.
        listing = subprocess.run(["ldd", binary], capture_output=True, text=True, check=False).stdout
    except FileNotFoundError as error:
        raise PodwrightError(f"cannot list the libraries of {binary}: install ldd.") from error
    if missing := re.findall(r"(\S+) => not found", listing):
        raise PodwrightError(f"{binary} needs {', '.join(missing)}, which is not installed. Install it.")
    files: dict[str, Entry] = {destination: binary}
    for soname, location in re.findall(r"^\s*(?:(\S+) => )?(/.*) \(0x", listing, re.MULTILINE):
        # The image has no loader cache and the binary has moved, but every loader searches /lib.
        files[str(PurePosixPath("/lib", soname)) if soname else location] = Path(location)
    if loader := _loader_of(binary):  # ldd does not list it for a binary that needs no library.
        files[loader] = Path(loader)
    return files


def _loader_of(binary: Path) -> str | None:
    """Linkers put the loader's path right after an ELF file's headers."""
    with binary.open("rb") as file:
        match = re.search(rb"(/lib[\w/.-]*/ld-[\w.-]+)\0", file.read(4096))
    return match[1].decode() if match else None


def busybox_files(binary: Path) -> dict[str, Entry]:
    """A root with every applet of a local busybox in /bin, the users root and nobody, and /tmp."""
    applets = subprocess.run([binary, "--list"], capture_output=True, text=True, check=True).stdout.split()
    return {
        **{f"/bin/{applet}": Symlink("busybox") for applet in applets},
        **with_libraries(binary, "/bin/busybox"),
        "/etc/passwd": b"root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n",
        "/etc/group": b"root:x:0:\nnogroup:x:65534:\n",
        "/root": Directory(0o700),
        "/tmp": Directory(0o1777),
    }


def _write_layer(out: IO[bytes], files: Mapping[str, Entry]) -> None:
    entries = {PurePosixPath(name.lstrip("/")): entry for name, entry in files.items()}
    for name in list(entries):
        for parent in name.parents[:-1]:
            entries.setdefault(parent, Directory())
    with tarfile.open(fileobj=out, mode="w") as layer:
        for name in sorted(entries):
            _add(layer, str(name), entries[name])


def _add(archive: tarfile.TarFile, name: str, entry: Entry) -> None:
    member = tarfile.TarInfo(name)
    match entry:
        case bytes():
            member.size = len(entry)
            archive.addfile(member, io.BytesIO(entry))
        case Symlink(target):
            member.type, member.linkname, member.mode = tarfile.SYMTYPE, target, 0o777
            archive.addfile(member)
        case Directory(mode):
            member.type, member.mode = tarfile.DIRTYPE, mode
            archive.addfile(member)
        case Path():
            try:
                source = entry.open("rb")
            except OSError as error:
                raise PodwrightError(f"cannot copy {entry} into an image: {error.strerror}.") from error
            with source:
                status = entry.stat()
                member.size, member.mode = status.st_size, status.st_mode & 0o7777
                archive.addfile(member, source)
