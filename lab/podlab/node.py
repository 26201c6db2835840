"""The node, wherever it is: on the confined host itself, or in the guest."""

import os
import shlex
import subprocess
from collections.abc import Sequence

from podlab import layout
from podlab.errors import LabError
from podlab.services import Daemon, Service


def is_guest() -> bool:
    return bool(os.environ["LAB_GUEST"])


def has_docker() -> bool:
    return os.environ["LAB_RUNTIME"] == "docker"


def run(*argv: object, stdin: bytes = b"") -> str:
    command = [str(word) for word in argv]
    done = subprocess.run([layout.LAB / "bin/lab-node", *command], input=stdin, capture_output=True, check=False)
    if done.returncode != 0:
        raise LabError(f"`{' '.join(command)}` failed on the node: {done.stderr.decode(errors='replace')}")
    return done.stdout.decode()


def succeeds(*argv: object) -> bool:
    try:
        run(*argv)
    except LabError:
        return False
    return True


def service(name: str) -> Service:
    return Unit(name) if is_guest() else Daemon(name)


class Unit:
    """A systemd service of the guest. The lab's own run a script, which exists while they should run."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._unit = {"agent": "kubelet", "shim": "docker-shim"}.get(name, name)
        self._script = f"/etc/lab/{self._unit}.sh"

    def start(self, argv: Sequence[object]) -> None:
        script = f"exec {shlex.join(map(str, argv))}\n"
        run("sh", "-c", f"cat >{self._script}; systemctl start {self._unit}", stdin=script.encode())

    def stop(self) -> None:
        sockets = "docker.socket" if self._unit == "docker" else ""  # Or the next caller would start it again.
        run("sh", "-c", f"rm -f {self._script}; systemctl stop {sockets} {self._unit}")

    def kill(self) -> None:
        succeeds("systemctl", "kill", "--kill-whom=main", "--signal=KILL", self._unit)
        self.stop()

    def pid(self) -> int | None:
        return int(run("systemctl", "show", "--property=MainPID", "--value", self._unit)) or None
