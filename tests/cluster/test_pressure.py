"""Eviction and image collection on a real runtime: a small private filesystem, and a capped cgroup."""

import contextlib
import json
import os

import pytest

from podwright.model.times import parse_time
from support import cluster, lab, runtime
from support.cluster import FOREVER, container, holds
from support.small_disk import free_bytes, small_disk

MIB = 1024**2
DEAF = "trap 'date +%s > /notes/term' TERM; {} & while :; do sleep 3600 & wait; done"
BRIEF = {"evictionPressureTransitionPeriod": "2s"}


def load_large_images():
    """About 45 MiB on disk, which the agent finds all at once. containerd keeps a layer twice, and Docker once."""
    names = {f"lab.local/large:{number}" for number in range(2 if lab.DOCKER else 1)}
    pid = lab.agent_pid()
    lab.on_node("kill", "-STOP", pid)  # Pressure with no image to remove yet would evict a pod.
    try:
        for name in names:
            lab.load_image(name, {"/filler": os.urandom((22 if lab.DOCKER else 20) * MIB)})
        assert free_bytes() < 50 * MIB
    finally:
        lab.on_node("kill", "-CONT", pid)
    return names


def node_has(condition):
    return holds(cluster.node(), condition)


@pytest.fixture(scope="module")
def disk():
    with small_disk(96):
        yield


@contextlib.contextmanager
def node_with(settings):
    """A namespace on the node so configured, empty again before the configuration goes."""
    lab.load_image(lab.BUSYBOX)
    with lab.agent_configured(BRIEF | settings):
        cluster.await_schedulable()
        with cluster.Namespace() as ns:
            yield ns
        lab.wait_for(lambda: not runtime.containers(), "the pods to go")


def test_images_go_first_the_pause_image_stays_and_then_only_the_greedy_pod_goes(disk):
    scratch = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
    mounted = {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}
    lab.load_image("lab.local/unused:1", {"/filler": b"x"})
    thresholds = {"evictionHard": {"nodefs.available": "50Mi", "imagefs.available": "50Mi"}}
    with node_with(thresholds | {"imageGCHighThresholdPercent": 2, "imageGCLowThresholdPercent": 1}) as ns:
        lab.wait_for(lambda: "lab.local/unused:1" not in runtime.images(), "collection by threshold")
        fates = json.loads(lab.run("podwright", "gc", "--dry-run", "--all", "-o", "json"))["images"]
        why = "the runtime pins it" if lab.env("LAB_CONTAINERD") == "2" else "it is the sandbox image"
        assert [(each["names"][0], each["why"]) for each in fates] == [(lab.PAUSE, why)]
        lab.load_image(lab.BUSYBOX)
        for name in ("quiet", "modest", "greedy"):
            ns.pod(name, containers=[container(**mounted)], **scratch)
        pods = {name: ns.running(name) for name in ("quiet", "modest", "greedy")}

        large = load_large_images()
        lab.wait_for(lambda: not large & runtime.images(), "collection under pressure")
        lab.wait_for(lambda: not node_has("DiskPressure") and free_bytes() > 50 * MIB)
        assert [ns.get("pods", name)["status"]["phase"] for name in pods] == ["Running"] * 3

        for name, size in (("modest", 2), ("greedy", 45)):
            lab.run(
                "podwright",
                "exec",
                name,
                "--",
                "dd",
                "if=/dev/zero",
                "of=/scratch/x",
                "bs=1M",
                f"count={size}",
                check=False,
            )
        status = ns.in_phase("greedy", "Failed")["status"]
        assert (status["reason"], status["message"][:48]) == (
            "Evicted",
            "The node was low on resource: ephemeral-storage.",
        )
        ns.event("greedy", "Evicted")
        lab.wait_for(lambda: not node_has("DiskPressure") and free_bytes() > 50 * MIB)
        assert [ns.get("pods", name)["status"]["phase"] for name in ("quiet", "modest")] == ["Running"] * 2
        uid = pods["greedy"]["metadata"]["uid"]
        assert not runtime.containers("io.kubernetes.pod.uid", uid)
        assert not lab.find("/var/lib/kubelet/pods", f"{uid}/volumes/*/*")


def test_hard_eviction_kills_at_once_and_soft_after_the_maximum_grace(disk, tmp_path):
    """The pods' cgroup is capped at 200 MiB, so 100 MiB in use crosses the hard threshold."""
    total_bytes = int(cluster.node()["status"]["capacity"]["memory"].removesuffix("Ki")) * 1024
    settings = {
        "systemReserved": {"memory": str(total_bytes - 200 * MIB)},
        "evictionHard": {"memory.available": "100Mi"},
        "evictionSoft": {"nodefs.available": "60Mi"},
        "evictionSoftGracePeriod": {"nodefs.available": "1s"},
        "evictionMaxPodGracePeriod": 5,
    }

    def evicted(ns, name, medium, size):
        volumes = [{"name": "notes", "hostPath": {"path": str(tmp_path)}}, {"name": "fill", "emptyDir": medium}]
        mounts = [{"name": each["name"], "mountPath": f"/{each['name']}"} for each in volumes]
        script = DEAF.format(f"dd if=/dev/zero of=/fill/x bs=1M count={size}")
        ns.pod(
            name,
            containers=[container(script, volumeMounts=mounts)],
            volumes=volumes,
            terminationGracePeriodSeconds=300,
        )
        status = ns.in_phase(name, "Failed")["status"]
        assert (status["reason"], status["containerStatuses"][0]["state"]["terminated"]["exitCode"]) == ("Evicted", 137)
        assert holds({"status": status}, "DisruptionTarget")
        return status

    with node_with(settings) as ns:
        ns.pod("bystander", FOREVER)
        ns.running("bystander")
        assert (
            "low on resource: memory" in evicted(ns, "hard", {"medium": "Memory", "sizeLimit": "150Mi"}, 120)["message"]
        )
        assert not (tmp_path / "term").exists()
        lab.wait_for(lambda: "pressure is now: none" in lab.agent_log().rpartition("MemoryPressure")[2])
        ended = evicted(ns, "soft", {}, 35)["containerStatuses"][0]["state"]["terminated"]["finishedAt"]
        assert 4 <= parse_time(ended) - int((tmp_path / "term").read_text()) < 60
        assert ns.get("pods", "bystander")["status"]["phase"] == "Running"
