from asyncio import Future, create_task, sleep
from types import SimpleNamespace

import pytest

from podwright.config.settings import Settings
from podwright.config.version import declared_features
from podwright.node import description
from podwright.node.addresses import find_node_ips, host_ips
from podwright.node.description import image_list
from podwright.node.pod_cidr import pass_on_pod_cidr
from podwright.node.serving_certificate import certificate_names, rotate_serving_certificate
from podwright.rpc.direct import DirectChannel
from podwright.wire import cri_pb2 as pb
from support.cluster import condition
from support.member import Member

pytestmark = pytest.mark.looptime

STATUS = "/nodes/n1/status"


def node(api):
    return api.get("nodes", "n1", "")


def reasons(api):
    return [each["reason"] for key, each in api.objects.items() if key[0] == "events"]


async def test_an_idle_node_sends_its_lease_and_little_else(api, join):
    async with join():
        await sleep(1)
        api.requests.clear()
        await sleep(600)
        assert len(api.writes("/leases/n1")) in range(57, 61)
        assert len(api.writes(STATUS)) == len(api.writes()) - len(api.writes("/leases/n1")) == 2
        assert all("images" not in body["status"] for *_, body in api.writes(STATUS))


@pytest.mark.parametrize("webhook_s", [10, 30])
async def test_the_lease_is_renewed_behind_a_slow_webhook(api, join, webhook_s):
    async with join():
        api.delay_s = lambda method, path: webhook_s if "/leases" in path else 0
        await sleep(120)
        api.requests.clear()
        await sleep(300)
        assert len(api.writes("/leases/n1")) >= 300 / webhook_s - 1


NAMES = {
    "a host name alone is not enough": ({"Hostname": "n1", "InternalDNS": "n1.corp"}, False, set()),
    "unless the gate allows it": ({"Hostname": "n1"}, True, {"n1"}),
    "an address brings the names": ({"Hostname": "n1", "ExternalIP": "1.2.3.4"}, False, {"n1", "1.2.3.4"}),
    "a host name may be an address": ({"Hostname": "1.2.3.4"}, False, {"1.2.3.4"}),
    "IPv6 is spelt as in a certificate": ({"InternalIP": "FD00:0::1"}, False, {"fd00::1"}),
    "a bad or empty one is left out": ({"InternalIP": "x", "Hostname": "", "ExternalIP": "::2"}, False, {"::2"}),
}


@pytest.mark.parametrize("addresses, allow_dns_only, expected", NAMES.values(), ids=list(NAMES))
def test_the_names_of_a_serving_certificate(addresses, allow_dns_only, expected):
    listed = [{"type": kind, "address": address} for kind, address in addresses.items()]
    assert certificate_names(listed, allow_dns_only=allow_dns_only) == expected


async def test_each_change_of_address_replaces_a_waiting_request(api):
    asked = []

    async def never_approved(api, names):
        asked.append(names)
        await Future()

    record = SimpleNamespace(node=None, listeners=[])
    store = SimpleNamespace(read=lambda: None, in_use=lambda held: None, renew=never_approved)
    rotating = create_task(rotate_serving_certificate(api, record, store))
    for ips in ([], ["10.0.0.1"], ["10.0.0.1"], ["10.0.0.2"]):
        addresses = [{"type": "Hostname", "address": "n1"}, *({"type": "InternalIP", "address": ip} for ip in ips)]
        record.node = {"status": {"addresses": addresses}}
        for listener in record.listeners:
            listener()
        await sleep(1)
    rotating.cancel()
    assert asked == [{"n1", "10.0.0.1"}, {"n1", "10.0.0.2"}]


async def test_a_change_is_sent_at_once_with_its_event(api, join):
    async with join() as member:
        await sleep(10)
        before = node(api)
        member.set_facts(network_error="no network")
        await sleep(0.1)
        ready = condition(node(api), "Ready")
        assert (ready["status"], ready["reason"], ready["message"]) == ("False", "KubeletNotReady", "no network")
        assert ready["lastTransitionTime"] > condition(before, "Ready")["lastTransitionTime"]
        disk = [condition(each, "DiskPressure")["lastTransitionTime"] for each in (before, node(api))]
        assert disk[0] == disk[1] and reasons(api)[-1] == "NodeNotReady"


async def test_a_restart_says_nothing_before_it_knows_the_runtime(api, join):
    async with join() as member:
        member.set_facts(volumes_in_use=frozenset({"disk"}))
        await sleep(1)
    api.patch("nodes", "n1", {"status": {"nodeInfo": {"bootID": "earlier"}}}, "")
    before = node(api)
    async with join(wait=False, node_labels={"only": "at-registration"}) as member:
        member.set_facts(runtime_name="", volumes_in_use=frozenset({"disk"}))
        await sleep(20)
        assert node(api) == before
        member.set_facts(runtime_name="memory")
        await sleep(1)
        assert condition(node(api), "Ready")["lastTransitionTime"] == condition(before, "Ready")["lastTransitionTime"]
        assert node(api)["metadata"]["labels"] == before["metadata"]["labels"]
        assert node(api)["status"]["volumesInUse"] == ["disk"] and reasons(api).count("Rebooted") == 1


