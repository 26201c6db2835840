"""A full node at rest and then under probes, against the Go kubelet.

Emulation takes minutes to start the pods, so all four measures share them: each has a probe whose initial delay
ends once both agents have been measured at rest.
"""

import json
import math
import sys
import time

from podbench.contenders import hand_to
from podbench.rows import Samples, add
from podbench.watched import Watched, watched_namespace
from support import lab
from support.cluster import FOREVER, container
from support.kubelet_api import get

_AT_ONCE = 2  # One for each of the guest's CPUs. More only get in each other's way.
_SETTLE_S, _WINDOW_S, _SCRAPE_S = 15, 45, 15
_START_S, _HAND_OVER_S = 3.2, 70  # Allowances: for each pod, and for each change of agent.
_PATIENCE_S = 120
_PROBE = {"httpGet": {"path": "/passwd", "port": 80}, "periodSeconds": 10, "timeoutSeconds": 10, "failureThreshold": 99}


def measure(pods: int, turns: int) -> Samples:
    """The pods stay, and go with the guest."""
    samples: Samples = {}
    lab.on_node("sysctl", "-w", "fs.inotify.max_user_instances=1024")  # Each pod's shim takes one, of 128.
    hand_to("ours")
    order = [who for turn in range(turns) for who in (("ours", "theirs"), ("theirs", "ours"))[turn % 2]]
    probes_at = time.time() + pods * _START_S + len(order) * (_SETTLE_S + _WINDOW_S) + turns * _HAND_OVER_S
    with watched_namespace(clean_up=False) as watched:
        for first in range(0, pods, _AT_ONCE):
            probe = _PROBE | {"initialDelaySeconds": math.ceil(probes_at - time.time())}
            app = container(f"httpd -p 80 -h /etc; {FOREVER}", livenessProbe=probe)
            took_s = watched.start([f"p{n}" for n in range(first, min(first + _AT_ONCE, pods))], containers=[app])
            print(f"started the pods from {first} on in {took_s:.0f} s", file=sys.stderr)
        for index, who in enumerate(order, 1):  # What is left of the allowances lets the last agent settle.
            _measure(samples, "idle_cpu_vs_go", who, watched, probes_at - _WINDOW_S - 5 if index == len(order) else 0)
        probed = [_probed_pods()]
        # A delay counts from its container's start, which came up to a batch's time after it was worked out.
        time.sleep(max(probes_at + 3 * _AT_ONCE * _START_S - _SETTLE_S - time.time(), 0))
        for who in reversed(order):
            _measure(samples, "probed_cpu_vs_go", who, watched)
            probed.append(_probed_pods())
        assert probed == [0] + [pods] * len(order), f"pods probed: {probed}. If some were too soon, allow more time"
        statuses = [pod["status"] for pod in watched.namespace.list("pods")]
        assert [each["containerStatuses"][0]["restartCount"] for each in statuses] == [0] * pods
    return samples


def _measure(samples: Samples, row: str, who: str, watched: Watched, not_before: float = 0) -> None:
    hand_to(who)
    count = len(watched.namespace.list("pods"))
    lab.wait_for(lambda: len(json.loads(get("/pods"))["items"] or ()) == count, "every pod", timeout_s=_PATIENCE_S)
    time.sleep(max(_SETTLE_S, not_before - time.time()))
    add(samples, row, who, _cores(scrape=row == "probed_cpu_vs_go"))
    status = lab.on_node("grep", "VmRSS", f"/proc/{lab.agent_pid()}/status")
    add(samples, "memory_vs_go", who, int(status.split()[1]) / 1024)


def _probed_pods() -> int:
    lines = get("/metrics/probes").splitlines()
    return sum('result="successful"' in line and float(line.split()[-1]) > 0 for line in lines)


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
