"""What the commands for one machine share: naming objects as kubectl does, asking the agent, and waiting for it."""

import argparse
import json
import os
import sys
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from podwright.cli.local import NotFoundError, request, target
from podwright.model.errors import ConfigError, PodwrightError
from podwright.model.text import printable, quoted
from podwright.model.times import parse_duration
from podwright.workloads.kinds import KINDS, key_for, kind_named, title_of

if TYPE_CHECKING:
    from podwright.machine.claims import ClaimDirectories

STATE_DIR = Path("/var/lib/podwright")
_POLL_S = 0.2


def add_state_dir(parser: argparse.ArgumentParser) -> None:
    purpose = f"where images, volumes and claims live (default: {STATE_DIR})"
    parser.add_argument("--state-dir", type=Path, default=STATE_DIR, metavar="DIR", help=purpose)


def add_claims_dir(parser: argparse.ArgumentParser) -> None:
    purpose = f"where claims are when no agent runs (default: the installed service's, or {STATE_DIR})"
    parser.add_argument("--state-dir", type=Path, metavar="DIR", help=purpose)


def claims_at_rest(options: argparse.Namespace) -> "ClaimDirectories":
    """A command must mean the same claim whether or not the service is running."""
    from podwright.machine import unit  # These load the whole agent, which the other commands do not need.
    from podwright.machine.claims import ClaimDirectories

    return ClaimDirectories((options.state_dir or unit.installed_state_dir() or STATE_DIR).absolute())


def add_names(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument(
        "names", nargs="+" if required else "*", metavar="KIND/NAME", help="or KIND NAME..., as in: deploy web"
    )


def add_namespace(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--namespace", default="default", help="(default: %(default)s)")


def add_waiting(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--wait", action="store_true", help="until the pods are ready; exit with 1 if they will not be")
    add_timeout(parser)


def add_timeout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout", type=_duration, default="15m", metavar="DURATION", help="of the wait (default: %(default)s)"
    )


def prepare_to_run_pods() -> None:
    os.environ["PATH"] = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    if os.geteuid() != 0:
        raise ConfigError("running pods needs root. Run this with sudo; `podwright check` needs none.")


def known_kind(word: str) -> str:
    if kind := kind_named(word):
        return kind
    raise PodwrightError(f"one machine has no kind {quoted(word)}. It has {', '.join(KINDS).lower()}.")


def keys_named(words: Sequence[str], namespace: str) -> list[str]:
    """From KIND/NAME..., or from KIND NAME..."""
    if all("/" in word for word in words):
        pairs = [word.partition("/")[::2] for word in words]
    else:
        pairs = [(words[0], name) for name in words[1:]]
    if not pairs or not all(name and "/" not in name and "/" not in kind for kind, name in pairs):
        raise PodwrightError("name a kind and an object, as in deployment/web or deployment web.")
    return [key_for(known_kind(kind), namespace, name) for kind, name in pairs]


def ask_machine(socket_path: str, name: str, method: str = "GET", **query: object) -> Any:
    """A change has no time limit, as it may load an image or delete a large claim."""
    path = target("podwright", "v1", name, **query)
    try:
        with request(socket_path, method, path, timeout_s=60 if method == "GET" else None) as response:
            return json.load(response)
    except NotFoundError:
        raise PodwrightError(
            f"the agent on {socket_path} is a kubelet, which has only pods. Use kubectl, or `podwright pods`."
        ) from None


def await_workloads(options: argparse.Namespace, keys: Collection[str]) -> int:
    """Print what becomes of them until each has settled or one has failed, and return the exit status."""
    deadline, told = time.monotonic() + options.timeout, set[str]()
    while True:
        progress = ask_machine(options.socket, "progress", keys=",".join(keys))
        workloads = progress["workloads"]
        lines = [f"{title_of(key)}: {each['text']}" for key, each in workloads.items() if each["text"]]
        for line in (line for line in lines + progress["troubles"] if line not in told):
            told.add(line)
            print(printable(line), file=sys.stderr, flush=True)
        failed = [title_of(key) for key, each in workloads.items() if each["failed"]]
        waiting = [title_of(key) for key, each in workloads.items() if not each["settled"]]
        if failed:
            raise PodwrightError(f"{', '.join(failed)} did not come up. See `podwright get pods`.")
        if not waiting:
            return 0
        if time.monotonic() > deadline:
            raise PodwrightError(f"the time is up, and {', '.join(waiting)} is not ready. See `podwright get pods`.")
        time.sleep(_POLL_S)


def await_removal(options: argparse.Namespace, uids: Collection[str]) -> None:
    deadline = time.monotonic() + options.timeout
    while uids and (uids := ask_machine(options.socket, "progress", pods=",".join(uids))["pods"]):
        if time.monotonic() > deadline:
            raise PodwrightError(f"the time is up, and {len(uids)} pod(s) are still there. See `podwright get pods`.")
        time.sleep(_POLL_S)


def _duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
