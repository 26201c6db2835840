import asyncio
import contextlib
import json
import shutil
from pathlib import Path

import pytest
from google.protobuf.wrappers_pb2 import BytesValue
from msgspec.structs import replace

from podwright.host.machine import NumaNode
from podwright.host.plugin_registry import PluginRegistry
from podwright.model.errors import BlockedError
from podwright.model.observed import Observed, Sandbox, State
from podwright.model.state import Stage
from podwright.resources import methods
from podwright.resources.checkpoints import decode_devices
from podwright.resources.device_plugins import Patience
from podwright.resources.device_records import Record, with_unknown_devices
from podwright.resources.numa_hints import Affinity, NumaHint, Supply
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.client import SocketChannel
from podwright.rpc.server import serving
from podwright.wire import deviceplugin_pb2 as dp
from support.cri_contract import fails_with
from support.device_plugin import WIDGET, StubPlugin, register
from support.directory import running_state
from support.fakes import make_pod
from support.lab import eventually
from support.resources import made_up_host, running_resources, sized


def started(root, found=None, **patience):
    host = made_up_host(numa_nodes=(NumaNode(0, 0), NumaNode(1, 0)))
    return running_resources(root, **host, found=found, patience=Patience(**patience))


def wanting(count, name="app", resource=WIDGET, **fields):
    return sized(name, limits={resource: str(count)}, **fields)


def user(name, count=1, resource=WIDGET, **spec):
    return make_pod(name, containers=[wanting(count, resource=resource)], **spec)


async def counts_become(node, capacity, allocatable, resource=WIDGET):
    def check():
        assert (node.facts.device_capacity.get(resource), node.facts.device_allocatable.get(resource)) == (
            capacity,
            allocatable,
        )
        return True

    await eventually(check)


@contextlib.asynccontextmanager
async def offering(node, ids, socket="widget.sock", **options):
    async with StubPlugin(ids, **options).registered(node.device_dir, socket) as plugin:
        offers = node.resources.device_plugins.offers
        await eventually(lambda: plugin.resource in offers and offers[plugin.resource].healthy == set(ids))
        yield plugin


def awaited(node, pod):
    """The resource whose plugin the pod waits for."""
    wait = node.resources.awaited(pod)
    return wait and wait.message.removeprefix("the device plugin for ").removesuffix(" has not registered yet")


async def devices_of(node, pod, name="app"):
    return (await node.config(pod, name)).envs[0].value.decode()


async def test_a_container_gets_all_that_the_plugin_gives_and_its_own_settings_win(root):
    async with started(root) as node, offering(node, ["a", "cdi1"], pre_start=True) as plugin:
        pod = await node.admit(user("web", 2))
        assert not plugin.requests("PreStartContainer")
        config = await node.config(pod, envs=[{"key": "DEVICES", "value": b"mine"}])
        assert [each.value for each in config.envs] == [b"a,cdi1", b"mine"]
        assert [each.container_path for each in config.devices] == ["/dev/widget-a", "/dev/widget-cdi1"]
        assert [(each.container_path, each.readonly) for each in config.mounts] == [("/widget-driver", True)]
        assert [each.name for each in config.CDI_devices] == ["example.com/cdi=cdi1"]
        assert config.annotations == {"example.com/widgets": "2"}
        await node.config(pod)  # A restart.
        assert len(plugin.requests("Allocate")) == 1
        assert [each.devices_ids for each in plugin.requests("PreStartContainer")] == [["a", "cdi1"]] * 2


async def test_admission_counts_devices_that_are_promised_but_not_yet_chosen(root):
    async with started(root) as node, offering(node, "abc"):
        pods = [user("one"), user("two", 2)]
        assert [node.resources.reserve(pod, adopted=False) for pod in pods] == [None, None]
        refusal = node.resources.reserve(user("late"), adopted=False)
        assert refusal.reason == "UnexpectedAdmissionError"
        assert f"unavailable for {WIDGET}. Requested: 1, Available: 0" in refusal.message
        await asyncio.gather(*map(node.resources.set_up, pods))
        assert [await devices_of(node, pod) for pod in pods] == ["a", "b,c"]
        node.resources.release(pods[0].uid)
        assert await devices_of(node, await node.admit(user("late"))) == "a"


async def test_an_extended_resource_without_a_plugin_is_only_a_number(root):
    async with started(root) as node:
        assert awaited(node, user("web")) is None
        assert not (await node.config(await node.admit(user("web")))).envs


