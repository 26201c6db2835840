"""Deletion interrupts everything, keeps its deadline, and leaves nothing."""

import asyncio

from podwright.cri import methods
from podwright.model.pod import API, FILE
from podwright.model.state import Stop
from podwright.rpc.calls import Code, RpcError
from podwright.testing.memory_runtime import Offer
from support.node_rig import app, on_rig

DEAF = "sleep 9999"


def leftovers(rig):
    files = [*rig.layout.pods.glob("*"), *rig.layout.pod_logs.glob("*"), *rig.layout.container_logs.glob("*")]
    return [*rig.runtime.containers, *rig.runtime.sandboxes, *rig.runtime.leases, *files]


@on_rig()
async def test_a_pod_is_released_only_when_nothing_is_left(rig):
    pod = await rig.running(volumes=[{"name": "scratch", "emptyDir": {}}])
    at_release = []
    rig.released = lambda _: at_release.append(leftovers(rig))
    rig.delete(pod)
    assert await rig.until(lambda: at_release) < 1
    assert (at_release, rig.phase(pod)) == ([[]], "Succeeded")


@on_rig()
async def test_the_deadline_moves_earlier_but_never_later(rig):
    pod = await rig.running("web", DEAF)
    rig.delete(pod, 600)
    await asyncio.sleep(10)
    assert "has not exited after TERM" in rig.pods.waits(pod.uid)[0].message
    rig.delete(pod, 5)
    rig.delete(pod, 300)
    assert 4.9 < await rig.until(lambda: pod.uid in rig.gone) < 5.5
    assert [each.timeout for each in rig.requests("StopContainer")] == [600, 0]
    assert rig.entry(pod)["state"]["terminated"]["exitCode"] == 137


@on_rig()
async def test_a_hook_takes_its_time_out_of_the_grace_period(rig):
    def hooked(name, seconds):
        return app(DEAF, name, lifecycle={"preStop": {"sleep": {"seconds": seconds}}})

    pod = await rig.running(containers=[hooked("brief", 4), hooked("endless", 999)])
    rig.delete(pod, 10)
    assert 11.9 < await rig.until(lambda: pod.uid in rig.gone) < 12.5
    assert [each.timeout for each in rig.requests("StopContainer")] == [6, 2]


@on_rig()
async def test_sidecars_stop_last_and_in_reverse(rig):
    sidecars = [app("trap 'sleep 1; exit 0' TERM; sleep 999 & wait", name, restartPolicy="Always") for name in "ab"]
    pod = await rig.running("web", "trap 'sleep 3; exit 0' TERM; sleep 999 & wait", initContainers=sidecars)
    order = [rig.container_id(pod, name) for name in ("app", "b", "a")]
    rig.delete(pod)
    assert 4.9 < await rig.until(lambda: pod.uid in rig.gone) < 5.5
    assert [each.container_id for each in rig.requests("StopContainer")] == order


@on_rig()
async def test_deletion_interrupts_a_pull_and_a_post_start_hook(rig):
    rig.runtime.registry["lab.local/slow:1"] = Offer(pull_s=600)
    pulling = rig.put("pulling", containers=[app(image="lab.local/slow:1")])
    hooked = rig.put("hooked", containers=[app(DEAF, "hooked", lifecycle={"postStart": {"sleep": {"seconds": 999}}})])
    await asyncio.sleep(3)
    rig.delete(pulling)
    rig.delete(hooked, 5)
    assert await rig.until(lambda: pulling.uid in rig.gone) < 0.5
    assert await rig.until(lambda: hooked.uid in rig.gone) < 5.1
    await asyncio.sleep(700)
    assert (rig.created(), leftovers(rig)) == (["hooked"], [])


@on_rig()
async def test_a_creation_under_way_is_finished_but_not_started(rig):
    create = rig.handlers[methods.CREATE_CONTAINER]

    async def slowly(request):
        await asyncio.sleep(5)
        return await create(request)

    rig.handlers[methods.CREATE_CONTAINER] = slowly
    pod = rig.put("web")
    await asyncio.sleep(1)
    rig.delete(pod)
    await rig.until(lambda: pod.uid in rig.gone)
    assert (rig.created(), rig.requests("StartContainer"), leftovers(rig)) == (["app"], [], [])


@on_rig()
async def test_a_failing_teardown_is_named_and_holds_the_pod_back(rig):
    pod, stop = await rig.running(), rig.handlers[methods.STOP_POD_SANDBOX]

    async def refuse(_):
        raise RpcError(Code.UNKNOWN, "the CNI plugin is broken")

    rig.handlers[methods.STOP_POD_SANDBOX] = refuse
    rig.delete(pod)
    await asyncio.sleep(100)
    assert (rig.gone, rig.phase(pod)) == (set(), "Running")
    assert "the CNI plugin is broken" in rig.pods.waits(pod.uid)[0].message
    assert "FailedKillPod" in rig.events.reasons()
    rig.handlers[methods.STOP_POD_SANDBOX] = stop
    await rig.until(lambda: pod.uid in rig.gone)


@on_rig()
async def test_orphans_go_only_once_their_own_source_has_spoken(rig):
    from_api, from_file = await rig.running("one", DEAF), await rig.running("two", source=FILE)
    await rig.kill()
    rig.wanted.clear()
    await rig.start(sources=[FILE])
    await asyncio.sleep(600)
    assert [each.status.id for each in rig.runtime.running()] == [rig.container_id(from_api)]
    assert not rig.layout.pod_dir(from_file.uid).exists()
    rig.publish(API)
    assert await rig.until(lambda: not leftovers(rig)) < 3


@on_rig()
async def test_a_static_pod_waits_for_its_predecessor_and_only_the_newest_runs(rig):
    def version(uid):
        return rig.put("web", containers=[app(DEAF, uid)], uid=uid, source=FILE)

    old = version("v1")
    await rig.until(lambda: rig.ready(old))
    rig.remove(old)
    rig.remove(version("v2"))
    newest = version("v3")
    assert 29.9 < await rig.until(lambda: rig.ready(newest)) < 31
    rig.remove(newest)
    version("v3")  # The same file again has the same UID.
    await rig.until(lambda: len(rig.created()) == 3)
    assert rig.created() == ["v1", "v3", "v3"]
    assert [each.config.metadata.attempt for each in rig.requests("CreateContainer")] == [0, 0, 1]


@on_rig()
async def test_an_evicted_pod_keeps_its_outcome_after_its_containers_are_gone(rig):
    pod = await rig.running("web", DEAF, source=API)
    await rig.pods.stop(pod.uid, Stop("Evicted", "no room", grace_s=0, disruption="TerminationByKubelet", reclaim=True))
    assert [each.timeout for each in rig.requests("StopContainer")] == [0]
    assert (list(rig.runtime.containers), list(rig.runtime.sandboxes)) == ([], [])
    outcome = rig.reports.pop(pod.uid)[-1]  # As if it had never reached the API server.
    await rig.restart()
    await asyncio.sleep(30)
    assert (rig.last(pod), rig.created()) == (outcome, ["app"])
    assert (outcome["reason"], rig.condition(pod, "DisruptionTarget")["reason"]) == ("Evicted", "TerminationByKubelet")
