"""Statistics of a pod that containerd runs with crun in the place of runc."""

import contextlib
from pathlib import Path

import pytest
from msgspec.structs import replace

from podwright.host.cgroups import CgroupTree, write_kernel_file
from podwright.model.observed import Observed
from podwright.rpc.client import SocketChannel
from podwright.runtime.observe import observe
from podwright.stats.from_cgroups import CgroupProvider
from support import lab
from support.cri_contract import driving
from support.directory import running_state
from support.fakes import make_pod


@pytest.fixture
def crun():
    config = Path("/etc/containerd/config.toml")
    before = config.read_text()
    config.write_text(before.replace("options = { ", 'options = { BinaryName = "crun", '))
    lab.run("lab-runtime", "restart")
    yield
    config.write_text(before)
    lab.run("lab-runtime", "restart")


async def test_a_pod_has_network_figures_wherever_its_processes_are(crun, tmp_path):
    tree = CgroupTree.find()
    with contextlib.closing(SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))) as runtime:
        async with driving(runtime, tmp_path) as cri:
            config = cri.sandbox_config()
            container_id = await cri.run(await cri.sandbox(config), "exec sleep 600")
            observed = await observe(runtime, config.metadata.uid, tmp_path, Observed())
            assert container_id in lab.run("crun", "--root", "/run/containerd/runc/k8s.io", "list", "--quiet")

            # crun makes this cgroup under the systemd driver, which a confined host lacks.
            pid = observed.attempts[0].pid
            below = tree.directory("memory", f"{tree.of_process(pid)}/container")
            below.mkdir()
            write_kernel_file(below / "cgroup.procs", pid)

            states = [
                replace(running_state(make_pod()), observed=each) for each in (observed, replace(observed, attempts=()))
            ]
            running, between_runs = await CgroupProvider(tree, None, runtime).read(states, detail=True, disk=False)
            assert [each.name for each in running.interfaces] == ["eth0"] and running.usage.processes == 1
            assert [each.name for each in between_runs.interfaces] == ["eth0"]
