"""Kubernetes' own binaries from conda-forge, and the distribution's etcd, kept in the lab's cache."""

import importlib.util
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from podlab import layout, turns
from podlab.errors import LabError, say

_LAST_BINARY = "kube-apiserver"  # It arrives last, so an interrupted install is never taken for a whole one.


def ensure_kubernetes(version: str) -> None:
    """Older versions bring only a control plane: etcd, kubectl and the node's binaries are the default's."""
    bin_dir = layout.kubernetes_bin(version)
    specs = [f"kubernetes-server=={version}"]
    if version == layout.KUBERNETES:
        specs += [f"kubernetes-node=={version}", f"kubernetes-client=={version}"]
    with turns.exclusive(layout.CACHE / f"k8s-{version}.lock"):
        if (bin_dir / _LAST_BINARY).exists():
            return
        say(f"installing Kubernetes {version} from conda-forge into {bin_dir}")
        bin_dir.mkdir(parents=True, exist_ok=True)
        if version == layout.KUBERNETES:
            _unpack_etcd(bin_dir / "etcd")
        with tempfile.TemporaryDirectory(dir=layout.CACHE) as prefix:
            install(specs, Path(prefix))
            # Go binaries need nothing else from the prefix.
            for binary in sorted(Path(prefix, "bin").iterdir(), key=lambda each: each.name == _LAST_BINARY):
                binary.replace(bin_dir / binary.name)


def _unpack_etcd(target: Path) -> None:
    """kubeadm's probes need /livez and /readyz, which Debian 12's etcd lacks. There, Debian 13's is taken."""
    suite = "trixie" if platform.freedesktop_os_release().get("VERSION_CODENAME") == "bookworm" else "own"
    with tempfile.TemporaryDirectory(dir=layout.CACHE) as work:
        subprocess.run([layout.LAB / "unpack", suite, work, "etcd-server"], check=True)
        Path(work, "usr/bin/etcd").replace(target)


def install(specs: list[str], prefix: Path) -> None:
    if importlib.util.find_spec("rattler") is None:
        raise LabError(f"py-rattler is missing. Run: {sys.executable} -m pip install py-rattler")
    # In a process of its own, so that the installer's threads do not outlive the install.
    installer = subprocess.run([sys.executable, layout.LAB / "conda-install", prefix, *specs], check=False)
    if installer.returncode != 0:
        raise LabError(f"cannot install {' '.join(specs)}. Check the version, and access to conda-forge.")
