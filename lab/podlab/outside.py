"""What lab/run does on the machine itself: install, wait for its turn, start the host, and clean up."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from podlab import agent_config, conda, containerd2, guest_image, guest_variants, layout, options, turns
from podlab.errors import TIMED_OUT, LabError, say, tail

KEPT_LOG_DIRS = 100
FIRST_BOOT_TIMEOUT_S = 480

_LONG_S = 120  # No run waits for more than this many seconds' worth of later arrivals.


def main(arguments: list[str]) -> int:
    chosen = options.parse(arguments)
    if "LAB_NODE" in os.environ:
        raise LabError("lab/run cannot be used inside lab/run. Run the command directly.")
    agent_config.read_overrides(chosen.config)  # A bad file should not wait in the queue first.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    _install(chosen)
    variables = {}
    if chosen.guest:
        variables["LAB_GUEST_IMAGE"] = image = guest_image.ensure()
        variables["LAB_GUEST_DISK"] = guest_variants.ensure_disk(image, chosen)
    with turns.turn(handicap_s=min(chosen.timeout or _LONG_S, _LONG_S), alone=chosen.alone):
        variables["LAB_LOGS"] = logs = _make_log_dir(chosen.logs)
        if chosen.guest:
            variables["LAB_GUEST_SAVED"] = _saved_guest(chosen, variables)
        status = _run_host(["inside", *arguments], variables, chosen.timeout)
    if status != 0:
        if (logs / "agent.log").exists():
            say(tail(logs / "agent.log"))
        say(f"exit status {status}; the logs are in {logs}")
    return status


def _install(chosen: argparse.Namespace) -> None:
    with turns.exclusive(layout.CACHE / "packages.lock"):  # apt fails beside another apt.
        subprocess.run([layout.LAB / "install", "guest" if chosen.guest else "host"], check=True)
    conda.ensure_kubernetes(layout.KUBERNETES)
    if not chosen.own_binaries:
        conda.ensure_kubernetes(chosen.kubernetes)
    if chosen.runtime == "containerd2":
        containerd2.ensure()


def _make_log_dir(wanted: Path | None) -> Path:
    if wanted:
        wanted.mkdir(parents=True, exist_ok=True)
        return wanted.resolve()
    layout.ALL_LOGS.mkdir(exist_ok=True)
    if layout.ALL_LOGS.lstat().st_uid != os.geteuid():
        raise LabError(f"{layout.ALL_LOGS} belongs to another user. Remove it, or pass --logs.")
    for old in sorted(layout.ALL_LOGS.iterdir())[:-KEPT_LOG_DIRS]:
        shutil.rmtree(old, ignore_errors=True)
    logs = layout.ALL_LOGS / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    logs.mkdir()
    return logs


def _saved_guest(chosen: argparse.Namespace, variables: dict[str, Path]) -> Path:
    def save(saved: Path) -> None:
        arguments = ["save-guest", "--guest", f"--runtime={chosen.runtime}", *["--numa"] * chosen.numa]
        arguments += [f"--packages={','.join(chosen.packages)}"] if chosen.packages else []
        if _run_host([*arguments, "true"], {**variables, "LAB_GUEST_SAVED": saved}, FIRST_BOOT_TIMEOUT_S) != 0:
            raise LabError(f"the guest did not boot; the logs are in {variables['LAB_LOGS']}")

    saved = guest_image.saved_state(variables["LAB_GUEST_DISK"], chosen.runtime, numa=chosen.numa)
    return guest_image.cached(saved, "booting the guest to save it", save)


def _run_host(arguments: list[str], variables: dict[str, Path], timeout_s: float | None) -> int:
    with tempfile.TemporaryDirectory(prefix="podwright-lab-", dir="/var/tmp") as root:
        dies_with_us = ["setpriv", "--pdeathsig", "TERM"]
        inside = [sys.executable, str(layout.LAB / "podlab"), *arguments]
        host = subprocess.Popen([*dies_with_us, layout.LAB / "confine", root, *inside], env={**os.environ, **variables})
        try:
            return host.wait(timeout_s)
        except subprocess.TimeoutExpired:
            say(f"timed out after {timeout_s:g} s")
            return TIMED_OUT
        finally:
            host.terminate()
            host.wait()
