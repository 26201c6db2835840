"""containerd passes the contract that the runtime in memory and the Docker shim are held to."""

import pytest

from podwright.rpc.client import SocketChannel
from support import lab
from support.cri_contract import CriContract, driving


@pytest.fixture
async def cri(tmp_path):
    channel = SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))
    async with driving(channel, tmp_path) as cri:
        yield cri
    channel.close()


class TestContract(CriContract):
    pass
