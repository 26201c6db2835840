"""podwright takes static pods over from Go kubelets that give them other UIDs, and hands them back.

lab/run --cluster --guest --agent none -- pytest -m long tests/guest/test_older_takeover.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

from podwright.model.labels import POD_NAME
from podwright.model.pod import HASH_ANNOTATION
from podwright.policy.history import container_statuses
from support import cluster, kubelets, lab, runtime, static_pods
from support.manifest_dir import manifest
from support.scenarios import SCENARIOS

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]

KUBELET = "/usr/local/bin/kubelet"
RUNNING = ("empty-dir", "sidecar")
KUBEADMS = [file for file in static_pods.FILES if file.name.startswith(("etcd", "kube-"))]  # Their images are missing.


@pytest.fixture(params=["1.31.4", "1.32.3", "1.33.4"])
def directory(request):
    """The empty manifest directory of a node whose Go kubelet is of that version."""
    path = Path(lab.env("LAB_MANIFESTS"))
    lab.run("lab-agent", "stop")
    with tempfile.TemporaryDirectory(dir="/tmp") as shared:  # The guest sees /tmp.
        copy = shutil.copy(kubelets.binary(request.param), shared)
        lab.on_node("sh", "-ec", f"mv {KUBELET} {KUBELET}.lab; install {copy} {KUBELET}")
    yield path
    for file in path.iterdir():
        file.unlink()
    lab.run("lab-agent", "restart", "podwright")
    lab.wait_for(lambda: not mirrors() and not runtime.containers(), "the pods to go", 300)
    lab.on_node("mv", f"{KUBELET}.lab", KUBELET)


def mirrors():
    return {pod["metadata"]["name"]: pod for pod in cluster.request("GET", cluster.path("pods"))["items"]}


def is_ready(name):
    pod = mirrors().get(f"{name}-{lab.env('LAB_NODE')}")
    return pod and cluster.holds(pod, "Ready")


def put(directory, name, spec):
    (directory / f"{name}.json").write_text(json.dumps(manifest(name, cluster.pod_spec(**spec))))


def identity(pod):
    started = [(each.get("containerID"), each["restartCount"]) for each in container_statuses(pod["status"])]
    ran = [each for each in started if each[0]]
    return pod["metadata"]["uid"], pod["metadata"]["annotations"][HASH_ANNOTATION], ran


def swap_to(agent, directory, witness):
    """Once a new pod runs, the agent has dealt with those that it found."""
    lab.run("lab-agent", "restart", agent)
    put(directory, witness, {})
    lab.wait_for(lambda: all(map(is_ready, (witness, *RUNNING))), f"{agent} to run the pods", 300)


def test_static_pods_keep_their_uids_mirrors_and_containers(directory):
    for file in KUBEADMS:
        shutil.copy(file, directory)
    for name in RUNNING:
        put(directory, name, SCENARIOS[name][0])
    lab.run("lab-agent", "start", "go")
    lab.wait_for(lambda: len(mirrors()) == len(KUBEADMS) + len(RUNNING), "the mirror pods", 300)
    lab.wait_for(lambda: all(map(is_ready, RUNNING)), "the Go kubelet to run the pods", 300)
    lab.wait_for(lambda: all(runtime.containers(POD_NAME, name) for name in mirrors()), "every sandbox", 300)
    before = {name: identity(pod) for name, pod in mirrors().items()}
    tasks = set(lab.run("ctr", "tasks", "list", "--quiet").split())
    started = {id.partition("://")[2] for _, _, ran in before.values() for id, _ in ran} & tasks
    assert len(started) == 3
    for file in directory.iterdir():
        file.touch()  # So that only their content can show that they are the same.

    for number, agent in enumerate(("podwright", "podwright", "go")):
        swap_to(agent, directory, f"witness-{number}")
        assert {name: identity(pod) for name, pod in mirrors().items() if name in before} == before
        assert started <= set(lab.run("ctr", "tasks", "list", "--quiet").split())
