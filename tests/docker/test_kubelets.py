"""Both kubelets through the shim: an upgrade from before CRI, and the life of a pod."""

import json
import subprocess
import urllib.request
from pathlib import Path

import pytest

from podwright.model import labels as keys
from support import cluster, docker_node, lab
from support.docker_node import page, serving

pytestmark = [pytest.mark.long, pytest.mark.parametrize("agent", ["go", "podwright"])]


@pytest.fixture
def ns():
    try:
        with cluster.Namespace() as namespace:
            yield namespace
    finally:
        lab.run("lab-agent", "stop")


async def test_an_upgrade_restarts_what_may_restart_and_then_pods_live_as_usual(ns, docker, agent):
    """One test, because each start of a kubelet is slow under emulation."""
    lab.run("lab-shim", "stop")
    ports = [{"containerPort": 80, "hostPort": 8084}]
    always = ns.pod("always", containers=[cluster.container(serving("new"), ports=ports)])["metadata"]["uid"]
    never = ns.pod("never", "echo again", restartPolicy="Never", terminationGracePeriodSeconds=30)["metadata"]["uid"]
    old = await docker.legacy_pod(
        "always", always, serving("old"), namespace=ns.name, host_port=8084, network="default"
    )
    old += await docker.legacy_pod("never", never, serving("once"), namespace=ns.name, host_port=8085)
    stranger = await docker.run("sleep", "6000")
    await lab.eventually(lambda: page(8084) == "old", "the old pod")
    lab.on_node("iptables-restore", "--noflush", stdin=kubenet_rules(f"never_{ns.name}", 8085))

    flags = [f"--kubeconfig={lab.env('LAB_NODE_KUBECONFIG')}", f"--hostname-override={lab.env('LAB_NODE')}"]
    told = lab.on_node("podwright", "docker-shim", "--check", *flags)
    assert [line.split()[:5] for line in told.splitlines()[1:]] == [
        [f"{ns.name}/always", "Always", "restarts", "app", "8084/tcp"],
        [f"{ns.name}/never", "Never", "ends", "app", "8085/tcp"],
    ]

    lab.run("lab-agent", "start", agent)
    await lab.eventually(lambda: page(8084) == "new", "the new pod, on the old one's host port")
    ns.await_pod("always", lambda pod: pod["status"]["containerStatuses"][0]["restartCount"] == 4, "one more restart")
    ended = ns.in_phase("never", "Failed")["status"]["containerStatuses"][0]["state"]["terminated"]
    assert (ended["exitCode"], ended["containerID"]) == (7, f"docker://{old[3]}")

    async def collected():
        return not set(old) & set(await docker.states())

    await lab.eventually(collected, "the old containers to go")
    assert "8085" not in lab.on_node("iptables-save", "-t", "nat")
    use(ns, "always")

    extra, usual = docker_node.operations("list_legacy_containers"), docker_node.operations("list_containers")
    assert await docker.states(label=[f"{keys.POD_UID}={never}"]) == {}
    for name in ("always", "never"):
        ns.delete("pods", name)
    for name in ("always", "never"):
        ns.gone(name)
    assert docker_node.operations("list_containers") > usual
    assert docker_node.operations("list_legacy_containers") == extra > 0
    assert page(8084) == "" and (await docker.states())[stranger] == "running"


async def test_a_static_pod_that_has_ended_does_not_run_again_under_its_new_uid(ns, docker, agent):
    lab.run("lab-shim", "stop")
    name = f"job-{lab.env('LAB_NODE')}"
    await docker.legacy_pod(name, "0" * 32, "exit 7", namespace=ns.name, network="host")
    spec = {"restartPolicy": "Never", "hostNetwork": True, "containers": [cluster.container("echo again")]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job", "namespace": ns.name}, "spec": spec}
    manifest = Path(lab.env("LAB_MANIFESTS"), "job.json")
    manifest.write_text(json.dumps(pod))
    try:
        lab.run("lab-agent", "start", agent)
        ended = ns.in_phase(name, "Failed")["status"]["containerStatuses"][0]["state"]["terminated"]
        assert ended["exitCode"] == 7
        assert await docker.states(label=[f"{keys.POD_NAME}={name}"]) == {}
    finally:
        manifest.unlink()


def use(ns, name):
    lab.wait_for(lambda: ns.logs(name) == "new\n", "the log")
    assert ns.kubectl("exec", "-i", name, "--", "tr", "a-z", "A-Z", stdin="hello") == "HELLO"
    command = ["kubectl", "--namespace", ns.name, "port-forward", name, ":80"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forward:
        try:
            address = forward.stdout.readline().split()[2]
            with urllib.request.urlopen(f"http://{address}/", timeout=lab.PATIENCE_S) as response:
                assert response.read() == b"new\n"
        finally:
            forward.kill()


def kubenet_rules(pod, port):
    comment = f'-m comment --comment "{pod} hostport {port}"'
    return (
        "*nat\n:KUBE-HOSTPORTS - [0:0]\n:KUBE-HP-OLD - [0:0]\n"
        f"-A KUBE-HOSTPORTS -p tcp {comment} -m tcp --dport {port} -j KUBE-HP-OLD\n"
        f"-A KUBE-HP-OLD -p tcp {comment} -m tcp -j DNAT --to-destination 10.88.9.9:80\nCOMMIT\n"
    )
