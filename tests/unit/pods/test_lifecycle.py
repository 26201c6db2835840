"""Starting, restarting and finishing."""

import asyncio
import itertools

import pytest

from podwright.aio import clock
from podwright.cri import methods
from podwright.model.pod import FILE
from support.node_rig import app, on_rig


@pytest.mark.parametrize(
    "policy, script, phase, starts",
    [
        ("Never", "true", "Succeeded", 1),
        ("Never", "exit 3", "Failed", 1),
        ("Never", "no-such-program", "Failed", 1),
        ("OnFailure", "true", "Succeeded", 1),
        ("OnFailure", "exit 3", "Running", 4),
        ("Always", "true", "Running", 4),
    ],
)
@on_rig()
async def test_restart_policies(rig, policy, script, phase, starts):
    container = app(script) | ({"command": [script]} if script.startswith("no-such") else {})
    pod = rig.put("job", containers=[container], restartPolicy=policy)
    await asyncio.sleep(40)  # Room for the starts at 0, 0, 10 and 30 s.
    assert (rig.phase(pod), len(rig.created())) == (phase, starts)
    assert rig.entry(pod)["restartCount"] == starts - 1


@on_rig(max_container_restart_period_s=35)
async def test_back_off_doubles_up_to_the_nodes_maximum(rig):
    pod, times = rig.put("crash", "exit 1"), []
    for count in range(1, 7):
        await rig.until(lambda count=count: len(rig.created()) >= count)
        times.append(clock.now())
    assert [round(after - before) for before, after in itertools.pairwise(times)] == [0, 10, 20, 35, 35]
    await rig.until(lambda: rig.waiting(pod).get("reason") == "CrashLoopBackOff")
    assert rig.waiting(pod)["message"] == "back-off 35s restarting failed container=app pod=crash_default(uid-crash)"
    assert rig.entry(pod)["lastState"]["terminated"]["exitCode"] == 1
    assert len(rig.runtime.containers) == 1  # Only the newest dead attempt is kept.


@on_rig()
async def test_a_pod_may_set_its_own_maximum_and_an_operator_may_skip_a_back_off(rig):
    rig.put("quick", "exit 1", metadata={"annotations": {"podwright/max-restart-period": "2s"}})
    await asyncio.sleep(9)
    assert len(rig.created()) == 6
    pod = rig.put("slow", containers=[app("exit 1", "slow")])
    await rig.until(lambda: rig.waiting(pod, "slow").get("reason") == "CrashLoopBackOff")
    rig.pods.retry(pod.uid)
    assert await rig.until(lambda: rig.created().count("slow") == 3) < 1


@on_rig()
async def test_a_long_run_ends_a_crash_loop(rig):
    rig.put("crash", "sleep 700; exit 1")
    await asyncio.sleep(3 * 700 + 5)
    assert len(rig.created()) == 4


@on_rig()
async def test_init_containers_run_in_order_and_a_sidecar_only_has_to_start(rig):
    started = {"exec": {"command": ["test", "-f", "/up"]}, "periodSeconds": 1, "failureThreshold": 30}
    inits = [
        app("sleep 2", "first"),
        app("sleep 5; touch /up; sleep 999", "side", restartPolicy="Always", startupProbe=started),
        app("sleep 2", "last"),
    ]
    pod = rig.put("web", initContainers=inits)
    await asyncio.sleep(5)
    assert (rig.created(), rig.phase(pod)) == (["first", "side"], "Pending")
    assert rig.waiting(pod) == {"reason": "PodInitializing"}
    assert rig.condition(pod, "Initialized")["message"] == "containers with incomplete status: [side last]"
    await rig.until(lambda: rig.ready(pod))
    rig.runtime.exit(rig.container_id(pod, "side"), 0)
    await rig.until(lambda: rig.entry(pod, "side")["restartCount"] == 1)
    assert rig.created() == ["first", "side", "last", "app", "side"]
    assert rig.condition(pod, "Initialized")["status"] == "True"


@on_rig()
async def test_a_failed_init_container_fails_a_run_once_pod(rig):
    inits = [app(name="side", restartPolicy="Always"), app("exit 2", "init")]
    pod = rig.put("job", initContainers=inits, restartPolicy="Never")
    await rig.until(lambda: rig.phase(pod) == "Failed")
    assert (rig.created(), rig.runtime.running()) == (["side", "init"], [])
    assert rig.waiting(pod) == {"reason": "PodInitializing"}


@on_rig()
async def test_a_finished_pod_stops_its_sidecar_keeps_its_address_and_frees_the_lease(rig):
    pod = rig.put("job", "sleep 1", restartPolicy="Never", initContainers=[app(name="side", restartPolicy="Always")])
    await rig.until(lambda: rig.phase(pod) == "Succeeded")
    assert (rig.runtime.running(), rig.runtime.leases) == ([], {})
    await rig.restart()
    await asyncio.sleep(20)
    assert rig.last(pod)["podIPs"] == [{"ip": "10.88.0.2"}]
    assert rig.condition(pod, "Ready")["reason"] == "PodCompleted"
    assert len(rig.created()) == 2


@on_rig()
async def test_a_lost_sandbox_is_replaced_and_init_containers_run_again(rig):
    pod = await rig.running(initContainers=[app("true", "init")])
    [first] = rig.runtime.sandboxes
    rig.runtime.kill_sandbox(first)
    await rig.until(lambda: rig.entry(pod)["restartCount"] == 1 and rig.ready(pod))
    assert rig.created() == ["init", "app", "init", "app"]
    assert list(rig.runtime.leases.values()) == [rig.last(pod)["podIP"]] != ["10.88.0.2"]
    phases = [status["phase"] for status in rig.reports[pod.uid]]
    assert "Pending" not in phases[phases.index("Running") :]


