"""On four NUMA nodes, podwright admits and pins as the Go kubelet does, and each takes over the other's checkpoints.

Needs --cluster --numa --runtime containerd2 --agent none, and --kubernetes with binaries of 1.36 or later.

Each sequence is saved as it ends, in the log directory or in $NUMA_RESULTS, and is not played again if it is there.
The Go kubelet's side is also written as go-cpusets.json, for tests/fixtures/go-kubelet-numa.
"""

import json
import os
from pathlib import Path

import pytest

from support import cluster, lab
from support.device_plugin import WIDGET
from support.dra_driver import CDI_KIND, NODE_CDI_SPECS, StubDriver
from support.numa_node import ROOT, NumaNode, machine, registered
from support.numa_sequences import as_text, configuration, draw_short_sequence

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]

API = "/apis/resource.k8s.io/v1"
DEVICES = {"a": 0, "b": 2, "c": 3}
# The configuration, and the seeds of its sequences.
GROUPS = {
    "single-numa-node-container": (configuration("single-numa-node"), range(5)),
    "restricted-pod": (configuration("restricted", "pod", closest=True), range(10, 15)),
    "best-effort-container": (configuration("best-effort"), range(20, 25)),
    "single-numa-node-pod": (configuration("single-numa-node", "pod", ["full-pcpus-only"]), range(30, 34)),
    "restricted-container": (configuration("restricted", cpu_options=["distribute-cpus-across-numa"]), range(40, 44)),
    "best-effort-pod": (configuration("best-effort", "pod", ["strict-cpu-reservation"]), range(50, 54)),
    "none": (configuration("none"), range(60, 63)),
}


@pytest.fixture(scope="module")
def node():
    assert lab.env("LAB_NUMA"), "this test needs lab/run --cluster --numa"
    lab.on_node("sh", "-c", "echo 8 | tee /sys/devices/system/node/node*/hugepages/hugepages-2048kB/nr_hugepages")
    # The 16 emulated CPUs share a few real ones, and a daemon that spreads over all of them mostly waits for itself.
    lab.on_node("systemctl", "set-property", "--runtime", "system.slice", "AllowedCPUs=0-1")
    node = NumaNode(cluster.Namespace(), DEVICES)
    with registered(node.widgets, "widgets"):
        yield node


@pytest.fixture(scope="module")
def results(node):
    directory = Path(os.environ.get("NUMA_RESULTS") or lab.env("LAB_LOGS"))
    directory.mkdir(exist_ok=True)
    if not (header := directory / "header.json").exists():
        version = lab.run(Path(lab.env("LAB_KUBERNETES_BIN"), "kubelet"), "--version").split()[-1]
        header.write_text(json.dumps({"machine": machine(), "kubelet": version}))
    return directory


@pytest.fixture(autouse=True)
def _no_pod_left(node):
    yield
    node.remove(*(pod["metadata"]["name"] for pod in node.ns.list("pods")))


def played_by(agent, node, group, results):
    config, seeds = GROUPS[group]
    files = {seed: results / f"{agent}-{group}-{seed}.json" for seed in seeds}
    if left := [seed for seed, file in files.items() if not file.exists()]:
        node.start(agent, config, afresh=True)
    for seed in left:
        files[seed].write_text(json.dumps(node.play(draw_short_sequence(seed, config))))
    return [json.loads(file.read_text()) for file in files.values()]


def record(results):
    groups = []
    for group, (config, _) in GROUPS.items():
        sequences = [json.loads(file.read_text()) for file in sorted(results.glob(f"go-{group}-*.json"))]
        groups.append({"config": config, "devices": DEVICES, "sequences": sequences})
    header = json.loads((results / "header.json").read_text())
    (results / "go-cpusets.json").write_text(as_text(header | {"groups": groups}))


@pytest.mark.parametrize("group", GROUPS)
def test_admissions_and_cpusets_are_the_go_kubelets(node, results, group):
    theirs = played_by("go", node, group, results)
    record(results)
    assert played_by("podwright", node, group, results) == theirs


