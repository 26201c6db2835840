"""The restart rule RestartAllContainers."""

import asyncio
import itertools

import pytest

from podwright.cri import methods
from podwright.model.pod import API, FILE
from podwright.policy.history import container_statuses
from podwright.wire import cri_pb2 as pb
from support.node_rig import app, on_rig

NAMES = ("init", "side", "app", "other")


def rule(*codes, operator="In"):
    return [{"action": "RestartAllContainers", "exitCodes": {"operator": operator, "values": list(codes)}}]


def spec(cause="app"):
    """`other` would start the restart again with the code of its own stop, if that counted."""
    containers = {
        "init": app("exit 0", "init"),
        "side": app(name="side", restartPolicy="Always"),
        "app": app(restartPolicy="Never", lifecycle={"preStop": {"exec": {"command": ["true"]}}}),
        "other": app("sleep 9999", "other", restartPolicy="Never", restartPolicyRules=rule(0, operator="NotIn")),
    }
    containers[cause]["restartPolicyRules"] = rule(42)
    listed = list(containers.values())
    return {"initContainers": listed[:2], "containers": listed[2:], "restartPolicy": "Never"}


def counts(rig, pod):
    return [rig.entry(pod, name).get("restartCount") for name in NAMES]


def restarted(rig, pod, times=1):
    return rig.ready(pod) and counts(rig, pod) == [times] * len(NAMES)


@pytest.mark.parametrize("cause", ["app", "side"])
@on_rig()
async def test_all_start_again_in_order_in_the_same_sandbox(rig, cause):
    pod = await rig.running(**spec(cause))
    rig.runtime.exit(rig.container_id(pod, cause), 42)
    await rig.until(lambda: rig.condition(pod, "AllContainersRestarting")["status"] == "True")
    assert f"container {cause} exited with code 42" in rig.pods.waits(pod.uid)[0].message
    assert await rig.until(lambda: restarted(rig, pod)) < 5  # No grace period.
    await asyncio.sleep(100)
    assert rig.created() == [*NAMES, *NAMES] and len(rig.requests("RunPodSandbox")) == 1
    assert not rig.requests("ExecSync")
    assert rig.condition(pod, "AllContainersRestarting")["status"] == "False"
    assert {rig.entry(pod, name)["lastState"]["terminated"]["reason"] for name in NAMES} == {"RestartingAllContainers"}
    reports = rig.reports[pod.uid]
    initialized = [
        each["status"] for report in reports for each in report["conditions"] if each["type"] == "Initialized"
    ]
    assert initialized == sorted(initialized) and "Failed" not in {each["phase"] for each in reports}


@on_rig()
async def test_another_exit_code_ends_the_pod_as_usual(rig):
    pod = rig.put("job", containers=[app("exit 1", restartPolicy="Never", restartPolicyRules=rule(42))])
    await rig.until(lambda: rig.phase(pod) == "Failed")
    assert rig.condition(pod, "AllContainersRestarting")["reason"] == "PodFailed" and rig.created() == ["app"]


@on_rig()
async def test_an_init_container_that_always_asks_for_it_is_paced(rig):
    first = app("exit 42", "init", restartPolicy="Never", restartPolicyRules=rule(42))
    pod = rig.put("loop", initContainers=[first], restartPolicy="Never")
    await asyncio.sleep(60)
    assert 25 <= len(rig.created()) <= 31 and set(rig.created()) == {"init"}
    rig.delete(pod)
    await rig.until(lambda: pod.uid in rig.gone)
    seen = [each["initContainerStatuses"][0]["restartCount"] for each in rig.reports[pod.uid]]
    assert seen == sorted(seen) and rig.phase(pod) == "Failed"


@pytest.mark.parametrize("source", [API, FILE])
@on_rig()
async def test_a_kill_of_the_agent_after_any_call_changes_nothing(rig, source):
    pod = await rig.running(source=source, **spec())
    left, due = 0, asyncio.Event()

    def counted(handler):
        async def call(request):
            nonlocal left
            reply = await handler(request)
            if (left := left - 1) == 0:
                due.set()
                await asyncio.Event().wait()
            return reply

        return call

    for method in [each for each in rig.handlers if each.name.startswith(("Stop", "Remove", "Create", "Start"))]:
        rig.handlers[method] = counted(rig.handlers[method])
    await rig.restart()
    for calls in itertools.count(1):
        left = calls
        rig.runtime.exit(rig.container_id(pod), 42)
        await rig.until(lambda calls=calls: due.is_set() or restarted(rig, pod, calls))
        if not due.is_set():
            break
        due.clear()
        await rig.restart()
        await rig.until(lambda calls=calls: restarted(rig, pod, calls))
        await asyncio.sleep(5)
        assert restarted(rig, pod, calls)
    assert calls > 12


@pytest.mark.parametrize("marked", [True, False], ids=["reported", "not yet reported"])
@on_rig()
async def test_a_restart_whose_containers_the_go_kubelet_has_removed_is_finished(rig, marked):
    pod = await rig.running(**spec())
    await rig.kill()
    (rig.layout.pod_dir(pod.uid) / "podwright-status.json").unlink()
    for entry in container_statuses(rig.last(pod)):
        request = pb.RemoveContainerRequest(container_id=rig.container_id(pod, entry["name"]))
        await rig.handlers[methods.REMOVE_CONTAINER](request)
        if marked:
            del entry["containerID"]
            entry |= {"restartCount": 1, "ready": False, "started": False}
            entry["state"] = {"waiting": {"reason": "PodInitializing"}}
            entry["lastState"] = {"terminated": {"exitCode": 137, "reason": "RestartingAllContainers"}}
        elif entry["name"] == "app":
            entry["state"] = {"terminated": {"exitCode": 42}}
    await rig.start()
    await asyncio.sleep(10)
    assert restarted(rig, pod) and rig.created() == [*NAMES, *NAMES]


@pytest.mark.parametrize("last, code, phase", [("app", 0, "Succeeded"), ("app", 1, "Failed"), ("init", 1, "Failed")])
@on_rig()
async def test_the_stop_of_a_finished_pods_sidecar_restarts_nothing_after_a_kill_of_the_agent(rig, last, code, phase):
    sidecar = app("sleep 9999", "side", restartPolicy="Always", restartPolicyRules=rule(0, operator="NotIn"))
    inits = [sidecar, app(name="init")] if last == "init" else [sidecar]
    pod = rig.put("job", initContainers=inits, restartPolicy="Never")
    await rig.until(lambda: "running" in rig.entry(pod, last).get("state", ()))
    sidecar_id, made = rig.container_id(pod, "side"), rig.created()
    rig.runtime.exit(rig.container_id(pod, last), code)
    await rig.until(lambda: rig.requests("StopContainer"))
    await rig.kill()
    await asyncio.sleep(1)
    rig.runtime.exit(sidecar_id, 137)
    await rig.start()
    await asyncio.sleep(30)
    assert (rig.created(), rig.phase(pod)) == (made, phase)
