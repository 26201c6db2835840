"""hostPath: a path of the node, checked against its type and otherwise left as it is."""

import stat
from pathlib import Path

from podwright.model.objects import Obj
from podwright.volumes.base import Ready, VolumeError, quoted
from podwright.volumes.mounter import Mounter

PLUGIN = "kubernetes.io/host-path"

_TYPES = {
    "Directory": (stat.S_IFDIR, "directory"),
    "DirectoryOrCreate": (stat.S_IFDIR, "directory"),
    "File": (stat.S_IFREG, "file"),
    "FileOrCreate": (stat.S_IFREG, "file"),
    "Socket": (stat.S_IFSOCK, "socket file"),
    "CharDevice": (stat.S_IFCHR, "character device"),
    "BlockDevice": (stat.S_IFBLK, "block device"),
}


def node_path(text: str) -> Path:
    path = Path("/", text)
    if not text or "\0" in text or ".." in path.parts:
        raise VolumeError(f"invalid path {quoted(text)}: it must not be empty or contain '..'")
    return path


async def set_up_host_path(mounter: Mounter, name: str, source: Obj, *, read_only: bool = False) -> Ready:
    path = node_path(source.get("path", ""))
    if kind := source.get("type"):
        if kind not in _TYPES:
            raise VolumeError(f"unknown hostPath type {quoted(kind)}", f"Use one of {', '.join(_TYPES)}.")
        wanted, noun = _TYPES[kind]
        mode = await mounter.mode_of(path)
        if mode is None and kind.endswith("OrCreate"):
            await mounter.make_host_path(path, directory=wanted == stat.S_IFDIR)
        elif mode is None or stat.S_IFMT(mode) != wanted:
            raise VolumeError(
                f"hostPath type check failed: {path} is not a {noun}",
                f"Put a {noun} there on the node, or change the volume's type.",
            )
    return Ready(path, name, PLUGIN, read_only=read_only, foreign=True)
