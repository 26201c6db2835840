"""What a user sees when a sandbox cannot be made, and when a pod gets a second one."""

import asyncio
import itertools
from pathlib import Path

import pytest

from podwright.cri import methods
from podwright.rpc.calls import Code, RpcError
from podwright.wire import cri_pb2 as pb
from support.node_rig import app, on_rig

PREFIX = "Failed to create pod sandbox: "
FAILURES = {
    "a long FQDN": (
        {"hostname": "h" * 60, "subdomain": "s", "setHostnameAsFQDN": True},
        "failed to construct FQDN from pod hostname and cluster domain, FQDN hhh",
    ),
    "no such RuntimeClass": ({"runtimeClassName": "vm"}, 'runtimeclass.node.k8s.io "vm" not found'),
    "the runtime refuses": ({}, "rpc error: code = Unknown desc = no network"),
}


async def first_failure(rig, **spec):
    rig.put("web", **spec)
    await rig.until(lambda: "FailedCreatePodSandBox" in rig.events.reasons())
    return next(message for _, reason, message in rig.events.seen if reason == "FailedCreatePodSandBox")


@pytest.mark.parametrize(("spec", "cause"), FAILURES.values(), ids=list(FAILURES))
@on_rig()
async def test_every_failure_has_upstreams_prefix(rig, spec, cause):
    async def refuse(_):
        raise RpcError(Code.UNKNOWN, "no network")

    rig.handlers[methods.RUN_POD_SANDBOX] = refuse
    assert (await first_failure(rig, **spec)).startswith(PREFIX + cause)


@on_rig(resolv_conf=Path("/nonexistent/resolv.conf"))
async def test_a_missing_resolv_conf_is_named(rig):
    message = await first_failure(rig)
    assert message.startswith(PREFIX)
    assert "/nonexistent/resolv.conf" in message


SLOW_START = {"startupProbe": {"exec": {"command": ["true"]}, "initialDelaySeconds": 5}}
AGAIN = {
    "an init container": ([app("sleep 5", "init")], ["Pending", "Running"]),
    "a sidecar that is starting": ([app(name="side", restartPolicy="Always", **SLOW_START)], ["Pending", "Running"]),
    "neither": ([], []),
}


@pytest.mark.parametrize(("inits", "then"), AGAIN.values(), ids=list(AGAIN))
@on_rig()
async def test_a_pod_is_pending_while_it_initializes_in_a_new_sandbox(rig, inits, then):
    pod = await rig.running(initContainers=inits)
    del rig.reports[pod.uid][:-1]
    [sandbox] = rig.runtime.sandboxes
    await rig.handlers[methods.STOP_POD_SANDBOX](pb.StopPodSandboxRequest(pod_sandbox_id=sandbox))
    await asyncio.sleep(60)
    assert (rig.entry(pod)["restartCount"], rig.ready(pod)) == (1, True)
    assert [phase for phase, _ in itertools.groupby(each["phase"] for each in rig.reports[pod.uid])] == [
        "Running",
        *then,
    ]
