"""A node at rest and then under probes, against the Go kubelet."""

import time

from podbench.contenders import AT_ONCE, check_no_restarts, fill, hand_to, settle
from podbench.results import Recorder
from podbench.usage import agent_usage
from podbench.watched import Watched, watched_namespace
from support.cluster import FOREVER, container
from support.kubelet_api import get

_WINDOW_S, _SCRAPE_S = 60, 15  # Either agent has work that comes once a minute, and each window must hold its share.
_PROBE = {"httpGet": {"path": "/passwd", "port": 80}, "periodSeconds": 10, "timeoutSeconds": 10, "failureThreshold": 99}
_SERVER = f"httpd -p 80 -h /etc; {FOREVER}"


def measure(record: Recorder, pods: int, turns: int) -> None:
    # Each agent goes first in every other turn, which also halves the changes of agent.
    order = [who for turn in range(turns) for who in (("ours", "theirs"), ("theirs", "ours"))[turn % 2]]
    for state, probe in (("idle", {}), ("probed", {"livenessProbe": _PROBE})):
        with watched_namespace(clean_up=False) as watched:
            names = fill(watched, pods, containers=[container(_SERVER, **probe)])
            for who in order:
                hand_to(who)
                with record.attempt(f"{state}, {who}"):
                    for row, value in _measure(state, watched, pods).items():
                        record.add(row, who, value, new_turn=True)
            if state == "idle":  # The last pods go with the host.
                hand_to("ours")
                for first in range(0, pods, AT_ONCE):
                    watched.delete(names[first : first + AT_ONCE])


def _measure(state: str, watched: Watched, pods: int) -> dict[str, float]:
    settle(watched)
    if state == "probed":
        get("/metrics/resource")  # podwright loads that code at the first scrape.
    with agent_usage() as usage:
        before = usage.cpu()
        for due in range(_SCRAPE_S, _WINDOW_S + 1, _SCRAPE_S):
            if state == "probed":
                get("/metrics/resource")
            time.sleep(max(before.wall_s + due - time.time(), 0))
        used, resident_mib = usage.cpu().since(before), usage.resident_mib()
    if state == "probed":
        assert (probed := _probed_pods()) == pods, f"only {probed} pods have passed a probe"
    check_no_restarts(watched)
    return {
        f"{state}_cpu_vs_go": (used.agent_s + used.runtime_s) / used.wall_s,
        f"{state}_agent_cpu_vs_go": used.agent_s / used.wall_s,
        f"{state}_runtime_cpu_vs_go": used.runtime_s / used.wall_s,
        f"{state}_memory_vs_go": resident_mib,
    }


def _probed_pods() -> int:
    lines = get("/metrics/probes").splitlines()
    return sum('result="successful"' in line and float(line.split()[-1]) > 0 for line in lines)
