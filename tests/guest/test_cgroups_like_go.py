"""Under cgroup v2 and systemd, podwright sets what the Go kubelet sets, and each reads the other's checkpoints."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import pytest

from podwright.model.objects import dig
from support import cluster, lab
from support.device_plugin import NODE_DIRECTORY, WIDGET, plugin_on_node
from support.resources import asking_for, identity

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

CHECKPOINTS = (Path("/var/lib/kubelet/cpu_manager_state"), NODE_DIRECTORY / "kubelet_internal_checkpoint")
RESERVED = {"kubeReserved": {"cpu": "100m", "memory": "64Mi", "pid": "100"}, "systemReserved": {"memory": "32Mi"}}
FILES = ("cpu.weight", "cpu.max", "cpuset.cpus", "memory.max", "memory.swap.max", "memory.oom.group", "pids.max")
PROPERTIES = "Id,CPUWeight,CPUQuotaPerSecUSec,MemoryMax,TasksMax,AllowedCPUs,ActiveState,Transient"
READ_TREE = f"""
cd /sys/fs/cgroup
for directory in $(find kubepods.slice -type d); do
  for file in {" ".join(FILES)} hugetlb.2MB.max; do
    value=absent; read -r value <$directory/$file; echo "$directory/$file=$value"
  done
  if read -r pid <$directory/cgroup.procs; then echo "$directory/oom_score_adj=$(</proc/$pid/oom_score_adj)"; fi
