"""The agent is as quiet on CRI-O as on containerd, and takes up events when a runtime begins to send them.

The in-memory runtime is given CRI-O's behaviour, as the source of its version 1.36 shows it.
"""

import asyncio
import itertools
import json

import pytest

from podwright.cri import methods
from podwright.rpc.calls import Code, rpc_error
from podwright.wire import cri_pb2 as pb
from support.node_rig import on_rig


@on_rig()
async def test_handlers_in_a_new_order_are_no_change_of_the_node(rig):
    plain, orders = rig.handlers[methods.STATUS], itertools.cycle(itertools.permutations(["runc", "", "crun"]))

    async def status(request):
        return pb.StatusResponse(
            status=(await plain(request)).status, runtime_handlers=[{"name": name} for name in next(orders)]
        )

    rig.handlers[methods.STATUS] = status
    await rig.until(lambda: rig.facts.runtime_status.runtime_handlers)
    changes = []
    rig.facts.listeners.append(lambda: changes.append(rig.facts.runtime_status))
    await asyncio.sleep(120)
    assert changes == []
    assert [each.name for each in rig.facts.runtime_status.runtime_handlers] == ["", "crun", "runc"]


SANDBOXES = {  # The verbose status, and how often the node is listed in 100 s.
    "CRI-O's, with no pause process": ({"runtimeSpec": {"ociVersion": "1.0.0"}}, 10),
    "one whose process has no known PID": ({"pid": 0, "runtimeSpec": {}}, 100),
    "one of which the runtime tells nothing": ({}, 100),
}


@pytest.mark.parametrize("info, listings", SANDBOXES.values(), ids=list(SANDBOXES))
@on_rig(events=False)
async def test_the_node_is_listed_each_second_only_if_a_sandbox_could_end_unnoticed(rig, info, listings):
    plain = rig.handlers[methods.POD_SANDBOX_STATUS]

    async def status(request):
        return pb.PodSandboxStatusResponse(status=(await plain(request)).status, info={"info": json.dumps(info)})

    rig.handlers[methods.POD_SANDBOX_STATUS] = status
    # Its container is never made, since the in-memory runtime's containers have no PID either.
    pod = rig.put("web", containers=[{"name": "app", "image": "absent:1", "imagePullPolicy": "Never"}])
    await rig.until(lambda: rig.waiting(pod).get("reason") == "ErrImageNeverPull")
    await asyncio.sleep(1)
    before = len(rig.requests("Status"))
    await asyncio.sleep(100)
    assert len(rig.requests("Status")) - before == pytest.approx(listings, abs=1)


async def ends_at_once():
    """CRI-O without enable_pod_events."""


async def unimplemented():
    """containerd 1.6."""
    raise rpc_error(Code.UNIMPLEMENTED, "unknown method GetContainerEvents")


async def start_without_events(rig, refuse):
    """Returns a list that grows with each request for the stream, and the handler of a runtime that has events."""
    asked, working = [], rig.handlers[methods.GET_CONTAINER_EVENTS]

    async def events(request):
        asked.append(request)
        for event in await refuse() or ():
            yield event

    rig.handlers[methods.GET_CONTAINER_EVENTS] = events
    await rig.restart()
    return asked, working


@pytest.mark.parametrize("refuse", [ends_at_once, unimplemented])
@on_rig()
async def test_a_runtime_without_events_is_asked_for_them_every_five_minutes(rig, refuse):
    asked, _ = await start_without_events(rig, refuse)
    await asyncio.sleep(290)
    assert len(asked) == 1
    await asyncio.sleep(20)
    assert len(asked) == 2


@pytest.mark.parametrize("refuse", [ends_at_once, unimplemented])
@on_rig()
async def test_events_are_used_as_soon_as_the_runtime_comes_back_with_them(rig, refuse):
    _, working = await start_without_events(rig, refuse)
    status = rig.handlers[methods.STATUS]

    async def down(_):
        raise rpc_error(Code.UNAVAILABLE, "connection refused")

    rig.handlers[methods.STATUS] = down
    await rig.until(lambda: rig.facts.runtime_error)
    rig.handlers.update({methods.STATUS: status, methods.GET_CONTAINER_EVENTS: working})
    await asyncio.sleep(3)
    pod = await rig.running(restartPolicy="Never")
    await asyncio.sleep(1)
    before = len(rig.requests("Status"))
    await asyncio.sleep(50)
    assert len(rig.requests("Status")) - before <= 6
    rig.runtime.exit(rig.container_id(pod), 3)
    assert await rig.until(lambda: "terminated" in rig.entry(pod)["state"]) < 0.2
