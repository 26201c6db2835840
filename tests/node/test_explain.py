"""`podwright explain` names the true cause, on a real runtime."""

import json
from pathlib import Path

import pytest

from support import lab
from support.cluster import container, pod_spec
from support.manifest_dir import ManifestDir
from support.registry import running_registry

PORT = [{"containerPort": 80, "hostPort": 18100}]
HOG = "head -c 200000000 /dev/zero | tail; exit 137"


def one(**fields):
    return pod_spec(containers=[container(**fields)])


CAUSES = {
    "name": (one(image="lab.local/a:1", imagePullPolicy="Never"), "ErrImageNeverPull", "lab.local/a:1"),
    "secret": (
        one(envFrom=[{"secretRef": {"name": "login"}}]),
        "CreateContainerConfigError",
        'secret "login" not found',
    ),
    "mount": (
        one(volumeMounts=[{"name": "data", "mountPath": "/data"}])
        | {"volumes": [{"name": "data", "hostPath": {"path": "/no/such", "type": "Directory"}}]},
        "FailedMount",
        "/no/such",
    ),
    "crash": (pod_spec("exit 7"), "CrashLoopBackOff", "exited with code 7"),
    "memory": (one(script=HOG, resources={"limits": {"memory": "16Mi"}}), "OOMKilled", "memory limit"),
    "unready": (one(readinessProbe={"tcpSocket": {"port": 81}}), "Unhealthy", "connection refused"),
    "clash": (one(ports=PORT), "NodePorts", "held by pod default/hook-lab"),
    "greedy": (one(resources={"requests": {"cpu": "4000"}}), "OutOfcpu", "requested: 4000000"),
}


@pytest.fixture(scope="module")
def pods():
    slow = {"terminationGracePeriodSeconds": 12 if lab.GUEST else 6}
    with ManifestDir() as pods:
        pods.put("hook", one(ports=PORT, lifecycle={"preStop": {"exec": {"command": ["sleep", "999"]}}}) | slow)
        pods.put("deaf", pod_spec("exec sleep 999") | slow)
        pods.ready("hook")
        for name, (spec, _, _) in CAUSES.items():
            pods.put(name, spec)
        yield pods


def explains(name, reason, words):
    def look():
        wait = next(iter(json.loads(lab.run("podwright", "explain", name, "-o", "json"))["waits"]), {})
        assert wait.get("reason") == reason and words in wait["message"] + wait["remedy"], wait
        return wait["remedy"]

    lab.wait_for(look, f"the cause for pod {name}")


@pytest.mark.parametrize("name", CAUSES)
def test_why_it_is_not_running_or_not_ready(pods, name):
    explains(name, *CAUSES[name][1:])


def test_an_image_that_is_not_there_and_a_pull_that_stalls(pods, tmp_path):
    with running_registry(tmp_path) as registry, registry.stalled("slow"):
        pods.put("typo", one(image=f"{registry.address}/typo:1"))
        explains("typo", "ErrImagePull", "not found")
        pods.put("stalled", one(image=registry.push_busybox("slow:1")))
        explains("stalled", "InProgress", "pulling image")
        pods.remove("stalled")
        pods.gone("stalled")


def test_no_cni_configuration(pods):
    [config] = Path(lab.env("LAB_CNI_CONF_DIR")).iterdir()
    text = config.read_text()
    config.unlink()
    try:
        lab.run("lab-agent", "restart")  # Sooner than its next look at the runtime's status.
        pods.put("offline", pod_spec())
        explains(
            "offline", "NetworkNotReady", "no network is configured" if lab.DOCKER else "cni plugin not initialized"
        )
    finally:
        config.write_text(text)
    pods.ready("offline")


def test_why_it_is_not_gone(pods):
    pods.ready("deaf")
    pods.remove("hook")
    pods.remove("deaf")
    explains("hook", "InProgress", "the preStop hook of container app has not returned")
    explains("deaf", "InProgress", "has not exited after TERM")