done
"""
WITH_HUGE_PAGES = {"cpu": "255m", "memory": "64Mi", "hugepages-2Mi": "4Mi"}
PODS = {
    "guaranteed": {"containers": [asking_for(limits=WITH_HUGE_PAGES)], "runtimeClassName": "with-overhead"},
    "burstable": {
        "initContainers": [asking_for(name="side", limits={"memory": "16Mi"}, restartPolicy="Always")],
        "containers": [asking_for(requests={"cpu": "150m", "memory": "48Mi"}, limits={"cpu": "1", "memory": "96Mi"})],
    },
    "whole-pod": {
        "resources": {"requests": {"cpu": "200m", "memory": "40Mi"}, "limits": {"cpu": "1", "memory": "80Mi"}}
    },
    "besteffort": {},
}


@pytest.fixture
def ns():
    assert lab.env("LAB_GUEST"), "this test needs lab/run --cluster --guest"
    with cluster.Namespace() as namespace:
        yield namespace


@contextlib.contextmanager
def configured(**fields):
    """Unlike `lab.agent_configured` this starts no agent: the test chooses which."""
    drop_in = Path(lab.env("LAB_CONFIG_DIR"), "90-test.conf")
    drop_in.write_text(
        json.dumps({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", **fields})
    )
    try:
        yield
    finally:
        drop_in.unlink()
        start_afresh("podwright")


def start_afresh(agent):
    """With no cgroup or checkpoint left by the other agent."""
    lab.run("lab-agent", "stop")
    lab.on_node("systemctl", "stop", "kubepods.slice", check=False)
    for path in CHECKPOINTS:
        path.unlink(missing_ok=True)
    lab.run("lab-agent", "start", agent)


def allocatable(resource):
    return dig(cluster.node(), "status", "allocatable", resource)


def remove(ns, *names):
    for name in names:
        ns.delete("pods", name)
    for name in names:
        ns.gone(name)


def tree_of(pods):
    """Each value by its path, in which names take the place of pod UIDs and container IDs."""
    text = lab.on_node("bash", "-c", READ_TREE)
    for unit in lab.on_node("systemctl", "show", "--property", PROPERTIES, "kubepods*.slice").strip().split("\n\n"):
        name = re.search("^Id=(.*)", unit, re.MULTILINE)[1]
        text += "".join(f"{name}:{line}\n" for line in unit.splitlines())
    for pod in pods:
        text = text.replace(pod["metadata"]["uid"].replace("-", "_"), pod["metadata"]["name"].upper())
        for status in pod["status"]["containerStatuses"] + pod["status"].get("initContainerStatuses", []):
            text = text.replace(status["containerID"].partition("://")[2], status["name"])
    return dict(line.split("=", 1) for line in re.sub("[0-9a-f]{64}", "sandbox", text).splitlines())


def made_by(agent, ns):
    start_afresh(agent)
    lab.wait_for(lambda: allocatable("hugepages-2Mi") == "8Mi")
    for name, spec in PODS.items():
        ns.pod(name, hostNetwork=True, **spec)
    pods = [ns.running(name) for name in PODS]
    weight = "/sys/fs/cgroup/kubepods.slice/kubepods-burstable.slice/cpu.weight"
    lab.wait_for(lambda: lab.on_node("cat", weight) == "14\n", "the weight of 350 millicores")
    status = cluster.node()["status"]
    assert ("podwright" in status["nodeInfo"]["kubeletVersion"]) == (agent == "podwright")
    sizes = {
        f"{which}:{name}": amount for which in ("capacity", "allocatable") for name, amount in status[which].items()
    }
    tree = tree_of(pods)
    Path(lab.env("LAB_LOGS"), f"cgroups-{agent}.json").write_text(json.dumps(tree | sizes, indent=1, sort_keys=True))
    remove(ns, *PODS)
    return tree | sizes


def test_every_qos_class_gets_the_go_kubelets_paths_and_values_and_an_oom_kill_is_named(ns):
    overhead = {"podFixed": {"cpu": "50m", "memory": "16Mi"}}
    body = {"metadata": {"name": "with-overhead"}, "handler": "runc", "overhead": overhead}
    cluster.request("POST", cluster.path("runtimeclasses"), body)
    lab.on_node("sysctl", "vm.nr_hugepages=4")  # The guest's own kernel.
    with configured(**RESERVED, podPidsLimit=200):
        theirs, ours = made_by("go", ns), made_by("podwright", ns)
        assert "-pod" not in lab.on_node("find", "/sys/fs/cgroup/kubepods.slice", "-type", "d")
        hog = asking_for("sleep 2; dd if=/dev/zero of=/dev/null bs=100M; sleep 600", limits={"memory": "24Mi"})
        ns.pod("hog", containers=[hog], restartPolicy="Never", hostNetwork=True)
        ended = ns.in_phase("hog", "Failed")["status"]["containerStatuses"][0]["state"]["terminated"]
        remove(ns, "hog")
    assert theirs["kubepods.slice/kubepods-podGUARANTEED.slice/cri-containerd-app.scope/oom_score_adj"] == "-997"
    assert ours == theirs
    assert (ended["reason"], ended["exitCode"]) == ("OOMKilled", 137)


def test_cpus_and_devices_stay_put_from_the_go_kubelet_to_podwright_and_back(ns):
    def create(name, **limits):
        show = f"echo $DEVICES $(grep Cpus_allowed_list /proc/self/status); {cluster.FOREVER}"
        ns.pod(name, containers=[asking_for(show, limits={WIDGET: "1", **limits})], hostNetwork=True)
        ns.running(name)
        device, _, cpus = lab.wait_for(lambda: ns.logs(name)).split()
        return device, cpus

    @contextlib.contextmanager
    def widgets(ids):
        with plugin_on_node(ids):
            lab.wait_for(lambda: allocatable(WIDGET) == str(len(ids)))
            yield

    with configured(cpuManagerPolicy="static", reservedSystemCPUs="0"):
        start_afresh("go")
        with widgets("a"):
            assert create("first", cpu="1", memory="32Mi") == ("a", "1")
            for path in CHECKPOINTS:
                shutil.copy(path, lab.env("LAB_LOGS"))
        theirs = CHECKPOINTS[0].read_bytes()
        before = identity(ns.running("first"))

        lab.run("lab-agent", "start", "podwright")
        with widgets("ab"):
            assert create("second") == ("b", "0")
        assert not [path for path in CHECKPOINTS if path.with_suffix(".bad").exists()]
        assert CHECKPOINTS[0].read_bytes() == theirs
        before += identity(ns.running("second"))

        lab.run("lab-agent", "start", "go")
        with widgets("abc"):
            assert create("third") == ("c", "0")
        assert identity(ns.running("first")) + identity(ns.running("second")) == before
        remove(ns, "first", "second", "third")


THROUGH_FILES = """
import asyncio, subprocess
from podwright.host.cgroup_drivers import FileDriver
from podwright.host.cgroup_limits import Limits
from podwright.host.cgroup_usage import memory_usage, pids_usage
from podwright.host.cgroups import CgroupTree

tree, cgroup = CgroupTree.find(), "/private/kubepods/pod"
asyncio.run(FileDriver(tree).apply(cgroup, Limits(1024, 50000, memory_bytes=2**25, pids=9)))
stray = subprocess.Popen(["sleep", "60"])
tree.write("", cgroup, "cgroup.procs", stray.pid)
print(*(tree.read("", cgroup, file) for file in ("cpu.weight", "cpu.max", "pids.max")))
print(memory_usage(tree, cgroup).limit_bytes, pids_usage(tree, cgroup), tree.of_process(stray.pid))
asyncio.run(FileDriver(tree).remove("/private"))
print(stray.wait(), tree.exists("/private"))
"""


def test_the_cgroupfs_driver_works_under_v2():
    assert lab.env("LAB_GUEST")
    printed = lab.on_node("python3", "-c", THROUGH_FILES).splitlines()
    assert printed == ["39 50000 100000 9", "33554432 1 /private/kubepods/pod", "-9 False"]
