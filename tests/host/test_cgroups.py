"""Pod cgroups on the real kernel and containerd, under v1 with cgroupfs."""

import asyncio
import contextlib
import subprocess
import tempfile
from pathlib import Path

import pytest

from podwright.cri import methods
from podwright.host.cgroup_usage import cpu_usage, memory_usage, pids_usage
from podwright.host.cgroups import CgroupTree
from podwright.model.errors import BlockedError, ConfigError
from podwright.model.observed import Attempt, State
from podwright.rpc.client import SocketChannel
from podwright.rpc.direct import DirectChannel
from podwright.wire import cri_pb2 as pb
from support import lab
from support.cri_contract import driving
from support.fakes import make_pod
from support.resources import GIB, MIB, guaranteed, running_resources, sized

ROOT = "/test-root"
FILES = ("cpu.shares", "cpu.cfs_quota_us", "memory.limit_in_bytes", "pids.max")


@pytest.fixture
def tree():
    lab.env("LAB_NODE")
    return CgroupTree.find()


@pytest.fixture
async def cri(tmp_path):
    with contextlib.closing(SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))) as channel:
        async with driving(channel, tmp_path) as cri:
            yield cri


@contextlib.asynccontextmanager
async def started(cri, **settings):
    with tempfile.TemporaryDirectory() as root:
        async with running_resources(Path(root), runtime=cri.channel, cgroup_root=ROOT, **settings) as node:
            try:
                yield node
            finally:
                await cri.remove_all()
                await node.resources.remove_tree()


def values(tree, cgroup):
    """Shares, quota, memory and PIDs; None stands for no limit."""
    texts = (tree.read(file.partition(".")[0], cgroup, file) for file in FILES)
    return tuple(int(text) if text.isdigit() and int(text) < 2**62 else None for text in texts)


async def run(cri, node, pod, scripts=None):
    """Start the pod's containers as the agent would, and return their attempts."""
    await node.admit(pod)
    sandbox = cri.sandbox_config(pod.name, host_network=True)
    node.resources.fill_sandbox(pod, sandbox)
    sandbox_id = await cri.sandbox(sandbox)
    attempts = []
    for container in pod.containers:
        linux = (await node.config(pod, container.name)).linux
        script = (scripts or {}).get(container.name, "sleep 600")
        container_id = await cri.run(sandbox_id, script, name=container.name, linux=linux)
        attempts.append(Attempt(container_id, container.name, sandbox_id, State.RUNNING))
    return attempts


async def test_each_level_of_the_tree_gets_its_limits_and_all_of_it_can_be_removed(cri, tree):
    reserved = {"kube_reserved": {"cpu": 250, "memory": 256 * MIB, "pid": 100}}
    async with started(cri, **reserved, pod_pids_limit=40, oom_score_adj=-999) as node:
        machine = node.resources.machine
        overhead = {"cpu": "100m", "memory": "32Mi"}
        await node.admit(make_pod("g", containers=[guaranteed(cpu="500m")], overhead=overhead))
        for name in ("b1", "b2"):
            await node.admit(make_pod(name, containers=[sized(requests={"cpu": "250m"}, limits={"memory": "1Gi"})]))
        await node.admit(make_pod("e"))
        await lab.eventually(lambda: values(tree, f"{ROOT}/kubepods/burstable")[0] == 512)
        expected = {
            "": (len(machine.cpus) * 1024 - 256, None, machine.memory_bytes - 256 * MIB, machine.pid_limit - 100),
            "/poduid-g": (614, 60_000, 96 * MIB, 40),
            "/burstable/poduid-b1": (256, None, GIB, 40),
            "/besteffort": (2, None, None, None),
            "/besteffort/poduid-e": (2, None, None, 40),
        }
        assert {name: values(tree, f"{ROOT}/kubepods{name}") for name in expected} == expected
        assert await node.resources.known_pods() == {"uid-g", "uid-b1", "uid-b2", "uid-e"}
        node.resources.release("uid-b1")
        await lab.eventually(lambda: values(tree, f"{ROOT}/kubepods/burstable")[0] == 256)
    assert not [directory for directory in tree.directories(ROOT) if directory.exists()]


async def test_without_enforcement_pods_may_use_the_whole_machine(cri, tree):
    async with started(cri, kube_reserved={"memory": GIB}, enforce_node_allocatable=()) as node:
        assert values(tree, f"{ROOT}/kubepods")[2] == node.resources.machine.memory_bytes


async def test_shared_cgroups_are_made_at_once_but_changed_only_after_the_takeover(cri, tree, tmp_path):
    def pid_limit():
        return values(tree, f"{ROOT}/kubepods")[3]

    taken_over = asyncio.Event()
    async with started(cri, taken_over=taken_over, kube_reserved={"pid": 100}):
        first = pid_limit()
        assert first
        restarted = {"cgroup_root": ROOT, "taken_over": taken_over, "kube_reserved": {"pid": 300}}
        async with running_resources(tmp_path, runtime=cri.channel, **restarted) as node:
            pod = await node.admit(make_pod())
            assert tree.exists(node.resources.names.pod(pod))
            assert pid_limit() == first
            taken_over.set()
            await lab.eventually(lambda: pid_limit() == first - 200)


