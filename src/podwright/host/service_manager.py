"""Telling systemd that the service is ready and alive. Without systemd this does nothing."""

import contextlib
import os
import socket


def notify(state: str) -> None:
    """`state` is a line of sd_notify(3), such as READY=1."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)


def watchdog_s() -> float | None:
    """How soon systemd kills a service that has not sent WATCHDOG=1."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(microseconds) / 1e6 if ours and microseconds.isdecimal() and int(microseconds) else None
