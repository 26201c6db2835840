"""Work on directory trees that a container may have shaped, or may be changing. These calls block.

Every step is relative to an open directory, so none follows a symlink or enters another mount, and
depth costs neither descriptors nor stack. With `most_entries` a caller gives up on a big tree early,
and hands it to a subprocess.
"""

import contextlib
import enum
import errno
import itertools
import os
import stat
from collections.abc import Iterator

from podwright.host.mounts import StrPath, mount_id

_HANDLE = os.O_PATH | os.O_NOFOLLOW
_DIRECTORY = _HANDLE | os.O_DIRECTORY


class TreeTooLargeError(Exception):
    """The tree has more than `most_entries`. Work done so far stays done."""


class _Kind(enum.Enum):
    FILE = enum.auto()  # Or anything else that is not a directory.
    DIRECTORY = enum.auto()
    MOUNT = enum.auto()


def remove_tree(path: StrPath, most_entries: int | None = None) -> None:
    """Remove whatever is at the path. Mounts and the directories above them stay, and raise EBUSY."""
    parent_path, top = os.path.split(os.path.abspath(path))
    kept = []
    with contextlib.suppress(FileNotFoundError), _opened(parent_path, os.O_PATH) as parent:
        for directory, name, kind in _walk(parent, [top], most_entries):
            try:
                (os.unlink if kind is _Kind.FILE else os.rmdir)(name, dir_fd=directory)
            except OSError as error:
                if error.errno == errno.EBUSY:
                    kept.append(name)
                elif error.errno != errno.ENOENT and not (kept and error.errno == errno.ENOTEMPTY):
                    raise OSError(error.errno, f"cannot remove {name!r}: {error.strerror}", path) from None
    if kept:
        raise OSError(errno.EBUSY, f"kept, because {kept[0]!r} in it is a mount point", os.fspath(path))


def remove_if_empty(directory: StrPath) -> bool:
    """Say whether nothing is at the path any more. A directory that holds something stays, as does any file."""
    try:
        os.rmdir(directory)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTEMPTY, errno.ENOTDIR):
            raise
        return error.errno == errno.ENOENT
    return True


def remove_mount_point(path: StrPath) -> bool:
    """Remove an unmounted directory, file, link or device node unless it holds data. Say whether it is gone."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            return remove_if_empty(path)
        if stat.S_ISREG(status.st_mode) and status.st_size:
            return False
        os.unlink(path)
    return True


def measure_tree(path: StrPath, most_entries: int | None = None) -> tuple[int, int]:
    """The bytes and inodes that a directory takes up, itself included. Hard links count once."""
    linked: set[int] = set()
    with _opened(path, _DIRECTORY) as top:
        own = os.fstat(top)
        blocks, inodes = own.st_blocks, 1
        for directory, name, kind in _walk(top, _names(top), most_entries):
            if kind is _Kind.MOUNT:
                continue
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(name, dir_fd=directory)
                if status.st_dev != own.st_dev or status.st_ino in linked:
                    continue
                if kind is _Kind.FILE and status.st_nlink > 1:
                    linked.add(status.st_ino)
                blocks += status.st_blocks
                inodes += 1
    return blocks * 512, inodes


def give_to_group(path: StrPath, gid: int, read_only: bool = False, trust_root: bool = False) -> str:
    """Apply a pod's fsGroup. The root comes last, so with `trust_root` a right root means a finished tree.

    A change that the filesystem refuses is skipped, as by the Go kubelet. Returns a report of those, or "".
    """
    bits = 0o440 if read_only else 0o660
    count, first = 0, ""
    with _opened(path, _DIRECTORY) as top:
        root = os.fstat(top)
        if trust_root and root.st_gid == gid and _group_mode(root, bits) == stat.S_IMODE(root.st_mode):
            return ""
        for directory, name, kind in itertools.chain(_walk(top, _names(top), None), [(top, ".", _Kind.DIRECTORY)]):
            if kind is not _Kind.MOUNT:
                with contextlib.suppress(FileNotFoundError), _opened(name, _HANDLE, directory) as entry:
                    if refusal := _give(entry, gid, bits):
                        count += 1
                        first = first or f"{os.readlink(f'/proc/self/fd/{entry}')!r}: {refusal.strerror}"
    return first and f"the group or mode of {count} of its files cannot be changed, such as {first}"


def _group_mode(status: os.stat_result, bits: int) -> int:
    return stat.S_IMODE(status.st_mode) | bits | (stat.S_ISGID | 0o110 if stat.S_ISDIR(status.st_mode) else 0)


def _give(entry: int, gid: int, bits: int) -> OSError | None:
    status, refusal = os.fstat(entry), None
    itself = f"/proc/self/fd/{entry}"  # Names the open file, even a symlink, whatever has its name by now.
    try:
        if status.st_gid != gid:
            os.chown(itself, -1, gid)
    except OSError as error:
        refusal = error
    mode = _group_mode(status, bits)
    try:
        # A change of group clears the set-ID bits, so the mode is set again after one.
        if not stat.S_ISLNK(status.st_mode) and (status.st_gid != gid or mode != stat.S_IMODE(status.st_mode)):
            os.chmod(itself, mode)
    except OSError as error:
        return refusal or error
    return refusal


@contextlib.contextmanager
def _opened(path: StrPath, flags: int, directory: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, flags, dir_fd=directory)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _names(directory: int) -> list[str]:
    with contextlib.suppress(FileNotFoundError), _opened(".", os.O_RDONLY, directory) as readable:
        return os.listdir(readable)
    return []


def _walk(top: int, names: list[str], most_entries: int | None) -> Iterator[tuple[int, str, _Kind]]:
    """Yield (open directory, name in it, kind) for the names and all below them, a directory after its content."""
    mount = mount_id(top)
    here = os.dup(top)
    above: list[tuple[os.stat_result, str, list[str]]] = []
    seen = len(names)
    try:
        while names or above:
            if most_entries is not None and seen > most_entries:
                raise TreeTooLargeError
            if not names:
                expected, name, names = above.pop()
                left, here = here, os.open("..", _DIRECTORY, dir_fd=here)
                os.close(left)
                if not os.path.samestat(os.fstat(here), expected):
                    raise OSError(errno.EAGAIN, "a directory was moved during the walk", name)
                yield here, name, _Kind.DIRECTORY
                continue
            name = names.pop()
            try:
                child = os.open(name, _DIRECTORY, dir_fd=here)
            except FileNotFoundError:
                continue
            except NotADirectoryError:
                yield here, name, _Kind.FILE
                continue
            if mount_id(child) != mount:
                os.close(child)
                yield here, name, _Kind.MOUNT
                continue
            left, here = here, child
            above.append((os.fstat(left), name, names))
            os.close(left)
            names = _names(here)
            seen += len(names)
    finally:
        os.close(here)
