"""A resize is reported as done only when every container has its new size."""

import asyncio
import json

import pytest

from podwright.cri import methods
from podwright.policy.history import container_statuses
from podwright.rpc.calls import Code, RpcError
from support.node_rig import app, on_rig

MIB = 2**20
RESTARTS = {"resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]}
DEAF = "sleep 3600"  # It takes its whole grace period to stop.
FIRST = {"generation": 1}


def sized(mib, *script, cpu="100m", **fields):
    amounts = {"cpu": cpu, "memory": f"{mib}Mi"}
    return app(*script, resources={"requests": amounts, "limits": amounts}, **fields)


def resize(rig, pod, generation=2, **spec):
    return rig.update(pod, spec=spec, metadata={"generation": generation})


def shown(rig, pod, name="app"):
    """The restart count, the allocated and the actual memory, and whether a resize is in progress."""
    entry, in_progress = rig.entry(pod, name), bool(rig.condition(pod, "PodResizeInProgress"))
    memory = entry["allocatedResources"]["memory"], entry["resources"]["limits"]["memory"]
    return entry["restartCount"], *memory, in_progress


def actual_mib(rig):
    limits = {each.config.metadata.name: each.status.resources.linux for each in rig.runtime.running()}
    return {name: each.memory_limit_in_bytes // MIB for name, each in limits.items()}


def refuse_updates(rig, container_id):
    update = rig.handlers[methods.UPDATE_CONTAINER_RESOURCES]

    async def refuse(request):
        if request.container_id == container_id:
            raise RpcError(Code.UNKNOWN, "not now")
        return await update(request)

    rig.handlers[methods.UPDATE_CONTAINER_RESOURCES] = refuse
    return lambda: rig.handlers.update({methods.UPDATE_CONTAINER_RESOURCES: update})


@pytest.mark.parametrize("agent_restarts", [False, True], ids=["one agent", "across a restart"])
@pytest.mark.parametrize("sidecar", [False, True], ids=["app", "sidecar"])
@on_rig()
async def test_a_container_has_its_old_size_until_it_has_restarted(rig, sidecar, agent_restarts):
    def spec(mib):
        if sidecar:
            return {"initContainers": [sized(mib, DEAF, name="c", restartPolicy="Always", **RESTARTS)]}
        return {"containers": [sized(mib, DEAF, name="c", **RESTARTS)]}

    pod = await rig.running(metadata=FIRST, **spec(40))
    resize(rig, pod, **spec(60))
    await asyncio.sleep(5)
    if agent_restarts:
        await rig.restart()
    await asyncio.sleep(5)
    assert (shown(rig, pod, "c"), rig.last(pod)["observedGeneration"]) == ((0, "60Mi", "40Mi", True), 2)
    await rig.until(lambda: rig.ready(pod) and not rig.condition(pod, "PodResizeInProgress"))
    assert (shown(rig, pod, "c"), actual_mib(rig)["c"]) == ((1, "60Mi", "60Mi", False), 60)
    assert rig.requests("UpdateContainerResources") == []
    for status in rig.reports[pod.uid]:
        if status["observedGeneration"] == 2 and not any(each["restartCount"] for each in container_statuses(status)):
            assert "PodResizeInProgress" in [each["type"] for each in status["conditions"]]


@on_rig()
async def test_a_policy_for_memory_does_not_restart_a_container_for_its_cpu(rig):
    pod = await rig.running(metadata=FIRST, containers=[sized(40, **RESTARTS)])
    resize(rig, pod, containers=[sized(40, cpu="200m", **RESTARTS)])
    await asyncio.sleep(1)
    assert (shown(rig, pod), rig.entry(pod)["resources"]["limits"]["cpu"]) == ((0, "40Mi", "40Mi", False), "200m")


@pytest.mark.parametrize(("policy", "restarts"), [({}, 0), (RESTARTS, 1)], ids=["in place", "by a restart"])
@on_rig()
async def test_a_resize_that_was_asked_for_while_no_agent_ran(rig, policy, restarts):
    pod = await rig.running(metadata=FIRST, containers=[app(**policy)])
    await rig.kill()
    pod.spec["containers"], pod.metadata["generation"] = [sized(60, **policy)], 2
    await rig.start()
    await asyncio.sleep(5)
    assert (shown(rig, pod), actual_mib(rig)) == ((restarts, "60Mi", "60Mi", False), {"app": 60})


@pytest.mark.parametrize("agent_restarts", [False, True], ids=["one agent", "across a restart"])
@on_rig()
async def test_after_a_refused_update_each_container_shows_the_size_that_it_has(rig, agent_restarts):
    pod = await rig.running(metadata=FIRST, containers=[sized(40, name="a"), sized(40, name="b")])
    relent = refuse_updates(rig, rig.container_id(pod, "b"))
    resize(rig, pod, containers=[sized(50, name="a"), sized(60, name="b")])
    await asyncio.sleep(5)
    if agent_restarts:
        await rig.restart()
        await asyncio.sleep(5)
    assert [shown(rig, pod, name) for name in "ab"] == [(0, "50Mi", "50Mi", True), (0, "60Mi", "40Mi", True)]
    condition = rig.condition(pod, "PodResizeInProgress")
    assert (condition["reason"], "not now" in condition["message"]) == ("Error", True)
    relent()
    await rig.until(lambda: shown(rig, pod, "b") == (0, "60Mi", "60Mi", False))
    assert actual_mib(rig) == {"a": 50, "b": 60}


@on_rig()
async def test_each_resize_condition_names_its_own_generation(rig):
    pod = await rig.running(metadata=FIRST, containers=[sized(40)])
    refuse_updates(rig, rig.container_id(pod))
    for generation, container in [(2, sized(60)), (3, sized(60, cpu="999"))]:
        resize(rig, pod, generation, containers=[container])
        await asyncio.sleep(1)
    generations = [rig.condition(pod, f"PodResize{each}")["observedGeneration"] for each in ("InProgress", "Pending")]
    assert (generations, rig.last(pod)["observedGeneration"]) == ([2, 3], 3)


@on_rig()
async def test_a_deferred_resize_is_not_given_the_room_of_a_pod_that_is_adopted_later(rig):
    pod = await rig.running(metadata=FIRST, containers=[sized(40, cpu="1")])
    await rig.running("younger", containers=[sized(40, cpu="2")])
    resize(rig, pod, containers=[sized(40, cpu="3")])
    await asyncio.sleep(1)
    await rig.restart()
    await asyncio.sleep(1)
    assert rig.condition(pod, "PodResizePending")["reason"] == "Deferred"
    assert rig.entry(pod)["allocatedResources"]["cpu"] == "1"


def asking(cpu, mib=40):
    return [app(resources={"requests": {"cpu": cpu, "memory": f"{mib}Mi"}})]


@on_rig()
async def test_deferred_resizes_go_by_priority_then_by_class_then_by_how_long_they_have_waited(rig):
    holder = await rig.running("holder", containers=asking("3"))
    sizes = {"older": asking, "guaranteed": lambda cpu: [sized(40, cpu=cpu)], "urgent": asking, "younger": asking}
    pods = {}
    for name, size in sizes.items():
        pods[name] = await rig.running(name, metadata=FIRST, containers=size("100m"), priority=int(name == "urgent"))
    for name, size in sizes.items():
        resize(rig, pods[name], containers=size("3"))
    resize(rig, pods["older"], generation=3, containers=asking("3100m"))  # It keeps its place.
    for name in ("urgent", "guaranteed", "older", "younger"):
        rig.delete(holder)
        await asyncio.sleep(5)
        assert [each for each, pod in pods.items() if not rig.condition(pod, "PodResizePending")] == [name]
        holder = pods.pop(name)


@on_rig()
async def test_room_that_one_deferred_resize_gives_up_goes_to_an_older_one(rig):
    half_mib = rig.facts.for_pods["memory"] // MIB // 2
    holder = await rig.running("holder", containers=asking("2"))
    older = await rig.running("older", metadata=FIRST, containers=asking("100m"))
    younger = await rig.running("younger", metadata=FIRST, containers=asking("100m", half_mib))
    resize(rig, older, containers=asking("100m", half_mib + 100))
    resize(rig, younger, containers=asking("3"))
    await asyncio.sleep(1)
    assert [rig.condition(pod, "PodResizePending")["reason"] for pod in (older, younger)] == ["Deferred"] * 2
    rig.remove(holder)
    await asyncio.sleep(5)
    assert not any(rig.condition(pod, "PodResizePending") for pod in (older, younger))


@on_rig()
async def test_a_running_init_container_is_resized(rig):
    pod = rig.put("web", metadata=FIRST, initContainers=[sized(40, name="init")])
    await asyncio.sleep(1)
    resize(rig, pod, initContainers=[sized(60, name="init")])
    await asyncio.sleep(1)
    assert (shown(rig, pod, "init"), actual_mib(rig)) == ((0, "60Mi", "60Mi", False), {"init": 60})


@on_rig()
async def test_a_new_limit_of_the_whole_pod_reaches_its_containers(rig):
    pod = await rig.running(metadata=FIRST, resources={"limits": {"memory": "40Mi"}})
    resize(rig, pod, resources={"limits": {"memory": "60Mi"}})
    await asyncio.sleep(1)
    assert (actual_mib(rig), rig.condition(pod, "PodResizeInProgress")) == ({"app": 60}, {})


@on_rig(cpu_manager_policy="static", reserved_system_cpus=frozenset({0}))
async def test_the_memory_of_a_pod_with_exclusive_cpus_is_resized_and_it_gets_no_quota(rig):
    pod = await rig.running(metadata=FIRST, containers=[sized(40, cpu="1")])
    resize(rig, pod, containers=[sized(60, cpu="1")])
    await asyncio.sleep(1)
    assert (shown(rig, pod), actual_mib(rig)) == ((0, "60Mi", "60Mi", False), {"app": 60})
    assert [each.status.resources.linux.cpu_quota for each in rig.runtime.running()] == [-1]


@on_rig()
async def test_the_events_of_a_resize_carry_its_sizes(rig):
    pod = await rig.running(metadata=FIRST, containers=[sized(40)])
    resize(rig, pod, containers=[sized(60)])
    await asyncio.sleep(1)
    summary = {"containers": [{"name": "app", "resources": sized(60)["resources"]}], "generation": 2}
    for what in ("started", "completed"):
        [message] = [text for _, reason, text in rig.events.seen if reason == f"Resize{what.title()}"]
        assert json.loads(message.removeprefix(f"Pod resize {what}: ")) == summary


def whole_pod(mib):
    return {"requests": {"cpu": "100m", "memory": f"{mib}Mi"}, "limits": {"memory": f"{mib}Mi"}}


def pod_sizes(rig, pod):
    return rig.last(pod)["allocatedResources"]["memory"], rig.last(pod)["resources"]["limits"]["memory"]


@on_rig()
async def test_a_resize_of_the_whole_pod_reaches_containers_with_no_limit_across_a_restart(rig):
    pod = await rig.running(metadata=FIRST, resources=whole_pod(64))
    assert rig.last(pod)["resources"] == whole_pod(64)
    update = rig.handlers[methods.UPDATE_CONTAINER_RESOURCES]
    refuse_updates(rig, rig.container_id(pod))
    resize(rig, pod, resources=whole_pod(128))
    for _ in range(2):
        await asyncio.sleep(5)
        assert pod_sizes(rig, pod) == ("128Mi", "64Mi") and rig.condition(pod, "PodResizeInProgress")
        await rig.restart()
    rig.handlers[methods.UPDATE_CONTAINER_RESOURCES] = update
    await rig.until(lambda: pod_sizes(rig, pod) == ("128Mi", "128Mi") and not rig.condition(pod, "PodResizeInProgress"))
    assert actual_mib(rig) == {"app": 128} and rig.created() == ["app"]


@on_rig()
async def test_a_resize_of_the_whole_pod_that_does_not_fit_is_not_granted_by_a_restart(rig):
    pod = await rig.running(metadata=FIRST, resources=whole_pod(64), overhead={"memory": "1Mi"})
    resize(rig, pod, resources=whole_pod(2**20))
    for _ in range(2):
        await asyncio.sleep(5)
        assert rig.condition(pod, "PodResizePending")["reason"] == "Infeasible"
        assert pod_sizes(rig, pod) == ("65Mi", "65Mi") and actual_mib(rig) == {"app": 64}
        await rig.restart()


@on_rig()
async def test_init_containers_are_resized_while_they_run_and_before_they_do(rig):
    pod = rig.put("web", metadata=FIRST, initContainers=[sized(64, name="first"), sized(64, name="second")])
    await rig.until(lambda: "running" in rig.entry(pod, "first")["state"])
    resize(rig, pod, initContainers=[sized(96, name="first"), sized(32, name="second")])
    await rig.until(lambda: shown(rig, pod, "first") == (0, "96Mi", "96Mi", False))
    assert actual_mib(rig) == {"first": 96}
    rig.runtime.exit(rig.container_id(pod, "first"), 0)
    await rig.until(lambda: actual_mib(rig) == {"second": 32})
