"""When KILL comes to a container that ignores TERM."""

import pytest

from podwright.model.times import parse_time
from support import cluster, lab
from support.cluster import container

DEAF = "trap '' TERM; sleep 9999"
STUCK = {"postStart": {"exec": {"command": ["sleep", "9999"]}}}


@pytest.mark.parametrize("lifecycle, graces_s", [(STUCK, [5]), ({}, [300, 5])], ids=["in a hook", "second deletion"])
def test_kill_comes_at_the_last_deadline_given(ns, lifecycle, graces_s):
    with cluster.Watch(ns.path("pods")) as watch:
        ns.pod("deaf", containers=[container(DEAF, lifecycle=lifecycle)])
        ns.event("deaf", "Started")
        for grace_s in graces_s:
            ns.delete("pods", "deaf", grace_s=grace_s)
            killing = ns.event("deaf", "Killing")
        ns.gone("deaf")
        lab.wait_for(lambda: "DELETED" in dict(watch.seen))
    ended = dict(watch.seen)["DELETED"]["status"]["containerStatuses"][0]["state"]["terminated"]
    assert ended["exitCode"] == 137
    assert 4 <= parse_time(ended["finishedAt"]) - parse_time(killing["firstTimestamp"]) < 25  # The default is 30 s.


def test_a_pod_with_the_largest_values_runs_and_gets_term_at_once(ns):
    probe = {"exec": {"command": ["ls", "/listening"]}, "periodSeconds": 1, "timeoutSeconds": 2**31 - 1}
    resources = {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "1e30", "memory": "1e999"}}
    script = "trap 'exit 0' TERM; touch /listening; sleep 9999 & wait"
    containers = [container(script, name, readinessProbe=probe, resources=resources) for name in "ab"]
    ns.pod("patient", containers=containers, terminationGracePeriodSeconds=2**63 - 1)
    ns.await_pod("patient", lambda pod: cluster.holds(pod, "Ready"))
    with cluster.Watch(ns.path("pods")) as watch:
        ns.kubectl("delete", "pod", "patient", "--wait=false")
        lab.wait_for(lambda: "DELETED" in dict(watch.seen))
    assert dict(watch.seen)["DELETED"]["status"]["phase"] == "Succeeded"
