"""The Go kubelet and podwright read each other's ID ranges and records of pulls, and set the same memory QoS.

Needs --cluster --guest --runtime containerd2 --agent none.
"""

import base64
import json
import shutil
from pathlib import Path

import pytest

from support import cluster, lab
from support.cluster import container
from support.kubelet_api import get
from support.registry import running_registry
from support.resources import asking_for

pytestmark = pytest.mark.timeout(900)

ROOT = Path("/var/lib/kubelet")
MIB = 2**20
MEMORY_QOS = {"featureGates": {"MemoryQoS": True}, "memoryReservationPolicy": "TieredReservation"}
PLAIN = {"automountServiceAccountToken": False}  # The guest's kernel is too old to map the IDs of a tmpfs.
READ_MEMORY = """
cd $(find /sys/fs/cgroup/kubepods.slice -type d -name "*$0*")
cat memory.min memory.low memory.high ../memory.min ../memory.low
"""


def app_of(pod):
    return pod["status"]["containerStatuses"][0]


def memory_files(pod):
    return lab.on_node("sh", "-c", READ_MEMORY, app_of(pod)["containerID"].partition("://")[2]).split()


def host_id(pod):
    return json.loads((ROOT / "pods" / pod["metadata"]["uid"] / "userns").read_text())["uidMappings"][0]["hostId"]


def add_own_pods(ns, agent, image):
    """A Burstable pod in a user namespace, and a Guaranteed one with a private image."""
    script = f"cat /proc/self/uid_map; {cluster.FOREVER}"
    burstable = asking_for(script, requests={"memory": "32Mi"}, limits={"memory": "64Mi"})
    ns.pod(f"{agent}-users", hostUsers=False, containers=[burstable], **PLAIN)
    guaranteed = asking_for(limits={"cpu": "600m", "memory": "48Mi"}, image=image)
    ns.pod(f"{agent}-private", containers=[guaranteed], imagePullSecrets=[{"name": agent}], hostNetwork=True, **PLAIN)


def own_pods(ns, agent):
    return [ns.running(f"{agent}-{each}") for each in ("users", "private")]


def hand_over(ns, agent, users, image):
    """Stop the agent, and leave work for the next one that needs this one's files."""
    lab.run("lab-agent", "stop")
    lab.run("ctr", "tasks", "kill", "--signal", "KILL", app_of(users)["containerID"].partition("://")[2])
    spec = {"containers": [container("true", image=image, imagePullPolicy="Never")], "restartPolicy": "Never", **PLAIN}
    ns.pod(f"{agent}-stranger", hostNetwork=True, **spec)
    ns.pod(f"{agent}-same-login", imagePullSecrets=[{"name": f"copy-of-{agent}"}], hostNetwork=True, **spec)


def check_what_was_left(ns, agent, first_id):
    ns.await_pod(f"{agent}-stranger", lambda pod: app_of(pod)["state"]["waiting"]["reason"] == "ErrImageNeverPull")
    ns.in_phase(f"{agent}-same-login", "Succeeded")
    ns.await_pod(f"{agent}-users", lambda pod: app_of(pod)["restartCount"] == 1 and app_of(pod)["ready"])
    lab.wait_for(lambda: ns.logs(f"{agent}-users").split() == ["0", str(first_id), "65536"], "the same range")


def test_each_agent_goes_on_from_the_others_files(tmp_path):
    assert lab.env("LAB_GUEST"), "this test needs the guest"
    ns = cluster.Namespace()  # It goes with the host.
    lab.on_node("sysctl", "vm.nr_hugepages=16")  # The guest's own kernel.
    header = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
    Path(lab.env("LAB_CONFIG_DIR"), "90-test.conf").write_text(json.dumps(header | MEMORY_QOS))
    with running_registry(tmp_path, auth=True) as registry:
        images = {agent: registry.push_busybox(f"{agent}:1") for agent in ("go", "podwright")}
        config = json.loads(registry.docker_config())
        config["auths"][registry.address]["email"] = "<a&b>@lab.local"  # It is part of the hash.
        data = {".dockerconfigjson": base64.b64encode(json.dumps(config).encode()).decode()}
        for name in (prefix + agent for agent in images for prefix in ("", "copy-of-")):
            ns.create("secrets", name, type="kubernetes.io/dockerconfigjson", data=data)

        add_own_pods(ns, "go", images["go"])
        lab.run("lab-agent", "start", "go")
        theirs = own_pods(ns, "go")
        their_id, their_files = host_id(theirs[0]), list(map(memory_files, theirs))
        kept = shutil.copytree(ROOT / "image_manager", Path(lab.env("LAB_LOGS"), "go-files"))
        shutil.copy(ROOT / "pods" / theirs[0]["metadata"]["uid"] / "userns", kept)

        hand_over(ns, "go", theirs[0], images["go"])
        add_own_pods(ns, "podwright", images["podwright"])
        lab.run("lab-agent", "start", "podwright")
        check_what_was_left(ns, "go", their_id)
        ours = own_pods(ns, "podwright")
        our_id = host_id(ours[0])
        assert our_id != their_id and list(map(memory_files, ours)) == their_files
        assert their_files[0][1:3] == [str(32 * MIB), "63750144"] and their_files[1][0] == str(48 * MIB)
        classes = (
            "/sys/fs/cgroup/kubepods.slice/" + each for each in ("memory.min", "kubepods-burstable.slice/memory.low")
        )
        assert lab.on_node("cat", *classes).split() == [str(160 * MIB), str(64 * MIB)]
        memory, capacity = json.loads(get("/stats/summary"))["node"]["memory"], cluster.node()["status"]["capacity"]
        assert memory["availableBytes"] + memory["workingSetBytes"] == int(capacity["memory"][:-2]) * 1024 - 32 * MIB
        resources = {"requests": {"memory": "40Mi"}, "limits": {"memory": "80Mi"}}
        ns.patch("pods", "podwright-users/resize", spec={"containers": [{"name": "app", "resources": resources}]})
        resized = ["0", str(40 * MIB), str(76 * MIB), "0", str(40 * MIB)]
        lab.wait_for(lambda: memory_files(ours[0]) == resized, "the resize to reach memory.low and memory.high")

        hand_over(ns, "podwright", ours[0], images["podwright"])
        lab.run("lab-agent", "start", "go")
        check_what_was_left(ns, "podwright", our_id)
