"""The command line of lab/run."""

import argparse
import re
from pathlib import Path

from podlab import layout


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
    add("--runtime", choices=["containerd", "docker"], default="containerd", help="docker implies --guest")
    add("--config", type=Path, metavar="FILE", help="YAML to merge into the KubeletConfiguration")
    add("--kubernetes", metavar="VERSION", help=f"the control plane's version (default {layout.KUBERNETES})")
    add("--alone", action="store_true", help="let no other host run meanwhile; a guest implies it")
    add("--timeout", type=float, metavar="SECONDS", help="exit 124 this long after the host's turn came")
    add("--logs", type=Path, metavar="DIR", help=f"where the logs go (default: under {layout.ALL_LOGS})")
    add("command", nargs="+", metavar="COMMAND")
    options = parser.parse_args(arguments)

    options.guest = options.guest or options.agent == "go" or options.runtime == "docker"
    options.alone = options.alone or options.guest
    if options.kubernetes and not options.cluster:
        parser.error("--kubernetes chooses the control plane, so it needs --cluster")
    options.kubernetes = options.kubernetes or layout.KUBERNETES
    if not re.fullmatch(r"1\.\d+\.\d+", options.kubernetes):
        parser.error(f"--kubernetes takes a full version, such as {layout.KUBERNETES}")
    return options
