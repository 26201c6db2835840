"""Readiness, the watchdog and OOM kills under real systemd. Run with `lab/run --guest`."""

import pytest

from support import lab
from support.cluster import container, pod_spec
from support.manifest_dir import ManifestDir, container_id

pytestmark = pytest.mark.long

DROP_IN = "/etc/systemd/system/kubelet.service.d/watchdog.conf"
SETTINGS = "[Service]\nType=notify\nWatchdogSec=8\nWatchdogSignal=SIGKILL\nRestart=always\n"


def unit(field):
    return lab.on_node("systemctl", "show", f"--property={field}", "--value", "kubelet").strip()


@pytest.fixture
def watched():
    lab.run("lab-agent", "stop")
    lab.on_node("sh", "-c", f"install -D -m 644 /dev/stdin {DROP_IN} && systemctl daemon-reload", stdin=SETTINGS)
    lab.run("lab-agent", "start")  # systemctl returns only once it has heard that the agent is ready.
    yield
    lab.run("lab-agent", "stop")  # Or systemd would stop listening to it, and yet keep its watchdog.
    lab.on_node("sh", "-c", f"rm {DROP_IN} && systemctl daemon-reload")
    lab.run("lab-agent", "start")


def test_a_live_agent_feeds_the_watchdog_and_a_frozen_one_is_replaced_with_no_pod_disturbed(watched):
    assert (unit("Type"), unit("ActiveState")) == ("notify", "active")
    pid, fed_at_us = lab.agent_pid(), int(unit("WatchdogTimestampMonotonic"))
    with ManifestDir() as pods:
        pods.put("steady", pod_spec())
        before = container_id(pods.ready("steady"))
        lab.wait_for(lambda: int(unit("WatchdogTimestampMonotonic")) > fed_at_us + 10e6, "more than one period")
        assert (lab.agent_pid(), unit("NRestarts")) == (pid, "0")

        lab.on_node("sh", "-c", f"kill -STOP {pid}")
        lab.wait_for(lambda: unit("NRestarts") == "1" and unit("ActiveState") == "active", "a new agent")
        assert container_id(pods.ready("steady")) == before


def test_no_oom_kill_is_lost_with_its_containers_cgroup():
    """containerd misses some of these."""
    hog = container("sleep 1; exec dd if=/dev/zero of=/dev/null bs=40M", resources={"limits": {"memory": "20Mi"}})
    with ManifestDir() as pods:
        for name in (names := [f"hog-{number}" for number in range(8)]):
            pods.put(name, pod_spec(containers=[hog], restartPolicy="Never"))
        ends = [pods.finished(name)["status"]["containerStatuses"][0]["state"] for name in names]
    assert [each["terminated"]["reason"] for each in ends] == ["OOMKilled"] * len(names)
