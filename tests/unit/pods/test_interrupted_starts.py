"""The agent stops, or dies, while it starts a pod."""

import asyncio

import pytest

from podwright.aio import clock
from podwright.cri import methods
from podwright.pods.jobs import FINISH_S
from support.node_rig import on_rig

STARTING_CALLS = (methods.RUN_POD_SANDBOX, methods.CREATE_CONTAINER, methods.START_CONTAINER)


def slow_down(rig, method, delay_s):
    """Returns a list that gets "begun" for each call, and "cancelled" for each that its caller leaves."""
    handle, seen = rig.handlers[method], []

    async def slowly(request):
        seen.append("begun")
        try:
            await asyncio.sleep(delay_s)
        except asyncio.CancelledError:
            seen.append("cancelled")
            raise
        return await handle(request)

    rig.handlers[method] = slowly
    return seen


@pytest.mark.parametrize("method", STARTING_CALLS, ids=lambda method: method.name)
@on_rig()
async def test_a_stop_lets_the_call_finish_and_begins_no_other(rig, method):
    seen = slow_down(rig, method, 5)
    pod = rig.put("job", "true", restartPolicy="Never")
    await rig.until(lambda: seen)
    await rig.stop()
    assert (seen, rig.runtime.calls[-1][0]) == (["begun"], method.name)
    await rig.start()
    await rig.until(lambda: rig.phase(pod) == "Succeeded")
    assert [len(rig.requests(each.name)) for each in STARTING_CALLS] == [1, 1, 1]


@on_rig()
async def test_a_stop_gives_up_on_a_runtime_that_hangs(rig):
    seen = slow_down(rig, methods.START_CONTAINER, 9999)
    rig.put("web")
    await rig.until(lambda: seen)
    began = clock.now()
    await rig.stop()
    assert (seen, clock.now() - began) == (["begun", "cancelled"], pytest.approx(FINISH_S, abs=0.1))
