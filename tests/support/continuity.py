"""A node with pods of many kinds, on which one agent follows another and must leave every container alone."""

import json
from pathlib import Path

from podwright.model.pod import HASH_ANNOTATION
from podwright.policy.history import container_statuses
from support import cluster, kubeadm_pods, lab, runtime
from support.manifest_dir import manifest
from support.scenarios import OBJECTS, SCENARIOS

IN_API = ("sidecar", "guaranteed", "projected", "sub-path", "host-port", "succeeds")
STATIC = ("empty-dir", "init")


def _pods():
    return {pod["metadata"]["name"]: pod for pod in cluster.request("GET", cluster.path("pods"))["items"]}


def _await_rest(count):
    def at_rest():
        pods = _pods()
        unready = {name: pod["status"] for name, pod in pods.items() if not cluster.holds(pod, "Ready")}
        assert len(pods) == count, sorted(pods)
        assert all(status.get("phase") == "Succeeded" for status in unready.values()), unready
        return pods

    return lab.wait_for(at_rest, "every pod to be ready or finished")


def start_pods(ns):
    """Beside kubeadm's static pods, which must be in place."""
    for plural, name, fields in OBJECTS:
        ns.create(plural, name, **fields)
    for name in IN_API:
        ns.pod(name, **SCENARIOS[name][0])
    for name in STATIC:
        text = json.dumps(manifest(name, cluster.pod_spec(**SCENARIOS[name][0]), namespace=ns.name))
        Path(lab.env("LAB_MANIFESTS"), f"{name}.json").write_text(text)
    _await_rest(len(IN_API) + len(STATIC) + len(kubeadm_pods.NAMES))


def _identity(pod):
    metadata, statuses = pod["metadata"], container_statuses(pod["status"])
    containers = {each["name"]: (each["containerID"], each["restartCount"]) for each in statuses}
    return metadata["uid"], metadata.get("annotations", {}).get(HASH_ANNOTATION), containers


def _processes():
    """The PID of each running sandbox and container, by its ID."""
    rows = [line.split() for line in lab.run("ctr", "tasks", "list").splitlines()[1:]]
    return {id: pid for id, pid, state in rows if state == "RUNNING"}


def assert_nothing_restarts(ns, swap):
    """`swap()` puts another agent in the place of the running one. This leaves one more pod, which that has started."""
    before = _pods()
    finished = [pod["metadata"]["uid"] for pod in before.values() if pod["status"]["phase"] == "Succeeded"]
    ending = {id for uid in finished for id in runtime.containers("io.kubernetes.pod.uid", uid)}
    processes, held = {id: pid for id, pid in _processes().items() if id not in ending}, set(runtime.containers())
    assert len(processes) >= 2 * (len(before) - len(finished))
    for file in Path(lab.env("LAB_MANIFESTS")).iterdir():
        file.touch()  # So that only their content can show that they are the same.
    swap()
    # Once a new pod runs, the agent has dealt with those that it found.
    witness = ns.pod(f"witness-{len(before)}")["metadata"]
    after = _await_rest(len(before) + 1)
    assert {name: _identity(after[name]) for name in before} == {name: _identity(pod) for name, pod in before.items()}
    assert processes.items() <= _processes().items()
    assert set(runtime.containers()) - held == set(runtime.containers("io.kubernetes.pod.uid", witness["uid"]))
    assert [
        each for each in cluster.request("GET", cluster.path("events"))["items"] if each["reason"] == "Killing"
    ] == []
    print(f"\n{len(before)} pods kept their {len(processes)} running sandboxes and containers")
