"""lab/run --cluster --runtime docker --agent none -- pytest tests/docker"""

import os
import tempfile
from pathlib import Path

import pytest

from podwright.rpc.client import SocketChannel
from support import docker_node, lab
from support.cri_contract import driving
from support.engine_contract import handling


@pytest.fixture(scope="session", autouse=True)
def shim():
    assert lab.env("LAB_RUNTIME") == "docker", "these tests need lab/run --runtime docker"
    os.environ["LAB_SHIM_FLAGS"] = docker_node.SHIM_FLAGS
    lab.run("lab-agent", "stop")  # It would remove the tests' sandboxes as orphans.
    lab.run("lab-shim", "restart")
    docker_node.forward()


@pytest.fixture
async def cri():
    channel = SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))
    async with driving(channel, Path(tempfile.mkdtemp(dir="/var/log"))) as cri:
        yield cri
    channel.close()


@pytest.fixture
async def docker():
    async with handling(docker_node.ENGINE) as docker:
        yield docker