@on_rig()
async def test_a_run_once_pod_does_not_survive_a_reboot_or_the_removal_of_its_container(rig):
    rebooted = await rig.running("one", restartPolicy="Never")
    await rig.kill()
    rig.runtime.reboot()
    await rig.start()
    await rig.until(lambda: rig.phase(rebooted) == "Failed")
    robbed = await rig.running("two", restartPolicy="Never", source=FILE)
    await rig.kill()
    await rig.handlers[methods.REMOVE_CONTAINER](
        methods.REMOVE_CONTAINER.request(container_id=rig.container_id(robbed))
    )
    await rig.start()
    await rig.until(lambda: rig.phase(robbed) == "Failed")
    assert rig.entry(robbed)["state"]["terminated"]["reason"] == "ContainerStatusUnknown"
    assert len(rig.created()) == 2


@on_rig()
async def test_only_host_network_pods_start_before_the_network_is_ready(rig):
    rig.runtime.network_ready = False
    await rig.until(lambda: rig.facts.network_error)
    waiting, host = rig.put("web"), await rig.running("host", hostNetwork=True)
    assert (rig.last(host)["podIP"], rig.phase(waiting)) == ("192.0.2.1", "Pending")
    assert rig.pods.waits(waiting.uid)[0].reason == "NetworkNotReady"
    rig.runtime.network_ready = True
    assert await rig.until(lambda: rig.ready(waiting)) < 2


@on_rig()
async def test_the_active_deadline(rig):
    pod = await rig.running(activeDeadlineSeconds=20)
    assert 18 < await rig.until(lambda: rig.phase(pod) == "Failed") < 21
    assert (rig.last(pod)["reason"], rig.runtime.running()) == ("DeadlineExceeded", [])


@on_rig()
async def test_a_new_image_restarts_only_its_container(rig):
    rig.runtime.add_image("lab.local/other:2")
    pod = await rig.running(containers=[app(), app(name="steady")])
    rig.update(pod, spec={"containers": [app(image="lab.local/other:2"), app(name="steady")]})
    await rig.until(lambda: rig.entry(pod)["image"] == "lab.local/other:2" and rig.ready(pod))
    assert sorted(rig.created()) == ["app", "app", "steady"]


@on_rig()
async def test_an_ephemeral_container_joins_its_target_and_runs_once(rig):
    pod = await rig.running()
    rig.update(pod, spec={"ephemeralContainers": [app("exit 1", "debug", targetContainerName="app")]})
    await asyncio.sleep(30)
    assert (rig.created(), rig.ready(pod)) == (["app", "debug"], True)
    options = rig.requests("CreateContainer")[1].config.linux.security_context.namespace_options
    assert options.target_id == rig.container_id(pod)


@on_rig()
async def test_restart_rules_beat_the_policy(rig):
    rules = [{"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}}]
    pod = await rig.running(containers=[app(restartPolicy="Never", restartPolicyRules=rules)], restartPolicy="Never")
    rig.runtime.exit(rig.container_id(pod), 42)
    await rig.until(lambda: rig.entry(pod)["restartCount"] == 1)
    rig.runtime.exit(rig.container_id(pod), 41)
    await rig.until(lambda: rig.phase(pod) == "Failed")


@on_rig()
async def test_later_containers_wait_for_a_post_start_hook_and_a_failed_one_kills(rig):
    slow = app(lifecycle={"postStart": {"sleep": {"seconds": 5}}})
    pod = rig.put("web", containers=[slow, app(name="later")])
    await asyncio.sleep(4)
    assert (rig.created(), rig.waiting(pod)) == (["app"], {"reason": "ContainerCreating"})
    await rig.until(lambda: rig.ready(pod))
    failing = app(lifecycle={"postStart": {"exec": {"command": ["false"]}}})
    bad = rig.put("bad", containers=[failing], restartPolicy="Never")
    await rig.until(lambda: "terminated" in rig.entry(bad)["state"])
    assert ("bad", "FailedPostStartHook", "PostStartHook failed") in rig.events.seen
    assert not any(each["containerStatuses"][0]["ready"] for each in rig.reports[bad.uid])


@pytest.mark.parametrize("hints", [True, False])
def test_an_exit_is_seen_with_and_without_events(hints):
    @on_rig(events=hints, runtime_events=hints)
    async def scenario(rig):
        pod = await rig.running(restartPolicy="Never")
        await asyncio.sleep(25)
        rig.runtime.exit(rig.container_id(pod), 0)
        assert await rig.until(lambda: rig.phase(pod) == "Succeeded") < (0.2 if hints else 1.2)

    scenario()


@on_rig()
async def test_a_node_at_rest_only_relists(rig):
    pod = await rig.running()
    (rig.layout.log_dir(pod) / "app/0.log").touch()
    await asyncio.sleep(5)
    rig.runtime.calls.clear()
    await asyncio.sleep(100)
    names = [name for name, _ in rig.runtime.calls]
    assert set(names) == {"Status", "ListPodSandbox", "ListContainers"}
    assert len(names) <= 22


@on_rig()
async def test_a_new_pod_brings_back_the_relist_every_ten_seconds(rig):
    await asyncio.sleep(100)
    await rig.running()
    rig.runtime.calls.clear()
    await asyncio.sleep(25)
    assert [name for name, _ in rig.runtime.calls].count("ListPodSandbox") >= 2
