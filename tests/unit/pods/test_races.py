"""Orders of events that are rare on a real node."""

import asyncio
import errno
import json

import pytest

from podwright.cri import methods
from podwright.model.pod import API, FILE
from podwright.pods import reporting
from podwright.pods.record import FILE_NAME
from podwright.rpc.calls import Code, rpc_error
from podwright.wire import cri_pb2 as pb
from support.node_rig import app, on_rig

PORT = [{"containerPort": 80, "hostPort": 80}]


def slow_down(rig, method, seconds):
    handle = rig.handlers[method]

    async def slowly(request):
        await asyncio.sleep(seconds)
        return await handle(request)

    rig.handlers[method] = slowly


def sandboxes_up(rig):
    return [each.config.metadata.name for each in rig.runtime.sandboxes.values() if each.ready]


@on_rig()
async def test_a_first_restart_is_never_shown_as_a_crash_loop(rig):
    pod = await rig.running()
    slow_down(rig, methods.START_CONTAINER, 3)
    rig.runtime.exit(rig.container_id(pod), 1)
    await asyncio.sleep(1)
    rig.pods.hint(pod.uid)
    await rig.until(lambda: rig.entry(pod)["restartCount"] == 1)
    assert "BackOff" not in rig.events.reasons()


@on_rig()
async def test_a_container_in_its_hook_keeps_its_history_when_the_last_run_is_removed(rig):
    pod = await rig.running(containers=[app(lifecycle={"postStart": {"sleep": {"seconds": 5}}})])
    first, reports = rig.container_id(pod), len(rig.reports[pod.uid])
    rig.runtime.exit(first, 1)
    await asyncio.sleep(2)
    await rig.handlers[methods.REMOVE_CONTAINER](pb.RemoveContainerRequest(container_id=first))
    await rig.until(lambda: rig.entry(pod)["restartCount"] == 1)
    assert all("containerID" in each["containerStatuses"][0] for each in rig.reports[pod.uid][reports:])


@pytest.mark.parametrize("image", ["lab.local/busybox:1", "lab.local/missing:1"], ids=["running", "only a sandbox"])
@on_rig()
async def test_a_port_stays_taken_until_the_api_server_has_spoken(rig, image):
    holder = rig.put("holder", containers=[app(ports=PORT, image=image)])
    await asyncio.sleep(5)
    await rig.kill()
    await rig.start(sources=(FILE,))
    newcomer = rig.put("newcomer", containers=[app(ports=PORT)], source=FILE)
    await asyncio.sleep(30)
    assert sandboxes_up(rig) == ["holder"]
    del rig.wanted[holder.uid]
    rig.publish(API)
    await rig.until(lambda: rig.ready(newcomer))
    assert sandboxes_up(rig) == ["newcomer"]


@pytest.mark.parametrize("first, second", [(FILE, API), (API, FILE)])
@on_rig()
async def test_a_pod_whose_port_was_taken_after_a_reboot_fails_and_says_so(rig, first, second):
    old = await rig.running("old", containers=[app(ports=PORT)], source=second)
    await rig.kill()
    rig.runtime.reboot()
    await rig.start(sources=(first,))
    await rig.running("new", containers=[app(ports=PORT)], source=first)
    rig.publish(second)
    await rig.until(lambda: rig.phase(old) == "Failed")
    assert (rig.last(old)["reason"], sandboxes_up(rig)) == ("NodePorts", ["new"])
    assert "terminated" in rig.entry(old)["state"]


@on_rig(cpu_manager_policy="static", reserved_system_cpus=frozenset({0}))
async def test_a_newcomer_waits_for_the_cpus_of_an_orphan(rig):
    amounts = {"cpu": "3", "memory": "64Mi"}
    containers = [app("sleep 999", resources={"requests": amounts, "limits": amounts})]
    old = await rig.running("old", containers=containers)
    await rig.kill()
    del rig.wanted[old.uid]
    await rig.start()
    await rig.running("new", containers=containers)


@on_rig()
async def test_a_resize_reaches_a_container_that_is_being_made(rig):
    def sized(cpu):
        return [app(resources={"requests": {"cpu": cpu}})]

    slow_down(rig, methods.CREATE_CONTAINER, 3)
    pod = rig.put("web", containers=sized("500m"), metadata={"generation": 1})
    await asyncio.sleep(1)
    rig.update(pod, spec={"containers": sized("1")}, metadata={"generation": 2})
    await asyncio.sleep(10)
    assert [each.status.resources.linux.cpu_shares for each in rig.runtime.running()] == [1024]
    assert (len(rig.requests("UpdateContainerResources")), rig.condition(pod, "PodResizeInProgress")) == (1, {})


