"""hostPath: a path of the node, checked against its type and otherwise left as it is."""

import stat
from pathlib import Path

from podwright.volumes.base import VolumeError, quoted
from podwright.volumes.plugin import MountedVolume, Plugin, VolumeSpec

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


class HostPaths(Plugin):
    async def set_up(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume:
        path = node_path(spec.source.get("path", ""))
        if kind := spec.source.get("type"):
            if kind not in _TYPES:
                raise VolumeError(f"unknown hostPath type {quoted(kind)}", f"Use one of {', '.join(_TYPES)}.")
            wanted, noun = _TYPES[kind]
            mode = await self.host.mounter.mode_of(path)
            if mode is None and kind.endswith("OrCreate"):
                await self.host.mounter.make_host_path(path, directory=wanted == stat.S_IFDIR)
            elif mode is None or stat.S_IFMT(mode) != wanted:
                raise VolumeError(
                    f"hostPath type check failed: {path} is not a {noun}",
                    f"Put a {noun} there on the node, or change the volume's type.",
                )
        return MountedVolume(spec, path, read_only=spec.read_only, may_hang=True)
