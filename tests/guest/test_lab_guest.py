"""The guest's own promises, shown with the Go kubelet so that they do not rest on podwright."""

import json
import urllib.request
from pathlib import Path

import pytest

from support import lab
from support.registry import running_registry

pytestmark = pytest.mark.long


def container_status():
    pod = json.loads(lab.run("kubectl", "get", "pod", f"lab-web-{lab.env('LAB_NODE')}", "-o", "json"))
    (status,) = pod["status"].get("containerStatuses", [{}])
    return status


def fetch(path):
    try:
        with urllib.request.urlopen(f"http://{lab.env('LAB_NODE_IP')}:8099/{path}", timeout=10) as response:
            return response.read()
    except OSError:
        return None


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    """A static pod, pulled from a registry outside the guest, that serves a directory outside it too."""
    served = tmp_path_factory.mktemp("served")
    (served / "marker").write_text("from outside")
    manifest = Path(lab.env("LAB_MANIFESTS"), "lab-web.json")
    lab.run("lab-agent", "start", "go")
    with running_registry(tmp_path_factory.mktemp("registry")) as registry:
        container = {
            "name": "web",
            "image": registry.push_busybox("web:1"),
            "command": ["httpd", "-f", "-h", "/served"],
            "ports": [{"containerPort": 80, "hostPort": 8099}],
            "volumeMounts": [{"name": "served", "mountPath": "/served"}],
        }
        spec = {
            "containers": [container],
            "volumes": [{"name": "served", "hostPath": {"path": str(served)}}],
            "terminationGracePeriodSeconds": 0,
        }
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "lab-web"}, "spec": spec}
        manifest.write_text(json.dumps(pod))
        lab.wait_for(lambda: container_status().get("ready"), "the pod")
    yield
    manifest.unlink()
    lab.wait_for(lambda: fetch("marker") is None, "the pod's end")
    lab.run("lab-agent", "stop")


def test_the_go_kubelet_runs_a_pod_on_cgroup_v2_with_the_systemd_driver(web):
    assert lab.wait_for(lambda: fetch("marker")) == b"from outside"
    container_id = container_status()["containerID"].partition("//")[2]
    scope = lab.on_node("find", "/sys/fs/cgroup/kubepods.slice", "-name", f"*{container_id}.scope").strip()
    assert lab.on_node("cat", f"{scope}/memory.max") == "max\n"
    assert any(Path("/var/log/containers").glob(f"lab-web-*{container_id}.log"))


@pytest.mark.parametrize("how", [[], ["--hard"]], ids=["shutdown", "reset"])
def test_a_reboot_is_real_and_the_node_comes_back(web, how):
    boot_id, before = lab.on_node("cat", "/proc/sys/kernel/random/boot_id"), container_status()["containerID"]
    lab.run("lab-reboot", *how)
    assert lab.on_node("cat", "/proc/sys/kernel/random/boot_id") != boot_id
    lab.wait_for(lambda: container_status()["containerID"] != before and container_status()["ready"])
    assert lab.wait_for(lambda: fetch("marker")) == b"from outside"
