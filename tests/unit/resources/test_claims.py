"""ResourceClaims and their drivers, over real sockets and with no agent."""

import asyncio
import contextlib
import json
import subprocess
import sys
import zlib

import pytest
from msgspec.structs import replace
from prometheus_client import REGISTRY

from podwright.host.plugin_registry import PluginRegistry
from podwright.model.errors import BlockedError
from podwright.model.observed import Observed
from podwright.policy.ledger import demand
from podwright.resources.dra import drivers
from podwright.resources.dra.checkpoint import encode_claims
from podwright.resources.dra.claims import Claims
from podwright.wire import dra_pb2 as pb
from podwright.wire import podresources_pb2 as pr
from support.device_plugin import WIDGET, StubPlugin
from support.directory import running_state
from support.dra_driver import CDI_KIND, DRIVER, StubDriver, allocated_claim
from support.fakes import make_pod
from support.lab import eventually
from support.memory_api import MemoryApi
from support.resources import made_up_host, running_resources, sized


class Rig:
    def __init__(self, root):
        self.root, self.api = root, MemoryApi()
        self.api.latency_s = 0

    def claim(self, *arguments, **options):
        self.api.put("resourceclaims", allocated_claim(*arguments, **options))

    def driver(self, **options):
        return StubDriver(lambda namespace, name: self.api.get("resourceclaims", name, namespace), **options)

    @contextlib.asynccontextmanager
    async def node(self, **options):
        async with running_resources(self.root, **made_up_host(), api=self.api, **options) as node:
            registry = PluginRegistry(self.root / "registry", {"DRAPlugin": node.resources.dra_drivers})
            task = asyncio.create_task(registry.run())
            try:
                yield node
            finally:
                task.cancel()
                await asyncio.wait([task])

    @contextlib.asynccontextmanager
    async def up(self, node, driver=None, socket="a.sock", *, leaves_socket=False):
        driver, path = driver or self.driver(), self.root / "registry" / socket
        async with driver.serving(path):
            await eventually(lambda: serves(node, driver.name) == str(path))
            yield driver
        if not leaves_socket:
            path.unlink(missing_ok=True)

    def slices_removed(self):
        return [path for method, path, _ in self.api.requests if method == "DELETE"]


@pytest.fixture
def rig(root):
    return Rig(root)


def serves(node, driver=DRIVER):
    with contextlib.suppress(drivers.UnavailableError):
        return node.resources.dra_drivers.claims.drivers.serving(driver).address


def test_a_node_with_no_use_for_claims_or_numa_policies_does_not_load_them():
    code = "import sys, podwright.app.kubelet; print(*(name for name in sys.modules if 'podwright.' in name))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if ".dra." in name or ".numa." in name] == ["podwright.resources.dra.dormant"]


async def test_an_empty_checkpoint_is_no_use_for_claims(rig):
    (rig.root / "dra_manager_state").write_text(json.dumps(encode_claims([])))
    async with rig.node() as node:
        assert not any(isinstance(each, Claims) for each in node.resources.allocators)


def user(name, *claims, **containers):
    """`containers` has each container's `resources.claims`. By default there is one, with all of them."""
    containers = containers or {"app": [{"name": each} for each in claims]}
    return make_pod(
        name,
        resourceClaims=[{"name": each, "resourceClaimName": each} for each in claims],
        containers=[{"name": key, "resources": {"claims": uses}} for key, uses in containers.items()],
    )


async def cdi_names(node, pod, container="app"):
    return [each.name.removeprefix(f"{CDI_KIND}=uid-") for each in (await node.config(pod, container)).CDI_devices]


async def refusal(node, pod):
    with pytest.raises(BlockedError) as raised:
        await node.admit(pod)
    assert raised.value.reason == "FailedPrepareDynamicResources"
    return raised.value.message


@pytest.mark.parametrize("service", ["v1.DRAPlugin", "v1beta1.DRAPlugin"])
async def test_each_container_gets_the_devices_of_the_requests_that_it_names(rig, service):
    rig.claim("c", {"left": "g0", "right": "g1"}, "uid-p")
    pod = user("p", "c", whole=[{"name": "c"}], part=[{"name": "c", "request": "right"}], bare=[])
    async with rig.node() as node, rig.up(node, rig.driver(service=service)):
        await node.admit(pod)
        assert [await cdi_names(node, pod, each.name) for each in pod.containers] == [["c-g0", "c-g1"], ["c-g1"], []]
        described = pr.ContainerResources(name="whole")
        for allocator in node.resources.allocators:
            allocator.describe(pod.uid, described)
        (claim,) = described.dynamic_resources
        assert [(each.driver_name, each.device_name) for each in claim.claim_resources] == [
            (DRIVER, "g0"),
            (DRIVER, "g1"),
        ]


