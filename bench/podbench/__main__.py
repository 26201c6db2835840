"""Runs each part on the host that it needs, and prints the ratios."""

import argparse
import importlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from podbench.results import Recorder, Results, read_results
from podbench.rows import GO, summarize, table

_LAB = Path(__file__).parents[2] / "lab/run"
_AGAINST_GO = ("peer", "streams", "scrape", "restart", "rest", "api", "memory", "configmap")
_HOSTS = {  # The options of lab/run for each part; None where it needs no host.
    "manifest": [],
    "floor": ["--cluster"],
    "loaded": ["--cluster"],
    "saturated": ["--cluster"],
    "objects": ["--cluster"],
    "growth": None,
    "parsers": None,
    **dict.fromkeys(_AGAINST_GO, ("--cluster", "--agent", "none")),
    "shim": ["--runtime", "docker", "--agent", "none"],
    "podman": ["--packages", "podman,catatonit,netavark,aardvark-dns", "--agent", "none"],
}
_SLOW = ("saturated", "objects", *_AGAINST_GO, "shim", "podman")
_SAVED = Path("/tmp/podwright-bench")
_HOSTS_OWN = ("/run", "/var/lib", "/var/log")  # What a host writes here does not reach the machine.
_FULL_NODE = 110
_PODS = {  # For the parts that have a number of pods. With more than 40, the Go kubelet fills the guest's cores.
    **dict.fromkeys(("floor", "growth", "memory"), _FULL_NODE),
    **dict.fromkeys(("loaded", "saturated", "objects", "scrape", "restart", "api", "rest"), 40),
}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description="Each ratio is ours over theirs: lower is better.")
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"of {', '.join(_HOSTS)}; by default all")
    add("--quick", action="store_true", help="leave out saturated, objects, and the parts that need the guest")
    add("--json", action="store_true", help="print one object, with the ratios under `ratios`")
    add("--pods", type=int, help="on the node (default: 110 for floor, growth and memory, and otherwise 40)")
    add("--turns", type=int, default=3, help="how often the contenders alternate (default: 3)")
    add("--kubernetes", type=Path, metavar="DIR", help="take the Go kubelet, the control plane and kubectl from here")
    add("--runtime", choices=["containerd", "containerd2"], help="default: containerd, but 2 with --kubernetes")
    add("--peer", choices=["go", "podwright"], default="go", help="podwright needs no guest, and shows the noise")
    add("--timeout", type=int, default=7200, metavar="SECONDS", help="for each host")
    add("--save", type=Path, metavar="FILE", help=f"add each sample to this file (default: a new one in {_SAVED})")
    add("--report", type=Path, metavar="FILE", help="measure nothing, and print what a run has saved in this file")
    add("--into", type=Path, help=argparse.SUPPRESS)  # Set on the host that measures.
    options = parser.parse_args()
    if unknown := set(options.parts) - _HOSTS.keys():
        parser.error(f"there is no part {unknown.pop()}")
    if options.turns < 1 or (options.pods is not None and options.pods < 1):
        parser.error("--turns and --pods must be at least 1")
    if options.kubernetes and not os.access(options.kubernetes / "kubelet", os.X_OK):
        parser.error(f"{options.kubernetes} has no kubelet. --kubernetes takes a directory of Kubernetes binaries")
    if options.report and not options.report.is_file():
        parser.error(f"there is no file {options.report}")
    if options.save and any(map(options.save.resolve().is_relative_to, _HOSTS_OWN)):
        parser.error(f"--save takes a file outside {', '.join(_HOSTS_OWN)}, since each host has its own")
    options.runtime = options.runtime or ("containerd2" if options.kubernetes else "containerd")
    return options


def _on_its_host(name: str, options: argparse.Namespace) -> list[str]:
    if (host := _HOSTS[name]) is None:
        return []
    words = [str(_LAB), *host, "--alone", f"--timeout={options.timeout}"]
    if name not in ("shim", "podman"):
        words.append(f"--runtime={options.runtime}")
    if "--cluster" in host and options.kubernetes:
        words.append(f"--kubernetes={options.kubernetes.resolve()}")
    if name in _AGAINST_GO and options.peer == "go":
        words.append("--guest")
    return [*words, "--"]


def _setup(options: argparse.Namespace) -> dict[str, str]:
    """What all the results in one file have in common."""
    version = "the lab's default"
    if options.kubernetes:
        version = subprocess.check_output([options.kubernetes / "kubelet", "--version"], text=True).split()[-1]
    return {"peer": options.peer, "runtime": options.runtime, "kubernetes": version}


def _measure(parts: list[str], file: Path, options: argparse.Namespace) -> None:
    setup, record = _setup(options), Recorder(file)
    if file.exists() and (earlier := read_results(file).setup) not in ({}, setup):
        sys.exit(f"{file} has results for {earlier}, and this run is for {setup}. Give --save another file.")
    file.parent.mkdir(parents=True, exist_ok=True)
    print(f"saving each sample in {file}", file=sys.stderr)
    for name in parts:
        print(f"measuring: {name}", file=sys.stderr)
        pods, began = options.pods or _PODS.get(name, _FULL_NODE), time.monotonic()
        command = [*_on_its_host(name, options), "env", f"PYTHONPATH={os.environ['PYTHONPATH']}", sys.executable]
        command += ["-m", "podbench", name, f"--pods={pods}", f"--turns={options.turns}", f"--into={file}"]
        record.begin(name, pods if name in _PODS else None, setup)
        record.end(subprocess.run(command, stdout=sys.stderr, check=False).returncode)
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)


def main() -> None:
    options = _options()
    if options.into:
        part = importlib.import_module(f"podbench.{options.parts[0]}")
        part.measure(Recorder(options.into), options.pods, options.turns)
        return

    file = (options.report or options.save or _SAVED / f"{time.strftime('%Y%m%d-%H%M%S')}.jsonl").resolve()
    if not options.report:
        parts = options.parts or [name for name in _HOSTS if not (options.quick and name in _SLOW)]
        _measure(parts, file, options)
    results = read_results(file)
    if not results.setup:
        sys.exit(f"{file} has no results of bench/run")
    summary = summarize(results.samples) | results.setup | {"pods": options.pods or _FULL_NODE}
    summary |= {"pods_by_row": results.pods_by_row, "failures": results.failures}
    print(json.dumps(summary, indent=2) if options.json else _report(summary, results))
    if results.failures:
        sys.exit(f"these parts had failures: {', '.join(results.failures)}")


def _report(summary: dict[str, Any], results: Results) -> str:
    against_go, pods_by_row = summary["peer"] == "go", results.pods_by_row
    lines = [table(summary, GO if against_go else "podwright again"), ""]
    lines.append("Runtime: {runtime}. Kubernetes: {kubernetes}.".format(**results.setup))
    for pods in sorted(set(pods_by_row.values())):
        lines.append(f"Pods: {pods}, for {', '.join(row for row in pods_by_row if pods_by_row[row] == pods)}")
    if against_go and any(row.endswith("_vs_go") for row in summary["rows"]):
        lines.append("Rows against the Go kubelet are under emulation, which stretches work but not timers.")
    if "shim_vs_engine" in summary["rows"]:
        lines.append("Both sides of shim_vs_engine are under emulation.")
    lines += [f"A failure in {part}: {each}" for part, failures in results.failures.items() for each in failures]
    return "\n".join(lines)


main()
