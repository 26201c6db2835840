"""Kubernetes' own binaries and etcd, from conda-forge, kept in the lab's cache."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

from podlab import layout, turns
from podlab.errors import LabError, say


def ensure_kubernetes(version: str) -> None:
    """Older versions bring only a control plane: etcd, kubectl and the node's binaries are the default's."""
    prefix = layout.kubernetes_bin(version).parent
    specs = [f"kubernetes-server=={version}"]
    if version == layout.KUBERNETES:
        specs += [f"kubernetes-node=={version}", f"kubernetes-client=={version}", "etcd"]
    with turns.exclusive(prefix.with_name(f"{prefix.name}.lock")):
        if prefix.exists():
            return
        say(f"installing Kubernetes {version} from conda-forge into {prefix}")
        # Go binaries work wherever they are moved, so an interrupted install is never taken for a whole one.
        partial = prefix.with_name(f"{prefix.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        _install(specs, partial)
        partial.rename(prefix)


def _install(specs: list[str], prefix: Path) -> None:
    if importlib.util.find_spec("rattler") is None:
        raise LabError(f"py-rattler is missing. Run: {sys.executable} -m pip install py-rattler")
    # In a process of its own, so that the installer's threads do not outlive the install.
    installer = subprocess.run([sys.executable, layout.LAB / "conda-install", prefix, *specs], check=False)
    if installer.returncode != 0:
        raise LabError(f"cannot install {' '.join(specs)}. Check the version, and access to conda-forge.")
