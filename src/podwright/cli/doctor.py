"""podwright doctor: is this machine fit to be a node?"""

import argparse
import asyncio
import contextlib
import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path

from podwright.cli import doctor_checks as checks
from podwright.cli.local import paint
from podwright.config.load import load_settings
from podwright.config.settings import Settings
from podwright.model.errors import PodwrightError
from podwright.model.text import printable
from podwright.rpc.client import SocketChannel
from podwright.upgrade.draft import Draft
from podwright.upgrade.node import KubeletSetup
from podwright.upgrade.root import NodeRoot

_COLORS = {"ok": "green", "failed": "red", "skipped": "dim"}


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="podwright doctor",
        description="Check the runtime, CNI, cgroup driver, swap, ports, certificates, static pods' "
        "manifests, clock and version skew. "
        "Changes nothing. Exits with 1 if a check fails.",
    )
    parser.add_argument("-o", "--output", choices=["json"], help="print the checks as JSON")
    parser.add_argument(
        "flags",
        nargs="*",
        metavar="-- KUBELET_FLAG",
        help="default: those of the running kubelet, else those of kubelet.service",
    )
    args = parser.parse_args(argv)
    pid, running_flags = _running_kubelet()
    findings: list[checks.Finding] = []
    if args.flags:
        origin, settings = "the given flags", load_settings(args.flags)[0]
    elif pid:
        with contextlib.chdir(f"/proc/{pid}/cwd"):  # Its flags may hold relative paths.
            origin, settings = f"the running kubelet, process {pid}", load_settings(running_flags)[0]
    else:
        origin, settings, findings = settings_of_the_unit(NodeRoot(Path("/")))
    findings += asyncio.run(_examine(settings, pid))
    if args.output:
        listed = [dataclasses.asdict(finding) for finding in findings]
        print(json.dumps({"settingsFrom": origin, "checks": listed}, indent=2))
    else:
        print(f"Settings: from {origin}.")
        for each in findings:
            print(paint(f"{each.result:<8}", _COLORS[each.result]) + printable(f"{each.check:<13}{each.message}"))
            if each.remedy:
                print(" " * 21 + printable(each.remedy))
    return int(any(finding.result == "failed" for finding in findings))


def settings_of_the_unit(root: NodeRoot) -> tuple[str, Settings, list[checks.Finding]]:
    """What a kubelet that is not running would start with. Settings that it would refuse may be why it is not."""
    try:
        if flags := KubeletSetup(Draft(root)).arguments:
            return "kubelet.service, as no running kubelet was found", load_settings(flags)[0], []
    except (PodwrightError, OSError) as error:
        remedy = "kubelet.service cannot start with these. On a new node, kubeadm has yet to write them."
        return "the defaults", Settings(), [checks.Finding("settings", "failed", str(error), remedy)]
    return "the defaults, as no kubelet was found", load_settings([])[0], []


async def _examine(settings: Settings, kubelet_pid: int | None) -> list[checks.Finding]:
    with contextlib.closing(SocketChannel(settings.container_runtime_endpoint)) as runtime:
        of_runtime, of_server = await asyncio.gather(
            checks.check_runtime(settings, runtime), checks.check_api_server(settings)
        )
    of_machine = (
        checks.check_swap(settings),
        checks.check_ports(settings, kubelet_pid),
        checks.check_certificates(settings),
        checks.check_manifests(settings),
    )
    return [*of_runtime, *of_machine, *of_server]


def _running_kubelet() -> tuple[int | None, list[str]]:
    """The process ID and flags of this machine's kubelet, whether it is podwright or the Go one."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            # Only root's, outside any container: any user can give a process that name and flags of their choice.
            if process.stat().st_uid != 0 or (process / "ns/mnt").readlink() != Path("/proc/self/ns/mnt").readlink():
                continue
            words = os.fsdecode((process / "cmdline").read_bytes()).rstrip("\0").split("\0")
            if flags := kubelet_flags(words):
                return int(process.name), flags
    return None, []


def kubelet_flags(words: list[str]) -> list[str]:
    """Empty unless this is the command line of a kubelet itself, and not of a `sudo` that started one."""
    if words and os.path.basename(words[0]).startswith("python"):
        words = words[2:] if words[1:2] == ["-m"] else words[1:]
    if not words or os.path.basename(words[0]) not in ("kubelet", "podwright"):
        return []
    flags = words[2:] if words[1:2] == ["kubelet"] else words[1:]
    return flags if flags and flags[0].startswith("-") else []
