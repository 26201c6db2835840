"""The suites of `make test`, spread over hosts that run side by side. Every test runs once."""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from podlab import layout, turns
from podlab.errors import say

TIMEOUT_S = 1200


@dataclass(frozen=True)
class Suite:
    tests: str
    host: str | None  # The options of lab/run, or None where the tests need no host.
    shards: int = 1
    in_guest: bool = False


# Where the runtimes differ most.
_ON_CONTAINERD_1 = [f"tests/cluster/test_{name}.py" for name in ("exit_reports", "runtime_restart")]

SUITES = {  # The longest come first, so that short ones fill the gaps at the end.
    "cluster": Suite("tests/cluster", "--cluster", shards=4),
    "node": Suite("tests/node", ""),
    "containerd1": Suite(" ".join(_ON_CONTAINERD_1), "--cluster --runtime containerd"),
    "fast": Suite("tests/unit tests/simulation", None),
    "host": Suite("tests/host", "--agent none --runtime containerd"),
    "kubeadm-init": Suite("tests/kubeadm/test_init.py", "--agent none --runtime containerd"),
    "kubeadm-join": Suite("tests/kubeadm/test_join.py", "--cluster --agent none --runtime containerd"),
    "docker": Suite("tests/docker", "--runtime docker --agent none", in_guest=True),
}


@dataclass(frozen=True)
class Result:
    name: str
    status: int
    took_s: float


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="lab/suites", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; by default all")
    parser.add_argument("--without", action="append", default=[], choices=SUITES, metavar="SUITE", help="leave one out")
    chosen = parser.parse_args(arguments)
    if unknown := set(chosen.suites) - SUITES.keys():
        parser.error(f"there is no suite {unknown.pop()}")
    names = [name for name in chosen.suites or SUITES if name not in chosen.without]

    started = time.monotonic()
    results = _run_all([name for name in names if not SUITES[name].in_guest], at_once=turns.SEATS)
    # Any other load slows the emulated guest several times over, so its suites come afterwards.
    results += _run_all([name for name in names if SUITES[name].in_guest], at_once=1)
    for result in results:
        verdict = f"FAILED with status {result.status}" if result.status else "passed"
        print(f"{result.name:<16} {result.took_s:5.0f} s  {verdict}")
    print(f"{'in all':<16} {time.monotonic() - started:5.0f} s")
    return int(any(result.status for result in results))


def commands(name: str) -> dict[str, list[str]]:
    """The command for each shard of a suite, by the shard's name."""
    suite = SUITES[name]
    pytest = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *suite.tests.split()]
    if suite.host is not None:
        pytest = [str(layout.LAB / "run"), *suite.host.split(), f"--timeout={TIMEOUT_S}", "--", *pytest]
    if suite.shards == 1:
        return {name: pytest}
    shards = [f"{number}/{suite.shards}" for number in range(1, suite.shards + 1)]
    return {f"{name} {shard}": [*pytest, f"--shard={shard}"] for shard in shards}


def _run_all(names: list[str], at_once: int) -> list[Result]:
    shards = {shard: command for name in names for shard, command in commands(name).items()}
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(_run, shards, shards.values()))


def _run(name: str, command: list[str]) -> Result:
    """Print a shard's output in one piece when it ends, so that those of others do not cut into it."""
    say(f"starting {name}")
    started = time.monotonic()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    sys.stdout.buffer.write(f"\n== {name}\n".encode() + done.stdout)
    sys.stdout.buffer.flush()
    return Result(name, done.returncode, time.monotonic() - started)
