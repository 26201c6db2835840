"""`kubelet --version`, which kubeadm runs with no other flag and holds against its own version."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from podwright.cli.local import DEFAULT_SOCKET, request
from podwright.config.layers import Layers
from podwright.config.load import read_flags
from podwright.config.skew import minor_for_kubeadm, minor_in, version_text
from podwright.model.errors import PodwrightError
from podwright.upgrade.draft import Draft
from podwright.upgrade.node import KubeletSetup
from podwright.upgrade.root import NodeRoot

_PATIENCE_S = 10


def print_version(flags: Layers) -> None:
    print(version_line(flags, NodeRoot(Path("/"))))


def version_line(flags: Layers, root: NodeRoot) -> str:
    """What the running agent reports, or else what kubelet.service would make it report, within kubeadm's limits."""
    chosen, socket_path = flags.value("--reported-version"), os.environ.get("PODWRIGHT_SOCKET")
    chosen_in_unit = None
    with contextlib.suppress(PodwrightError, OSError):  # kubeadm may be about to write the unit's files anew.
        setup = KubeletSetup(Draft(root))
        socket_path = socket_path or setup.flag_text("local-socket")
        chosen_in_unit = read_flags(setup.arguments).value("--reported-version")
    settled = chosen or _agents_minor(socket_path or DEFAULT_SOCKET) or chosen_in_unit
    return f"Kubernetes {version_text(minor_for_kubeadm(kubeadm_minor(), settled))}"


def _agents_minor(socket_path: str) -> int | None:
    with (
        contextlib.suppress(PodwrightError),
        request(socket_path, "GET", "/podwright/v1/version", _PATIENCE_S) as reply,
    ):
        minor: int | None = json.load(reply)["settledMinor"]
        return minor
    return None


def kubeadm_minor() -> int | None:
    """Of the kubeadm that started this process, or else of the one on PATH."""
    program = shutil.which("kubeadm")
    with contextlib.suppress(OSError):
        if (parent := Path(f"/proc/{os.getppid()}/exe").readlink()).name == "kubeadm":
            program = str(parent)
    if program:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            said = subprocess.run(
                [program, "version", "-o", "short"], capture_output=True, timeout=_PATIENCE_S, check=True
            )
            return minor_in(said.stdout.decode(errors="replace").strip())
    return None
