"""podwright doctor: is this machine fit to be a node?"""

import argparse
import asyncio
import contextlib
import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path

from podwright.app import doctor_checks as checks
from podwright.app.local import paint
from podwright.config.load import load_settings
from podwright.config.settings import Settings
from podwright.model.text import printable
from podwright.rpc.client import SocketChannel

_COLORS = {"ok": "green", "failed": "red", "skipped": "dim"}


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="podwright doctor",
        description="Check the runtime, CNI, cgroup driver, swap, ports, certificates, clock and version skew. "
        "Changes nothing. Exits with 1 if a check fails.",
    )
    parser.add_argument("-o", "--output", choices=["json"])
    parser.add_argument("flags", nargs="*", metavar="-- KUBELET_FLAG", help="default: those of the running kubelet")
    args = parser.parse_args(argv)
    pid, running_flags = _running_kubelet()
    findings = asyncio.run(_examine(load_settings(args.flags or running_flags)[0], pid))
    if args.output:
        print(json.dumps({"checks": [dataclasses.asdict(finding) for finding in findings]}, indent=2))
    else:
        for each in findings:
            print(paint(f"{each.result:<8}", _COLORS[each.result]) + printable(f"{each.check:<13}{each.message}"))
            if each.remedy:
                print(" " * 21 + printable(each.remedy))
    return int(any(finding.result == "failed" for finding in findings))


async def _examine(settings: Settings, kubelet_pid: int | None) -> list[checks.Finding]:
    with contextlib.closing(SocketChannel(settings.container_runtime_endpoint)) as runtime:
        of_runtime, of_server = await asyncio.gather(
            checks.check_runtime(settings, runtime), checks.check_api_server(settings)
        )
    of_machine = (
        checks.check_swap(settings),
        checks.check_ports(settings, kubelet_pid),
        checks.check_certificates(settings),
    )
    return [*of_runtime, *of_machine, *of_server]


def _running_kubelet() -> tuple[int | None, list[str]]:
    """The process ID and flags of this machine's kubelet, whether it is podwright or the Go one."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            # Only root's, outside any container: any user can give a process that name and flags of their choice.
            if process.stat().st_uid != 0 or (process / "ns/mnt").readlink() != Path("/proc/self/ns/mnt").readlink():
                continue
            words = os.fsdecode((process / "cmdline").read_bytes()).split("\0")[:-1]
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
