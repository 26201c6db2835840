"""The runtime restarts under a pod that one failed probe would end."""

from support import cluster, lab, runtime
from support.cluster import container, holds

PROBE = {"exec": {"command": ["true"]}, **lab.PROBE_TIMES, "failureThreshold": 1, "timeoutSeconds": 30}


def test_neither_the_node_nor_the_pod_stops_being_ready(ns):
    runtime.let_containers_outlive_it()
    ns.pod("probed", containers=[container(livenessProbe=PROBE, readinessProbe=PROBE)])
    before = ns.await_pod("probed", lambda pod: holds(pod, "Ready"))["status"]
    ready_since = cluster.condition(cluster.node(), "Ready")["lastTransitionTime"]
    seen = len(lab.agent_log())
    lab.run("lab-runtime", "stop")
    try:
        lab.wait_for(lambda: "container runtime is down" in lab.agent_log()[seen:], "the agent to notice")
    finally:
        lab.run("lab-runtime", "start")
    ns.pod("later")
    ns.running("later")
    assert ns.get("pods", "probed")["status"] == before
    assert cluster.condition(cluster.node(), "Ready")["lastTransitionTime"] == ready_since
