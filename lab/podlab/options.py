"""The command line of lab/run."""

import argparse
import os
import re
import subprocess
from pathlib import Path

from podlab import layout

RUNTIMES = ["containerd", "containerd2", "docker", "docker28"]
_NEEDED_BINARIES = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"]
_VERSION = r"1\.\d+\.\d+"


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="lab/run",
        usage="lab/run [OPTION...] -- COMMAND...",
        description="Start a node on a throwaway host, run COMMAND, tear down, and exit as COMMAND did.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--cluster", action="store_true", help="add etcd, kube-apiserver, controller-manager and scheduler")
    add("--guest", action="store_true", help="put the node in a virtual machine with systemd and cgroup v2")
    add("--agent", choices=["podwright", "go", "none"], default="podwright", help="go implies --guest")
    add("--runtime", choices=RUNTIMES, help="default: containerd2, or containerd in a guest; Docker implies --guest")
    add("--packages", type=_package_names, default=[], metavar="NAME,...", help="more of Debian 12; implies --guest")
    add("--numa", action="store_true", help="give the guest 16 CPUs in four NUMA nodes; implies --guest")
    add("--second-guest", action="store_true", help="add another guest, with no agent; implies --guest")
    add("--config", type=Path, metavar="FILE", help="YAML to merge into the KubeletConfiguration")
    add("--kubernetes", metavar="VERSION|DIR", help=f"a version (default {layout.KUBERNETES}), or your own binaries")
    add("--feature-gates", default="", metavar="NAME=BOOL,...", help="more gates for the control plane")
    add("--runtime-config", default="", metavar="GROUP/VERSION=BOOL,...", help="more APIs for the API server")
    add("--alone", action="store_true", help="let no other host run meanwhile; a guest implies it")
    add("--timeout", type=float, metavar="SECONDS", help="exit 124 this long after the host's turn came")
    add("--logs", type=Path, metavar="DIR", help=f"where the logs go (default: under {layout.ALL_LOGS})")
    add("command", nargs="+", metavar="COMMAND")
    options = parser.parse_args(arguments)

    needs_guest = options.agent == "go" or options.runtime in ("docker", "docker28") or options.packages or options.numa
    options.guest = options.guest or options.second_guest or bool(needs_guest)
    options.alone = options.alone or options.guest
    options.runtime = options.runtime or ("containerd" if options.guest else "containerd2")
    if (options.feature_gates or options.runtime_config) and not options.cluster:
        parser.error("--feature-gates and --runtime-config are for the control plane, so they need --cluster")
    _choose_kubernetes(parser, options)
    if options.agent == "go" and options.own_binaries and not (options.kubernetes_bin / "kubelet").exists():
        parser.error(f"--agent go takes the kubelet from {options.kubernetes_bin}, which has none")
    return options


def _package_names(text: str) -> list[str]:
    if not all(re.fullmatch(r"[a-z0-9][a-z0-9.+-]+", name) for name in text.split(",")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of Debian packages, such as nfs-common,tgt")
    return sorted(set(text.split(",")))


def _choose_kubernetes(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    """Leave a version in `kubernetes`, and the directories of the control plane and of the other binaries."""
    wanted = options.kubernetes
    options.own_binaries = bool(wanted) and not re.fullmatch(_VERSION, wanted)
    if options.own_binaries:
        directory = Path(wanted).resolve()
        if missing := [name for name in _NEEDED_BINARIES if not os.access(directory / name, os.X_OK)]:
            parser.error(
                f"--kubernetes takes a full version, such as {layout.KUBERNETES}, or a directory of binaries. "
                f"{directory} has no {', '.join(missing)}"
            )
        said = subprocess.run([directory / "kube-apiserver", "--version"], capture_output=True, text=True).stdout
        if not (version := re.search(_VERSION, said)):
            parser.error(f"{directory}/kube-apiserver --version names no version. Build it with one")
        options.kubernetes = version[0]
        options.control_plane_bin = options.kubernetes_bin = directory
    else:
        if wanted and not options.cluster:
            parser.error("a version after --kubernetes chooses the control plane, so it needs --cluster")
        options.kubernetes = wanted or layout.KUBERNETES
        options.control_plane_bin = layout.kubernetes_bin(options.kubernetes)
        options.kubernetes_bin = layout.kubernetes_bin()