async def test_a_driver_of_no_known_version_is_told_so(rig):
    driver = rig.driver(service="v1alpha3.Node")
    async with rig.node(), driver.serving(rig.root / "registry/a.sock"):
        await eventually(
            lambda: any("v1alpha3.Node" in each and "v1.DRAPlugin" in each for each in driver.registrations)
        )


async def test_a_shared_claim_is_prepared_once_and_unprepared_after_its_last_user(rig):
    rig.claim("c", {"r": "g0"}, "uid-a", "uid-b")
    async with rig.node() as node, rig.up(node) as driver:
        await asyncio.gather(node.admit(user("a", "c")), node.admit(user("b", "c")))
        await node.resources.unprepare("uid-a")
        assert (driver.calls, node.resources.must_unprepare("uid-a")) == ([("prepare", "c")], False)
        await node.resources.unprepare("uid-b")
        assert driver.calls == [("prepare", "c"), ("unprepare", "c")]
        assert not await node.resources.known_pods()


async def test_the_go_kubelets_metrics_count_claims_and_calls(rig):
    def figures():
        method = "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/NodePrepareResources"
        call = {"driver_name": "counted", "method_name": method, "grpc_status_code": "OK"}
        return (
            REGISTRY.get_sample_value("dra_grpc_operations_duration_seconds_count", call),
            REGISTRY.get_sample_value("dra_resource_claims_in_use", {"driver_name": "<any>"}),
        )

    rig.claim("c", {"r": "g0"}, "uid-p", driver="counted")
    async with rig.node() as node, rig.up(node, rig.driver(name="counted")):
        await node.admit(user("p", "c"))
        assert figures() == (1, 1)
        await node.resources.unprepare("uid-p")
        assert figures() == (1, 0)


async def test_a_pod_that_comes_while_its_claim_is_being_unprepared_has_it_prepared_again(rig):
    rig.claim("c", {"r": "g0"}, "uid-a", "uid-b")
    async with rig.node() as node, rig.up(node) as driver:
        await node.admit(user("a", "c"))
        driver.hangs.add("unprepare")
        leaving = asyncio.create_task(node.resources.unprepare("uid-a"))
        coming = asyncio.create_task(node.admit(user("b", "c")))
        waits = await eventually(lambda: node.resources.in_progress("uid-b"))
        assert waits[0].message == f"waiting for DRA driver {DRIVER} to unprepare ResourceClaim c"
        driver.hangs.clear()
        await asyncio.gather(leaving, coming)
        assert ([call for call, _ in driver.calls], driver.prepared) == (["prepare", "unprepare", "prepare"], {"c"})


def from_template(status):
    claims = [{"name": "mine", "resourceClaimTemplateName": "template"}]
    containers = [{"name": "app", "resources": {"claims": [{"name": "mine"}]}}]
    return make_pod("p", resourceClaims=claims, containers=containers, status={"resourceClaimStatuses": status})


MADE = [{"name": "mine", "resourceClaimName": "c"}]
UNALLOCATED = {"metadata": allocated_claim("c", {})["metadata"], "status": {"reservedFor": [{"uid": "uid-p"}]}}
REFUSED = {
    "fetch ResourceClaim c": (user("p", "c"), allocated_claim("other", {})),
    "is not allowed to use ResourceClaim c": (user("p", "c"), allocated_claim("c", {"r": "g0"}, "uid-other")),
    "ResourceClaim c: not allocated": (user("p", "c"), UNALLOCATED),
    "for mine has not been created yet": (from_template([]), allocated_claim("c", {"r": "g0"}, "uid-p")),
    "Pod is not owner": (from_template(MADE), allocated_claim("c", {"r": "g0"}, "uid-p", owner="uid-other")),
    "c: DRA driver absent is not registered": (
        user("p", "c"),
        allocated_claim("c", {"r": "g"}, "uid-p", driver="absent"),
    ),
}