async def test_a_device_that_left_stays_at_zero_and_a_stale_page_size_goes(api, join):
    async with join() as member:
        usual = member.facts.capacity
        more = usual | {"example.com/gpu": 2, "hugepages-2Mi": 0}
        member.set_facts(capacity=more, allocatable=more | {"example.com/gpu": 1})
        await sleep(1)
        assert node(api)["status"]["allocatable"]["example.com/gpu"] == "1"
        member.set_facts(capacity=usual, allocatable=usual)
        await sleep(5)
        wanted = {"cpu": "2", "memory": "1Gi", "pods": "110", "example.com/gpu": "0"}
        assert node(api)["status"]["capacity"] == node(api)["status"]["allocatable"] == wanted


async def test_without_registration_pods_wait_for_the_node(api, join):
    async with join(wait=False, register_node=False) as member:
        await sleep(100)
        assert node(api) is None and not member.published.is_set()
        api.put("nodes", {"metadata": {"name": "n1", "labels": {"made": "by-hand"}}})
        await sleep(2)
        assert member.published.is_set() and condition(node(api), "Ready")["status"] == "True"
        assert member.facts.labels.items() >= {"made": "by-hand", "kubernetes.io/os": "linux"}.items()


async def test_a_deleted_node_stays_deleted(api, join):
    async with join():
        api.remove("nodes", "n1", "")
        await sleep(1000)
        assert node(api) is None


async def test_a_report_that_is_due_between_two_ticks_of_the_clock_is_sent(api, join, monkeypatch):
    monkeypatch.setattr("random.uniform", lambda low, high: 1 + 1e-12)
    async with join():
        await sleep(5)
        before = condition(node(api), "Ready")["lastHeartbeatTime"]
        await sleep(300)
        assert condition(node(api), "Ready")["lastHeartbeatTime"] > before


async def test_the_pod_cidr_reaches_the_runtime_again_after_its_outage(api, join):
    async with join() as member:
        api.patch("nodes", "n1", {"spec": {"podCIDRs": ["10.1.0.0/24", "fd00::/64"]}}, "")
        await sleep(1)
        assert member.runtime.pod_cidr == "10.1.0.0/24,fd00::/64"
        member.runtime.pod_cidr = ""
        for error in ("container runtime is down", ""):
            member.set_facts(runtime_error=error)
            await sleep(1)
        assert member.runtime.pod_cidr == "10.1.0.0/24,fd00::/64"


async def test_so_does_a_standalone_nodes(api):
    member = Member(Settings(node_name="n1"), api)
    task = create_task(pass_on_pod_cidr(None, member.facts, DirectChannel(member.runtime.handlers), "10.2.0.0/24"))
    for error, expected in (("", "10.2.0.0/24"), ("container runtime is down", ""), ("", "10.2.0.0/24")):
        member.runtime.pod_cidr = ""
        member.set_facts(runtime_error=error)
        await sleep(1)
        assert member.runtime.pod_cidr == expected
    task.cancel()


async def test_start_up_looks_for_the_addresses_once_and_the_survey_finds_a_change(api, monkeypatch):
    answers = iter(["127.0.0.2", "127.0.0.3"])

    async def find(_):
        return [next(answers)]

    monkeypatch.setattr(description, "find_node_ips", find)
    settings = Settings(node_name="n1")
    member = Member(settings, api)
    await description.describe_node(settings, member.facts)
    assert (member.facts.ips, member.facts.labels["kubernetes.io/hostname"]) == (["127.0.0.2"], "n1")
    async with member.running():
        assert node(api)["status"]["addresses"][0]["address"] == "127.0.0.2"
        await sleep(35)
        assert member.facts.ips == ["127.0.0.3"]


async def test_the_reported_version_follows_an_upgrade_of_the_control_plane(api, join):
    async with join():
        await sleep(1)
        assert node(api)["status"]["nodeInfo"]["kubeletVersion"].startswith("v1.34.0+podwright")
        assert all("declaredFeatures" not in body["status"] for *_, body in api.writes(STATUS))
        api.version = "v1.38.1"
        await sleep(300)
        assert node(api)["status"]["nodeInfo"]["kubeletVersion"].startswith("v1.36.0+podwright")
        assert node(api)["status"]["declaredFeatures"] == declared_features({})


async def test_the_features_that_another_kubelet_declared_are_replaced(api, join):
    api.version = "v1.36.2"
    async with join():
        await sleep(1)
    node(api)["status"]["declaredFeatures"] = ["SomethingElse"]
    async with join():
        await sleep(1)
        assert "ExtendWebSocketsToKubelet" in node(api)["status"]["declaredFeatures"]
        assert "SomethingElse" not in node(api)["status"]["declaredFeatures"]


def test_the_largest_images_are_reported():
    images = [pb.Image(id=str(size), size=size, repo_tags=list("abcdef"), repo_digests=["z"]) for size in (1, 3, 2)]
    assert image_list(images, 2) == [{"names": list("zabcd"), "sizeBytes": size} for size in (3, 2)]
    assert (len(image_list(images, -1)), len(image_list(images, 0))) == (3, 0)


def test_pods_see_one_host_address_of_each_family():
    kinds = [("Hostname", "n1"), ("ExternalIP", "fd00::1"), ("InternalIP", "10.0.0.1"), ("InternalIP", "10.0.0.2")]
    assert host_ips([{"type": kind, "address": address} for kind, address in kinds]) == ["10.0.0.1", "fd00::1"]


async def test_a_node_named_by_its_address_uses_it():
    assert await find_node_ips(Settings(node_name="10.0.0.7", node_ips=("0.0.0.0",))) == ["10.0.0.7"]
