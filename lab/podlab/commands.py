"""The lab-* commands that COMMAND finds on its PATH."""

import argparse

from podlab import agent
from podlab.errors import LabError


def main(name: str, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog=name)
    if name == "lab-agent":
        parser.add_argument("action", choices=["start", "stop", "restart", "kill", "pid"])
        parser.add_argument("kind", nargs="?", choices=["podwright", "go"])
        chosen = parser.parse_args(arguments)
        return _control_agent(chosen.action, chosen.kind)
    if name == "lab-reboot":
        raise LabError("only the guest can reboot")
    from podlab import cluster, runtime  # Late, because lab-agent is timed and needs neither.

    parser.add_argument("action", choices=["start", "stop", "restart"])
    action = parser.parse_args(arguments).action
    stop, start = {
        "lab-runtime": (runtime.stop, runtime.start),
        "lab-apiserver": (cluster.stop_apiserver, cluster.start_apiserver),
    }[name]
    if action != "start":
        stop()
    if action != "stop":
        start()
    return 0


def _control_agent(action: str, kind: str | None) -> int:
    if action == "pid":
        pid = agent.service().pid()
        if pid is None:
            return 1
        print(pid)
    if action == "kill":
        agent.service().kill()
    if action in ("stop", "restart"):
        agent.service().stop()
    if action in ("start", "restart"):
        agent.start(kind)
    return 0
