"""The mount table, and mount(2). These calls block and raise OSError.

A path on a filesystem that may be dead belongs in a subprocess; reading the table never touches one.
"""

import ctypes
import errno
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_PRIVATE = 0x40000
_MS_SHARED = 0x100000
_UMOUNT_NOFOLLOW = 8

StrPath = str | os.PathLike[str]

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mount.argtypes = (ctypes.c_char_p, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_char_p)


class Mount(NamedTuple):
    point: str
    device: str  # major:minor
    root: str  # The directory of the filesystem that appears at `point`.
    fs_type: str
    source: str
    options: str  # The mount's, then the filesystem's.
    id: int
    shared: bool  # Whether mounts made under it reach its peers in other namespaces, and theirs reach it.


def parse_mounts(table: bytes) -> list[Mount]:
    """The entries of a mountinfo file, in its order."""
    mounts = []
    for line in os.fsdecode(table).split("\n"):
        if line:
            own, _, filesystem = line.partition(" - ")
            id, _, device, root, point, options, *_ = own.split(" ")
            fs_type, source, fs_options = filesystem.split(" ", 2)
            point, root, source = _unescape(point), _unescape(root), _unescape(source)
            mounts.append(
                Mount(point, device, root, fs_type, source, f"{options},{fs_options}", int(id), " shared:" in own)
            )
    return mounts


def _unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field) if "\\" in field else field


def _table() -> bytes:
    with open("/proc/self/mountinfo", "rb") as file:
        return file.read()


def read_mounts() -> list[Mount]:
    return parse_mounts(_table())


def table_path(path: StrPath) -> str:
    """The path as the table spells it. Its last part is not looked at, as that may be a dead mount."""
    parent, name = os.path.split(os.path.abspath(path))
    return os.path.join(os.path.realpath(parent), name)


def mounts_below(path: StrPath) -> list[Mount]:
    """What is mounted at the path or anywhere under it."""
    top = table_path(path)
    if _is_absent(top):
        return []
    # A full node has a thousand entries: parse only those that can match.
    hint = re.split(rb"[ \t\n\\]", os.fsencode(top))[0]
    likely = parse_mounts(b"\n".join(line for line in _table().split(b"\n") if hint in line))
    return [mount for mount in likely if is_within(mount.point, top)]


def _is_absent(path: str) -> bool:
    """By its parent's entries, which cost far less to read than the table and do not touch a dead mount."""
    parent, name = os.path.split(path)
    try:
        return bool(name) and name not in os.listdir(parent)
    except OSError as error:
        return error.errno == errno.ENOENT


def mount_at(path: StrPath) -> Mount | None:
    top = table_path(path)
    return next((mount for mount in reversed(mounts_below(path)) if mount.point == top), None)


def is_mounted(path: StrPath, *, may_hang: bool = True) -> bool:
    """A path that cannot hang is looked at first, which on a full node takes a small part of the table's time."""
    return (not may_hang and os.path.ismount(path)) or mount_at(path) is not None


def mounts_of_the_same(path: StrPath) -> list[Mount]:
    """The other mounts of what is at the path, whether or not the path is a mount point itself."""
    top, table = table_path(path), read_mounts()
    holder = max((mount for mount in reversed(table) if is_within(top, mount.point)), key=lambda m: len(m.point))
    root = os.path.normpath(os.path.join(holder.root, os.path.relpath(top, holder.point)))
    # On a block device any part keeps the whole busy. Exports of one server share a device, but nothing else.
    parts_count = not holder.device.startswith("0:")
    same_filesystem = (mount for mount in table if mount is not holder and mount.device == holder.device)
    return [mount for mount in same_filesystem if mount.root == root or (parts_count and is_within(mount.root, root))]


def is_within(path: str, top: str) -> bool:
    return path == top or path.startswith(top.rstrip("/") + "/")


def mount_id(descriptor: int) -> int:
    """Which mount an open file is on. Unlike its device, this tells a bind mount from its own filesystem."""
    with open(f"/proc/self/fdinfo/{descriptor}", "rb", buffering=0) as file:
        return int(file.read(4096).partition(b"mnt_id:")[2].split()[0])


def mount(source: StrPath, target: StrPath, fs_type: str = "", flags: int = 0, options: str = "") -> None:
    arguments = (os.fsencode(source), os.fsencode(target), fs_type.encode(), flags, options.encode() or None)
    if _libc.mount(*arguments):
        raise _failure(f"cannot mount {fs_type or source}", target)


def mount_memory(target: StrPath, fs_type: str, options: Sequence[str]) -> None:
    """A tmpfs or a hugetlbfs."""
    if fs_type != "tmpfs":
        mount("nodev", target, fs_type, 0, ",".join(options))
        return
    try:
        mount("tmpfs", target, "tmpfs", 0, ",".join([*options, "noswap"]))
    except OSError as error:
        if error.errno != errno.EINVAL:  # Linux knows noswap since 6.4.
            raise
        mount("tmpfs", target, "tmpfs", 0, ",".join(options))


def make_shared(directory: StrPath) -> None:
    """Put the directory on a shared mount, unless it is on one. Mounts under it stay as visible as they are."""
    top = os.path.realpath(directory)
    descriptor = os.open(top, os.O_PATH)
    try:
        id = mount_id(descriptor)
    finally:
        os.close(descriptor)
    holder = next((each for each in read_mounts() if each.id == id), None)  # A chroot does not list its own.
    if holder and holder.shared:
        return
    below = {each.point for each in mounts_below(top)}
    if not below:
        mount(top, top, flags=MS_BIND)
    elif holder and top not in below:
        # A bind mount would cover those mounts. They would stay in the table, out of anyone's reach.
        for point in (holder.point, *below):
            mount("none", point, flags=_MS_SHARED)
        return
    mount("none", top, flags=_MS_SHARED | _MS_REC)


def unmount(target: StrPath) -> None:
    """Remove the topmost mount at the path, if there is one. A busy mount is an error, not detached."""
    failed = _libc.umount2(os.fsencode(target), _UMOUNT_NOFOLLOW)
    if failed and ctypes.get_errno() not in (errno.EINVAL, errno.ENOENT):
        raise _failure("cannot unmount", target)


def unmount_below(path: StrPath) -> None:
    """Unmount everything at or under the path, and nothing elsewhere."""
    while points := [mount.point for mount in mounts_below(path)]:
        for top in sorted(set(points)):
            # What is mounted inside a shared bind mount is also mounted in its source, and would go there too.
            if sum(is_within(point, top) for point in points) > 1:
                _libc.mount(None, os.fsencode(top), None, _MS_REC | _MS_PRIVATE, None)
        for point in sorted(set(points), key=len, reverse=True):
            unmount(point)
        if len(mounts_below(path)) >= len(points):
            raise OSError(errno.EBUSY, "cannot unmount: it stays in the mount table", points[-1])


def _failure(what: str, target: StrPath) -> OSError:
    code = ctypes.get_errno()
    return OSError(code, f"{what}: {os.strerror(code)}", os.fspath(target))
