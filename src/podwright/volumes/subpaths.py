"""A subPath as a bind mount that cannot lie outside its volume. These calls block.

The runtime would follow whatever symlink a container had put in place by the time it mounts a path. So
the path is opened here one name at a time, and the open file, not its name, is bound where no container writes.
"""

import contextlib
import errno
import os
import stat

from podwright.host import mounts, trees

_MOST_LINKS = 40
_MOST_DEPTH = 256
_HANDLE = os.O_PATH | os.O_NOFOLLOW


def open_beneath(volume: str, sub_path: str, *, make: bool = True) -> int:
    """Open a path in the volume as O_PATH. With `make`, missing directories are made with its root's mode."""
    trail = [os.open(volume, os.O_PATH)]
    try:
        root_mode = stat.S_IMODE(os.fstat(trail[0]).st_mode)
        ahead = sub_path.split("/")[::-1]
        links = 0
        while ahead:
            name = ahead.pop()
            if name in ("", "."):
                continue
            if name == "..":
                if len(trail) == 1:
                    raise _escape(sub_path)
                os.close(trail.pop())
                continue
            if len(trail) > _MOST_DEPTH:
                raise OSError(errno.ENAMETOOLONG, f"more than {_MOST_DEPTH} directories deep", sub_path[:100])
            here = trail[-1]
            trail.append(_open_or_make(here, name, root_mode) if make else os.open(name, _HANDLE, dir_fd=here))
            if not stat.S_ISLNK(os.fstat(trail[-1]).st_mode):
                continue
            links += 1
            if links > _MOST_LINKS:
                raise OSError(errno.ELOOP, f"leads through more than {_MOST_LINKS} symbolic links", sub_path[:100])
            target = os.readlink("", dir_fd=trail[-1])
            os.close(trail.pop())
            if target.startswith("/"):
                target = _from_root(volume, target, sub_path)
                while len(trail) > 1:
                    os.close(trail.pop())
            ahead += target.split("/")[::-1]
        return trail.pop()
    finally:
        for descriptor in trail:
            os.close(descriptor)


def bind_sub_path(volume: str, sub_path: str, target: str) -> None:
    """Make `target`, whose directory exists, a bind mount of what the subPath names now."""
    source = open_beneath(volume, sub_path)
    try:
        status = os.fstat(source)
        if mounts.mount_at(target):
            with contextlib.suppress(OSError):  # A stale handle is as good a reason to bind again.
                if os.path.samestat(os.stat(target), status):
                    return
            mounts.unmount_below(target)
        if trees.remove_mount_point(target):  # One that holds data stays, under the new mount.
            if stat.S_ISDIR(status.st_mode):
                os.mkdir(target, 0o750)
            else:
                os.close(os.open(target, os.O_CREAT | os.O_EXCL, 0o640))
        mounts.mount(f"/proc/self/fd/{source}", target, flags=mounts.MS_BIND)
    finally:
        os.close(source)


def _open_or_make(directory: int, name: str, mode: int) -> int:
    with contextlib.suppress(FileNotFoundError):
        return os.open(name, _HANDLE, dir_fd=directory)
    try:
        os.mkdir(name, mode, dir_fd=directory)
    except FileExistsError:  # Another container of the pod asked for it too.
        return os.open(name, _HANDLE, dir_fd=directory)
    made = os.open(name, _HANDLE | os.O_DIRECTORY, dir_fd=directory)
    try:
        os.chmod(f"/proc/self/fd/{made}", mode)
    except OSError:
        os.close(made)
        raise
    return made


def _from_root(volume: str, target: str, sub_path: str) -> str:
    """An absolute link is good only where it spells out the volume's own path, as in a hostPath."""
    for root in (os.path.normpath(volume), os.path.realpath(volume)):
        if mounts.is_within(target, root):
            return target[len(root) :]
    raise _escape(sub_path)


def _escape(sub_path: str) -> OSError:
    return OSError(errno.EXDEV, "it leads outside the volume", sub_path)
