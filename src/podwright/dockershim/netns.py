"""Sandboxes' network namespaces. These calls block.

Docker drops a namespace with its last process, and plugins then cannot find the addresses whose rules they
should remove. A bind mount keeps it until teardown, and makes its path safe from the reuse of a PID.
"""

import ctypes
import errno
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from podwright.host.mounts import MS_BIND, mount, mount_at

_libc = ctypes.CDLL(None, use_errno=True)
_MS_REC = 0x4000
_MS_SHARED = 0x100000
_MNT_DETACH = 2
_CLONE_NEWNET = 0x40000000
_making_directory = threading.Lock()


def _check(result: int, path: Path | str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(path))


def of_process(pid: int) -> str:
    return f"/proc/{pid}/ns/net"


def _paths(sandbox_id: str) -> tuple[Path, Path]:
    """Where CNI daemons look for a namespace, and where podwright 0.1 kept those of sandboxes that may still run."""
    return Path(f"/var/run/netns/cni-{sandbox_id}"), Path("/run/podwright/netns", sandbox_id)


def _make_shared(directory: Path) -> None:
    """As `ip netns` does, so that a daemon which mounts the directory sees later namespaces come and go.

    It must be a mount point of its own, or `ip netns add` would make it one and so cover our mounts.
    """
    directory.mkdir(mode=0o755, parents=True, exist_ok=True)
    if mount_at(directory) is None:
        mount(directory, directory, flags=MS_BIND | _MS_REC)
    mount("", directory, flags=_MS_SHARED | _MS_REC)


class Namespaces:
    def pin(self, sandbox_id: str, pid: int) -> str:
        path = _paths(sandbox_id)[0]
        with _making_directory:
            _make_shared(path.parent)
        path.touch()
        mount(of_process(pid), path, flags=MS_BIND)
        return str(path)

    def pinned(self, sandbox_id: str) -> str:
        """The path, or an empty string if nothing is mounted there."""
        return next((str(path) for path in _paths(sandbox_id) if os.path.ismount(path)), "")

    def release(self, sandbox_id: str) -> None:
        for path in _paths(sandbox_id):
            if _libc.umount2(bytes(path), _MNT_DETACH) and ctypes.get_errno() not in (errno.EINVAL, errno.ENOENT):
                _check(-1, path)
            path.unlink(missing_ok=True)

    def socket_in(self, pid: int, family: socket.AddressFamily) -> socket.socket:
        """A TCP socket in the process's namespace, made by a thread that ends straight afterwards."""

        def make() -> socket.socket:
            with open(of_process(pid), "rb") as namespace:
                _check(_libc.setns(namespace.fileno(), _CLONE_NEWNET), namespace.name)
            return socket.socket(family)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(make).result()
