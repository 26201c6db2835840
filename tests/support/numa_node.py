"""A lab node with NUMA policies under either agent: its plugins, its pods, and the cpusets that they get."""

import asyncio
import contextlib
import json
import re
import threading
from pathlib import Path

from podwright.model.objects import dig
from podwright.policy.history import container_statuses
from support import cluster, lab
from support.device_plugin import WIDGET, StubPlugin
from support.dra_driver import NODE_REGISTRY
from support.numa_sequences import spec_of

ROOT = Path("/var/lib/kubelet")
_HEADER = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
_PROMPT = {"cpuManagerReconcilePeriod": "1s", "nodeStatusUpdateFrequency": "3s", "nodeStatusReportFrequency": "5m"}
_CHEAP_POD = {"hostNetwork": True, "automountServiceAccountToken": False, "enableServiceLinks": False}
_READ_CPUSETS = (
    f"cat {ROOT}/cpu_manager_state; echo; grep -rs --include=cpuset.cpus --include=cpuset.mems ^ /sys/fs/cgroup"
)
_READ_MACHINE = """
import dataclasses, json
from podwright.host.cgroups import CgroupTree
from podwright.host.machine import read_machine
machine = read_machine(CgroupTree.find())
cpus, nodes = map(dataclasses.astuple, machine.cpus), map(dataclasses.asdict, machine.numa_nodes)
print(json.dumps({"cpus": list(cpus), "nodes": list(nodes)}))
"""


def machine():
    """As `machine_from_json` takes it."""
    return json.loads(lab.on_node(lab.PYTHON, "-c", _READ_MACHINE))


def _is_decided(pod):
    """Either agent may report a pod as Pending before it reports its rejection, so only a sandbox proves admission."""
    return pod["status"]["phase"] == "Failed" or cluster.holds(pod, "PodReadyToStartContainers")


@contextlib.contextmanager
def registered(plugin, name):
    """Serve outside the guest, at full speed, under the plugin registry: each new agent finds it there by itself."""
    on_node, stop, started = NODE_REGISTRY / f"{name}.sock", threading.Event(), threading.Event()
    socket = Path("/run/lab", on_node.name) if lab.GUEST else on_node

    async def serve():
        async with plugin.serving(socket):
            started.set()
            await asyncio.to_thread(stop.wait)

    lab.on_node("mkdir", "-p", NODE_REGISTRY)
    thread = threading.Thread(target=asyncio.run, args=[serve()])
    thread.start()
    try:
        lab.wait_for(started.is_set, f"{name} to listen")
        if lab.GUEST:
            lab.forward_socket("-R", on_node, socket)
        yield plugin
    finally:
        stop.set()
        thread.join()
        lab.on_node("rm", "-f", on_node)


class NumaNode:
    """`devices` has the NUMA node of each. Serve `widgets` with `registered` before any start."""

    def __init__(self, ns, devices):
        self.ns = ns
        self.widgets = StubPlugin(devices, numa=devices)

    def start(self, agent, config, *, afresh):
        """An agent is healthy before it can admit a pod, so this waits until it offers the devices."""
        lab.run("lab-agent", "stop")
        if afresh:
            lab.on_node("rm", "-f", ROOT / "cpu_manager_state", ROOT / "memory_manager_state")
        Path(lab.env("LAB_CONFIG_DIR"), "90-test.conf").write_text(json.dumps(_HEADER | _PROMPT | config))
        if cluster.node():
            no_widgets = {"status": {"allocatable": {WIDGET: "0"}}}
            cluster.request("PATCH", cluster.path("nodes", f"{lab.env('LAB_NODE')}/status"), no_widgets)
        self.widgets.calls.clear()
        lab.run("lab-agent", "start", agent)

        def is_ready():
            assert self.widgets.requests("ListAndWatch"), "it has not asked for the devices"
            node = cluster.node()
            assert dig(node, "status", "allocatable", WIDGET) == str(len(self.widgets.health))
            assert ("podwright" in node["status"]["nodeInfo"]["kubeletVersion"]) == (agent == "podwright")
            return cluster.holds(node, "Ready")

        lab.wait_for(is_ready, f"{agent} to offer the devices")

    def add(self, step, claim=""):
        """Returns "admitted" or the reason of the rejection. A pod with a claim goes through the scheduler."""
        name, spec = step["add"], spec_of(step)
        for each, container in zip(step["containers"], spec["initContainers"] + spec["containers"], strict=True):
            container |= {"command": ["true"]} if each["kind"] == "init" else {"image": lab.PAUSE}
        if claim:
            spec |= {"nodeName": "", "resourceClaims": [{"name": "mine", "resourceClaimName": claim}]}
            spec["containers"][0]["resources"]["claims"] = [{"name": "mine"}]
        self.ns.pod(name, **spec, **_CHEAP_POD)
        pod = self.ns.await_pod(name, _is_decided, "admission or rejection")
        if pod["status"]["phase"] == "Failed":
            return pod["status"]["reason"]
        if spec["initContainers"]:  # What the next pod can get depends on whether they have ended.
            self.ns.running(name)
        return "admitted"

    def remove(self, *names):
        for name in names:
            self.ns.delete("pods", name)
        for name in names:
            self.ns.gone(name)

    def containers(self):
        """The UID of its pod and its ID, for each container that goes on running, by "pod/container"."""
        names = [pod["metadata"]["name"] for pod in self.ns.list("pods") if pod["status"]["phase"] != "Failed"]
        return {
            f"{pod['metadata']['name']}/{each['name']}": (pod["metadata"]["uid"], each["containerID"].split("/")[-1])
            for pod in map(self.ns.running, names)
            for each in container_statuses(pod["status"])
            if "running" in each["state"]
        }

    def cpusets(self):
        """[cpuset.cpus, cpuset.mems] of each container, once the agent has moved all to where its checkpoint says."""
        containers = self.containers()

        def settled():
            checkpoint, _, files = lab.on_node("sh", "-c", _READ_CPUSETS, check=False).partition("\n")
            state = json.loads(checkpoint)
            held = state.get("entries") or {}
            assert held.keys() <= {uid for uid, _ in containers.values()}, "a pod that has ended still holds CPUs"
            rows = re.findall(r"([0-9a-f]{64})(?:\.scope)?/cpuset\.(cpus|mems):(.*)", files)
            values = {(id, file): value for id, file, value in rows}
            found = {
                name: [values.get((id, file)) for file in ("cpus", "mems")] for name, (_, id) in containers.items()
            }
            for name, (uid, _) in containers.items():
                assert found[name][0] == held.get(uid, {}).get(name.partition("/")[2], state["defaultCpuSet"]), name
            return [found]

        return lab.wait_for(settled, "the cpusets to settle")[0]

    def play(self, steps):
        """The steps with what came of them. The node is left empty."""
        played = []
        for step in steps:
            if "add" in step:
                played.append(step | {"outcome": self.add(step)})
            elif "cpusets" in step:
                played.append({"cpusets": self.cpusets()})
            else:
                self.remove(step["remove"])
                played.append(step)
        self.remove(*(pod["metadata"]["name"] for pod in self.ns.list("pods")))
        return played
