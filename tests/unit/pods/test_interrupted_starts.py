"""The agent stops, or dies, while it starts a pod."""

import asyncio
import shutil
from pathlib import Path

import pytest

from podwright.aio import clock
from podwright.cri import methods
from podwright.model.pod import API, FILE
from podwright.pods.jobs import FINISH_S
from podwright.runtime.aborted_starts import aborted_before_running
from podwright.wire import cri_pb2 as pb
from support.node_rig import app, on_rig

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


CREATE = "failed to create containerd task: "
MESSAGES = {  # As containerd words them, and whether each shows a sound container that never ran.
    CREATE + "failed to create shim task: context canceled: unknown": True,
    CREATE + "failed to create shim task: context canceled": True,
    CREATE + "failed to start shim: start failed: : signal: killed: unknown": True,
    CREATE + "failed to start shim: start failed: unix:///run/containerd/s/0a: context canceled": True,
    CREATE + "failed to get task pid: context canceled: unknown": True,
    CREATE + "context deadline exceeded": True,
    "failed to update container IO owner: failed to get spec: context canceled": True,
    "NRI container start failed: context canceled": True,
    "NRI container start failed: the plugin refuses this container": False,
    CREATE + "OCI runtime create failed: runc did not terminate successfully: signal: killed: unknown": False,
    'failed to start containerd task "0a": context canceled: unknown': False,
    CREATE + 'OCI runtime create failed: exec: "app": executable file not found in $PATH: unknown': False,
    CREATE + 'OCI runtime create failed: exec: "context canceled": executable file not found in $PATH': False,
    "": False,
}


@pytest.mark.parametrize("message, never_ran", MESSAGES.items())
def test_what_a_failed_start_proves(message, never_ran):
    status = pb.ContainerStatus(state=pb.CONTAINER_EXITED, exit_code=128, reason="StartError", message=message)
    assert aborted_before_running(status) == never_ran


KILLS = {  # How long after a start of 2 s began, the container, the pod's end, and how often the command ran.
    "before the command runs": (0.5, app("true"), "Succeeded", 1),
    "when the command may have run": (1.5, app("true"), "Failed", 1),
    "of a program that is missing": (0.5, app() | {"command": ["no-such-program"]}, "Failed", 0),
}


@pytest.mark.parametrize("after_s, container, phase, runs", KILLS.values(), ids=list(KILLS))
@on_rig()
async def test_a_kill_during_a_start(rig, after_s, container, phase, runs):
    rig.runtime.create_task_s = rig.runtime.start_task_s = 1
    pod = rig.put("job", containers=[container], restartPolicy="Never")
    await rig.until(lambda: rig.requests("StartContainer"))
    (first,) = rig.runtime.containers.values()
    await asyncio.sleep(after_s)
    await rig.restart()
    await rig.until(lambda: rig.phase(pod) in ("Succeeded", "Failed"))
    (last,) = rig.runtime.containers.values()
    assert (rig.phase(pod), rig.entry(pod)["restartCount"], rig.entry(pod)["lastState"]) == (phase, 0, {})
    assert len({each.status.id for each in (first, last) if each.process}) == runs
    assert len(list(rig.layout.container_logs.iterdir())) == 1


def hooked(script):
    return app(lifecycle={"postStart": {"exec": {"command": ["sh", "-c", script]}}})


@pytest.mark.parametrize("source", [API, FILE])
@pytest.mark.parametrize("end", ["kill", "stop"])
@on_rig()
async def test_the_next_agent_finishes_a_post_start_hook_and_no_later_one_repeats_it(rig, end, source):
    pod = rig.put("web", containers=[hooked("sleep 5; touch /done"), app(name="next")], source=source)
    await rig.until(lambda: rig.requests("ExecSync"))
    await getattr(rig, end)()
    await rig.start()
    await asyncio.sleep(4)
    assert (rig.waiting(pod)["reason"], rig.created()) == ("ContainerCreating", ["app"])
    await rig.until(lambda: rig.ready(pod))
    assert rig.runtime.containers[rig.container_id(pod)].files == {"/done"}
    await getattr(rig, end)()
    rig.reports.clear()
    await rig.start()
    await asyncio.sleep(30)
    assert (len(rig.requests("ExecSync")), rig.created(), rig.ready(pod)) == (2, ["app", "next"], True)


@on_rig()
async def test_the_next_agent_stops_a_container_whose_hook_had_failed(rig):
    handle, stops = rig.handlers[methods.STOP_CONTAINER], slow_down(rig, methods.STOP_CONTAINER, 9999)
    pod = rig.put("web", containers=[hooked("false")], restartPolicy="Never")
    await rig.until(lambda: stops)
    await rig.kill()
    rig.handlers[methods.STOP_CONTAINER] = handle
    await rig.start()
    await rig.until(lambda: "terminated" in rig.entry(pod)["state"])
    assert len(rig.requests("ExecSync")) == 1


@pytest.mark.parametrize("recorded, hooks", [(False, 1), (True, 2)], ids=["by another kubelet", "first format"])
@on_rig()
async def test_only_a_hook_that_is_on_record_as_unfinished_runs_again(rig, recorded, hooks):
    pod = rig.put("web", containers=[hooked("sleep 5")])
    await rig.until(lambda: rig.requests("ExecSync"))
    await rig.kill()
    record = rig.layout.pod_dir(pod.uid) / "podwright-post-start-app.json"
    record.unlink()
    if recorded:
        shutil.copy(Path(__file__).parents[2] / "fixtures/formats/post-start-v1.json", record)
    await rig.start()
    await rig.until(lambda: rig.ready(pod))
    assert len(rig.requests("ExecSync")) == hooks