@pytest.mark.parametrize(("message", "case"), REFUSED.items(), ids=list(REFUSED))
async def test_a_claim_that_cannot_be_used_leaves_nothing_to_unprepare(rig, message, case):
    pod, claim = case
    rig.api.put("resourceclaims", claim)
    async with rig.node() as node, rig.up(node) as driver:
        assert message in await refusal(node, pod)
        assert (driver.calls, node.resources.must_unprepare(pod.uid)) == ([], False)


@pytest.mark.parametrize(("status", "expected"), [(MADE, ["c-g0"]), ([{"name": "mine"}], [])])
async def test_a_template_gives_the_claim_that_the_pods_status_names(rig, status, expected):
    rig.claim("c", {"r": "g0"}, "uid-p", owner="uid-p")
    async with rig.node() as node, rig.up(node):
        assert await cdi_names(node, await node.admit(from_template(status))) == expected


async def test_an_extended_resource_that_a_claim_provides_needs_no_device_plugin(rig):
    rig.claim("c", {"one": "g0", "two": "g1"}, "uid-p")
    mappings = [{"containerName": name, "resourceName": WIDGET, "requestName": name} for name in ("one", "two")]
    status = {"extendedResourceClaimStatus": {"resourceClaimName": "c", "requestMappings": mappings}}
    pod = make_pod("p", containers=[sized(name, limits={WIDGET: "1"}) for name in ("one", "two")], status=status)
    async with rig.node() as node, rig.up(node), StubPlugin("a").registered(node.device_dir) as plugin:
        await eventually(lambda: node.facts.device_allocatable)
        await node.admit(pod)
        assert [await cdi_names(node, pod, name) for name in ("one", "two")] == [["c-g0"], ["c-g1"]]
        assert (plugin.requests("Allocate"), demand(pod)) == ([], {"pods": 1})


async def test_a_failure_names_claim_and_driver_and_is_still_unprepared(rig):
    rig.claim("c", {"r": "g0"}, "uid-p")
    async with rig.node() as node, rig.up(node) as driver:
        driver.error = "it is on fire"
        assert f"ResourceClaim c: DRA driver {DRIVER} failed in NodePrepareResources: it is on fire" in await refusal(
            node, user("p", "c")
        )
        with pytest.raises(BlockedError, match="NodeUnprepareResources: it is on fire"):
            await node.resources.unprepare("uid-p")
        node.resources.release("uid-p")
        assert await node.resources.known_pods() == {"uid-p"}


async def test_a_pod_is_tried_again_as_soon_as_its_driver_comes(rig):
    rig.claim("c", {"r": "g0"}, "uid-p")
    async with rig.node() as node:
        await refusal(node, user("p", "c"))
        async with rig.up(node):
            assert node.pods.retried == ["uid-p"]


@pytest.mark.parametrize(
    ("name", "options", "waits"),
    [("new", {}, True), ("c", {"uid": "another"}, True), ("new", {"adminAccess": True}, False)],
)
async def test_what_a_stopping_pod_still_has_is_not_prepared_for_another(rig, name, options, waits):
    rig.claim("c", {"r": "g0"}, "uid-old")
    async with rig.node() as node, rig.up(node):
        old = await node.admit(user("old", "c"))
        rig.claim("c", {"r": "g0"})
        rig.claim(name, {"r": "g0"}, "uid-next", **options)
        if waits:
            assert "the pod with UID uid-old has not given up" in await refusal(node, user("next", name))
            await node.resources.unprepare(old.uid)
            assert node.pods.retried == ["uid-next"]
        await node.admit(user("next", name))


async def test_a_device_under_admin_access_is_prepared_for_its_own_user_too(rig):
    rig.claim("admin", {"r": "g0"}, "uid-admin", adminAccess=True)
    rig.claim("c", {"r": "g0"}, "uid-p")
    async with rig.node() as node, rig.up(node) as driver:
        await node.admit(user("admin", "admin"))
        await node.admit(user("p", "c"))
        assert driver.prepared == {"admin", "c"}


@pytest.mark.parametrize("rebooted", [False, True])
async def test_a_running_pod_needs_its_driver_again_only_after_a_reboot(rig, rebooted):
    rig.claim("c", {"r": "g0"}, "uid-p")
    async with rig.node() as node, rig.up(node):
        pod = await node.admit(user("p", "c"))
    (sandbox,) = running_state(pod).observed.sandboxes
    async with rig.node(found={pod.uid: Observed((replace(sandbox, ready=not rebooted),), ())}) as node:
        if rebooted:
            assert "is not registered" in await refusal(node, pod)
            async with rig.up(node):
                await node.admit(pod, adopted=True)
        assert await cdi_names(node, await node.admit(pod, adopted=True)) == ["c-g0"]