@pytest.fixture
def driver(node):
    """Its devices belong to no node, so that the Go kubelet leaves their ResourceSlice alone when it starts."""
    claims = f"{API}/namespaces/{node.ns.name}/resourceclaims"
    driver = StubDriver(lambda _, name: cluster.request("GET", f"{claims}/{name}"), reports_health=False)
    names = ("early", "kept", "ours")
    cluster.request("POST", f"{API}/deviceclasses", {"metadata": {"name": "gadgets"}, "spec": {}})
    spec = {"driver": driver.name, "allNodes": True, "devices": [{"name": name} for name in names]}
    spec["pool"] = {"name": "node", "generation": 1, "resourceSliceCount": 1}
    cluster.request("POST", f"{API}/resourceslices", {"metadata": {"name": "gadgets"}, "spec": spec})
    wanted = {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "gadgets"}}]}}
    made = [cluster.request("POST", claims, {"metadata": {"name": name}, "spec": wanted}) for name in names]
    devices = [
        {"name": f"{claim['metadata']['uid']}-{name}", "containerEdits": {"env": [f"GADGET={name}"]}}
        for claim in made
        for name in names
    ]
    cdi = json.dumps({"cdiVersion": "0.5.0", "kind": CDI_KIND, "devices": devices})
    lab.on_node("install", "-D", "/dev/stdin", NODE_CDI_SPECS / "gadgets.json", stdin=cdi)
    with registered(driver, "gadgets"):
        yield driver


def pod(name, **limits):
    return {"add": name, "containers": [{"name": "a", "kind": "app", "limits": limits}]}


def with_a_widget(name):
    """Only the NUMA nodes 2 and 3 have both a widget and three free CPUs."""
    return pod(name, cpu="3", memory="200Mi", **{WIDGET: "1", "hugepages-2Mi": "4Mi"})


def checkpoints():
    return [json.loads((ROOT / f"{kind}_manager_state").read_text()) for kind in ("cpu", "memory")]


def hand_over(node, agent, driver, config):
    """The next agent keeps every container, cpuset and checkpoint, and knows that nodes 2 and 3 are taken."""
    containers, cpusets, stored = node.containers(), node.cpusets(), checkpoints()
    driver.registrations.clear()
    node.start(agent, config, afresh=False)
    assert lab.wait_for(lambda: driver.registrations)[0] == ""
    # An agent takes pods in order, so by this rejection it has admitted again all that were there.
    assert node.add(with_a_widget("surplus")) == "TopologyAffinityError"
    node.remove("surplus")
    assert (node.containers(), node.cpusets(), checkpoints()) == (containers, cpusets, stored)
    assert not lab.on_node("find", ROOT, "-maxdepth", "2", "-name", "*.bad")


def test_each_takes_over_the_others_cpus_memory_devices_and_claims(node, driver):
    config = configuration("restricted")
    node.start("go", config, afresh=True)
    cluster.await_schedulable()
    for name in ("early", "kept"):
        assert node.add(with_a_widget(name), claim=name) == "admitted"
    assert node.add(pod("wide", cpu="300m", memory="900Mi")) == "admitted"
    places = {"early/a": ["8-10", "2"], "kept/a": ["12-14", "3"], "wide/a": ["0-7,11,15", "0-1"]}
    assert (node.cpusets(), driver.prepared) == (places, {"early", "kept"})
    lasting = {name: each for name, each in node.containers().items() if name != "early/a"}

    hand_over(node, "podwright", driver, config)
    node.remove("early")
    assert driver.prepared == {"kept"}
    assert node.add(with_a_widget("ours"), claim="ours") == "admitted"
    places["ours/a"] = places.pop("early/a")
    assert (node.cpusets(), driver.prepared) == (places, {"kept", "ours"})

    hand_over(node, "go", driver, config)  # With no checkpoint, it would give node 2 to "kept", which is older.
    node.remove("ours")
    assert driver.prepared == {"kept"}
    assert node.add(with_a_widget("last")) == "admitted"
    places["last/a"] = places.pop("ours/a")
    assert node.cpusets() == places
    assert lasting.items() <= node.containers().items()
    assert ("unprepare", "kept") not in driver.calls
    node.remove("kept")
    assert not driver.prepared
