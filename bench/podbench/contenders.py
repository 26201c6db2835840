"""podwright and the Go kubelet in turns, on one node in the guest."""

from collections.abc import Iterator

from support import cluster, lab

_AGENTS = {"theirs": "go", "ours": "podwright"}
_PATIENCE_S = 120


def in_turns(turns: int) -> Iterator[str]:
    """Gives "theirs" or "ours", with that agent in charge of a ready node."""
    for _ in range(turns):
        for who in _AGENTS:
            hand_to(who)
            yield who


def hand_to(who: str) -> None:
    """An agent that is in charge already is left running."""
    if _in_charge() != who:
        lab.run("lab-agent", "start", _AGENTS[who])
        lab.wait_for(lambda: _in_charge() == who, timeout_s=_PATIENCE_S)
    cluster.await_schedulable()


def _in_charge() -> str | None:
    node = cluster.node()
    return node and ("ours" if "podwright" in node["status"]["nodeInfo"]["kubeletVersion"] else "theirs")
