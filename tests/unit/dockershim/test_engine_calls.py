"""The calls that the shim saves, and that saving them gives no stale answer."""

import asyncio

from podwright.cri import methods as m
from podwright.rpc.calls import Code
from podwright.wire import cri_pb2 as pb
from support.cri_contract import fails_with, until


def calls_since(node):
    names = [name for name, _ in node.docker.calls]
    node.docker.calls.clear()
    return names


def end(node, docker_id):
    node.docker.processes[node.docker.containers[docker_id]["State"]["Pid"]].end(1)


async def test_a_start_takes_six_calls_and_a_running_pods_status_none(node, cri):
    await cri.status(await cri.run(await cri.sandbox()))
    calls_since(node)
    pod = await cri.sandbox()
    container = await cri.run(pod)
    assert calls_since(node) == ["create", "start_container", "inspect"] * 2
    await cri.sandbox_status(pod)
    await cri.status(container)
    await cri.shell(container, "true")
    assert calls_since(node) == ["create_exec", "start_exec", "inspect_exec"]


async def test_an_exit_is_seen_without_dockers_events(node, cri):
    node.docker.held["events"] = asyncio.Event()
    await node.start_shim()
    pod = await cri.sandbox(host_network=True)
    container = await cri.run(pod)
    end(node, container)
    assert (await cri.status(container)).state == pb.CONTAINER_EXITED
    with fails_with(Code.FAILED_PRECONDITION):
        await cri(m.START_CONTAINER, container_id=container)
    end(node, pod)
    with fails_with(Code.FAILED_PRECONDITION):
        await cri.create(pod, name="late")


async def test_what_is_done_behind_the_shims_back_is_seen(node, cri, docker):
    pod = await cri.sandbox(host_network=True)
    running, other = await cri.run(pod), await cri.create(pod, ["true"], name="other")
    await docker("POST", f"/containers/{other}/start")
    await docker("POST", f"/containers/{running}/update", {"CpuShares": 64})

    async def updated():
        return (await cri.status(running)).resources.linux.cpu_shares == 64

    await until(updated)
    with fails_with(Code.FAILED_PRECONDITION):
        await cri(m.START_CONTAINER, container_id=other)


async def test_a_missing_sandbox_image_is_pulled(node, cri):
    node.docker.registry["lab.local/pause:2"] = {}
    await node.start_shim(sandbox_image="lab.local/pause:2")
    assert (await cri.sandbox_status(await cri.sandbox())).state == pb.SANDBOX_READY