async def test_an_unhealthy_device_counts_as_capacity_but_is_not_given_out(root):
    async with started(root) as node, offering(node, "ab") as plugin:
        plugin.set_health("a", "Unhealthy")
        await counts_become(node, 2, 1)
        assert await devices_of(node, await node.admit(user("web"))) == "b"


async def test_a_preference_is_followed_as_far_as_it_names_free_devices(root):
    async with started(root) as node, offering(node, "abcd", prefers=["d", "nonsense", "d"]) as plugin:
        pod = await node.admit(user("web", 2, initContainers=[wanting(1, "init")]))
        assert (await devices_of(node, pod, "init"), await devices_of(node, pod)) == ("d", "a,d")
        asked = plugin.requests("GetPreferredAllocation")[1].container_requests[0]
        assert (asked.available_deviceIDs, asked.must_include_deviceIDs) == (list("abcd"), ["d"])
        assert await devices_of(node, await node.admit(user("next", 2))) == "b,c"


async def test_a_sidecar_keeps_its_device_to_itself(root):
    async with started(root) as node, offering(node, "ab"):
        pod = await node.admit(user("web", initContainers=[wanting(1, "side", restartPolicy="Always")]))
        assert (await devices_of(node, pod, "side"), await devices_of(node, pod)) == ("a", "b")


async def test_a_successor_changes_no_capacity_and_the_last_exit_ends_the_resource(root):
    async with started(root, absence_s=0.3) as node:
        counts = []
        async with contextlib.AsyncExitStack() as first:
            await first.enter_async_context(offering(node, "ab"))
            node.facts.listeners.append(
                lambda: counts.append(
                    (node.facts.device_capacity.get(WIDGET), node.facts.device_allocatable.get(WIDGET))
                )
            )
            async with offering(node, "cd", "second.sock"):
                await first.aclose()
                await eventually(lambda: len(counts) == 2)
                assert await devices_of(node, await node.admit(user("web", 2))) == "c,d"
        await counts_become(node, None, None)
        assert counts == [(2, 2), (2, 2), (2, 0), (None, None)]
        assert awaited(node, user("late")) is None
        assert "unregistered device" in node.resources.reserve(user("late"), adopted=False).message


async def test_the_predecessor_serves_again_if_its_successor_exits_first(root):
    async with started(root) as node, offering(node, "ab"):
        async with offering(node, "cde", "second.sock"):
            pass
        await counts_become(node, 2, 2)


async def test_a_container_restarts_with_its_device_while_the_plugin_is_away(root):
    async with started(root) as node:
        async with offering(node, "ab"):
            pod = await node.admit(user("web"))
        await counts_become(node, 2, 0)
        assert (awaited(node, pod), awaited(node, user("new"))) == (None, WIDGET)
        assert await devices_of(node, pod) == "a"


async def holding_b(root):
    async with started(root) as node, offering(node, "ab"):
        await node.admit(user("gone"))
        return await node.admit(user("web"))


async def test_after_a_restart_a_running_pod_needs_no_plugin_and_keeps_its_device(root):
    pod = await holding_b(root)
    async with started(root, {pod.uid: running_state(pod).observed}) as node:
        assert node.facts.device_allocatable[WIDGET] == 0
        assert (awaited(node, pod), awaited(node, user("new"))) == (None, WIDGET)
        await node.admit(pod, adopted=True)
        assert not (node.device_dir / "widget.sock").exists()
        async with offering(node, "ab") as plugin:
            assert await devices_of(node, pod) == "b"
            assert not plugin.requests("Allocate")
            assert node.resources.reserve(user("new", 2), adopted=False)
            assert await devices_of(node, await node.admit(user("new"))) == "a"


@pytest.mark.parametrize(("offered", "expected"), [("ab", "b"), ("xy", "x")])
async def test_after_a_reboot_a_pod_waits_for_its_plugin_however_long(root, offered, expected):
    pod = await holding_b(root)
    async with started(root, {pod.uid: running_state(pod, state=State.EXITED).observed}, absence_s=0.01) as node:
        await counts_become(node, None, None)
        assert awaited(node, pod) == WIDGET
        with pytest.raises(BlockedError, match="no device plugin"):
            await node.admit(pod, adopted=True)
        async with offering(node, offered):
            assert awaited(node, pod) is None
            assert await devices_of(node, await node.admit(pod, adopted=True)) == expected


CHECKPOINT = "device-plugins/kubelet_internal_checkpoint"
LOSSES = {
    "altered": lambda file: file.write_text(file.read_text().replace('["b"]', '["a"]')),
    "emptied": lambda file: file.write_text(""),
    "deleted": lambda file: file.unlink(),
}


