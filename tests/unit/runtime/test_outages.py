"""A restart of the runtime is no fault of the node or of any container."""

import asyncio

from podwright.cri import methods
from podwright.node.conditions import conditions_of
from podwright.rpc.calls import Code, RpcError, rpc_error
from support.node_rig import app, on_rig

PROBE = {"exec": {"command": ["true"]}, "periodSeconds": 1, "failureThreshold": 1}


def failing(error):
    async def handle(_):
        raise error

    return handle


@on_rig()
async def test_the_node_is_not_ready_only_once_the_runtime_has_been_away_for_30_s(rig):
    told = ["True"]
    rig.facts.listeners.append(lambda: told.append(conditions_of(rig.facts)[-1]["status"]))
    working = dict(rig.handlers)
    for away_s, expected in ((25, {"True"}), (25, {"True"}), (45, {"True", "False"})):
        rig.handlers[methods.STATUS] = failing(rpc_error(Code.UNAVAILABLE, "connection refused"))
        await asyncio.sleep(away_s)
        assert rig.facts.runtime_error
        rig.handlers.update(working)
        await asyncio.sleep(2)
        assert (set(told), told[-1]) == (expected, "True")


@on_rig()
async def test_no_probe_fails_while_the_runtime_goes_down_or_comes_up(rig):
    pod = await rig.running(containers=[app(livenessProbe=PROBE, readinessProbe=PROBE)])
    working, reports = dict(rig.handlers), len(rig.reports[pod.uid])
    going_down = {
        methods.EXEC_SYNC: failing(RpcError(Code.UNKNOWN, "failed to exec in container: ttrpc: closed")),
        methods.STATUS: failing(rpc_error(Code.UNAVAILABLE, "connection refused")),
    }
    coming_up = {methods.EXEC_SYNC: failing(rpc_error(Code.UNKNOWN, "server is not initialized yet"))}
    for faults in (going_down, coming_up, {}):
        rig.handlers.update(working | faults)
        await asyncio.sleep(5)
    assert (rig.created(), len(rig.reports[pod.uid])) == (["app"], reports)


@on_rig()
async def test_a_hung_status_call_is_named_in_an_event_and_leaves_the_node_ready(rig):
    victim = await rig.running("victim")
    hung, answer = rig.container_id(victim), rig.handlers[methods.CONTAINER_STATUS]

    async def status(request):
        if request.container_id == hung:
            await asyncio.Event().wait()
        return await answer(request)

    rig.handlers[methods.CONTAINER_STATUS] = status
    rig.runtime.exit(hung, 1)
    await asyncio.sleep(400)
    await rig.running("other")
    assert conditions_of(rig.facts)[-1]["status"] == "True"
    assert "the status of container app" in rig.pods.waits(victim.uid)[0].message
    assert "FailedSync" in rig.events.reasons()


@on_rig()
async def test_a_hook_whose_output_is_too_large_has_failed_and_is_no_outage(rig):
    rig.handlers[methods.EXEC_SYNC] = failing(RpcError(Code.RESOURCE_EXHAUSTED, "message larger than max"))
    pod = rig.put("wordy", containers=[app(lifecycle={"postStart": {"exec": PROBE["exec"]}})], restartPolicy="Never")
    await rig.until(lambda: "terminated" in rig.entry(pod)["state"])
    assert "FailedPostStartHook" in rig.events.reasons()
