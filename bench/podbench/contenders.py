"""podwright and the Go kubelet in turns, on one node in the guest. On a confined host, podwright takes both turns."""

import contextlib
import json
import sys
import time
from collections.abc import Iterator
from typing import Any

from podbench.watched import Watched
from support import cluster, lab
from support.kubelet_api import get

_AGENTS = {"theirs": "go" if lab.GUEST else "podwright", "ours": "podwright"}
_PATIENCE_S = 300
AT_ONCE = 2  # One for each of the guest's CPUs. More only get in each other's way.
# From knowing every pod until the work of a start is over: a fixed time, and more for each pod.
_SETTLE_S, _SETTLE_A_POD_S = (10, 0.5) if lab.GUEST else (2, 0)


def in_turns(turns: int) -> Iterator[str]:
    """Gives "theirs" or "ours", with that agent in charge of a ready node."""
    for _ in range(turns):
        for who in _AGENTS:
            hand_to(who)
            yield who


def hand_to(who: str) -> None:
    """An agent that is in charge already is left running."""
    lab.run("lab-agent", "start", _AGENTS[who])
    lab.wait_for(lambda: _in_charge() == _AGENTS[who], f"the Node to name {_AGENTS[who]}", timeout_s=_PATIENCE_S)
    cluster.await_schedulable()


def fill(watched: Watched, pods: int, **spec: Any) -> list[str]:
    """Have podwright start so many pods, which both agents then share, and give their names."""
    make_room()
    names = [f"p{number}" for number in range(pods)]
    for first in range(0, pods, AT_ONCE):
        took_s = watched.start(names[first : first + AT_ONCE], **spec)
        print(f"started the pods from {first} on in {took_s:.0f} s", file=sys.stderr)
    return names


def make_room() -> None:
    if lab.GUEST:
        lab.on_node("sysctl", "-w", "fs.inotify.max_user_instances=1024")  # Each pod's shim takes one, of 128.
    hand_to("ours")


def settle(watched: Watched) -> None:
    """Wait until the agent knows every pod, and has got over its start."""
    count = len(watched.namespace.list("pods"))

    def knows_every_pod() -> bool:
        with contextlib.suppress(ConnectionError):  # An agent can be healthy before this port is open.
            return len(json.loads(get("/pods"))["items"] or ()) == count
        return False

    lab.wait_for(knows_every_pod, "every pod", timeout_s=_PATIENCE_S)
    time.sleep(_SETTLE_S + count * _SETTLE_A_POD_S)


def check_no_restarts(watched: Watched) -> None:
    """A sample counts only if both agents have had the same containers."""
    statuses = [pod["status"]["containerStatuses"][0] for pod in watched.namespace.list("pods")]
    assert not any(each["restartCount"] for each in statuses), "a container was restarted"


def _in_charge() -> str | None:
    node = cluster.node()
    return node and ("podwright" if "podwright" in node["status"]["nodeInfo"]["kubeletVersion"] else "go")
