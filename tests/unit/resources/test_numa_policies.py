"""The topology and memory policies, on a machine with two NUMA nodes of four CPUs and 4 GiB."""

import json

import pytest
from prometheus_client import REGISTRY

from podwright.config.load import load_settings
from podwright.host.cgroups import CgroupTree
from podwright.host.machine import Cpu, Machine, NumaNode, read_machine
from podwright.model.errors import ConfigError
from podwright.resources.holdings import holdings
from podwright.wire import cri_pb2 as pb
from support.device_plugin import WIDGET, StubPlugin
from support.directory import running_state
from support.fakes import make_pod
from support.lab import eventually
from support.numa_sequences import configuration, node_with, placement
from support.resources import GIB, MIB, guaranteed, sized, topology

NODES = tuple(NumaNode(id, 4 * GIB, {2 * MIB: 8}) for id in (0, 1))
MACHINE = Machine(topology(sockets=2, cores=2), 8 * GIB, numa_nodes=NODES)


def started(root, policy="single-numa-node", devices=None, found=None, **fields):
    """CPUs 0 and 4 are reserved, which leaves 1 and 5 on node 0."""
    return node_with(root, MACHINE, configuration(policy) | fields, devices, found=found)


def pod_of(name, cpu="100m", memory="64Mi", **spec):
    return make_pod(name, containers=[guaranteed(cpu=cpu, memory=memory)], **spec)


async def memory_nodes(node, pod, name="app"):
    return (await node.config(pod, name)).linux.resources.cpuset_mems


async def test_a_rejection_says_what_was_asked_and_what_each_node_had_free(root):
    async with started(root) as node:
        await node.admit(pod_of("first", "3", "1Gi"))
        before = REGISTRY.get_sample_value(errors := "kubelet_topology_manager_admission_errors_total")
        rejection = node.resources.reserve(pod_of("second", "3", "1Gi"), adopted=False)
        assert REGISTRY.get_sample_value(errors) == before + 1
        assert REGISTRY.get_sample_value("kubelet_cpu_manager_allocation_per_numa", {"numa_node": "1"}) == 3
        assert (rejection.reason, rejection.message) == (
            "TopologyAffinityError",
            "Resources cannot be allocated with Topology locality: container app asks for cpu 3, memory 1Gi, and the "
            "policy single-numa-node wants each from one NUMA node. "
            "Free: node 0 has cpu 2, memory 3930Mi; node 1 has cpu 1, memory 3056Mi",
        )
        assert await node.resources.known_pods() == {"uid-first"}


async def test_a_pod_that_was_admitted_before_is_never_refused(root):
    async with started(root) as node:
        assert await memory_nodes(node, await node.admit(pod_of("wide", "5", "5Gi"), adopted=True)) == "0,1"
        assert await memory_nodes(node, await node.admit(pod_of("late", memory="5Gi"), adopted=True)) == ""
        assert node.events.reasons() == ["NoPinnedMemory"]


async def test_a_node_that_serves_one_pod_alone_joins_no_set_until_that_pod_goes(root):
    async with started(root, "none") as node:
        small = await node.admit(pod_of("small"))
        message = node.resources.reserve(pod_of("wide", memory="5Gi"), adopted=False).message
        assert "node 0 has memory 3866Mi and serves only the set [0]; node 1 has memory 4080Mi" in message
        node.resources.release(small.uid)
        assert await memory_nodes(node, await node.admit(pod_of("wide", memory="5Gi"))) == "0,1"


async def test_what_an_init_container_leaves_of_its_memory_is_free_once_the_next_is_created(root):
    async with started(root, "none") as node:
        pod = await node.admit(pod_of("a", memory="1Gi", initContainers=[guaranteed("init", "100m", "3Gi")]))
        assert [
            await memory_nodes(node, pod, "init"),
            await memory_nodes(node, await node.admit(pod_of("b", memory="2Gi"))),
        ] == ["0", "1"]
        assert await memory_nodes(node, pod) == "0"
        assert await memory_nodes(node, await node.admit(pod_of("c", memory="2Gi"))) == "0"


async def test_devices_are_earmarked_at_admission_and_shown_with_their_holder(root):
    pods = [make_pod(name, containers=[sized(limits={"cpu": "1", "memory": "1Gi", WIDGET: "1"})]) for name in "xy"]
    async with started(root, devices={"a": 1, "b": 0}) as node:
        assert [node.resources.reserve(pod, adopted=False) for pod in pods] == [None, None]
        for pod in reversed(pods):
            await node.resources.set_up(pod)
        assert [placement(node, pod)["app"] for pod in pods] == [["1", "0", [0]], ["2", "1", [1]]]
        (shown,) = holdings([running_state(pods[1])], node.resources.allocators, MACHINE.cpus)["containers"]
        assert (shown["cpus"], shown["cpuNumaNodes"], shown["memory"], shown["devices"]) == (
            "2",
            [1],
            [{"resource": "memory", "sizeBytes": GIB, "numaNodes": [1]}],
            [{"resource": WIDGET, "id": "a", "numaNodes": [1]}],
        )


async def test_a_device_plugins_word_on_health_is_in_the_containers_status(root):
    pod = make_pod(containers=[sized(limits={WIDGET: "1"})])

    def shows(health):
        resources = [{"resourceID": "a", "health": health}]
        return node.resources.health(pod, pod.containers[0]) == [{"name": WIDGET, "resources": resources}]

    async with started(root) as node, StubPlugin("a").registered(node.device_dir) as plugin:
        await eventually(lambda: node.facts.device_allocatable)
        await node.admit(pod)
        assert shows("Healthy")
        plugin.set_health("a", "Unhealthy")
        await eventually(lambda: shows("Unhealthy"))


