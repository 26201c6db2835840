"""containerd passes the contract that the runtime in memory and the Docker shim are held to."""

import pytest

from podwright.cri import methods
from podwright.model.observed import Observed
from podwright.rpc.client import SocketChannel
from podwright.runtime.early_exit import early_exit
from podwright.runtime.observe import observe
from support import lab
from support.cri_contract import CriContract, driving, until


@pytest.fixture
async def cri(tmp_path):
    channel = SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))
    async with driving(channel, tmp_path) as cri:
        yield cri
    channel.close()


class TestContract(CriContract):
    pass


async def test_the_task_service_tells_an_end_as_cri_will(cri, tmp_path):
    sandbox = await cri.sandbox()
    container = await cri.create(sandbox, "sleep 0.5; exit 3")
    await cri(methods.START_CONTAINER, container_id=container)

    async def look():
        return (await observe(cri.channel, cri.configs[sandbox].metadata.uid, tmp_path, Observed())).attempts[0]

    async def ended():
        return None if (attempt := await look()).may_run else attempt

    early, shown = await early_exit(cri.channel, await look()), await until(ended)
    assert (early.exit_code, early.reason) == (3, "Error")
    assert early == shown
