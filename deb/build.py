"""Build the Debian package for this machine's distribution and architecture. Usage: build.py DIRECTORY

The package is a virtual environment of the distribution's Python, with the locked wheels and all bytecode in place.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from podwright import __version__
from podwright.cli.local import DEFAULT_SOCKET
from podwright.cli.machine_options import STATE_DIR
from podwright.cli.main import COMMANDS
from podwright.machine import unit

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent
PYTHON = Path("/usr/bin/python3").resolve()  # Such as python3.11, the one version that the wheels fit.
HOME = "usr/lib/podwright"
STEPS = {"service": ("install", "uninstall", "run"), "upgrade": ("plan", "apply", "rollback")}

CONTROL = """\
Package: podwright
Version: {version}
Architecture: {architecture}
Maintainer: The podwright project
Installed-Size: {size_kib}
Depends: {python}, libc6 (>= {libc}), libgcc-s1, libstdc++6, mount
Recommends: iproute2, iptables
Suggests: catatonit, containerd, containernetworking-plugins
Section: admin
Priority: optional
Description: Kubernetes node, in Python
 A kubelet, a CRI shim for Docker Engine, and a way to run manifests on one
 machine. Installing it starts nothing: "podwright install" takes over a node.
"""
MANUAL = """\
.TH PODWRIGHT 1 "" "podwright {version}"
.SH NAME
podwright \\- the Kubernetes node, in Python
.SH SYNOPSIS
.B podwright
.I COMMAND
.RI [ ARGUMENT ...]
.br
.B podwright
.RI \\-\\- FLAG ...
.SH DESCRIPTION
With flags alone, podwright is the kubelet.
.B podwright install
makes kubelet.service start it, and
.B podwright run
runs manifests with no cluster.
The whole manual is in /usr/share/doc/podwright.
.SH COMMANDS
"""


def output(*argv: str | Path) -> str:
    environment = os.environ | {"COLUMNS": "72"}
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def add_program(root: Path) -> None:
    home = root / HOME
    python = home / "bin/python"
    output(PYTHON, "-m", "venv", "--without-pip", home)
    install = (sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile", "--no-deps")
    output(*install, "--require-hashes", "--only-binary=:all:", "-r", CHECKOUT / "requirements-runtime.lock")
    with tempfile.TemporaryDirectory() as wheels:  # With the locked hatchling, which pip would fetch anew.
        output(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", "-w", wheels, CHECKOUT)
        output(*install, "--no-index", "--find-links", wheels, f"podwright=={__version__}")

    # These name the directory of the build.
    script = (home / "bin/podwright").read_text()
    shutil.rmtree(home / "bin")
    write(home / "bin/podwright", f"#!/{HOME}/bin/python\n{script[script.index('import ') :]}", 0o755)
    write(home / "pyvenv.cfg", f"home = {PYTHON.parent}\ninclude-system-site-packages = false\n")
    python.symlink_to(PYTHON)
    (root / "usr/bin").mkdir()
    (root / "usr/bin/podwright").symlink_to("../lib/podwright/bin/podwright")
    # By hash, so that it stays valid whatever the files' times are, and a run leaves no file that dpkg does not know.
    output(PYTHON, "-m", "compileall", "-q", "--invalidation-mode=checked-hash", "-s", root, "-p", "/", home / "lib")


def manual_page(podwright: tuple[Path, ...]) -> str:
    """Each command's --help, as it stands."""
    page = MANUAL.format(version=__version__)
    for command in (*COMMANDS, "kubelet"):
        for words in ([command], *([command, step] for step in STEPS.get(command, ()))):
            lines = output(*podwright, *words, "--help").replace("\\", r"\e").replace("-", r"\-").splitlines()
            page += f".SS {' '.join(words)}\n.nf\n" + "".join(f"\\&{line}\n" for line in lines) + ".fi\n"
    return page


def add_companions(root: Path) -> None:
    podwright = root / HOME / "bin/python", root / HOME / "bin/podwright"
    write(root / "usr/share/bash-completion/completions/podwright", output(*podwright, "completion", "bash"))
    write(page := root / "usr/share/man/man1/podwright.1", manual_page(podwright))
    output("gzip", "-9n", page)
    shutil.copytree(CHECKOUT / "docs", documents := root / "usr/share/doc/podwright/docs")
    for name in ("README.md", "CHANGELOG.md"):
        shutil.copy(CHECKOUT / name, documents.parent)
    text = unit.unit_text(f"/{HOME}/bin/podwright", STATE_DIR, DEFAULT_SOCKET)
    write(root / unit.PACKAGED.relative_to("/"), text.partition("\n")[2])
    # At a machine's first boot, systemd would enable it.
    write(root / "usr/lib/systemd/system-preset/50-podwright.preset", f"disable {unit.NAME}\n")


def add_control(root: Path) -> None:
    files = sorted(path for path in root.rglob("*") if path.is_file() and not path.is_symlink())
    sums = output("md5sum", *files).replace(f"  {root}/", "  ")
    control = CONTROL.format(
        version=__version__,
        architecture=output("dpkg", "--print-architecture").strip(),
        size_kib=sum(path.stat().st_size for path in files) // 1024,
        python=PYTHON.name,
        libc=platform.libc_ver()[1],
    )
    write(root / "DEBIAN/control", control)
    write(root / "DEBIAN/md5sums", sums)
    for name in ("postinst", "prerm", "postrm"):
        script = (HERE / name).read_text().replace("#UNITS#\n", (HERE / "units.sh").read_text())
        write(root / "DEBIAN" / name, script, 0o755)


def main(directory: str) -> None:
    os.umask(0o022)
    Path(directory).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        add_program(root)
        add_companions(root)
        add_control(root)
        output("chmod", "-R", "u=rwX,go=rX", root)
        print(output("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", root, directory), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