def found(*pods, **attempt):
    return {pod.uid: running_state(pod, **attempt).observed for pod in pods}


def record_of(root, pod):
    return root / "pods" / pod.uid / "podwright-devices.json"


@pytest.mark.parametrize("lose", LOSSES.values(), ids=list(LOSSES))
@pytest.mark.parametrize("state", [State.RUNNING, State.CREATED, None], ids=["running", "created", "unreadable"])
async def test_a_lost_checkpoint_is_rebuilt_from_the_records_of_live_pods(root, lose, state):
    pod = await holding_b(root)
    lose(root / CHECKPOINT)
    live = found(pod, state=state) if state is not None else {pod.uid: Observed()}
    async with started(root, found(user("gone"), state=State.EXITED) | live) as node, offering(node, "bc") as plugin:
        assert await devices_of(node, await node.admit(user("new"))) == "c"
        assert await devices_of(node, await node.admit(pod, adopted=True)) == "b"
        assert len(plugin.requests("Allocate")) == 1
    assert ("uid-web", {"b"}) in [
        (each.uid, each.ids) for each in decode_devices(json.loads((root / CHECKPOINT).read_text())).grants
    ]


async def test_a_record_of_version_1_is_read(root):
    pod = user("web")
    record_of(root, pod).parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[2] / "fixtures/formats/pod-devices-v1.json", record_of(root, pod))
    async with started(root, found(pod)) as node, offering(node, "ab") as plugin:
        assert await devices_of(node, await node.admit(pod, adopted=True)) == "b"
        assert not plugin.requests("Allocate")


async def test_a_pod_of_another_kubelet_gets_its_record_when_it_is_adopted(root):
    pod = await holding_b(root)
    written = record_of(root, pod).read_text()
    record_of(root, pod).unlink()
    async with started(root, found(pod)) as node:
        await node.admit(pod, adopted=True)
        await node.admit(make_pod("plain"))
    assert record_of(root, pod).read_text() == written and not (root / "pods/uid-plain").exists()


async def test_after_a_power_cut_that_took_the_checkpoint_a_pod_still_waits_for_its_plugin(root):
    pod = await holding_b(root)
    LOSSES["emptied"](root / CHECKPOINT)
    async with started(root, {pod.uid: Observed((Sandbox("s", ready=False),))}) as node:
        assert awaited(node, pod) == WIDGET


@pytest.mark.parametrize("lose", LOSSES.values(), ids=list(LOSSES))
@pytest.mark.parametrize("lose_record", LOSSES.values(), ids=list(LOSSES))
async def test_with_no_record_either_the_resource_is_held_back_until_that_pod_ends(root, lose, lose_record):
    pod, plain, new = await holding_b(root), make_pod("plain"), user("new")
    lose(root / CHECKPOINT)
    lose_record(record_of(root, pod))
    for last in (False, True):  # The second start finds a sound checkpoint.
        async with started(root, found(pod, plain)) as node, offering(node, "bc"):
            with pytest.raises(BlockedError, match=r"held back: .* the pod with UID uid-web"):
                await node.admit(new)
            await node.admit(pod, adopted=True)
            await node.admit(plain, adopted=True)
            with pytest.raises(BlockedError, match=r"held back: .* pod default/web may be using"):
                await node.resources.set_up(new)
            async with offering(node, "z", "other.sock", resource="example.com/other"):
                assert await devices_of(node, await node.admit(user("fine", resource="example.com/other"))) == "z"
            if last:
                node.resources.release(pod.uid)
                assert await devices_of(node, await node.admit(new)) == "b"


@pytest.mark.parametrize("lose", LOSSES.values(), ids=list(LOSSES))
async def test_the_doubt_outlasts_a_restart_in_which_no_source_spoke_and_ends_with_the_container(root, lose):
    pod = await holding_b(root)
    lose(root / CHECKPOINT)
    record_of(root, pod).unlink()
    async with started(root, found(pod)) as node, offering(node, "ab"):
        await eventually((root / CHECKPOINT).exists)
    async with started(root, found(pod)) as node, offering(node, "ab"):
        await node.admit(pod, adopted=True)
        with pytest.raises(BlockedError, match="held back"):
            await node.admit(new := user("new"))
        assert [await devices_of(node, each) for each in (pod, new)] == ["a", "b"]


