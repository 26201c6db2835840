"""Sandboxes' network namespaces. These calls block.

Docker drops a namespace with its last process, and plugins then cannot find the addresses whose rules they
should remove. A bind mount keeps it until teardown, and makes its path safe from the reuse of a PID.
"""

import ctypes
import errno
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)
_MS_BIND = 0x1000
_MNT_DETACH = 2
_CLONE_NEWNET = 0x40000000


def _check(result: int, path: Path | str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(path))


def of_process(pid: int) -> str:
    return f"/proc/{pid}/ns/net"


class Namespaces:
    def __init__(self, directory: Path = Path("/run/podwright/netns")) -> None:
        self._directory = directory

    def pin(self, sandbox_id: str, pid: int) -> str:
        path = self._directory / sandbox_id
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch()
        _check(_libc.mount(of_process(pid).encode(), bytes(path), None, ctypes.c_ulong(_MS_BIND), None), path)
        return str(path)

    def pinned(self, sandbox_id: str) -> str:
        """The path, or an empty string if nothing is mounted there."""
        path = self._directory / sandbox_id
        return str(path) if os.path.ismount(path) else ""

    def release(self, sandbox_id: str) -> None:
        path = self._directory / sandbox_id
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
