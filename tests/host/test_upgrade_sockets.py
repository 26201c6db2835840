"""The upgrade tool's dialling, against a real containerd that listens inside the test's own root."""

import contextlib
import json
import subprocess

import pytest

from podwright.upgrade.planner import Wishes, plan_upgrade
from podwright.upgrade.root import NodeRoot
from support import lab
from support.node_files import CONTAINERD, FLAGS, flags_file, write_files

CRI = "io.containerd.grpc.v1.cri"


@contextlib.contextmanager
def containerd_in(root, *, cri):
    lab.env("LAB_NODE")
    disabled = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs", *([] if cri else [CRI])]
    config = f"""version = 2
root = "{root}/data"
state = "{root}/state"
disabled_plugins = {json.dumps(disabled)}
grpc.address = "{root}/run/containerd/containerd.sock"
plugins."{CRI}".containerd.snapshotter = "native"
"""
    write_files(root, {"containerd.toml": config})
    log = root / "containerd.log"
    with log.open("w") as file, subprocess.Popen(["containerd", "-c", root / "containerd.toml"], stderr=file) as daemon:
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
        return await plan_upgrade(NodeRoot(root), Wishes(34))

    with containerd_in(root, cri=True):
        assert (await plan()).endpoint == CONTAINERD
    assert (root / "run/containerd/containerd.sock").is_socket()
    assert (await plan()).endpoint == ""


async def test_a_containerd_without_cri_is_no_runtime(root):
    with containerd_in(root, cri=False):
        assert (await plan_upgrade(NodeRoot(root), Wishes(34))).endpoint == ""
        (error,) = (await plan_upgrade(NodeRoot(root), Wishes(34, cri_socket=CONTAINERD))).findings.errors
    assert "does not serve CRI" in error