@pytest.mark.parametrize("damage", [None, "checksum", "deleted"])
async def test_memory_keeps_its_place_across_a_restart_with_or_without_its_checkpoint(root, damage):
    async with started(root) as node:
        gone, kept = await node.admit(pod_of("gone", memory="3Gi")), await node.admit(pod_of("kept", memory="3Gi"))
    path = root / "memory_manager_state"
    if damage == "checksum":
        path.write_text(json.dumps(json.loads(path.read_text()) | {"checksum": 1}))
    elif damage:
        path.unlink()
    size = pb.LinuxContainerResources(cpuset_mems="1" if damage else "", memory_limit_in_bytes=3 * GIB)
    async with started(root, found={kept.uid: running_state(kept, resources=size).observed}) as node:
        assert await memory_nodes(node, await node.admit(gone)) == "0"
        assert node.resources.reserve(pod_of("third", memory="3Gi"), adopted=False)
        assert await memory_nodes(node, await node.admit(kept, adopted=True)) == "1"
        assert node.events.reasons() == ["CheckpointSetAside"] * (damage == "checksum")


async def test_pinned_memory_cannot_be_resized(root):
    async with started(root) as node:
        assert "Memory Manager" in node.resources.refuses_resize(pod_of("a"), pod_of("a", memory="1Gi"))


def reserving(node=0, **limits):
    return {"reservedMemory": [{"numaNode": node, "limits": limits}]}


def cpu_options(*names):
    return {"cpuManagerPolicyOptions": dict.fromkeys(names, "true")}


IMPOSSIBLE = {
    "reservedMemory adds up to 1Gi, but .* keep back 150Mi": reserving(memory="1Gi"),
    r"names NUMA node 2, but this machine's are \[0, 1\]": reserving(2, memory="150Mi"),
    "reservedMemory has hugepages-2Mi": reserving(memory="150Mi", **{"hugepages-2Mi": "2Mi"}),
    "keeps back 5170Mi on NUMA node 0": reserving(memory="5170Mi") | {"kubeReserved": {"cpu": "1", "memory": "5Gi"}},
    "'cpu' is not a kind of memory": reserving(cpu="1"),
    "memory on NUMA node 0 is not above zero": reserving(memory="0"),
    "NUMA node 0 has memory twice": {"reservedMemory": reserving(memory="75Mi")["reservedMemory"] * 2},
    "'static' is not one of None, Static": {"memoryManagerPolicy": "static"},
    "has nearest=true. The options are": {"topologyManagerPolicyOptions": {"nearest": "true"}},
    "give at least 8": {"topologyManagerPolicyOptions": {"max-allowable-numa-nodes": "4"}},
    "the kernel gives no distances": {"topologyManagerPolicyOptions": {"prefer-closest-numa-nodes": "true"}},
    "which topologyManagerPolicy single-numa-node excludes": cpu_options("align-by-socket"),
    "which exclude each other": cpu_options("full-pcpus-only", "distribute-cpus-across-cores"),
}


@pytest.mark.parametrize(("message", "fields"), IMPOSSIBLE.items(), ids=list(IMPOSSIBLE))
async def test_an_impossible_setting_is_refused_by_name(root, message, fields):
    with pytest.raises(ConfigError, match=message):
        async with started(root, **fields):
            pass


def test_the_flag_for_reserved_memory_takes_several_nodes_and_may_be_repeated():
    settings, _ = load_settings(
        ["--reserved-memory=0:memory=1Gi,hugepages-2Mi=2Mi;1:memory=1M", "--reserved-memory=3:memory=5"]
    )
    assert settings.reserved_memory == {
        0: {"memory": GIB, "hugepages-2Mi": 2 * MIB},
        1: {"memory": 10**6},
        3: {"memory": 5},
    }
    with pytest.raises(ConfigError, match="has no NUMA node"):
        load_settings(["--reserved-memory=memory=1Gi"])


def test_nodes_distances_and_shared_caches_are_read_from_sysfs(tmp_path):
    files = {"cpu/online": "0-2", "node/online": "0,2"}
    for node, cpus, distances in ((0, "0-1", "10 21"), (2, "2", "21 10")):
        files[f"node/node{node}/meminfo"] = f"Node {node} MemTotal:  {1024 + node} kB\nNode {node} MemFree: 1 kB"
        files[f"node/node{node}/distance"] = distances
        files[f"node/node{node}/hugepages/hugepages-2048kB/nr_hugepages"] = str(node)
        for cpu in map(int, cpus.split("-")):
            cache = {"level": "3", "id": str(10 + cpu), "shared_cpu_list": str(cpu)}
            files |= {f"cpu/cpu{cpu}/cache/index3/{name}": text for name, text in cache.items()}
            files[f"cpu/cpu{cpu}/node{node}/cpulist"] = cpus
    for name, text in files.items():
        (path := tmp_path / "devices/system" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    machine = read_machine(CgroupTree(2, frozenset(), tmp_path), sys=tmp_path)
    assert machine.cpus == (Cpu(0, 0, 0, 0, 10), Cpu(1, 1, 0, 0, 11), Cpu(2, 2, 0, 2, 0))
    assert machine.numa_nodes[1] == NumaNode(2, 1026 * 1024, {2 * MIB: 2}, {0: 21, 2: 10})
