"""Behaviours that Kubernetes' e2e_node.test requires of a node, and that no other test shows."""

import asyncio

import pytest

from podwright.aio import clock
from podwright.cri import methods
from podwright.model.pod import FILE
from podwright.testing.memory_runtime import Offer
from podwright.wire import cri_pb2 as pb
from support.node_rig import app, on_rig

DEAF = "sleep 9999"
FAILS = {"exec": {"command": ["false"]}, "failureThreshold": 1, "periodSeconds": 1}
ENDLESS_HOOK = {"preStop": {"exec": {"command": ["sleep", "9999"]}}}


@pytest.mark.parametrize("cause", ["deletion", "probe"])
@on_rig()
async def test_a_hook_that_outlasts_the_grace_period_runs_until_its_container_is_killed(rig, cause):
    execute, lasted = rig.handlers[methods.EXEC_SYNC], []

    async def timed(request):
        began = clock.now()
        try:
            return await execute(request)
        finally:
            if request.cmd[0] == "sleep":
                lasted.append(round(clock.now() - began))

    rig.handlers[methods.EXEC_SYNC] = timed
    probes = {"livenessProbe": FAILS} if cause == "probe" else {}
    pod = await rig.running(containers=[app(DEAF, lifecycle=ENDLESS_HOOK, **probes)], restartPolicy="Never")
    if cause == "deletion":
        rig.delete(pod, 600)
        await asyncio.sleep(10)
        rig.delete(pod, 20)
    await rig.until(lambda: rig.phase(pod) == "Failed")
    assert lasted == [32]
    assert [each.timeout for each in rig.requests("StopContainer")] == [2]
    assert "FailedPreStopHook" not in rig.events.reasons()


@pytest.mark.parametrize("policy, sidecar_runs", [("Never", 1), ("Always", 2)])
@on_rig()
async def test_a_sidecar_is_not_restarted_while_the_last_app_container_stops_for_good(rig, policy, sidecar_runs):
    failing = app(DEAF, lifecycle=ENDLESS_HOOK, livenessProbe=FAILS)
    sidecar = app("sleep 15", "side", restartPolicy="Always")
    await rig.running(containers=[failing], initContainers=[sidecar], restartPolicy=policy)
    await asyncio.sleep(25)
    assert rig.created().count("side") == sidecar_runs


@on_rig()
async def test_a_static_pod_that_comes_back_while_it_stops_goes_on_counting_restarts(rig):
    pod = await rig.running(source=FILE, initContainers=[app("true", "init")], restartPolicy="Never")
    first = rig.container_id(pod)
    rig.remove(pod)
    rig.update(pod)
    await rig.until(lambda: rig.ready(pod) and rig.container_id(pod) != first)
    assert [rig.entry(pod, name)["restartCount"] for name in ("init", "app")] == [1, 1]


@on_rig()
async def test_a_static_pods_status_says_that_its_init_container_was_removed(rig):
    pod = await rig.running(source=FILE, initContainers=[app("true", "init")])
    before = rig.entry(pod, "init")["state"]["terminated"]
    await rig.handlers[methods.REMOVE_CONTAINER](pb.RemoveContainerRequest(container_id=rig.container_id(pod, "init")))
    await rig.restart()
    await asyncio.sleep(15)
    after = dict(rig.entry(pod, "init")["state"]["terminated"])
    assert after.pop("message").startswith("Unable to get init container status")
    assert (after, rig.created(), rig.ready(pod)) == (before, ["init", "app"], True)


ANNOTATION = "container.apparmor.security.beta.kubernetes.io/app"
PROFILES = {  # A pod's fields, and whether it needs AppArmor.
    "the pod's": ({"securityContext": {"appArmorProfile": {"type": "RuntimeDefault"}}}, True),
    "a container's": ({"containers": [app(securityContext={"appArmorProfile": {"type": "RuntimeDefault"}})]}, True),
    "an annotation": ({"metadata": {"annotations": {ANNOTATION: "localhost/mine"}}}, True),
    "unconfined": ({"securityContext": {"appArmorProfile": {"type": "Unconfined"}}}, False),
    "annotated as unconfined": ({"metadata": {"annotations": {ANNOTATION: "unconfined"}}}, False),
}


@pytest.mark.parametrize("fields, is_needed", PROFILES.values(), ids=list(PROFILES))
@on_rig()
async def test_a_pod_that_needs_apparmor_is_rejected_on_a_host_without_it(rig, fields, is_needed):
    await rig.running("with", **fields)
    rig.facts.lacks_apparmor = True
    pod = rig.put("without", **fields)
    await rig.until(lambda: rig.phase(pod) in ("Running", "Failed"))
    assert rig.last(pod).get("reason") == ("AppArmor" if is_needed else None)


@pytest.mark.parametrize("cause, policy", [("probe", "OnFailure"), ("image", "OnFailure"), ("image", "Never")])
@on_rig()
async def test_an_exit_that_the_api_server_would_take_for_final_is_not_reported_before_a_restart(rig, cause, policy):
    """The API server refuses every later status in which such a container is not terminated."""
    rig.runtime.registry["lab.local/next:1"] = Offer(pull_s=1)
    probes = {"livenessProbe": FAILS} if cause == "probe" else {}
    pod = await rig.running(containers=[app(**probes)], restartPolicy=policy)
    if cause == "image":
        rig.update(pod, spec={"containers": [app(image="lab.local/next:1")]})
    await rig.until(lambda: rig.entry(pod)["restartCount"] == 1)
    assert rig.entry(pod)["lastState"]["terminated"]["exitCode"] == 0
    assert not any("terminated" in status["containerStatuses"][0]["state"] for status in rig.reports[pod.uid])
