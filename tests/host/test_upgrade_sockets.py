"""The upgrade tool's dialling, against a real containerd that listens inside the test's own root."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from podwright.upgrade.planner import UpgradeRequest, plan_upgrade
from podwright.upgrade.root import NodeRoot
from support import lab
from support.node_files import CONTAINERD, FLAGS, flags_file, write_files

CRI = "io.containerd.grpc.v1.cri"


@contextlib.contextmanager
def containerd_in(root, *, cri, socket="run/containerd/containerd.sock"):
    lab.env("LAB_NODE")
    home = root / Path(socket).stem
    disabled = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs", *([] if cri else [CRI])]
    config = f"""version = 2
root = "{home}/data"
state = "{home}/state"
disabled_plugins = {json.dumps(disabled)}
grpc.address = "{root}/{socket}"
plugins."{CRI}".containerd.snapshotter = "native"
"""
    write_files(home, {"containerd.toml": config})
    log = home / "containerd.log"
    with log.open("w") as file, subprocess.Popen(["containerd", "-c", home / "containerd.toml"], stderr=file) as daemon:
        try:
            lab.wait_for(lambda: "successfully booted" in log.read_text(), "containerd")
            yield
        finally:
            daemon.kill()  # Which leaves its socket file behind.


@pytest.fixture
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("n")  # Short, for the socket's address.
    write_files(root, {FLAGS: flags_file("")})
    return root


async def test_a_live_containerd_is_found_and_its_stale_socket_is_not(root):
    async def plan():
        return await plan_upgrade(NodeRoot(root), UpgradeRequest(34))

    with containerd_in(root, cri=True):
        assert (await plan()).endpoint == CONTAINERD
    assert (root / "run/containerd/containerd.sock").is_socket()
    assert (await plan()).endpoint == ""


async def test_a_containerd_without_cri_is_no_runtime(root):
    with containerd_in(root, cri=False):
        assert (await plan_upgrade(NodeRoot(root), UpgradeRequest(34))).endpoint == ""
        (error,) = (await plan_upgrade(NodeRoot(root), UpgradeRequest(34, cri_socket=CONTAINERD))).findings.errors
    assert "does not serve CRI" in error


async def test_a_record_gets_one_prefix_a_dead_one_is_reported_and_two_live_runtimes_are_named(root):
    async def plan(recorded=""):
        write_files(root, {FLAGS: flags_file(recorded and f"--container-runtime-endpoint={recorded}")})
        return await plan_upgrade(NodeRoot(root), UpgradeRequest(34))

    with containerd_in(root, cri=True):
        for recorded in (CONTAINERD, CONTAINERD.removeprefix("unix://")):
            assert (await plan(recorded)).endpoint == CONTAINERD
        (error,) = (await plan("/var/run/dockershim.sock")).findings.errors
        assert "dockershim.sock, is dead" in error and CONTAINERD in error
        with containerd_in(root, cri=True, socket="run/crio/crio.sock"):
            (error,) = (await plan()).findings.errors
        assert f"{CONTAINERD} and unix:///run/crio/crio.sock" in error
        assert (await plan()).endpoint == CONTAINERD  # The second has left a stale file.
