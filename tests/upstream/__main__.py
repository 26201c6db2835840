"""Run Kubernetes' own test suites against podwright, each on a lab host. See docs/conformance.md."""

import argparse
import importlib
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from upstream import results

# Each is a module with BINARIES, HOST (options of lab/run) and run(chosen), which returns a Result for each case.
SUITES = ["e2e", "e2e_node", "critest"]
LAB_RUN = Path(__file__).parents[2] / "lab/run"
SET_UP_AND_CLEAN_UP_S = 150


def parse(arguments):
    parser = argparse.ArgumentParser(prog="python -m upstream", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("binaries", type=lambda path: Path(path).resolve(), metavar="DIR", help="the suites and Kubernetes' binaries")
    add("--suite", action="append", choices=SUITES, help="run only this one; may be repeated")
    add("--focus", metavar="REGEX", help="run the cases whose names match, whether or not they are in the usual set")
    add("--skip", metavar="REGEX", help="leave out the cases whose names match")
    add("--failed-in", type=Path, action="append", metavar="FILE", help="run what failed, or was not reached, there")
    add("--host", type=shlex.split, default=[], metavar="OPTIONS", help="for lab/run, such as --host='--agent go'")
    add("--procs", type=int, default=16, metavar="N", help="how many cases run side by side (default 16)")
    add("--timeout", type=int, default=7200, metavar="SECONDS", help="for the cases of each suite (default 7200)")
    add("--logs", type=Path, metavar="DIR", help="gets a directory for each suite (default: a new one under /tmp)")
    add("--inside", choices=SUITES, help=argparse.SUPPRESS)
    chosen = parser.parse_args(arguments)
    chosen.suite = chosen.suite or SUITES
    needed = sorted({binary for name in chosen.suite for binary in _module(name).BINARIES})
    if missing := [binary for binary in needed if not os.access(chosen.binaries / binary, os.X_OK)]:
        parser.error(f"{chosen.binaries} has no {', '.join(missing)}. Put them there, or choose suites with --suite")
    return chosen


def main(arguments):
    chosen = parse(arguments)
    if chosen.inside:
        results.save(Path(os.environ["LAB_LOGS"], results.FILE), _module(chosen.inside).run(chosen))
        return 0
    subprocess.run([LAB_RUN.with_name("install"), "upstream"], check=True)
    logs = chosen.logs or Path(tempfile.mkdtemp(prefix="podwright-upstream-"))
    found = {name: _run_on_a_host(name, chosen, arguments, logs / name) for name in chosen.suite}
    print(results.summary(found), f"The logs and each suite's {results.FILE} are in {logs}", sep="\n")
    return int(not all(results.is_success(each) for each in found.values()))


def _module(name):
    return importlib.import_module(f"upstream.{name}")


def _run_on_a_host(name, chosen, arguments, logs):
    (logs / results.FILE).unlink(missing_ok=True)
    host = [*_module(name).HOST, f"--kubernetes={chosen.binaries}", f"--logs={logs}"]
    host += [f"--timeout={chosen.timeout + SET_UP_AND_CLEAN_UP_S}", *chosen.host]
    inside = [sys.executable, "-m", "upstream", *arguments, f"--inside={name}"]
    ended_well = subprocess.run([LAB_RUN, *host, "--", *inside], check=False).returncode == 0
    return results.load(logs / results.FILE) if ended_well else []


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
