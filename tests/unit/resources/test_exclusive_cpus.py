import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from podwright.cri import methods
from podwright.host.cpusets import parse_cpus
from podwright.model.observed import Observed, State
from podwright.resources.checkpoints import decode_cpus
from podwright.resources.cpu_choice import choose_cpus
from podwright.resources.numa_hints import Affinity, NumaHint, Supply
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.direct import DirectChannel
from podwright.wire import cri_pb2 as pb
from support.directory import running_state
from support.fakes import make_pod
from support.lab import eventually
from support.resources import guaranteed, made_up_host, running_resources, sized, topology

# Two sockets of three cores. Threads n and n+6 share a core; socket 0 has cores 0-2.
CHOICES = {
    "one thread": ("0-11", 1, "0"),
    "a whole core for two": ("0-11", 2, "0,6"),
    "a whole socket where it fits": ("1-11", 6, "3-5,9-11"),
    "a socket, then a core": ("0-11", 8, "0-3,6-9"),
    "a lone thread fills a half-used core": ("0-3,5-11", 1, "10"),
    "a core from the fuller socket": ("0-2,4-8,10-11", 2, "4,10"),
    "a whole core before two halves": ("0-2,8", 2, "2,8"),
    "halves when no core is whole": ("0-5", 2, "0-1"),
}


@pytest.mark.parametrize(("free", "count", "expected"), CHOICES.values(), ids=list(CHOICES))
def test_choice(free, count, expected):
    assert choose_cpus(topology(2, 3, 2), parse_cpus(free), count) == parse_cpus(expected)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.frozensets(st.integers(0, 15)), st.integers(0, 16))
def test_a_choice_is_always_as_many_free_cpus_as_asked(free, count):
    chosen = choose_cpus(topology(2, 4, 2), free, min(count, len(free)))
    assert chosen <= free
    assert len(chosen) == min(count, len(free))


def static(root, *options, **more):
    """Four cores; threads n and n+4 share one. CPU 0 is reserved unless `more` says otherwise."""
    fields = {"cpu_manager_policy": "static", "kube_reserved": {"cpu": 100}, **more}
    return running_resources(
        root, **made_up_host(), cpu_manager_policy_options=dict.fromkeys(options, "true"), **fields
    )


def pinned(name, cpu, **spec):
    return make_pod(name, containers=[guaranteed(cpu=str(cpu))], **spec)


async def cpus_of(node, pod, name="app"):
    return (await node.config(pod, name)).linux.resources.cpuset_cpus