async def test_no_checkpoint_is_written_while_a_doubt_cannot_be_recorded(root):
    pod = await holding_b(root)
    (root / CHECKPOINT).unlink()
    record_of(root, pod).unlink()
    record_of(root, pod).mkdir()
    async with started(root, found(pod)) as node, offering(node, "z", resource="example.com/other"):
        await node.admit(pod, adopted=True)
        with pytest.raises(BlockedError, match=r"cannot write .*/uid-web/podwright-devices"):
            await node.admit(user("other", resource="example.com/other"))
    assert not (root / CHECKPOINT).exists()


TWO = running_state(make_pod(containers=[{"name": "a"}, {"name": "b"}])).observed
ENDED = running_state(make_pod(), state=State.EXITED).observed
UNKNOWN_DEVICES = {  # What the runtime showed, whom the record doubts, whether the checkpoint was lost; who is doubted.
    "a sound checkpoint is complete": (TWO, None, False, ""),
    "with neither file, every live container": (TWO, None, True, "ab"),
    "with neither file, but ended": (ENDED, None, True, ""),
    "with neither file, and unreadable": (Observed(), None, True, "*"),
    "a record stands in for the checkpoint": (TWO, "", True, ""),
    "a recorded doubt outlasts a sound checkpoint": (TWO, "a", False, "a"),
    "a recorded doubt ends with its container": (TWO, "c", False, ""),
    "a doubt of all narrows to the live ones": (TWO, "*", False, "ab"),
    "a doubt of an unreadable pod stays": (Observed(), "a", False, "a"),
}


@pytest.mark.parametrize(("seen", "recorded", "lost", "expected"), UNKNOWN_DEVICES.values(), ids=list(UNKNOWN_DEVICES))
def test_which_containers_have_unknown_devices(seen, recorded, lost, expected):
    record = None if recorded is None else Record(unknown=frozenset(recorded))
    assert with_unknown_devices(seen, record, checkpoint_lost=lost) == frozenset(expected)


NUMA = {"a": 0, "b": 1, "c": 1, "d": 0}


@pytest.mark.parametrize(("count", "expected"), [(1, "b"), (2, "b,c"), (3, "a,b,c")])
async def test_devices_on_the_containers_numa_nodes_go_first(root, count, expected):
    async with started(root) as node, offering(node, "abcd", numa=NUMA):
        devices, pod = node.resources.allocators[0], user("web", count)
        assert devices.place(pod, pod.containers[0], Affinity(0b10, True), adopted=False) is None
        await node.admit(pod)
        assert await devices_of(node, pod) == expected


@pytest.mark.parametrize(
    ("numa", "expected"), [(NUMA, [NumaHint([Supply(WIDGET, 2, {1: 1, 2: 2}, {1: 2, 2: 2})], 0b11)]), ({}, [])]
)
async def test_a_numa_hint_counts_the_free_devices_of_each_node(root, numa, expected):
    async with started(root) as node, offering(node, "abcd", numa=numa):
        await node.admit(user("first"))
        pod = user("web", 2)
        assert node.resources.allocators[0].numa_hints(pod, pod.containers[0]) == expected


async def test_a_pod_that_began_before_any_plugin_holds_nothing_back(root):
    async with started(root) as node:
        pod = await node.admit(user("early"))
    async with started(root, found(pod)) as node, offering(node, "ab"):
        await node.admit(pod, adopted=True)
        assert await devices_of(node, await node.admit(user("new"))) == "a"


@pytest.mark.parametrize("call", ["GetPreferredAllocation", "Allocate", "PreStartContainer"])
async def test_a_hung_plugin_is_named_and_harms_only_its_own_pods(root, call):
    async def start(pod):
        return await devices_of(node, await node.admit(pod))

    async with (
        started(root, call_s=0.5) as node,
        offering(node, "a", hangs=[call], prefers=["a"], pre_start=True) as plugin,
        offering(node, "z", "other.sock", resource="example.com/other"),
    ):
        stuck = asyncio.create_task(start(user("stuck")))
        await eventually(lambda: plugin.requests(call))
        assert await start(user("fine", resource="example.com/other")) == "z"
        with pytest.raises(BlockedError, match=f"plugin for {WIDGET} failed in {call}: .* no answer in time"):
            await stuck
        plugin.hangs.clear()
        assert await start(user("stuck")) == "a"


async def test_a_successor_that_lists_nothing_is_named_and_replaces_nobody(root):
    silent = StubPlugin("cd", hangs=["ListAndWatch"])
    async with started(root, connect_s=0.5) as node, offering(node, "a"), silent.registered(node.device_dir, "b.sock"):
        await eventually(lambda: node.events.reasons() == ["DevicePluginSilent"])
        assert await devices_of(node, await node.admit(user("web"))) == "a"


