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
from support.manifest_dir import manifest
from support.scenarios import OBJECTS, PATIENT, SCENARIOS, WEB, one

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

SETTLE_S = 20  # For an agent to sync and probe each pod several times.
TCP = {"tcpSocket": {"port": 80}, **PATIENT}
# Under emulation, exec probes would take all of the guest's CPU.
SPECS = {
    name: spec for name, (spec, state) in SCENARIOS.items() if state == "Ready" and name not in ("readiness", "startup")
}
SPECS |= {"probed": one(WEB, readinessProbe=TCP), "slow-to-start": one(WEB, startupProbe=TCP)}
VARIED = ("sidecar", "projected", "probed")


def start_pods(ns, prefix, in_api, static):
    for name in in_api:
        ns.pod(f"{prefix}-{name}", **SPECS[name])
    for name in static:
        text = json.dumps(manifest(f"{prefix}-static-{name}", cluster.pod_spec(**SPECS[name]), namespace=ns.name))
        Path(lab.env("LAB_MANIFESTS"), f"{prefix}-{name}.json").write_text(text)
    for name in (*in_api, *(f"static-{name}-{lab.env('LAB_NODE')}" for name in static)):
        ns.running(f"{prefix}-{name}")


def identity(pod):
    statuses = container_statuses(pod["status"])
    return pod["metadata"]["uid"], {each["name"]: (each["containerID"], each["restartCount"]) for each in statuses}


def swap_to(agent):
    """Check that nothing restarts, and return the pods whose Ready condition changed at any moment."""
    everywhere = cluster.path("pods")
    before = {pod["metadata"]["name"]: pod for pod in cluster.request("GET", everywhere)["items"]}
    assert sum(holds(pod, "Ready") for pod in before.values()) >= 20
    with cluster.Watch(everywhere) as watch:
        lab.run("lab-agent", "restart", agent)
        lab.wait_for(lambda: cluster.agent() == agent)
        time.sleep(SETTLE_S)
        lab.wait_for(lambda: all(holds(pod, "Ready") for pod in cluster.request("GET", everywhere)["items"]))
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


def kind(name):
    return "static" if "-static-" in name else "probed" if "probed" in name or "slow-to-start" in name else name


def test_nothing_restarts_on_takeover_or_hand_back():
    lab.run("lab-agent", "start", "go")
    cluster.await_schedulable()
    ns = cluster.Namespace()  # Its pods go with the guest: deleting them under emulation takes minutes.
    for plural, name, fields in OBJECTS:
        ns.create(plural, name, **fields)
    start_pods(ns, "go", SPECS, ("empty-dir", "probed"))
    # Before 1.35 the Go kubelet changes some pods' Ready condition at any start, also when it follows itself.
    by_its_own_restart = swap_to("go")
    assert swap_to("podwright") == set()
    start_pods(ns, "ours", VARIED, ("sidecar",))
    by_the_hand_back = swap_to("go")
    print(f"\nReady changed at Go's restart: {sorted(by_its_own_restart)}; at hand-back: {sorted(by_the_hand_back)}")
    assert set(map(kind, by_the_hand_back)) <= set(map(kind, by_its_own_restart))
