"""Restarts of the agent, and an API server that freezes or goes away."""

import contextlib
import json
import time
from pathlib import Path

import pytest

from support import cluster, lab
from support.cluster import container, holds, pod_spec, traces
from support.freezer import Freezer


def lease_renewed_at():
    return cluster.request("GET", cluster.path("leases", lab.env("LAB_NODE"), "kube-node-lease"))["spec"]["renewTime"]


def restart_and_catch_up(ns, how="stop"):
    """Return once the new agent has run a pod to its end, and so has seen all older ones."""
    lab.run("lab-agent", how)
    lab.run("lab-agent", "start")
    name = f"marker-{time.monotonic_ns()}"
    ns.pod(name, "true", restartPolicy="Never", hostNetwork=True)
    ns.in_phase(name, "Succeeded")


@contextlib.contextmanager
def behind_a_freezer(directory, settings=None):
    with Freezer(lab.env("LAB_HOST_IP"), 6443) as freezer:
        server = f"https://{lab.env('LAB_HOST_IP')}:{freezer.port}"
        kubeconfig = cluster.write_kubeconfig(directory / "kubeconfig", cluster.node_user(), server)
        with lab.agent_configured(settings, ["--kubeconfig", kubeconfig]):
            yield freezer


def test_finished_pods_keep_their_addresses_and_give_back_their_leases(ns):
    names = [f"short-{number}" for number in range(8 if lab.GUEST else 30)]
    with cluster.Watch(ns.path("pods")) as watch:
        for name in names:
            ns.pod(name, "true", restartPolicy="Never", automountServiceAccountToken=False)
        ips = {name: ns.in_phase(name, "Succeeded")["status"]["podIP"] for name in names}
        restart_and_catch_up(ns)
    for name in names:
        shown = [pod["status"].get("podIP") for pod in watch.versions(name)]
        assert set(shown[shown.index(ips[name]) :]) == {ips[name]}
        phases = [pod["status"]["phase"] for pod in watch.versions(name)]
        assert phases == sorted(phases, key=["Pending", "Running", "Succeeded"].index)
    leases = lab.on_node("find", "/var/lib/cni/networks", "-type", "f", "-printf", "%f\n").split()
    assert leases and not set(leases) & set(ips.values())


def test_restarts_of_the_agent_change_no_readiness(ns):
    slow = {"exec": {"command": ["sleep", "1"]}, **lab.PROBE_TIMES, "timeoutSeconds": 30}
    ns.pod("ready", containers=[container(startupProbe=slow, readinessProbe=slow)])
    ns.pod("never", containers=[container(readinessProbe={"exec": {"command": ["false"]}, **lab.PROBE_TIMES})])
    before = {
        "ready": ns.running("ready"),
        "never": ns.await_pod("never", lambda pod: pod["status"]["containerStatuses"][0]["started"]),
    }
    node = cluster.node()
    with cluster.Watch(ns.path("pods")) as pods, cluster.Watch(cluster.path("nodes")) as nodes:
        for how in ("stop", "kill", "stop", "kill", "stop"):
            restart_and_catch_up(ns, how)
    for name, pod in before.items():
        for version in (*pods.versions(name), ns.get("pods", name)):
            assert version["status"] == pod["status"]
    since = cluster.condition(node, "Ready")["lastTransitionTime"]
    assert nodes.versions(lab.env("LAB_NODE"))
    for version in nodes.versions(lab.env("LAB_NODE")):
        assert holds(version, "Ready") and cluster.condition(version, "Ready")["lastTransitionTime"] == since


