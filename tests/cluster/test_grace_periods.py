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
