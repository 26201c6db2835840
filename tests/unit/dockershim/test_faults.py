import asyncio
import contextlib

import pytest

from podwright.cri import methods as m
from podwright.dockershim.engine import choose_api
from podwright.rpc.calls import Code
from podwright.wire import cri_pb2 as pb
from support.cri_contract import fails_with, until


def metric(node, suffix, operation):
    name = f"kubelet_docker_operations_{suffix}"
    return node.engine.metrics.registry.get_sample_value(name, {"operation_type": operation})


@pytest.mark.parametrize(
    "oldest, newest, chosen",
    [
        pytest.param("1.12", "1.41", (1, 41), id="Docker 20.10"),
        pytest.param("1.24", "1.51", (1, 51), id="Docker 28.5"),
        pytest.param("1.44", "1.52", (1, 51), id="Docker 29.0"),
        pytest.param("1.55", "1.60", (1, 55), id="one that has dropped ours"),
    ],
)
def test_the_api_version_is_one_that_the_engine_offers(oldest, newest, chosen):
    assert choose_api(oldest, newest) == chosen


def test_an_engine_that_is_too_old_is_refused():
    with fails_with(Code.FAILED_PRECONDITION):
        choose_api("1.12", "1.39")


async def test_dockerd_may_go_away_and_come_back_as_a_newer_version(node, cri):
    container = await cri.run(await cri.sandbox(host_network=True))
    async with contextlib.aclosing(cri.channel.stream(m.GET_CONTAINER_EVENTS, pb.GetEventsRequest())) as events:
        next_event = asyncio.ensure_future(anext(events))
        await cri.containers()
        await node.docker.stop()
        with fails_with(Code.UNAVAILABLE):
            await next_event
            async for _ in events:
                pass
    with fails_with(Code.UNAVAILABLE):
        await cri.containers()
    assert (await cri(m.STATUS)).status.conditions[0].reason == "DockerDaemonNotReady"
    node.docker.api = ("1.44", "1.52")
    node.docker.facts["Runtimes"]["runc"]["status"] = {"org.opencontainers.runtime-spec.features": '["rro"]'}
    await node.docker.start()
    assert await cri.containers(state={"state": pb.CONTAINER_RUNNING}) == {container}
    reply = await cri(m.STATUS)
    assert reply.status.conditions[0].status and reply.runtime_handlers[0].features.recursive_read_only_mounts


async def test_a_hung_call_ends_at_its_deadline_is_counted_and_leaks_nothing(node, cri):
    await node.start_shim(request_timeout_s=1)
    node.docker.held["start_container"] = asyncio.Event()
    with fails_with(Code.DEADLINE_EXCEEDED):
        await cri.sandbox()
    kinds = ("total", "errors_total", "timeout_total", "duration_seconds_count")
    assert [metric(node, kind, "start_container") for kind in kinds] == [1, 1, 1, 1]
    assert [metric(node, kind, "create_container") for kind in kinds] == [1, 0, 0, 1]
    assert not (node.held() or node.docker.containers)


async def test_a_name_held_by_a_stranger_is_stepped_around(node, cri, docker):
    config = cri.sandbox_config(host_network=True)
    stranger = await docker.run("sleep", "600", name=f"k8s_POD_web_default_{config.metadata.uid}_0")
    assert (await cri.sandbox_status(await cri.sandbox(config))).metadata == config.metadata
    assert (await docker.states())[stranger] == "running"


async def test_a_name_that_docker_leaked_is_stepped_around_once_no_create_can_be_under_way(node, cri):
    await node.start_shim(request_timeout_s=1)
    config = cri.sandbox_config(host_network=True)
    node.docker.leaked_names.add(f"k8s_POD_web_default_{config.metadata.uid}_0")
    with fails_with(Code.ALREADY_EXISTS):
        await cri.sandbox(config)
    await asyncio.sleep(1.05)
    assert await cri.sandbox(config)


async def test_a_failed_start_is_still_listed_as_an_exit_after_a_restart(node, cri):
    container = await cri.create(await cri.sandbox(host_network=True), ["no-such-program"])
    with fails_with(Code.UNKNOWN):
        await cri(m.START_CONTAINER, container_id=container)
    await node.start_shim()
    assert await cri.containers(state={"state": pb.CONTAINER_EXITED}) == {container}


async def test_a_command_that_times_out_is_killed(node, cri):
    container = await cri.run(await cri.sandbox(host_network=True))
    with fails_with(Code.DEADLINE_EXCEEDED):
        await cri.shell(container, "sleep 600", timeout=1)
    await until(lambda: [state["ExitCode"] for state in node.docker.execs.values()] == [137])


async def test_a_slow_pull_may_take_longer_than_every_deadline_and_a_stalled_one_may_not(node, cri):
    await node.start_shim(pull_stall_s=1, request_timeout_s=1)
    node.docker.registry["lab.local/slow:1"] = {"pauses_s": [0.05] * 25}
    node.docker.registry["lab.local/stuck:1"] = {"pauses_s": [600]}
    slow, stuck = await asyncio.gather(
        *(cri(m.PULL_IMAGE, image={"image": name}) for name in node.docker.registry), return_exceptions=True
    )
    assert slow.image_ref in node.docker.images
    assert stuck.code is Code.DEADLINE_EXCEEDED and "layer Downloading" in stuck.message
    assert metric(node, "timeout_total", "pull_image") == 1


async def test_a_pull_passes_on_its_login(node, cri):
    node.docker.registry["lab.local/private:1"] = {"login": ("me", "secret")}
    with fails_with(Code.UNKNOWN):
        await cri(m.PULL_IMAGE, image={"image": "lab.local/private:1"})
    await cri(m.PULL_IMAGE, image={"image": "lab.local/private:1"}, auth={"auth": "bWU6c2VjcmV0"})
    await cri(m.REMOVE_IMAGE, image={"image": "lab.local/private:1"})
    assert len(node.docker.images) == 2


async def test_a_list_that_meets_a_half_removed_image_waits_for_the_removal(node, cri):
    node.docker.held["remove_image"] = removal_may_end = asyncio.Event()
    removal = asyncio.ensure_future(cri(m.REMOVE_IMAGE, image={"image": "lab.local/busybox:1"}))
    await until(lambda: node.docker.count("remove_image"))
    node.docker.half_removed_image = True
    lists_before = node.docker.count("list_images")
    answers = asyncio.gather(cri(m.LIST_IMAGES), cri(m.IMAGE_FS_INFO))
    await until(lambda: node.docker.count("list_images") == lists_before + 2)
    removal_may_end.set()
    await removal
    listed, info = await answers
    assert [list(image.repo_tags) for image in listed.images] == [["lab.local/pause:1"]]
    assert info.image_filesystems[0].used_bytes.value == 1000


@pytest.mark.parametrize("text", ["", "../containers/x", "a/../../info", "a?all=1", "a b", "a#", "a%2f", "é"])
async def test_text_that_is_no_id_or_name_never_reaches_a_url(node, cri, text):
    with fails_with(Code.INVALID_ARGUMENT):
        await cri(m.IMAGE_STATUS, image={"image": text})
    with fails_with(Code.NOT_FOUND):
        await cri.status(text)
    await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=text)
    assert node.docker.count("inspect") == node.docker.count("inspect_image") == 0
