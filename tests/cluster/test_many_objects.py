"""More watched ConfigMaps than one connection carries."""

import re
from pathlib import Path

import pytest

from support import cluster, lab
from support.cluster import container

STREAMS = 100  # On one connection, as the API server has it by default.
PER_POD = 65


def watches():
    gauge = r'^apiserver_longrunning_requests{.*resource="configmaps",scope="resource".*verb="WATCH".*} (\d+)'
    return sum(map(int, re.findall(gauge, cluster.request("GET", "/metrics"), re.M)))


def connections():
    table = lab.on_node("ss", "--tcp", "--processes", "--no-header", "state", "established", "dport", "= :6443")
    return table.count(f"pid={lab.agent_pid()},")


@pytest.mark.parametrize("pods", [2, pytest.param(31, marks=[pytest.mark.long, pytest.mark.timeout(900)])])
def test_every_object_is_watched_on_a_few_connections(ns, pods):
    watches_before, files = watches(), {}
    for pod in (f"p{each}" for each in range(pods)):
        names = [f"{pod}-{each}" for each in range(PER_POD)]
        for name in names:
            ns.create("configmaps", name, data={name: "old"})
        volume = {"name": "v", "projected": {"sources": [{"configMap": {"name": name}} for name in names]}}
        app = container(volumeMounts=[{"name": "v", "mountPath": "/v"}])
        uid = ns.pod(pod, containers=[app], volumes=[volume])["metadata"]["uid"]
        files[names[-1]] = Path("/var/lib/kubelet/pods", uid, "volumes/kubernetes.io~projected/v", names[-1])
    for each in range(pods):
        ns.running(f"p{each}")
    lab.wait_for(lambda: watches() - watches_before >= pods * PER_POD, "a watch of each")
    # The other watches and requests may need two more.
    assert 1 < connections() <= pods * PER_POD // STREAMS + 4
    for name in files:
        ns.patch("configmaps", name, data={name: "new"})
    lab.wait_for(lambda: all(file.read_text() == "new" for file in files.values()), "the edits")