def seen_on(pod, cpus):
    shares = max(pod.containers[0].requests.get("cpu", 0) * 1024 // 1000, 2)
    return running_state(pod, resources=pb.LinuxContainerResources(cpuset_cpus=cpus, cpu_shares=shares))


async def test_only_whole_cpus_of_a_guaranteed_pod_are_exclusive(root):
    whole_pod = {"cpu": "1", "memory": "1Gi"}
    async with static(root) as node:
        mixed = await node.admit(make_pod(containers=[guaranteed(cpu="2"), guaranteed("part", "1500m")]))
        burstable = await node.admit(make_pod("b", containers=[sized(limits={"cpu": "1"})]))
        pod_level = await node.admit(pinned("p", 1, resources={"requests": whole_pod, "limits": whole_pod}))
        assert await cpus_of(node, mixed) == "1,5"
        for pod, name in ((mixed, "part"), (burstable, "app"), (pod_level, "app")):
            assert await cpus_of(node, pod, name) == "0,2-4,6-7"


async def test_the_none_policy_pins_nothing(root):
    async with running_resources(root, **made_up_host()) as node:
        assert await cpus_of(node, await node.admit(pinned("a", 2))) == ""


async def test_a_finished_pods_cpus_return_at_once(root):
    async with static(root) as node:
        first, twin = await node.admit(pinned("first", 7)), pinned("twin", 7)
        refusal = node.resources.reserve(twin, adopted=False)
        assert refusal.reason == "UnexpectedAdmissionError"
        assert "not enough cpus available to satisfy request: requested=7, available=0" in refusal.message
        node.resources.release(first.uid)
        assert await cpus_of(node, await node.admit(twin)) == "1-7"


async def test_a_refused_pod_holds_nothing(root):
    async with static(root) as node:
        greedy = make_pod(containers=[guaranteed("a", "4"), guaranteed("b", "4")])
        assert node.resources.reserve(greedy, adopted=False)
        assert not await node.resources.known_pods()
        await node.admit(pinned("all", 7))


async def test_an_app_reuses_its_init_containers_cpu(root):
    async with static(root) as node:
        pod = await node.admit(pinned("a", 2, initContainers=[guaranteed("init", "1")]))
        assert parse_cpus(await cpus_of(node, pod, "init")) < parse_cpus(await cpus_of(node, pod))
        await node.admit(pinned("rest", 5))


async def test_a_sidecars_cpu_is_not_reused(root):
    inits = [guaranteed("first"), guaranteed("side", restartPolicy="Always"), guaranteed("second")]
    async with static(root) as node:
        pod = await node.admit(pinned("a", 1, initContainers=inits))
        first, side, second, app = [await cpus_of(node, pod, each.name) for each in pod.all_containers]
        assert first == side != second == app


async def test_whole_cores_only(root):
    async with static(root, "full-pcpus-only") as node:
        odd = node.resources.reserve(pinned("odd", 3), adopted=False)
        assert (odd.reason, odd.message) == (
            "SMTAlignmentError",
            "SMT Alignment Error: requested 3 cpus not multiple cpus per core = 2",
        )
        assert await cpus_of(node, await node.admit(pinned("even", 4))) == "1-2,5-6"
        assert "available physical CPUs = 2" in node.resources.reserve(pinned("more", 4), adopted=False).message


async def test_a_strict_reservation_keeps_every_pod_off_the_reserved_cpus(root):
    async with static(root, "strict-cpu-reservation", reserved_system_cpus=frozenset({0, 4})) as node:
        assert await cpus_of(node, await node.admit(make_pod())) == "1-3,5-7"


async def test_a_restart_keeps_the_cpus_of_pods_that_the_runtime_has_and_frees_the_rest(root):
    async with static(root) as node:
        await node.admit(pinned("gone", 2))
        kept = await node.admit(pinned("kept", 2))
        assert await cpus_of(node, kept) == "2,6"
    async with static(root, found={kept.uid: running_state(kept).observed}) as node:
        assert await node.resources.known_pods() == {kept.uid}
        assert await cpus_of(node, await node.admit(pinned("new", 5))) == "1,3-5,7"
        assert await cpus_of(node, await node.admit(kept, adopted=True)) == "2,6"


BAD_CHECKPOINTS = {
    "cut short": '{"policyName":"sta',
    "empty": "",
    "another shape": "[1]",
    "a wrong checksum": '{"policyName":"static","defaultCpuSet":"0-7","checksum":7}',
    "another policy": '{"policyName":"none","defaultCpuSet":"","checksum":1353318690}',
    "an absent CPU": '{"policyName":"static","defaultCpuSet":"0","entries":{"u":{"c":"9"}},"checksum":0}',
    "a CPU given twice": '{"policyName":"static","defaultCpuSet":"0","entries":{"u":{"c":"1"},"v":{"c":"1"}},'
    '"checksum":0}',
}


@pytest.mark.parametrize("content", BAD_CHECKPOINTS.values(), ids=list(BAD_CHECKPOINTS))
async def test_a_bad_checkpoint_is_set_aside_and_rebuilt_from_running_containers(root, content):
    (root / "cpu_manager_state").write_text(content)
    pod, sharer = pinned("a", 2), make_pod("sharer")
    found = {pod.uid: seen_on(pod, "3,7").observed, sharer.uid: seen_on(sharer, "0-2,4-6").observed}
    async with static(root, found=found) as node:
        await node.admit(pod, adopted=True)
        assert node.events.reasons() == ["CheckpointSetAside"]
    assert (root / "cpu_manager_state.bad").read_text() == content
    state = decode_cpus(json.loads((root / "cpu_manager_state").read_text()))
    assert (state.shared, state.exclusive) == (parse_cpus("0-2,4-6"), {pod.uid: {"app": {3, 7}}})


HIDDEN = {"unreadable": Observed(), "the runtime gives no resources": running_state(pinned("old", 2)).observed}


@pytest.mark.parametrize("seen", HIDDEN.values(), ids=list(HIDDEN))
async def test_with_no_checkpoint_no_cpu_is_given_out_until_a_pod_with_unknown_cpus_is_named(root, seen):
    old, new = pinned("old", 2), pinned("new", 1)
    for last in (False, True):  # The first agent must leave no checkpoint that the second would trust.
        async with static(root, found={old.uid: seen}) as node:
            await node.admit(pinned("named", 1), adopted=True)
            assert "the pod with UID uid-old may be using any CPU" in node.resources.awaited(new).message
            assert node.resources.awaited(make_pod("sharer")) is None
            assert not (root / "cpu_manager_state").exists()
            if last:
                await node.admit(old, adopted=True)
                assert node.resources.awaited(new) is None
                assert old.uid in decode_cpus(json.loads((root / "cpu_manager_state").read_text())).exclusive


async def test_with_no_checkpoint_a_container_that_is_created_but_not_started_keeps_its_cpus(root):
    pod = pinned("old", 2)
    created = [replace(each, state=State.CREATED) for each in seen_on(pod, "1,5").observed.attempts]
    async with static(root, found={pod.uid: Observed(attempts=tuple(created))}) as node:
        assert await cpus_of(node, await node.admit(pinned("new", 2))) == "2,6"


@pytest.mark.parametrize(("count", "expected"), [(1, "2"), (4, "2-3,6-7"), (5, "2-4,6-7")])
async def test_cpus_on_the_containers_numa_nodes_go_first(root, count, expected):
    fields = made_up_host(cpus=topology(sockets=2, cores=2)) | {"cpu_manager_policy": "static"}
    async with running_resources(root, **fields, kube_reserved={"cpu": 100}) as node:
        cpus, pod, sharer = node.resources.allocators[1], pinned("a", count), make_pod()
        assert cpus.numa_hints(pod, pod.containers[0]) == [
            NumaHint([Supply("cpu", count, {1: 3, 2: 4}, {1: 4, 2: 4})], 3)
        ]
        assert cpus.numa_hints(sharer, sharer.containers[0]) == []
        assert cpus.place(pod, pod.containers[0], Affinity(0b10, True), adopted=False) is None
        assert await cpus_of(node, pod) == expected


async def test_an_adopted_pod_that_does_not_fit_runs_on_shared_cpus(root):
    async with static(root) as node:
        assert await cpus_of(node, await node.admit(pinned("big", 8), adopted=True)) == "0-7"
        assert node.events.reasons() == ["NoExclusiveCPUs"]


async def test_the_cpu_of_a_guaranteed_pod_is_not_resized(root):
    async with static(root) as node:
        assert 'CPU Manager policy "static"' in node.resources.refuses_resize(pinned("a", 1), pinned("a", 2))
        assert node.resources.refuses_resize(make_pod(), make_pod()) is None


class Updates:
    """The runtime's side of a move. A container named "hung" never answers, and "flaky" fails once."""

    def __init__(self):
        self.seen = []
        self.failed = False
        self.channel = DirectChannel({methods.UPDATE_CONTAINER_RESOURCES: self.update})

    async def update(self, request):
        if request.container_id == "hung-app":
            await asyncio.Event().wait()
        if request.container_id == "flaky-app" and not self.failed:
            self.failed = True
            raise RpcError(Code.UNKNOWN, "busy")
        self.seen.append((request.container_id, request.linux.cpuset_cpus))
        return pb.UpdateContainerResourcesResponse()


async def test_running_containers_follow_the_shared_pool_though_one_call_hangs(root):
    runtime = Updates()
    async with static(root, runtime=runtime.channel) as node:
        for name in ("hung", "web"):
            node.pods.put(seen_on(make_pod(name), "0-7"))
        pod = await node.admit(pinned("a", 2))
        node.pods.put(state := seen_on(pod, "1,5"))
        await eventually(lambda: runtime.seen)
        node.pods.put(replace(state, observed=replace(state.observed, attempts=())))
        node.resources.release(pod.uid)
        await eventually(lambda: len(runtime.seen) > 1)
        assert runtime.seen == [("web-app", "0,2-4,6-7"), ("web-app", "0-7")]


async def test_a_failed_move_is_named_and_tried_again(root):
    runtime = Updates()
    async with static(root, runtime=runtime.channel) as node:
        node.pods.put(seen_on(make_pod("flaky"), "3"))
        assert await eventually(lambda: runtime.seen) == [("flaky-app", "0-7")]
        assert node.events.reasons() == ["FailedUpdateCPUSet"]
