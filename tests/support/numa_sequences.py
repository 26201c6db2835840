"""Sequences of pods for a node with NUMA policies, and the replay of what the Go kubelet made of them.

A step is {"add": NAME, "containers": [...]}, {"start": NAME} or {"remove": NAME}. A recording adds to each "add" its
"outcome": the reason of its rejection, or by container its CPUs, its memory's nodes and its devices' nodes.

A short sequence is for a real node. Its outcomes are "admitted" or a reason, and its steps {"cpusets": ...} are
recorded with the cpuset.cpus and cpuset.mems of every running container.
"""

import contextlib
import itertools
import json
import random
import re
from collections import Counter
from pathlib import Path

import yaml

from podwright.config.load import load_settings
from podwright.host.cpusets import format_cpus, parse_cpus
from podwright.host.machine import Cpu, Machine, NumaNode
from podwright.model.pod import Kind
from podwright.wire import podresources_pb2 as pr
from support.device_plugin import WIDGET, StubPlugin
from support.fakes import make_pod
from support.lab import eventually
from support.resources import made_up_host, running_resources, sized

RECORDING = Path(__file__).parents[1] / "fixtures/go-kubelet-numa/numa-sequences.json"
_SETTINGS = (
    *("cpu_manager_policy", "cpu_manager_policy_options", "reserved_system_cpus", "kube_reserved", "eviction_hard"),
    *("memory_manager_policy", "reserved_memory"),
    *("topology_manager_policy", "topology_manager_scope", "topology_manager_policy_options"),
)


def configuration(policy, scope="container", cpu_options=(), *, memory=True, closest=False, reserved_cpus=""):
    """Fields of a KubeletConfiguration."""
    return {
        "cpuManagerPolicy": "static",
        "cpuManagerPolicyOptions": dict.fromkeys(cpu_options, "true"),
        "kubeReserved": {"cpu": "2", "memory": "100Mi"},
        "reservedSystemCPUs": reserved_cpus,
        "evictionHard": {"memory.available": "50Mi"},
        "memoryManagerPolicy": "Static" if memory else "None",
        "reservedMemory": [{"numaNode": 0, "limits": {"memory": "150Mi"}}],
        "topologyManagerPolicy": policy,
        "topologyManagerScope": scope,
        "topologyManagerPolicyOptions": {"prefer-closest-numa-nodes": "true"} if closest else {},
        "featureGates": {"CPUManagerPolicyAlphaOptions": True},
    }


def draw_sequence(seed, length, *, node_cpus, node_mib, huge_mib=0, inits=True, devices=False, starts=False):
    """Most containers fit one NUMA node of `node_cpus` and `node_mib`, and some need two or three."""
    rng, steps, present = random.Random(seed), [], []

    def container(name, kind="app"):
        wide = rng.choice((0.3, 0.5, 0.5, 1, 1, 1.7, 2.5))
        cpus = max(round(rng.uniform(0.3, wide) * node_cpus), 1)
        limits = {
            "cpu": rng.choice((str(cpus), str(cpus + cpus % 2), str(cpus + cpus % 2), str(cpus), "300m")),
            "memory": f"{round(rng.uniform(0.05, rng.choice((0.2, 0.2, 0.6, wide))) * node_mib)}Mi",
        }
        if huge_mib and rng.random() < 0.25:
            limits["hugepages-2Mi"] = f"{2 * rng.randint(1, round(huge_mib * 0.6))}Mi"
        if devices and rng.random() < 0.5:
            limits[WIDGET] = rng.choice("112")
        return {"name": name, "kind": kind, "limits": limits}

    for number in range(length):
        if present and rng.random() < 0.15 * len(present):
            steps.append({"remove": present.pop(rng.randrange(len(present)))})
        first = [container(f"first{n}", rng.choice(("init", "init", "sidecar"))) for n in range(2)]
        containers = (
            first[: rng.choice((0, 0, 0, 1, 2)) * inits] + [container("a"), container("b")][: rng.choice((1, 1, 2))]
        )
        present.append(f"p{number}")
        steps.append({"add": present[-1], "containers": containers})
        if starts and rng.random() < 0.5:
            steps.append({"start": present[-1]})
    return steps


def draw_short_sequence(seed, config):
    """Three pods for the NUMA guest. Together they fit the machine, so only alignment can reject one."""
    rng = random.Random(seed)
    # Among devices that are not aligned, the Go kubelet chooses at random.
    with_devices = config["topologyManagerPolicy"] in ("restricted", "single-numa-node")

    def container(name, kind="app"):
        limits = {
            "cpu": rng.choice(("300m", *"12223344456")),
            "memory": f"{rng.choice((60, 60, 200, 450, 450, 900))}Mi",
        }
        if kind == "app" and rng.random() < 0.2:
            limits["hugepages-2Mi"] = f"{rng.choice((4, 10, 10, 20))}Mi"
        if kind == "app" and with_devices and rng.random() < 0.3:
            limits[WIDGET] = rng.choice("1112")
        return {"name": name, "kind": kind, "limits": limits}

    def containers():
        kind = rng.choice(("app", "app", "init", "sidecar"))
        has_two = rng.random() < (0.4 if config["topologyManagerScope"] == "pod" else 0.2)
        return [container("b", kind)] * has_two + [container("a")]

    def fits(pods):
        most = {"cpu": 14, "memory": 2400, "hugepages-2Mi": 64, WIDGET: 3}
        limits = [each["limits"] for pod in pods for each in pod]
        amounts = (
            {name: int(text.replace("300m", "1").removesuffix("Mi")) for name, text in each.items()} for each in limits
        )
        return sum(map(Counter, amounts), Counter()) <= Counter(most)

    pods = next(filter(fits, ([containers() for _ in range(3)] for _ in itertools.count())))
    steps = [{"add": f"p{number}", "containers": each} for number, each in enumerate(pods)]
    if rng.random() < 0.3:
        steps[2:2] = [{"cpusets": {}}, {"remove": "p0"}]
    return [*steps, {"cpusets": {}}]


