"""containerd passes the contract that the runtime in memory and the Docker shim are held to."""

import asyncio
import contextlib
import time

import pytest

from podwright.cri import methods
from podwright.model.observed import Observed
from podwright.rpc.calls import RpcError
from podwright.rpc.client import SocketChannel
from podwright.runtime.aborted_starts import aborted_before_running, remove_with_task
from podwright.runtime.observe import observe
from podwright.runtime.task_exit import read_task_exit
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

    early, shown = await read_task_exit(cri.channel, await look()), await until(ended)
    assert (early.exit_code, early.reason) == (3, "Error")
    assert early == shown


async def test_a_start_whose_caller_leaves_is_recognised_and_can_be_removed(cri, tmp_path):
    sandbox, marks = await cri.sandbox(), tmp_path / "marks"
    marks.mkdir()
    mounts = [{"container_path": "/marks", "host_path": str(marks)}]

    async def start(name, leave_after_s):
        container = await cri.create(sandbox, f"touch /marks/{name}", name=name, mounts=mounts)
        began, call = time.monotonic(), asyncio.create_task(cri(methods.START_CONTAINER, container_id=container))
        await asyncio.wait([call], timeout=leave_after_s)
        call.cancel()
        took_s = time.monotonic() - began
        with contextlib.suppress(RpcError):  # In case containerd never saw the first call.
            await cri(methods.START_CONTAINER, container_id=container)
        return await cri.exited(container), took_s

    _, whole_s = await start("whole", None)
    aborted = []
    for step in range(1, 11):
        status, _ = await start(f"step-{step}", whole_s * 0.7**step)
        if aborted_before_running(status):
            aborted.append(status.metadata.name)
        else:
            assert status.reason == "Completed" or status.message.startswith("failed to start containerd task"), status
        await remove_with_task(cri.channel, status.id)
    assert aborted
    assert not {path.name for path in marks.iterdir()}.intersection(aborted)


async def test_a_missing_program_is_no_aborted_start(cri):
    container = await cri.create(await cri.sandbox(), ["context canceled"])
    with pytest.raises(RpcError):
        await cri(methods.START_CONTAINER, container_id=container)
    status = await cri.status(container)
    assert (status.reason, aborted_before_running(status)) == ("StartError", False)


async def test_a_task_that_was_created_and_never_started_does_not_block_the_removal(cri, tmp_path):
    """An aborted start leaves such a task now and then. ctr leaves one when it cannot write its PID file."""
    container = await cri.create(await cri.sandbox())
    lab.run("sh", "-c", f"! ctr tasks start --detach --null-io --pid-file {tmp_path}/absent/pid {container}")
    with pytest.raises(RpcError, match="cannot delete running task"):
        await cri(methods.REMOVE_CONTAINER, container_id=container)
    await remove_with_task(cri.channel, container)
    assert container not in lab.run("ctr", "tasks", "list", "--quiet") + lab.run("ctr", "containers", "list", "--quiet")
