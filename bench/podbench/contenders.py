"""podwright and the Go kubelet in turns, on one node in the guest."""

from collections.abc import Iterator

from support import cluster, lab

_AGENTS = {"theirs": "go", "ours": "podwright"}
_PATIENCE_S = 600


def in_turns(turns: int) -> Iterator[str]:
    """Gives "theirs" or "ours", with that agent in charge of a ready node."""
    for _ in range(turns):
        for who, agent in _AGENTS.items():
            lab.run("lab-agent", "start", agent)
            lab.wait_for(lambda who=who: _in_charge() == who, timeout_s=_PATIENCE_S)
            cluster.await_schedulable()
            yield who


def _in_charge() -> str:
    return "ours" if "podwright" in cluster.node()["status"]["nodeInfo"]["kubeletVersion"] else "theirs"