def spec_of(step):
    spec = {"initContainers": [], "containers": []}
    for each in step["containers"]:
        policy = {"restartPolicy": "Always"} if each["kind"] == "sidecar" else {}
        spec["containers" if each["kind"] == "app" else "initContainers"].append(
            sized(each["name"], limits=each["limits"], **policy)
        )
    return spec


def as_text(recording):
    """JSON with one step on each line."""
    return (
        re.sub(
            r'(?=\{"(?:add|remove|cpusets|config|id)"|"(?:groups|kubelet)")',
            "\n",
            json.dumps(recording, separators=(",", ":")),
        )
        + "\n"
    )


def machine_from_json(stored):
    def by_number(mapping):
        return {int(key): value for key, value in mapping.items()}

    nodes = [
        NumaNode(each["id"], each["memory_bytes"], by_number(each["huge_pages"]), by_number(each["distances"]))
        for each in stored["nodes"]
    ]
    cpus = tuple(Cpu(*each) for each in stored["cpus"])
    return Machine(cpus, sum(node.memory_bytes for node in nodes), numa_nodes=tuple(nodes))


def settings_of(config, directory):
    """Through the real reader of configuration."""
    header = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
    (path := directory / "config.yaml").write_text(yaml.safe_dump(header | config))
    settings = load_settings([f"--config={path}"])[0]
    return {name: getattr(settings, name) for name in _SETTINGS}


@contextlib.asynccontextmanager
async def node_with(root, machine, config, devices=None, **more):
    """`devices` has the NUMA node of each."""
    host = made_up_host() | {"machine": machine}
    async with contextlib.AsyncExitStack() as stack:
        node = await stack.enter_async_context(running_resources(root, **host, **settings_of(config, root), **more))
        if devices:
            await stack.enter_async_context(StubPlugin(devices, numa=devices).registered(node.device_dir))
            await eventually(lambda: node.facts.device_allocatable.get(WIDGET))
        yield node


def placement(node, pod):
    found = {}
    for container in pod.all_containers:
        held = pr.ContainerResources(name=container.name)
        for allocator in node.resources.allocators:
            allocator.describe(pod.uid, held)
        memory = {place.ID for block in held.memory for place in block.topology.nodes}
        devices = sorted(place.ID for device in held.devices for place in device.topology.nodes)
        found[container.name] = [format_cpus(held.cpu_ids), format_cpus(memory), devices]
    return found


async def replay(node, steps):
    """Yields podwright's outcome of each "add". A plain shortage is not the allocators' to find, and is passed on."""
    pods = {}
    for step in steps:
        if "add" in step:
            pod = make_pod(step["add"], **spec_of(step))
            if rejection := node.resources.reserve(pod, adopted=False):
                yield rejection.reason
                continue
            if str(step.get("outcome")).startswith("OutOf"):
                node.resources.release(pod.uid)
                yield step["outcome"]
                continue
            pods[pod.name] = pod
            if any(WIDGET in each["limits"] for each in step["containers"]):
                await node.resources.set_up(pod)
            yield placement(node, pod)
        elif pod := pods.get(step.get("start")):
            for container in pod.all_containers:
                await node.config(pod, container.name)
        elif pod := pods.pop(step.get("remove"), None):
            node.resources.release(pod.uid)
    for pod in pods.values():
        node.resources.release(pod.uid)


async def replay_short(node, steps):
    """The steps with what podwright makes of them, as on a real node whose containers start at once."""
    pods, played = {}, []
    for step in steps:
        if "add" in step:
            pod = make_pod(step["add"], **spec_of(step))
            rejection = node.resources.reserve(pod, adopted=False)
            played.append(step | {"outcome": rejection.reason if rejection else "admitted"})
            if not rejection:
                pods[pod.name] = pod
                await node.resources.set_up(pod)
                await _cpusets(node, [pod])
        elif "cpusets" in step:
            played.append({"cpusets": await _cpusets(node, pods.values())})
        else:
            played.append(step)
            if pod := pods.pop(step["remove"], None):
                node.resources.release(pod.uid)
    for pod in pods.values():
        node.resources.release(pod.uid)
    return played


async def _cpusets(node, pods):
    """Configuring a container also frees the memory of the init containers before it."""
    found = {}
    for pod in pods:
        for each in (each for each in pod.all_containers if each.kind is not Kind.INIT):
            given = (await node.config(pod, each.name)).linux.resources
            found[f"{pod.name}/{each.name}"] = [given.cpuset_cpus, format_cpus(parse_cpus(given.cpuset_mems))]
    return found