def _no_space(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@on_rig()
async def test_an_outcome_is_recorded_once_the_disk_has_room(rig, monkeypatch):
    pod = await rig.running("job", "sleep 5", restartPolicy="Never")
    monkeypatch.setattr(reporting, "write_record", _no_space)
    await asyncio.sleep(30)
    monkeypatch.undo()
    await asyncio.sleep(10)
    assert json.loads((rig.layout.pod_dir(pod.uid) / FILE_NAME).read_text())["status"]["phase"] == "Succeeded"


@on_rig()
async def test_a_static_pod_whose_end_was_not_recorded_is_not_shown_running_again(rig, monkeypatch):
    pod = await rig.running("job", "sleep 5", restartPolicy="Never", source=FILE)
    monkeypatch.setattr(reporting, "write_record", _no_space)
    await rig.until(lambda: rig.phase(pod) == "Succeeded")
    rig.reports.clear()
    await rig.restart()
    await asyncio.sleep(10)
    assert [each["phase"] for each in rig.reports[pod.uid]] == ["Succeeded"]


@on_rig(max_pods=1)
async def test_a_pod_that_left_only_a_directory_is_admitted_anew(rig):
    slow_down(rig, methods.RUN_POD_SANDBOX, 5)
    old = rig.put("old")
    await rig.until(rig.layout.pod_dir(old.uid).exists)
    await rig.kill()
    await rig.start(sources=(FILE,))
    await rig.running("new", source=FILE)
    rig.publish(API)
    await asyncio.sleep(30)
    assert (rig.last(old).get("reason"), sandboxes_up(rig)) == ("OutOfpods", ["new"])


@on_rig()
async def test_a_post_start_hook_waits_out_an_outage_of_the_runtime(rig):
    working = rig.handlers[methods.EXEC_SYNC]

    async def away(_):
        raise rpc_error(Code.UNAVAILABLE, "connection refused")

    rig.handlers[methods.EXEC_SYNC] = away
    pod = rig.put("web", containers=[app(lifecycle={"postStart": {"exec": {"command": ["touch", "/done"]}}})])
    await asyncio.sleep(10)
    assert not rig.ready(pod)
    rig.handlers[methods.EXEC_SYNC] = working
    await rig.until(lambda: rig.ready(pod))
    assert [each.files for each in rig.runtime.running()] == [{"/done"}]


@on_rig()
async def test_an_init_container_that_is_pruned_as_the_next_one_starts_does_not_run_beside_it(rig):
    pod = rig.put("web", initContainers=[app("sleep 1", "first"), app("sleep 5", "second")])
    await rig.until(lambda: rig.created())
    slow_down(rig, methods.CREATE_CONTAINER, 2)
    await rig.until(lambda: "terminated" in rig.entry(pod, "first").get("state", ()))
    request = pb.RemoveContainerRequest(container_id=rig.container_id(pod, "first"))
    await rig.runtime.handlers[methods.REMOVE_CONTAINER](request)
    rig.pods.hint(pod.uid)
    await rig.until(lambda: rig.ready(pod))
    assert len(rig.created()) == 3


@on_rig()
async def test_a_pod_that_the_api_server_has_as_failed_is_stopped(rig):
    pod = await rig.running()
    rig.update(pod, status={"phase": "Failed", "reason": "OutOfcpu", "message": "no room"})
    await rig.until(lambda: rig.phase(pod) == "Failed")
    assert (rig.last(pod)["reason"], sandboxes_up(rig)) == ("OutOfcpu", [])


@on_rig()
async def test_a_container_whose_removal_failed_can_still_start_with_its_termination_log(rig):
    async def refuse(request):
        raise rpc_error(Code.UNAVAILABLE, "not now")

    start = rig.handlers[methods.START_CONTAINER]
    rig.handlers[methods.START_CONTAINER] = rig.handlers[methods.REMOVE_CONTAINER] = refuse
    wanted = app(terminationMessagePath="/dev/termination-log")
    pod = rig.put("web", containers=[wanted])
    await rig.until(lambda: rig.created())
    rig.update(pod, spec={"containers": [wanted | {"image": "lab.local/other:1"}]})
    await rig.until(lambda: "FailedKillPod" in rig.events.reasons())
    rig.handlers[methods.START_CONTAINER] = start
    rig.update(pod, spec={"containers": [wanted]})
    await rig.until(lambda: rig.ready(pod))
    assert len(rig.created()) == 1
    assert len(list(rig.layout.container_dir(pod.uid, "app").iterdir())) == 1


@on_rig()
async def test_a_container_that_goes_while_its_sandbox_stops_keeps_its_exit_code_over_a_crash(rig):
    pod = await rig.running()
    slow_down(rig, methods.STOP_POD_SANDBOX, 10)
    rig.delete(pod)
    await rig.until(lambda: not rig.runtime.containers, within_s=5)
    ended = rig.entry(pod)["state"]
    assert rig.phase(pod) == "Running"
    await rig.kill()
    rig.reports.clear()  # The API server heard nothing.
    await rig.start()
    await rig.until(lambda: pod.uid in rig.gone)
    assert (rig.phase(pod), rig.entry(pod)["state"]) == ("Succeeded", ended)
