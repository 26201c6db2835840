"""podwright takes a node over from the Go kubelet, and hands it back.

lab/run --cluster --agent go -- pytest -m long tests/guest/test_takeover.py
"""

import json
import time
from pathlib import Path

import pytest

from podwright.policy.history import container_statuses
from support import cluster, lab
from support.cluster import condition, holds
from support.differential import start_scenarios
from support.manifest_dir import manifest
from support.scenarios import SCENARIOS

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

SETTLE_S = 30  # For an agent to sync each pod several times.
VARIED = ("sidecar", "empty-dir", "readiness")


def start_static_pods(prefix):
    for name in VARIED:
        spec = cluster.pod_spec(**SCENARIOS[name][0])
        Path(lab.env("LAB_MANIFESTS"), f"{prefix}-{name}.json").write_text(
            json.dumps(manifest(f"{prefix}-{name}", spec))
        )
    for name in VARIED:
        mirror = cluster.path("pods", f"{prefix}-{name}-{lab.env('LAB_NODE')}", "default")
        lab.wait_for(lambda mirror=mirror: holds(cluster.request("GET", mirror), "Ready"))


def identity(pod):
    containers = {
        each["name"]: (each.get("containerID"), each["restartCount"]) for each in container_statuses(pod["status"])
    }
    return pod["metadata"]["uid"], pod["status"]["phase"], containers


def swap_to(agent):
    """Check that nothing restarts, and return the pods whose Ready condition changed at any moment."""
    everywhere = cluster.path("pods")
    before = {pod["metadata"]["name"]: pod for pod in cluster.request("GET", everywhere)["items"]}
    assert sum(holds(pod, "Ready") for pod in before.values()) >= 20
    with cluster.Watch(everywhere) as watch:
        lab.run("lab-agent", "start", agent)
        lab.wait_for(lambda: ("podwright" in cluster.node()["status"]["nodeInfo"]["kubeletVersion"]) == (agent != "go"))
        time.sleep(SETTLE_S)
    after = {pod["metadata"]["name"]: pod for pod in cluster.request("GET", everywhere)["items"]}
    assert {name: identity(after[name]) for name in before} == {name: identity(pod) for name, pod in before.items()}
    running = set(lab.run("ctr", "tasks", "list", "--quiet").split())
    statuses = [
        each for pod in before.values() for each in container_statuses(pod["status"]) if "running" in each["state"]
    ]
    assert {each["containerID"].partition("://")[2] for each in statuses} <= running

    def ready(pod):
        return [condition(pod, "Ready").get(key) for key in ("status", "lastTransitionTime")]

    return {name for name, pod in before.items() if any(ready(seen) != ready(pod) for seen in watch.versions(name))}


def test_nothing_restarts_on_takeover_or_hand_back():
    lab.run("lab-agent", "start", "go")
    cluster.await_schedulable()
    ns = cluster.Namespace()  # Its pods go with the guest: deleting them under emulation takes minutes.
    start_scenarios(ns, [name for name, (_, state) in SCENARIOS.items() if state == "Ready" or name == "never-ready"])
    start_static_pods("go")
    flipped_by_podwright = swap_to("podwright")
    start_static_pods("ours")
    names = {f"ours-{name}": name for name in (*VARIED, "projected", "sub-path", "guaranteed")}
    for name, scenario in names.items():
        ns.pod(name, **SCENARIOS[scenario][0])
    for name in names:
        ns.running(name)
    flipped_by_go = swap_to("go")
    assert (flipped_by_podwright, flipped_by_go) == (set(), set())
