"""The node's listening sockets. A caller who connects before they are served waits, and is not refused."""

import contextlib
import errno
import os
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from podwright.config.settings import Settings
from podwright.host.ports import open_port
from podwright.model.errors import ConfigError


class Listeners(NamedTuple):
    local: socket.socket
    secure: socket.socket | None = None
    read_only: socket.socket | None = None
    health: socket.socket | None = None


@contextlib.contextmanager
def listening(settings: Settings, *, local_only: bool = False) -> Iterator[Listeners]:
    """Raises ConfigError if one cannot be opened, as when another kubelet has it."""
    with contextlib.ExitStack() as stack:

        def port(address: str, number: int, setting: str) -> socket.socket | None:
            return stack.enter_context(_port(address, number, setting)) if number and not local_only else None

        yield Listeners(
            stack.enter_context(_local_socket(settings.local_socket)),
            port(settings.address, settings.port, "port") if settings.enable_server else None,
            port(settings.address, settings.read_only_port, "readOnlyPort"),
            port(settings.healthz_bind_address, settings.healthz_port, "healthzPort"),
        )


def _port(address: str, port: int, setting: str) -> socket.socket:
    try:
        return open_port(address, port)
    except OSError as error:
        in_use = error.errno == errno.EADDRINUSE
        remedy = "Stop the kubelet or other program that has it" if in_use else "Check the address"
        raise ConfigError(
            f"cannot listen on {address} port {port}: {os.strerror(error.errno or 0)}. {remedy}, or change `{setting}`."
        ) from error


@contextlib.contextmanager
def _local_socket(path: Path) -> Iterator[socket.socket]:
    """For our own user alone. A dead agent's socket is replaced; a live one's, or another file, is not."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_socket():
                with socket.socket(socket.AF_UNIX) as caller:
                    caller.setblocking(False)
                    if caller.connect_ex(os.fspath(path)) != errno.ECONNREFUSED:
                        raise ConfigError(
                            f"another podwright is listening on {path}. Stop it, or give this one another socket."
                        )
                path.unlink()
            listener.bind(os.fspath(path))
            path.chmod(0o600)  # Before listen, so nobody connects first.
            listener.listen()
        except OSError as error:
            raise ConfigError(
                f"cannot make the local socket {path}: {error.strerror or error}. Choose another path."
            ) from error
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)
