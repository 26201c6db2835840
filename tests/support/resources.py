"""Containers with requests and limits, made-up machines, and NodeResources running without an agent."""

import asyncio
import contextlib
import functools
from dataclasses import dataclass
from pathlib import Path

from podwright.config.settings import Settings
from podwright.host.cgroup_names import CgroupNames
from podwright.host.cgroups import CgroupTree
from podwright.host.machine import Cpu, Machine, NumaNode
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.pod import Pod
from podwright.resources.node_resources import NodeResources
from podwright.rpc.direct import DirectChannel
from podwright.wire import cri_pb2 as pb
from support import lab
from support.cluster import FOREVER, container
from support.directory import FakeDirectory
from support.fakes import RecordedEvents
from support.lab import BUSYBOX, eventually

MIB, GIB = 2**20, 2**30
_IN_V2 = {
    "cpu.shares": "cpu.weight",
    "cpu.cfs_quota_us": "cpu.max",
    "memory.limit_in_bytes": "memory.max",
    "memory.usage_in_bytes": "memory.current",
}


def sized(name="app", requests=None, limits=None, **fields):
    """A container. As the API server would, it fills in missing requests from the limits."""
    resources = {"requests": {**(limits or {}), **(requests or {})}, "limits": limits or {}}
    return {"name": name, "image": BUSYBOX, "resources": resources, **fields}


def guaranteed(name="app", cpu="1", memory="64Mi", **fields):
    return sized(name, limits={"cpu": cpu, "memory": memory}, **fields)


def topology(sockets=1, cores=4, threads=2):
    """Numbered as Linux does on x86: the first thread of every core, then the second. A socket is a NUMA node."""
    total = sockets * cores
    return tuple(Cpu(id, id % total, id % total // cores, id % total // cores) for id in range(total * threads))


def made_up_host(**machine):
    """Arguments for `running_resources` under which it touches no cgroup."""
    return {
        "tree": CgroupTree(2, frozenset({"cpu", "cpuset", "memory", "pids"}), Path("/nonexistent")),
        "machine": Machine(
            **{"cpus": topology(), "memory_bytes": 16 * GIB, "numa_nodes": (NumaNode(0, 16 * GIB),), **machine}
        ),
        "cgroups_per_qos": False,
    }


@dataclass
class Node:
    resources: NodeResources
    facts: NodeFacts
    events: RecordedEvents
    pods: FakeDirectory
    device_dir: Path

    async def admit(self, pod, *, adopted=False):
        assert self.resources.reserve(pod, adopted=adopted) is None
        await self.resources.set_up(pod)
        return pod

    async def config(self, pod, name="app", **fields):
        config = pb.ContainerConfig(**fields)
        await self.resources.fill_container(pod, pod.container(name), config)
        return config


@contextlib.asynccontextmanager
async def running_resources(
    root, *, runtime=None, found=None, tree=None, machine=None, patience=None, api=None, taken_over=None, **settings
):
    own_score = int(Path("/proc/self/oom_score_adj").read_text())
    settings = Settings(**{"oom_score_adj": own_score, "fail_swap_on": False, **settings})
    facts, events, pods = NodeFacts("node"), RecordedEvents(), FakeDirectory()
    resources = NodeResources(
        settings, Layout(root), facts, runtime or DirectChannel({}), events,
        tree=tree, machine=machine, patience=patience, api=api,
    )  # fmt: skip
    await resources.start(taken_over)
    await resources.recover(found or {})
    sockets = [root / name / "kubelet.sock" for name in ("device-plugins", "pod-resources")]
    for socket in sockets:
        socket.unlink(missing_ok=True)
    task = asyncio.create_task(resources.run(pods))
    try:
        await eventually(lambda: all(socket.exists() for socket in sockets))
        yield Node(resources, facts, events, pods, root / "device-plugins")
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


def asking_for(script=FOREVER, name="app", requests=None, limits=None, **fields):
    """A container of the lab's cluster."""
    return container(script, name, resources={"requests": requests or {}, "limits": limits or {}}, **fields)


def identity(pod):
    """What must not change while a container is left alone."""
    return [(each["containerID"], each["restartCount"]) for each in pod["status"]["containerStatuses"]]


def pod_cgroup_values(pod, *files, container_name=None):
    """Files of the pod's cgroup or of one of its containers', by their names in cgroup v1; None once it has gone.

    Under v2, cpu.shares gives the weight: compare it with `shares_as_read`.
    """
    cgroup = CgroupNames("systemd" if lab.GUEST else "cgroupfs").pod(Pod(pod))
    for status in pod["status"].get("containerStatuses", ()):
        if status["name"] == container_name:
            cgroup += f"/*{status['containerID'].partition('://')[2]}*"
    if _has_cgroup_v2():
        paths = [f"{cgroup}/{_IN_V2.get(file, file)}" for file in files]
    else:
        paths = [f"/{file.partition('.')[0]}{cgroup}/{file}" for file in files]
    script = 'for path; do read -r first rest <"$(echo /sys/fs/cgroup$path)" && echo "$first" || echo; done'
    return [
        {"": None, "max": "-1"}.get(each, each) for each in lab.on_node("sh", "-c", script, "sh", *paths).splitlines()
    ]


def shares_as_read(shares):
    return 1 + (shares - 2) * 9999 // 262142 if _has_cgroup_v2() else shares


@functools.cache
def _has_cgroup_v2():
    return lab.on_node("stat", "--file-system", "--format=%T", "/sys/fs/cgroup").strip() == "cgroup2fs"
