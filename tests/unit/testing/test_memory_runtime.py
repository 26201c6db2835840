import asyncio
import contextlib

import pytest

from podwright.cri import methods as m
from podwright.rpc.calls import Code
from podwright.rpc.direct import DirectChannel
from podwright.testing.memory_runtime import MemoryRuntime, Offer
from podwright.wire import cri_pb2 as pb
from support.cri_contract import CriContract, driving, fails_with


@pytest.fixture
def runtime():
    return MemoryRuntime()


@pytest.fixture
async def cri(runtime, tmp_path):
    async with driving(DirectChannel(runtime.handlers), tmp_path) as cri:
        yield cri


class TestContract(CriContract):
    pass


async def test_a_reboot_ends_everything_and_keeps_the_lease_until_the_stop(runtime, cri):
    pod = await cri.sandbox()
    container = await cri.run(pod)
    runtime.reboot()
    assert (await cri.status(container)).exit_code == 255
    assert (await cri.sandbox_status(pod)).state == pb.SANDBOX_NOTREADY
    assert pod in runtime.leases
    await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=pod)
    assert not runtime.leases


async def test_a_pull_needs_the_image_in_the_registry_and_its_login(runtime, cri):
    with fails_with(Code.NOT_FOUND):
        await cri(m.PULL_IMAGE, image={"image": "web"})
    runtime.registry["web:latest"] = Offer(login=("me", "secret"))
    with fails_with(Code.UNKNOWN):
        await cri(m.PULL_IMAGE, image={"image": "web"})
    pulled = await cri(m.PULL_IMAGE, image={"image": "web"}, auth={"username": "me", "password": "secret"})
    assert runtime.images.find("docker.io/library/web").id == pulled.image_ref


async def test_an_exit_is_announced(runtime, cri):
    container = await cri.run(await cri.sandbox())
    async with contextlib.aclosing(cri.channel.stream(m.GET_CONTAINER_EVENTS, pb.GetEventsRequest())) as events:
        asyncio.get_running_loop().call_soon(lambda: runtime.exit(container, 137, reason="OOMKilled"))
        event = await anext(events)
    assert (event.container_id, event.containers_statuses[0].reason) == (container, "OOMKilled")
