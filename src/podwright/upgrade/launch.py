"""Making sure that the unit's files hold all of the kubelet's flags.

A script or another program between systemd and the kubelet may add flags that cannot be seen or edited from here.
"""

import mmap
import posixpath
import re

from podwright.upgrade.draft import Draft
from podwright.upgrade.root import NodeRoot, UpgradeError
from podwright.upgrade.units import KUBELET_UNIT, UNIT_DIRECTORIES, Directive, Unit, matching_paths

_SYSTEMD_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
_KUBELET_NAME = re.compile(r"kubelet([-_.]v?[0-9].*)?")
_KUBELET_PACKAGE = b"k8s.io/kubernetes/cmd/kubelet"  # In every Go kubelet's binary, whatever the file is called.
_LINE_THAT_ONLY_PRINTS = re.compile(rb"\s*(#.*|echo [^;&|`$<>]*)?")
_STARTS_A_KUBELET = re.compile(r"^\s*ExecStart\s*=(.*[\s/=])?(kubelet|hyperkube)(\s|$)", re.MULTILINE)
_REMEDY = (
    f"Make the ExecStart of {KUBELET_UNIT} name the kubelet's own binary and its flags, "
    "with any preparation in ExecStartPre. Then run this again."
)


def require_direct_start(draft: Draft) -> None:
    """Raises unless systemd starts the kubelet itself, with flags that the unit's files spell out."""
    unit = Unit(draft)
    if unit.command is None:
        _refuse_other_starters(draft)
        return
    if doubt := _doubt_about(draft.root, program_path(draft.root, unit.program)):
        raise UpgradeError(f"{unit.command.place}: {doubt}, so the kubelet's flags cannot be known. {_REMEDY}")
    for name in ("RootDirectory", "RootImage"):
        for directive in unit.values_of(name):
            raise UpgradeError(
                f"{directive.place}: with {name}, the kubelet reads other files than the node's. {_REMEDY}"
            )
    for directive in unit.values_of("PassEnvironment"):
        for name in directive.text.split():
            if re.search(rf"\$\{{?{re.escape(name)}\b", unit.command.text):
                raise UpgradeError(
                    f"{directive.place}: ${name} comes from systemd's own environment, which cannot be edited "
                    "from here. Set it with Environment= instead."
                )
    for directive in unit.values_of("EnvironmentFile"):
        _require_readable(draft, directive)


def program_path(root: NodeRoot, program: str) -> str:
    """Where systemd finds a program, which ExecStart may name without a directory."""
    candidates = [posixpath.join(directory, program) for directory in _SYSTEMD_PATH]
    return next((path for path in candidates if root.locate(path).is_file()), posixpath.join("/usr/bin", program))


def is_podwright(root: NodeRoot, path: str) -> bool:
    return posixpath.basename(root.real(path)) == "podwright"


def _doubt_about(root: NodeRoot, path: str) -> str:
    """Why the program may be something other than a kubelet; empty if it is one."""
    real, file = root.real(path), root.locate(path)
    shown = path if real == path else f"{path}, a link to {real},"
    if is_podwright(root, path):
        return ""
    has_kubelets_name = _KUBELET_NAME.fullmatch(posixpath.basename(real))
    if not file.is_file() or not file.stat().st_size:  # A copy of a node may leave binaries out.
        return "" if has_kubelets_name else f"{shown} is not a kubelet but a wrapper or a script"
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content[:4] == b"\x7fELF":
            is_kubelet = has_kubelets_name or content.find(_KUBELET_PACKAGE) >= 0
            return "" if is_kubelet else f"{shown} is not a kubelet but a wrapper"
        # In a copy, a script that only prints a version may stand in for the binary. It can start nothing.
        only_prints = all(_LINE_THAT_ONLY_PRINTS.fullmatch(line.rstrip()) for line in iter(content.readline, b""))
    return "" if has_kubelets_name and only_prints else f"{shown} is a script"


def _require_readable(draft: Draft, directive: Directive) -> None:
    path = directive.text.removeprefix("-")
    if "%" in path:
        raise UpgradeError(
            f"{directive.place}: {path} has a specifier, so the file that it means cannot be known. Write the path out."
        )
    if path == directive.text and all(draft.read(each) is None for each in matching_paths(draft, path)):
        raise UpgradeError(
            f"{directive.place}: {path} may hold the kubelet's flags, but it is not there. "
            "Restore it, or write '-' before its path if the kubelet does without it."
        )


def _refuse_other_starters(draft: Draft) -> None:
    """With no kubelet.service, kubeadm's usual one is assumed. That is wrong if something else starts a kubelet."""
    starters = ["/etc/init.d/kubelet"] if draft.root.locate("/etc/init.d/kubelet").is_file() else []
    for directory in UNIT_DIRECTORIES:
        for path in (f"{directory}/{name}" for name in draft.names_in(directory) if name.endswith(".service")):
            if posixpath.basename(path) != KUBELET_UNIT and _STARTS_A_KUBELET.search(draft.read(path) or ""):
                starters.append(path)
    if starters:
        raise UpgradeError(f"{starters[0]} starts the kubelet, and only {KUBELET_UNIT} is read. {_REMEDY}")
