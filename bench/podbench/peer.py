"""podwright and the Go kubelet in turns, on one node in the guest. For the rows at rest, they adopt the same pods."""

import itertools
import socket
import time
from collections.abc import Iterator

from podbench.rows import Samples, add
from podbench.watched import Watched, watched_namespace
from support import cluster, lab
from support.cluster import FOREVER, container
from support.kubelet_api import get

_AGENTS = {"theirs": "go", "ours": "podwright"}
_STARTS_A_TURN = 3
_SETTLE_S, _WINDOW_S, _SCRAPE_S = 20, 30, 15
# One tells the lab's host when its ConfigMap has changed. The other exits when it is called.
_FOLLOWER = "until grep -q new /config/key; do sleep 0.2; done; nc $HOST 8181 </dev/null; " + FOREVER
_MORTAL = "trap 'exit 0' TERM; nc -l -p 80 </dev/null & wait"


def measure(pods: int, turns: int) -> Samples:
    samples: Samples = {}
    numbers = (f"p{number}" for number in itertools.count())
    lab.run("lab-agent", "start", "podwright")
    with watched_namespace() as watched:
        for who in _in_turns(turns):
            for _ in range(_STARTS_A_TURN):
                _time_a_life(samples, who, watched, next(numbers), next(numbers))
            add(samples, "configmap_vs_go", who, _time_an_edit(watched, next(numbers)))
        web = container(f"httpd -p 80 -h /etc; {FOREVER}")
        probed = web | {"readinessProbe": {"httpGet": {"path": "/passwd", "port": 80}, "periodSeconds": 10}}
        for row, app in (("idle_cpu_vs_go", web), ("probed_cpu_vs_go", probed)):
            names = list(itertools.islice(numbers, pods))
            for first in range(0, pods, 10):
                watched.start(names[first : first + 10], containers=[app])
            for who in _in_turns(turns):
                add(samples, row, who, _cores(scrape=app is probed))
                if app is probed:
                    status = lab.on_node("grep", "VmRSS", f"/proc/{lab.agent_pid()}/status")
                    add(samples, "memory_vs_go", who, int(status.split()[1]) / 1024)
            watched.delete(names)
    return samples


def _in_turns(turns: int) -> Iterator[str]:
    for _ in range(turns):
        for who, agent in _AGENTS.items():
            lab.run("lab-agent", "start", agent)
            lab.wait_for(
                lambda who=who: (
                    ("podwright" in cluster.node()["status"]["nodeInfo"]["kubeletVersion"]) == (who == "ours")
                )
            )
            cluster.await_schedulable()
            yield who


def _time_a_life(samples: Samples, who: str, watched: Watched, lasting: str, mortal: str) -> None:
    add(samples, "start_vs_go", who, watched.start([lasting]))
    add(samples, "start_vs_go", who, watched.start([mortal], containers=[container(_MORTAL)], restartPolicy="Never"))
    address = watched.namespace.get("pods", mortal)["status"]["podIP"], 80
    time.sleep(1)  # Until it listens.
    with socket.create_connection(address, timeout=60) as caller:
        caller.shutdown(socket.SHUT_WR)
        caller.recv(1)
    ended = time.time()
    add(samples, "exit_vs_go", who, watched.when("exited", [mortal]) - ended)
    watched.delete([mortal])
    add(samples, "delete_vs_go", who, watched.delete([lasting]))


def _time_an_edit(watched: Watched, name: str) -> float:
    host = lab.env("LAB_HOST_IP")
    watched.namespace.create("configmaps", name, data={"key": "old"})
    mounts, env = [{"name": "config", "mountPath": "/config"}], [{"name": "HOST", "value": host}]
    volumes = [{"name": "config", "configMap": {"name": name}}]
    watched.start([name], containers=[container(_FOLLOWER, volumeMounts=mounts, env=env)], volumes=volumes)
    time.sleep(5)  # Past the syncs that a start brings on.
    with socket.create_server((host, 8181)) as listener:
        listener.settimeout(300)
        began = time.time()
        watched.namespace.patch("configmaps", name, data={"key": "new"})
        listener.accept()[0].close()
    took_s = time.time() - began
    watched.delete([name])
    return took_s


def _cores(*, scrape: bool) -> float:
    """The CPU of the agent's and the runtime's services: each with its helper processes and shims."""

    def used() -> tuple[float, float]:
        files = [f"/sys/fs/cgroup/system.slice/{unit}.service/cpu.stat" for unit in ("kubelet", "containerd")]
        lines = lab.on_node("grep", "--no-filename", "usage_usec", *files).splitlines()
        return sum(int(line.split()[1]) for line in lines) / 1e6, time.time()

    time.sleep(_SETTLE_S)
    before_s, began = used()
    for due in range(_SCRAPE_S, _WINDOW_S + 1, _SCRAPE_S):
        if scrape:
            get("/metrics/resource")
        time.sleep(max(began + due - time.time(), 0))
    after_s, ended = used()
    return (after_s - before_s) / (ended - began)
