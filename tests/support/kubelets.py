"""Real kubelets of several versions. Outside the guest they are only asked for --help or --version."""

import functools
import re
import subprocess
from pathlib import Path

VERSIONS = ("1.23.6", "1.24.3", "1.25.3", "1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3")


def minor_of(version):
    return int(version.split(".")[1])


def binary(version):
    cache = Path("/var/cache/podwright-lab")
    found = sorted(cache.glob(f"*-{version}/bin/kubelet"))
    assert found, f"first run: lab/conda-install {cache}/kubelet-{version} kubernetes-node=={version}"
    return found[0]


@functools.cache
def help_text(version):
    return subprocess.check_output([binary(version), "--help"], text=True)


def listed_gates(version):
    """Each with its default. A stable or deprecated gate is not listed."""
    found = re.findall(r"(\w+)=true\|false \(\w+ - default=(\w+)\)", help_text(version))
    return {name: default == "true" for name, default in found}


def accepts_flag(version, name):
    """Also finds flags that --help hides."""
    argv = [binary(version), f"--{name}=1", "--version"]
    return "unknown flag" not in subprocess.run(argv, capture_output=True, text=True, check=False).stderr
