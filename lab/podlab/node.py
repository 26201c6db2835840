"""The node, wherever it is: on the confined host itself, or in the guest."""

import os
import subprocess

from podlab import layout
from podlab.errors import LabError
from podlab.services import Daemon, Service


def is_guest() -> bool:
    return bool(os.environ["LAB_GUEST"])


def run(*argv: object, stdin: bytes = b"") -> str:
    command = [str(word) for word in argv]
    done = subprocess.run(
        [layout.LAB / "bin/lab-node", *command], input=stdin, capture_output=True, check=False
    )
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
    return Daemon(name)