async def test_a_plugin_that_lists_nonsense_disturbs_no_other(root):
    async def options(_):
        return dp.DevicePluginOptions()

    async def nonsense(_):
        yield BytesValue(value=b"\xff")

    listing = replace(methods.LIST_AND_WATCH, reply=BytesValue)
    async with (
        started(root, absence_s=0.01) as node,
        offering(node, "a"),
        serving(node.device_dir / "bad.sock", {methods.GET_OPTIONS: options, listing: nonsense}),
    ):
        await register(node.device_dir, version="v1beta1", endpoint="bad.sock", resource_name="example.com/bad")
        offers = node.resources.device_plugins.offers
        await eventually(lambda: "example.com/bad" in offers and offers["example.com/bad"].expired, timeout_s=20)
        assert await devices_of(node, await node.admit(user("web"))) == "a"


REFUSED = {
    "requested API version": {"version": "v1alpha"},
    "resource name is invalid": {"resource_name": "cpu"},
    "name is invalid": {"resource_name": "kubernetes.io/widget"},
    "at most 244 characters before the slash": {"resource_name": "a" * 245 + "/widget"},
    "and 63 after it": {"resource_name": "example.com/" + "a" * 64},
    "name of a socket in": {"endpoint": "../widget.sock"},
    "failed to get device plugin options from .*absent.sock": {"endpoint": "absent.sock"},
}


@pytest.mark.parametrize(("message", "fields"), REFUSED.items(), ids=list(REFUSED))
async def test_a_bad_registration_is_refused_with_its_reason(root, message, fields):
    good = {"version": "v1beta1", "endpoint": "widget.sock", "resource_name": WIDGET}
    async with started(root, connect_s=0.05) as node:
        with pytest.raises(RpcError, match=message):
            await register(node.device_dir, **{**good, **fields})
        assert node.events.reasons() == ["DevicePluginRefused"]


async def test_a_plugin_may_register_just_before_it_listens(root):
    async with started(root) as node:
        call = asyncio.create_task(register(node.device_dir, version="v1beta1", endpoint="s", resource_name=WIDGET))
        await asyncio.sleep(0.05)
        async with StubPlugin("a").serving(node.device_dir / "s"):
            await call
            await counts_become(node, 1, 1)


async def test_a_plugin_may_come_and_go_through_the_registry(root):
    async with started(root) as node, StubPlugin("ab").serving(root / "registry/w.sock"):
        registry = PluginRegistry(root / "registry", {"DevicePlugin": node.resources.device_plugins})
        watching = asyncio.create_task(registry.run())
        await counts_become(node, 2, 2)
        (root / "registry/w.sock").unlink()
        await counts_become(node, 2, 0)
        watching.cancel()
        await asyncio.wait([watching])


async def test_the_pod_resources_api_says_who_holds_what(root):
    static = {"cpu_manager_policy": "static", "reserved_system_cpus": frozenset({0, 4})}
    app = sized(limits={"cpu": "2", "memory": "1Gi", WIDGET: "2"})
    async with running_resources(root, **made_up_host(), **static) as node, offering(node, "abc", numa={"a": 1}):
        node.pods.put(running_state(await node.admit(make_pod(containers=[app]))))
        node.pods.put(replace(running_state(make_pod("done")), stage=Stage.STOPPED))
        with contextlib.closing(SocketChannel(str(root / "pod-resources/kubelet.sock"))) as channel:

            async def call(method, **fields):
                return await channel.call(method, method.request(**fields))

            (listed,) = (await call(methods.LIST)).pod_resources
            assert (listed.name, listed.containers[0].cpu_ids) == ("web", [1, 5])
            devices = listed.containers[0].devices
            assert [(each.device_ids, [n.ID for n in each.topology.nodes]) for each in devices] == [
                (["a"], [1]),
                (["b"], []),
            ]
            assert (await call(methods.GET, pod_name="web", pod_namespace="default")).pod_resources == listed
            allocatable = await call(methods.GET_ALLOCATABLE)
            assert (allocatable.cpu_ids, len(allocatable.devices)) == ([1, 2, 3, 5, 6, 7], 3)
            for namespace, name in [("other", "web"), ("default", "done")]:
                with fails_with(Code.NOT_FOUND):
                    await call(methods.GET, pod_name=name, pod_namespace=namespace)