async def test_a_reservation_is_enforced_only_on_a_cgroup_that_exists(cri, tree):
    settings = {
        "enforce_node_allocatable": ("system-reserved", "kube-reserved-compressible"),
        "system_reserved": {"cpu": 500, "memory": GIB},
        "system_reserved_cgroup": "/daemons",
        "kube_reserved": {"cpu": 250, "memory": GIB},
        "kube_reserved_cgroup": "/agents",
    }
    with pytest.raises(ConfigError, match="kubeReservedCgroup '/agents' is not a cgroup"):
        async with started(cri, **settings):
            pass
    for directory in tree.directories("/daemons") + tree.directories("/agents"):
        directory.mkdir()
    async with started(cri, **settings):
        assert values(tree, "/daemons") == (512, None, GIB, None)
        assert values(tree, "/agents") == (256, None, None, None)


async def test_the_runtimes_driver_overrides_the_setting(cri, tree):
    async def cgroupfs(_):
        return pb.RuntimeConfigResponse(linux={"cgroup_driver": pb.CGROUPFS})

    cri.channel = DirectChannel({methods.RUNTIME_CONFIG: cgroupfs})
    async with started(cri, cgroup_driver="systemd"):
        assert tree.exists(f"{ROOT}/kubepods/burstable")


async def test_removal_ends_a_stray_process_even_a_frozen_one(cri, tree):
    async with started(cri) as node:
        pod = await node.admit(make_pod())
        stray = f"{node.resources.names.pod(pod)}/stray"
        with subprocess.Popen(["sleep", "60"]) as process:
            for controller in ("memory", "freezer"):
                tree.directory(controller, stray).mkdir()
                tree.write(controller, stray, "cgroup.procs", process.pid)
            assert tree.of_process(process.pid) == stray
            tree.write("freezer", stray, "freezer.state", "FROZEN")
            await node.resources.remove(pod.uid)
        assert process.returncode == -9
        assert not await node.resources.known_pods()
        await node.resources.remove(pod.uid)


async def test_the_kernel_holds_a_pod_to_its_pids_and_its_memory(cri, tree):
    async with started(cri, pod_pids_limit=40) as node:
        forker, hog = make_pod("forker"), make_pod("hog", containers=[guaranteed(memory="32Mi")])
        await run(cri, node, forker, {"app": "(for i in $(seq 60); do sleep 600 & done); exec sleep 600"})
        cgroup = node.resources.names.pod(forker)
        await lab.eventually(lambda: tree.read("pids", cgroup, "pids.events") != "max 0" or refused_below(tree, cgroup))
        assert 30 < pids_usage(tree, cgroup) <= 40
        assert cpu_usage(tree, cgroup).total_ns > 0
        (attempt,) = await run(cri, node, hog, {"app": "exec dd if=/dev/zero of=/dev/null bs=100M"})
        assert (await cri.exited(attempt.id)).exit_code == 137


def refused_below(tree, cgroup):
    """v1 counts a refused fork where it was tried, not where the limit is."""
    return any(tree.read("pids", f"{cgroup}/{name}", "pids.events") != "max 0" for name in tree.children(cgroup))


async def test_a_resize_grows_shrinks_and_never_goes_below_what_is_in_use(cri, tree):
    def at(cpu, memory, other_memory="64Mi"):
        return make_pod(containers=[guaranteed("app", cpu, memory), guaranteed("other", "100m", other_memory)])

    async with started(cri) as node:
        pod = at("200m", "128Mi")
        attempts = await run(cri, node, pod, {"app": "dd if=/dev/zero bs=40M | sleep 600"})
        cgroup = node.resources.names.pod(pod)
        app = f"{cgroup}/{attempts[0].id}"
        await lab.eventually(lambda: memory_usage(tree, app).working_set_bytes > 40 * MIB)
        for new, of_pod, of_app in [
            (at("1", "256Mi"), (1126, 110_000, 320 * MIB), (1024, 100_000, 256 * MIB)),
            (at("100m", "64Mi", "128Mi"), (204, 20_000, 192 * MIB), (102, 10_000, 64 * MIB)),
        ]:
            await node.resources.resize(pod, new, attempts, lambda attempt: None)
            assert (values(tree, cgroup)[:3], values(tree, app)[:3]) == (of_pod, of_app)
            pod = new
        with pytest.raises(BlockedError, match=r'container "app" memory limit .* below current usage'):
            await node.resources.resize(pod, at("100m", "32Mi", "128Mi"), attempts, lambda attempt: None)
        assert values(tree, app)[2] == 64 * MIB
        assert (await cri.status(attempts[0].id)).state == pb.CONTAINER_RUNNING
