"""The lab's ways to disturb a node really disturb it, or the tests that use them would prove nothing."""

import json
from pathlib import Path

from support import lab


def test_the_agent_is_restarted_with_extra_settings_and_again_without():
    def command_line():
        return lab.on_node("cat", f"/proc/{lab.agent_pid()}/cmdline").split("\0")

    with lab.agent_configured({"maxPods": 50}, ["--v=1"]):
        assert "--v=1" in command_line()
    assert "--v=1" not in command_line()
    lab.run("lab-agent", "kill")
    assert lab.run("lab-agent", "pid", check=False) == ""
    lab.run("lab-agent", "start")


def test_a_simulated_reboot_ends_containers_and_loses_memory_volumes(tmp_path):
    script = "ls /memory >>/out/starts; echo started >>/out/starts; touch /memory/survived; exec sleep 999"
    container = {
        "name": "main",
        "image": lab.BUSYBOX,
        "command": ["sh", "-c", script],
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("memory", "out")],
    }
    volumes = [
        {"name": "memory", "emptyDir": {"medium": "Memory"}},
        {"name": "out", "hostPath": {"path": str(tmp_path)}},
    ]
    spec = {"containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 0}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "lab-reboot"}, "spec": spec}
    starts, manifest = tmp_path / "starts", Path(lab.env("LAB_MANIFESTS"), "lab-reboot.json")
    starts.touch()
    manifest.write_text(json.dumps(pod))
    try:
        lab.wait_for(lambda: lab.find("/var/lib/kubelet/pods", "*/volumes/*/memory/survived"))
        lab.reboot()
        lab.wait_for(lambda: starts.read_text().count("started") == 2)
        assert starts.read_text() == "started\nstarted\n"
    finally:
        manifest.unlink()