@pytest.mark.parametrize("lease_s", [8, pytest.param(40, marks=pytest.mark.long)])
def test_frozen_connections_are_replaced(ns, tmp_path, lease_s):
    with behind_a_freezer(tmp_path, {"nodeLeaseDurationSeconds": lease_s}) as freezer:
        ns.pod("before")
        ns.running("before")
        renewed_at = lease_renewed_at()
        lab.wait_for(lambda: lease_renewed_at() != renewed_at)
        freezer.freeze()
        renewed_at = lease_renewed_at()
        ns.pod("after")
        lab.wait_for(lambda: lease_renewed_at() != renewed_at, "a renewal on a new connection", timeout_s=30)
        ns.running("after")


def test_static_pods_follow_their_files_while_the_api_server_is_away(ns, tmp_path):
    manifest = Path(lab.env("LAB_MANIFESTS"), "offline.yaml")
    mirror, journal = f"offline-{lab.env('LAB_NODE')}", tmp_path / "journal"

    def write(version):
        script = f"trap 'echo stop >> /host/journal; exit' TERM; echo {version} >> /host/journal; sleep 9999 & wait"
        app = container(script, volumeMounts=[{"name": "host", "mountPath": "/host"}])
        spec = pod_spec(containers=[app], volumes=[{"name": "host", "hostPath": {"path": str(tmp_path)}}])
        metadata = {"name": "offline", "namespace": ns.name, "labels": {"version": version}}
        manifest.write_text(json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))

    ns.pod("bystander")
    before = ns.running("bystander")
    footprint = traces(before)
    try:
        with behind_a_freezer(tmp_path) as freezer:
            write("one")
            ns.running(mirror)
            with freezer.cut():
                lab.run("lab-agent", "restart")
                manifest.unlink()
                lab.wait_for(lambda: journal.read_text().split() == ["one", "stop"])
                write("two")
                lab.wait_for(lambda: journal.read_text().split() == ["one", "stop", "two"])
                assert traces(before) == footprint
            ns.await_pod(mirror, lambda pod: pod["metadata"]["labels"]["version"] == "two" and holds(pod, "Ready"))
            assert ns.get("pods", "bystander")["status"] == before["status"]

            deleted = ns.delete("pods", mirror)["metadata"]["uid"]
            ns.await_pod(mirror, lambda pod: pod["metadata"]["uid"] != deleted and holds(pod, "Ready"))
            assert journal.read_text().split() == ["one", "stop", "two"]
            manifest.unlink()
            ns.gone(mirror)
    finally:
        manifest.unlink(missing_ok=True)


def test_a_container_restarts_while_the_api_server_is_away(ns, tmp_path):
    ns.create("configmaps", "words", data={"WORD": "remembered"})
    script = "echo $WORD >> /host/journal; until rm /host/crash 2>/dev/null; do sleep 0.1; done; exit 1"
    mounts = [{"name": "host", "mountPath": "/host"}]
    app = container(script, volumeMounts=mounts, envFrom=[{"configMapRef": {"name": "words"}}])
    with behind_a_freezer(tmp_path) as freezer:
        ns.pod("web", containers=[app], volumes=[{"name": "host", "hostPath": {"path": str(tmp_path)}}])
        ns.running("web")
        with freezer.cut():
            (tmp_path / "crash").touch()
            lab.wait_for(lambda: (tmp_path / "journal").read_text().split() == ["remembered"] * 2)
        ns.await_pod("web", lambda pod: pod["status"]["containerStatuses"][0]["restartCount"] == 1)


@pytest.mark.long
def test_the_node_catches_up_with_a_restarted_api_server(ns, tmp_path):
    script = "until test -e /host/finish; do sleep 0.1; done"
    app = container(script, volumeMounts=[{"name": "host", "mountPath": "/host"}])
    volumes = [{"name": "host", "hostPath": {"path": str(tmp_path)}}]
    ns.pod("job", containers=[app], volumes=volumes, restartPolicy="Never")
    ns.running("job")
    lab.run("lab-apiserver", "stop")
    (tmp_path / "finish").touch()
    lab.run("lab-apiserver", "start")
    ns.in_phase("job", "Succeeded")
    ns.pod("after")
    ns.running("after")
