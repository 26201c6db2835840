"""Runs each part on the host that it needs, and prints the ratios."""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from podbench.rows import Samples, summarize, table

_LAB = Path(__file__).parents[2] / "lab/run"
_AGAINST_GO = ("peer", "configmap", "rest")
_HOSTS = {  # The options of lab/run for each part; None where it needs no host.
    "manifest": ["--runtime", "containerd"],
    "floor": ["--cluster", "--runtime", "containerd"],
    "growth": None,
    "parsers": None,
    **dict.fromkeys(_AGAINST_GO, ("--cluster", "--guest", "--agent", "none")),
    "shim": ["--runtime", "docker", "--agent", "none"],
    "podman": ["--packages", "podman,catatonit,netavark,aardvark-dns", "--agent", "none"],
}
_IN_THE_GUEST = (*_AGAINST_GO, "shim", "podman")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description="Each ratio is ours over theirs: lower is better.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(_HOSTS)}; by default all")
    parser.add_argument("--quick", action="store_true", help="leave out what needs the guest: Go kubelet, Docker")
    parser.add_argument("--json", action="store_true", help="print one object, with the ratios under `ratios`")
    parser.add_argument("--pods", type=int, default=110, help="for a burst, and for a node at rest (default: 110)")
    parser.add_argument("--turns", type=int, default=3, help="how often the contenders alternate (default: 3)")
    parser.add_argument("--timeout", type=int, default=7200, metavar="SECONDS", help="for each host")
    parser.add_argument("--into", type=Path, help=argparse.SUPPRESS)  # Set on the host that measures.
    options = parser.parse_args()
    if unknown := set(options.parts) - _HOSTS.keys():
        parser.error(f"there is no part {unknown.pop()}")
    if options.into:
        part = importlib.import_module(f"podbench.{options.parts[0]}")
        options.into.write_text(json.dumps(part.measure(options.pods, options.turns)))
        return

    samples: Samples = {}
    for name in options.parts or [name for name in _HOSTS if not (options.quick and name in _IN_THE_GUEST)]:
        print(f"measuring: {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir="/tmp") as directory:
            result, host = Path(directory, "samples.json"), _HOSTS[name]
            command = [] if host is None else [_LAB, *host, "--alone", f"--timeout={options.timeout}", "--"]
            command += ["env", f"PYTHONPATH={os.environ['PYTHONPATH']}", sys.executable, "-m", "podbench", name]
            command += [f"--pods={options.pods}", f"--turns={options.turns}", f"--into={result}"]
            if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
                sys.exit(f"the part {name} failed")
            samples |= json.loads(result.read_text())
    summary = summarize(samples) | {"pods": options.pods}
    print(json.dumps(summary, indent=2) if options.json else f"{table(summary)}\n\nPods: {options.pods}")
    if any(row.endswith("_vs_go") for row in samples) and not options.json:
        print("Rows against the Go kubelet are under emulation, which stretches work but not timers.")
    if "shim_vs_engine" in samples and not options.json:
        print("Both sides of shim_vs_engine are under emulation.")


main()
