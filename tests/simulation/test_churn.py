"""Pods that have gone leave no object, metric series or descriptor in the agent."""

import asyncio
import gc
import logging
import os
import random
import tempfile
from collections import Counter, OrderedDict, deque
from pathlib import Path
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY
from simulation.host import LIFE, MountTable, made_up_host
from simulation.shapes import LATE_IMAGE, SLOW_IMAGE, Shapes

from podwright.aio import clock
from podwright.app.agent import Agent, Outside
from podwright.app.cluster import Cluster
from podwright.app.memory_release import MemoryRelease
from podwright.config.settings import Settings
from podwright.cri.metered import MeteredChannel
from podwright.host.machine import Machine
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.pod import API
from podwright.model.times import format_time
from podwright.node.description import describe_node
from podwright.rpc.direct import DirectChannel
from podwright.testing.memory_runtime import MemoryRuntime, Offer
from podwright.testing.virtual_time import run_on_virtual_time
from support.memory_api import MemoryApi
from support.resources import topology

AT_ONCE = 20
REST_S = 400  # Past every time for which the agent keeps something of a pod on purpose.


def census(*ignored):
    """How many objects of each type are alive, with those that the collector does not track, such as strings.

    The items of containers are counted too, since one may grow by references to objects that exist anyway.
    """
    gc.collect()
    found, seen, counts = gc.get_objects(), set(map(id, ignored)), Counter()
    while found:
        if id(each := found.pop()) not in seen:
            seen.add(id(each))
            counts[type(each).__qualname__] += 1
            if type(each) in (list, set, dict, deque, OrderedDict):
                counts[f"items of a {type(each).__name__}"] += len(each)
            if not gc.is_tracked(each) or type(each) is dict:
                found += gc.get_referents(each)
                found += each if type(each) is dict else ()  # Keys that are strings are no referents.
    counts["metric series"] = sum(len(family.samples) for family in REGISTRY.collect())
    counts["descriptors"] = len(os.listdir("/proc/self/fd"))
    return counts


class Node:
    """The agent in a cluster with no faults. Each pod has a name, a namespace, an image tag and objects of its own."""

    def __init__(self, root):
        self.api, self.runtime, self.count = MemoryApi(), MemoryRuntime(most_calls=0), 0
        self.runtime.registry[SLOW_IMAGE] = Offer(pull_s=3)
        self.layout = Layout(root / "kubelet", root / "pods", root / "containers")
        self.settings = Settings(
            node_name="node",
            node_ips=("192.0.2.1",),
            root_dir=self.layout.root,
            pod_logs_dir=self.layout.pod_logs,
            resolv_conf=None,
            cgroups_per_qos=False,
        )
        invariants = SimpleNamespace(after_file_work=lambda: None)
        world = SimpleNamespace(rng=random.Random(1), latency_s=lambda: 0, unlucky=lambda: False, invariants=invariants)
        world.mounts, world.disk_full = MountTable(world), False
        LIFE.set(SimpleNamespace(world=world, check=lambda: None, effect=lambda what: None))

    async def start(self, group):
        facts, runtime = NodeFacts("node"), MeteredChannel(DirectChannel(self.runtime.handlers))
        cluster = Cluster(self.settings, facts, runtime, runtime, self.api)
        await describe_node(self.settings, facts)
        outside = Outside(cluster.objects, cluster.events, cluster.reporter, cluster.api)
        machine = Machine(cpus=topology(cores=32), memory_bytes=64 * 1024**3)
        self.agent = Agent(self.settings, self.layout, facts, (runtime, runtime), outside, (API,), machine=machine)
        await self.agent.start(group)
        self.memory = MemoryRelease(self.agent.pods, cluster.events.keep_only)
        group.create_task(cluster.run(self.agent.pods, self.agent.pods, self.agent.pods.synced))

    async def churn(self, batches):
        """Each call runs the same shapes, so that none is new after the first."""
        rng = random.Random(1)
        for _ in range(batches):
            shapes = Shapes(rng)
            names = [self._create(shapes.spec(static=False)) for _ in range(AT_ONCE)]
            await asyncio.sleep(15)
            for name in names[::2]:
                marks = {"deletionTimestamp": format_time(clock.now() + 5), "deletionGracePeriodSeconds": 5}
                self.api.patch("pods", name, {"metadata": marks}, name)
            for name in names[1::2]:
                self.api.remove("pods", name, name)
            await asyncio.sleep(30)
        await asyncio.sleep(REST_S)
        assert not list(self.agent.pods.states()) and not self.runtime.sandboxes
        self.memory.release_if_due()
        self.api.forget_all_but("nodes", "leases")

    def _create(self, spec):
        self.count += 1
        name = f"pod-{self.count}"
        self.api.put("configmaps", {"metadata": {"name": "settings", "namespace": name}, "data": {"a": name}})
        self.api.put("configmaps", {"metadata": {"name": "kube-root-ca.crt", "namespace": name}, "data": {"a": name}})
        sources = [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "kube-root-ca.crt"}}]
        spec["volumes"] = [*spec["volumes"], {"name": "api", "projected": {"sources": sources}}]
        for container in spec["initContainers"] + spec["containers"]:
            container["volumeMounts"].append({"name": "api", "mountPath": "/api"})
            if container["image"] == LATE_IMAGE:
                container["image"] = f"lab.local/absent:{name}"
        self.api.put("pods", {"metadata": {"name": name, "namespace": name}, "spec": spec, "status": {}})
        return name


async def growth_over(root, batches):
    node = Node(root)
    async with asyncio.TaskGroup() as group:
        others = asyncio.all_tasks()
        await node.start(group)
        await node.churn(batches)
        before = census(*vars(node.api).values())
        await node.churn(batches)
        growth = census(*vars(node.api).values()) - before
        for task in asyncio.all_tasks() - others:
            task.cancel()
    return growth


@pytest.mark.parametrize("batches", [2, pytest.param(15, marks=pytest.mark.long)])
def test_a_second_round_of_pods_adds_nothing(batches):
    logging.disable(logging.WARNING)  # pytest would keep each record.
    try:
        with made_up_host(), tempfile.TemporaryDirectory() as root:
            growth = run_on_virtual_time(growth_over(Path(root), batches))
    finally:
        logging.disable(logging.NOTSET)
    assert not growth["metric series"] and not growth["descriptors"]
    assert not {kind: count for kind, count in growth.items() if count >= AT_ONCE}
