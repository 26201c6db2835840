"""From the start of the agent's process until it has reported every pod, against the Go kubelet.

An agent need not report what has not changed. So while it is down each pod is marked as not ready, as the node
controller does in an outage, and the time ends when the last is ready again.
"""

from podbench.contenders import check_no_restarts, fill, in_turns
from podbench.results import Recorder
from podbench.usage import agent_usage
from podbench.watched import Watched, watched_namespace
from support import lab

_RESTARTS_A_TURN = 2


def measure(record: Recorder, pods: int, turns: int) -> None:
    with watched_namespace(clean_up=False) as watched:
        names = fill(watched, pods)
        for who in in_turns(turns):
            with record.attempt(who):
                for _ in range(_RESTARTS_A_TURN):
                    record.add("restart_vs_go", who, _time_a_restart(watched, names))


def _time_a_restart(watched: Watched, names: list[str]) -> float:
    lab.run("lab-agent", "stop")
    watched.mark_not_ready(names)
    lab.run("lab-agent", "start")
    reported_at = watched.when("ready", names)
    check_no_restarts(watched)
    with agent_usage() as usage:
        return reported_at - usage.started_at()
