"""Long-running programs that any process of the lab can start and end by name."""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from podlab import layout
from podlab.errors import LabError, tail

STOP_GRACE_S = 30


class Service(Protocol):
    name: str

    def start(self, argv: Sequence[object]) -> None: ...

    def stop(self) -> None: ...

    def kill(self) -> None: ...

    def pid(self) -> int | None: ...


class Daemon:
    """A process of the confined host. It is a child of the host's init, so it outlives its starter."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._pid_file = layout.STATE / f"{name}.pid"

    def start(self, argv: Sequence[object]) -> None:
        with layout.log_of(self.name).open("ab") as log:
            detach = ["setsid", "--fork", "sh", "-c", 'echo $$; exec "$@" >&2', "sh"]
            pid = subprocess.check_output([*detach, *map(str, argv)], stdin=subprocess.DEVNULL, stderr=log)
        self._pid_file.write_bytes(pid)

    def stop(self) -> None:
        if not self._end(signal.SIGTERM):
            self.kill()
            raise LabError(f"{self.name} ignored SIGTERM for {STOP_GRACE_S} s and was killed")

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def pid(self) -> int | None:
        try:
            pid = int(self._pid_file.read_text())
            os.kill(pid, 0)
        except (FileNotFoundError, ProcessLookupError):
            return None
        return pid

    def _end(self, number: signal.Signals) -> bool:
        if pid := self.pid():
            with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid)) as process:
                signal.pidfd_send_signal(process.fileno(), number)
                if not select.select([process], [], [], STOP_GRACE_S)[0]:
                    return False
        self._pid_file.unlink(missing_ok=True)
        return True


def await_ready(service: Service, is_ready: Callable[[], object], deadline_s: float = 180) -> None:
    """Return once `is_ready()`; fail with the service's log as soon as it has exited."""
    started = time.monotonic()
    checked_alive = started
    while not is_ready():
        now = time.monotonic()
        if now - checked_alive > 2:  # In the guest, asking is not cheap.
            checked_alive = now
            if service.pid() is None:
                raise LabError(f"{service.name} exited\n{tail(layout.log_of(service.name))}")
        if now - started > deadline_s:
            raise LabError(f"{service.name} is not ready after {deadline_s} s\n{tail(layout.log_of(service.name))}")
        time.sleep(0.02 + min(0.2, (now - started) / 20))
