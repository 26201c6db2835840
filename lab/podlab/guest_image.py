"""The guest's disk, built once and cached under a digest of all that goes into it.

podwright's own source is not in it, so an edit rebuilds nothing: each run copies the source in.
"""

import hashlib
import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import tomllib
import uuid
from collections.abc import Callable
from pathlib import Path

from podlab import layout, runtime, turns
from podlab.errors import say

RECIPE = layout.LAB / "guest"
SITE_PACKAGES = "usr/local/lib/python3.11/dist-packages"
TEST_PACKAGES = ["hypothesis", "looptime", "pytest", "pytest-asyncio", "pytest-timeout"]


def ensure() -> Path:
    """The directory with the kernel, the initial disk and the root disk."""
    recipe = [file.read_bytes() for file in sorted(RECIPE.rglob("*")) if file.is_file()]
    inputs = [recipe, _settings(), _requirements(), layout.KUBERNETES]
    return cached(layout.CACHE / f"guest-{digest(inputs)}", "building the guest's disk", _build)


def saved_state(disk: Path, runtime_name: str, *, numa: bool) -> Path:
    """Where the booted guest is kept. A saved state fits only the same qemu with the same devices."""
    qemu = subprocess.check_output(["qemu-system-x86_64", "--version"])
    makers = [(layout.LAB / "podlab" / name).read_bytes() for name in ("guest.py", "images.py", "machine.py")]
    return disk.with_name(f"{runtime_name}-{digest([qemu, makers, numa])}")


def cached(directory: Path, doing: str, build: Callable[[Path], object]) -> Path:
    """Build `directory` unless it is there. It appears whole or not at all."""
    with turns.exclusive(directory.with_name(f"{directory.name}.lock")):
        if not directory.exists():
            say(f"{doing}, once, in {directory}")
            partial = directory.with_name(f"{directory.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            build(partial)
            partial.rename(directory)
    return directory


def _build(out: Path) -> None:
    bootstrap = RECIPE / "bootstrap"
    debian = cached(
        layout.CACHE / f"debian-{digest(bootstrap.read_bytes())}",
        "installing Debian 12",
        lambda root: _run(bootstrap, root),
    )
    root = out / "root"
    _run("cp", "--archive", debian, root)
    for_guest = ["--python-version=3.11", "--only-binary=:all:", f"--target={root / SITE_PACKAGES}"]
    _run(sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", *for_guest, *_requirements())
    for tool in layout.NODE_PROGRAMS:
        shutil.copy(layout.kubernetes_bin() / tool, root / "usr/local/bin")
    for path, text in _settings().items():
        layout.write(root / path.lstrip("/"), text)
    layout.write(root / "etc/machine-id", f"{uuid.uuid4().hex}\n")
    _run(RECIPE / "assemble", root, out)
    shutil.rmtree(root)


def network_files(name: str, address: str, gateway: str) -> dict[str, str]:
    """By path, the files that give a guest its name and address at each boot."""
    link = [
        "link set lo up",
        "link set eth0 up",
        f"address add {address}/24 dev eth0",
        f"route add default via {gateway}",
    ]
    return {
        "/etc/hostname": f"{name}\n",
        "/etc/hosts": f"127.0.0.1 localhost\n::1 localhost\n{address} {name}\n",
        "/etc/resolv.conf": "nameserver 127.0.0.1\n",
        "/etc/lab/network": "\n".join(link) + "\n",
    }


def _settings() -> dict[str, str]:
    return {
        str(layout.CONTAINERD_CONFIG): runtime.containerd_config(guest=True),
        str(layout.CNI_CONF_DIR / "10-lab.conflist"): json.dumps(runtime.CNI_NETWORK, indent=2),
        f"/{SITE_PACKAGES}/podwright.pth": "/opt/podwright\n",
        **network_files(layout.NODE, layout.GUEST_IP, layout.TAP_IP),
        "/etc/lab.env": "",
    }


def _requirements() -> list[str]:
    """podwright's dependencies and pytest, at the versions that the checkout has installed."""
    project = tomllib.loads((layout.CHECKOUT / "pyproject.toml").read_text())["project"]
    names = [re.split(r"[^\w.-]", requirement)[0] for requirement in project["dependencies"]]
    return [f"{name}=={importlib.metadata.version(name)}" for name in sorted([*names, *TEST_PACKAGES])]


def digest(inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]


def _run(*argv: str | Path) -> None:
    subprocess.run(["nice", *argv], stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)
