"""A full node at rest, against the Go kubelet. The two agents adopt the same pods."""

import json
import time

from podbench.contenders import in_turns
from podbench.rows import Samples, add
from podbench.watched import Watched, watched_namespace
from support import cluster, lab
from support.cluster import FOREVER, container
from support.kubelet_api import get

_AT_ONCE = 10
_SETTLE_S, _WINDOW_S, _SCRAPE_S = 30, 60, 15
_PATIENCE_S = 300
WEB = container(f"httpd -p 80 -h /etc; {FOREVER}")


def measure(pods: int, turns: int) -> Samples:
    return at_rest("idle_cpu_vs_go", WEB, pods, turns)


def at_rest(row: str, app: dict, pods: int, turns: int) -> Samples:
    """The pods stay, and go with the guest."""
    samples: Samples = {}
    probed = "readinessProbe" in app
    lab.run("lab-agent", "start", "podwright")
    with watched_namespace(clean_up=False) as watched:
        names = [f"p{number}" for number in range(pods)]
        for first in range(0, pods, _AT_ONCE):
            watched.start(names[first : first + _AT_ONCE], containers=[app])
        for who in in_turns(turns):
            _settle(watched)
            add(samples, row, who, _cores(scrape=probed))
            if probed:
                status = lab.on_node("grep", "VmRSS", f"/proc/{lab.agent_pid()}/status")
                add(samples, "memory_vs_go", who, int(status.split()[1]) / 1024)
        statuses = [pod["status"] for pod in watched.namespace.list("pods")]
        assert [each["containerStatuses"][0]["restartCount"] for each in statuses] == [0] * pods
    return samples


def _settle(watched: Watched) -> None:
    """Until the agent has taken every pod in, and they are all ready."""
    count = len(watched.namespace.list("pods"))
    lab.wait_for(lambda: len(json.loads(get("/pods"))["items"] or ()) == count, "every pod", timeout_s=_PATIENCE_S)
    time.sleep(_SETTLE_S)
    lab.wait_for(
        lambda: all(cluster.holds(pod, "Ready") for pod in watched.namespace.list("pods")),
        "every pod to be ready",
        timeout_s=_PATIENCE_S,
    )


def _cores(*, scrape: bool) -> float:
    """The CPU of the agent's and the runtime's services: each with its helper processes and shims."""

    def used() -> tuple[float, float]:
        files = [f"/sys/fs/cgroup/system.slice/{unit}.service/cpu.stat" for unit in ("kubelet", "containerd")]
        lines = lab.on_node("grep", "--no-filename", "usage_usec", *files).splitlines()
        return sum(int(line.split()[1]) for line in lines) / 1e6, time.time()

    before_s, began = used()
    for due in range(_SCRAPE_S, _WINDOW_S + 1, _SCRAPE_S):
        if scrape:
            get("/metrics/resource")
        time.sleep(max(began + due - time.time(), 0))
    after_s, ended = used()
    return (after_s - before_s) / (ended - began)
