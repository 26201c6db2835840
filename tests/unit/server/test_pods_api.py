"""The Pods API on its socket. In tests/cluster a real API server decodes the pods."""

import contextlib
import subprocess
import sys

import pytest
from msgspec.structs import replace

from podwright.model.errors import ConfigError
from podwright.model.state import Stage
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.client import SocketChannel
from podwright.server.pods_api import GET, LIST, MAX_UNSENT_EVENTS, WATCH
from podwright.wire import pods_api_pb2 as pb
from podwright.wire.pod_pb2 import Pod
from support.directory import running_state
from support.fakes import make_pod


@pytest.fixture
async def api(node):
    await node.start()
    with contextlib.closing(SocketChannel(f"unix://{node.directory}/pods-api/pods-api.sock")) as channel:
        yield channel


@pytest.fixture
async def watch(api):
    """Gives the next event. The first two, which list the pod "web", have been read."""

    async def next_event():
        event = await anext(events)
        pod = Pod.FromString(event.pod)
        return f"{pb.EventType.Name(event.type)} {pod.metadata.name} {pod.status.phase}".strip()

    async with contextlib.aclosing(api.stream(WATCH, pb.WatchPodsRequest())) as events:
        assert [await next_event(), await next_event()] == ["ADDED web Running", "INITIAL_SYNC_COMPLETE"]
        yield next_event


def state_of(name, stage, phase):
    return replace(running_state(make_pod(name)), stage=stage, status={"phase": phase})


async def test_the_gate_turns_it_off_and_nothing_large_is_loaded_before_a_call(node):
    await node.start(feature_gates={"PodsAPI": False})
    assert not (node.directory / "pods-api").exists()
    code = "import sys, podwright.app.kubelet, podwright.server.serve, podwright.server.pods_api; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "podwright.server.pods_api" in loaded
    assert "podwright.wire.pod_pb2" not in loaded


async def test_a_socket_that_cannot_be_made_is_named(node):
    (node.directory / "pods-api").touch()
    with pytest.raises(ConfigError, match=r"pods-api\.sock: File exists"):
        await node.start()


async def test_pods_are_listed_by_uid_and_found_by_it(node, api):
    assert (node.directory / "pods-api/pods-api.sock").stat().st_mode & 0o777 == 0o600
    node.pods.put(state_of("db", Stage.STOPPED, "Failed"))
    node.pods.put(state_of("gone", Stage.RELEASED, "Failed"))
    listed = (await api.call(LIST, pb.ListPodsRequest())).pods
    assert [(pod.metadata.uid, pod.status.phase) for pod in map(Pod.FromString, listed)] == [
        ("uid-db", "Failed"),
        ("uid-web", "Running"),
    ]
    assert (await api.call(GET, pb.GetPodRequest(podUID="uid-web"))).pod == listed[1]
    for uid in ("uid-gone", "unknown"):
        with pytest.raises(RpcError) as error:
            await api.call(GET, pb.GetPodRequest(podUID=uid))
        assert error.value.code is Code.NOT_FOUND


PENDING, RUNNING = (Stage.ACTIVE, "Pending"), (Stage.ACTIVE, "Running")
ENDED, RELEASED = (Stage.STOPPED, "Failed"), (Stage.RELEASED, "Failed")
LIVES = {
    "only changes are told": ([PENDING, PENDING, RUNNING], ["ADDED db Pending", "MODIFIED db Running"]),
    "the last status comes before one deletion": (
        [RUNNING, ENDED, ENDED, RELEASED],
        ["ADDED db Running", "MODIFIED db Failed", "DELETED db"],
    ),
    "a refused pod is added first": ([ENDED], ["ADDED db Failed", "DELETED db"]),
    "a static pod comes back": ([ENDED, RELEASED, PENDING], ["ADDED db Failed", "DELETED db", "ADDED db Pending"]),
}


@pytest.mark.parametrize("steps, expected", LIVES.values(), ids=list(LIVES))
async def test_a_watch_tells_a_pods_life(node, watch, steps, expected):
    for step in steps:
        node.pods.put(state_of("db", *step))
    node.pods.put(state_of("last", *PENDING))
    assert [await watch() for _ in range(len(expected) + 1)] == [*expected, "ADDED last Pending"]


async def test_a_watch_that_falls_behind_ends_with_an_error(node, watch):
    for number in range(MAX_UNSENT_EVENTS + 1):
        node.pods.put(state_of("db", *(PENDING, RUNNING)[number % 2]))
    with pytest.raises(RpcError) as error:
        for _ in range(MAX_UNSENT_EVENTS + 1):
            await watch()
    assert (error.value.code, node.pods.listeners) == (Code.RESOURCE_EXHAUSTED, [])
