"""Copies of the guest's disk with a newer runtime or more packages, so that the common disk stays quick to build."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from podlab import containerd2, layout, runtime
from podlab.guest_image import cached, digest

_EXTEND = layout.LAB / "guest-extend"
_DOCKER_PROGRAMS = ["usr/bin/docker", "usr/sbin/dockerd", "usr/sbin/docker-proxy"]
_DOCKER_FLAGS = "--feature containerd-snapshotter=true"  # The default from Docker 29.


def ensure_disk(image: Path, options: argparse.Namespace) -> Path:
    """The root disk for these options. `image` is the directory of the common one."""
    newer = options.runtime if options.runtime in ("containerd2", "docker28") else ""
    if not newer and not options.packages:
        return image / "root.raw"

    def build(out: Path) -> None:
        subprocess.run(["cp", "--sparse=always", "--reflink=auto", image / "root.raw", out], check=True)
        with tempfile.TemporaryDirectory(dir=layout.CACHE) as tree:
            if newer:
                _add_containerd_2(Path(tree))
            if newer == "docker28":
                _add_docker_28(Path(tree))
            subprocess.run([_EXTEND, out / "root.raw", tree, *options.packages], stdout=sys.stderr, check=True)

    recipe = [_EXTEND.read_bytes(), Path(__file__).read_bytes(), runtime.containerd_config(guest=True, major=2)]
    directory = image / f"disk-{digest([recipe, newer, options.packages])}"
    return cached(directory, f"adding {', '.join(filter(None, [newer, *options.packages]))}", build) / "root.raw"


def _add_containerd_2(tree: Path) -> None:
    programs = containerd2.ensure()
    (tree / "usr/bin").mkdir(parents=True)
    (tree / "usr/sbin").mkdir()
    for name in ("containerd", "containerd-shim-runc-v2", "ctr"):
        shutil.copy(programs / name, tree / "usr/bin")
    # runc finds its libseccomp by the place where it was installed.
    for file in (programs / "runc", *programs.parent.glob("lib/libseccomp.so*")):
        (copy := tree / file.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy, follow_symlinks=False)
    for directory in ("usr/bin", "usr/sbin"):
        (tree / directory / "runc").symlink_to(programs / "runc")
    layout.write(tree / layout.CONTAINERD_CONFIG.relative_to("/"), runtime.containerd_config(guest=True, major=2))


def _add_docker_28(tree: Path) -> None:
    with tempfile.TemporaryDirectory(dir=layout.CACHE) as work:
        subprocess.run([layout.LAB / "unpack", "sid", work, "docker.io", "docker-cli"], check=True)
        for path in _DOCKER_PROGRAMS:
            Path(work, path).replace(tree / path)
    layout.write(tree / "etc/default/docker", f'DOCKER_OPTS="{_DOCKER_FLAGS}"\n')