async def test_the_go_kubelets_checkpoint_is_read_with_its_repeated_devices(rig):
    device = {"PoolName": "p", "DeviceName": "g", "RequestNames": None, "CDIDeviceIDs": [f"{CDI_KIND}=uid-g"]}
    entry = {"ClaimUID": "u", "ClaimName": "c", "Namespace": "default", "PodUIDs": {"uid-p": {}, "uid-gone": {}}}
    data = json.dumps({"ClaimInfoStateList": [entry | {"DriverState": {DRIVER: {"Devices": [device, device]}}}]})
    (rig.root / "dra_manager_state").write_text(json.dumps({"Data": data, "Checksum": zlib.crc32(data.encode())}))
    pod = user("p", "c")
    async with rig.node(found={pod.uid: running_state(pod).observed}) as node:
        assert await cdi_names(node, await node.admit(pod, adopted=True)) == ["g"]
        assert node.resources.must_unprepare("uid-gone")


async def test_a_damaged_checkpoint_is_set_aside_and_the_claims_are_prepared_again(rig):
    rig.claim("c", {"r": "g0"}, "uid-p")
    (rig.root / "dra_manager_state").write_text('{"Data": "{}", "Checksum": 1}')
    pod = user("p", "c")
    async with rig.node(found={pod.uid: running_state(pod).observed}) as node, rig.up(node):
        assert await cdi_names(node, await node.admit(pod, adopted=True)) == ["c-g0"]
        assert node.events.reasons() == ["CheckpointSetAside"]


@pytest.mark.parametrize("killed", [False, True])
async def test_in_a_rolling_update_the_newest_copy_that_answers_serves(rig, killed):
    async with rig.node() as node, rig.up(node, socket="old.sock"):
        async with rig.up(node, socket="new.sock", leaves_socket=killed):
            pass
        await eventually(lambda: serves(node).endswith("old.sock"))
        await eventually(lambda: len(node.resources.dra_drivers.claims.drivers._endpoints[DRIVER]) == 1 + killed)


async def test_slices_go_only_with_a_driver_that_stays_away(rig, monkeypatch):
    monkeypatch.setattr(drivers, "ABSENCE_S", 0.05)
    for node_name, driver in (("node", "uninstalled"), ("other", "elsewhere")):
        rig.api.put("resourceslices", {"metadata": {"name": driver}, "spec": {"nodeName": node_name, "driver": driver}})

    def removed():
        deletions = len(rig.slices_removed())
        return [params["fieldSelector"] for _, params in rig.api.lists[1:]][:deletions]

    async with rig.node() as node:
        assert await eventually(removed) == ["spec.nodeName=node,spec.driver=uninstalled"]
        monkeypatch.setattr(drivers, "ABSENCE_S", 3600)
        async with rig.up(node, leaves_socket=True):
            assert DRIVER not in node.resources.dra_drivers.claims.drivers._removals
            monkeypatch.setattr(drivers, "ABSENCE_S", 0.05)
        await eventually(lambda: removed()[1:] == [f"spec.nodeName=node,spec.driver={DRIVER}"])


async def test_health_follows_the_drivers_reports_until_they_are_too_old(rig):
    rig.claim("c", {"r": "g0"}, "uid-p")

    def shows(**fields):
        resources = [{"resourceID": f"{CDI_KIND}=uid-c-g0", **fields}]
        return node.resources.health(pod, pod.containers[0]) == [{"name": "claim:c/r", "resources": resources}]

    async with rig.node() as node, rig.up(node) as driver:
        pod = await node.admit(user("p", "c", app=[{"name": "c", "request": "r"}]))
        assert shows(health="Unknown")
        driver.health["g0"] = {"health": pb.UNHEALTHY, "message": "é" * 600, "health_check_timeout_seconds": 3600}
        await eventually(lambda: shows(health="Unhealthy", message="é" * 510 + "..."))
        driver.health["g0"] = {"health": pb.HEALTHY, "health_check_timeout_seconds": 1}
        await eventually(lambda: shows(health="Unknown"))
