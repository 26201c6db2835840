"""Where a Service leads, under which names, and which volume a claim gets."""

import asyncio
import contextlib
from ipaddress import IPv4Network

import dns.asyncquery
import dns.flags
import dns.message
import dns.rcode
import dns.rrset
import pytest

from podwright.host.private_network import Bridge
from podwright.machine import firewall
from podwright.machine.name_server import NameServer
from podwright.workloads import changes
from podwright.workloads.services import Route, plan_network
from support.ports import reserved_port
from support.workloads import World, claim_spec, manifest, service, workload

ADDRESSES = IPv4Network("10.188.0.0/22")
HTTP = {"ports": [{"name": "http", "containerPort": 8080}]}
SUFFIX = "default.svc.cluster.local"


def network(world):
    return plan_network(world.state, world.seen, ADDRESSES)


def test_only_ready_pods_that_stay_are_targets():
    world = World(
        workload("Deployment", container=HTTP, replicas=2), service(ports=[{"port": 80, "targetPort": "http"}])
    )
    assert [route.targets for route in network(world).routes] == [()]
    world.ready()
    assert network(world).routes[0].targets == (("10.0.0.2", 8080), ("10.0.0.3", 8080))
    first, second = world.wanted()
    world.show([first], phase="Running", ip="10.0.0.2")
    assert network(world).routes[0].targets == (("10.0.0.3", 8080),)
    world.change(changes.delete_pod, second["metadata"]["uid"])
    assert network(world).routes[0].targets == ()
    world.apply(service(publishNotReadyAddresses=True), service(metadata={"namespace": "other"}))
    assert [route.targets for route in network(world).routes] == [(("10.0.0.2", 80),), ()]


def test_a_service_keeps_its_address_and_node_port_through_an_edit():
    world = World(service(type="NodePort"), service("other", type="NodePort"))
    before = [(route.address, route.port) for route in network(world).routes]
    assert len(set(before)) == 4 and 30000 <= before[1][1] <= 32767
    world.apply(service(type="LoadBalancer"))
    assert [(route.address, route.port) for route in network(world).routes] == [before[0], ("", 80), *before[1:]]


def test_the_names_of_a_headless_service():
    peers = service(clusterIP="None", ports=[{"name": "db", "port": 5432}])
    world = World(workload("StatefulSet", serviceName="web"), peers)
    assert network(world).records == {}
    world.ready()
    found = ("SRV", f"0 100 5432 web-0.web.{SUFFIX}.")
    assert network(world).records == {
        f"web.{SUFFIX}": [("A", "10.0.0.2"), found],
        f"web-0.web.{SUFFIX}": [("A", "10.0.0.2")],
        f"_db._tcp.web.{SUFFIX}": [found],
        "2.0.0.10.in-addr.arpa": [("PTR", f"web-0.web.{SUFFIX}.")],
    }


def test_each_target_gets_an_equal_share_and_a_range_of_another_family_admits_nobody():
    def rules(*arguments):
        bridge = Bridge("podwright", IPv4Network("10.189.0.0/24"), ADDRESSES)
        return firewall.rules_for(bridge, [Route("Service/default/web", "TCP", "", 80, *arguments)])["SERVICES"][2:]

    targets = (("10.0.0.2", 80), ("10.0.0.3", 80), ("10.0.0.4", 80))
    assert [rule.partition("--probability ")[2][:5] for rule in rules(targets)] == ["0.333", "0.500", ""]
    assert rules(targets, ("fd00::/8",)) == []


def test_a_claim_takes_a_fitting_volume_once_and_otherwise_a_directory_for_good():
    def claim(name, **spec):
        return manifest("PersistentVolumeClaim", name, **claim_spec(**spec))

    def volume(name, **spec):
        return manifest("PersistentVolume", name, hostPath={"path": "/srv"}, accessModes=["ReadWriteOnce"], **spec)

    world = World(claim("early"))
    world.apply(
        claim("a", storageClassName="manual"), claim("b", storageClassName="manual"), claim("c", volumeName="named")
    )
    assert list(world.state.bindings.values()) == ["", "", ""]
    world.apply(volume("named"), volume("plain"), volume("manual", storageClassName="manual"))
    world.apply(claim("d", storageClassName="manual"), claim("e", storageClassName="manual"))
    bound = {key.rpartition("/")[2]: volume.rpartition("/")[2] for key, volume in world.state.bindings.items()}
    assert bound == {"early": "", "a": "", "b": "", "c": "named", "d": "manual", "e": ""}


class Upstream(asyncio.DatagramProtocol):
    def connection_made(self, transport):
        self.transport, self.asked = transport, []

    def datagram_received(self, data, address):
        response = dns.message.make_response(query := dns.message.from_wire(data))
        self.asked.append(str(query.question[0].name))
        response.answer.append(dns.rrset.from_text(query.question[0].name, 60, "IN", "A", "192.0.2.1"))
        self.transport.sendto(response.to_wire(), address)


@pytest.fixture
async def names(tmp_path):
    transport, upstream = await asyncio.get_running_loop().create_datagram_endpoint(Upstream, ("127.0.0.1", 0))
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    own = [IPv4Network("127.0.0.1/32"), ADDRESSES]
    server = NameServer(own, tmp_path / "resolv.conf", transport.get_extra_info("sockname")[1])
    records = {
        f"web.{SUFFIX}": [("A", "10.188.0.20")],
        f"near.{SUFFIX}": [("CNAME", f"web.{SUFFIX}.")],
        f"far.{SUFFIX}": [("CNAME", "db.example.")],
        f"loop.{SUFFIX}": [("CNAME", f"loop.{SUFFIX}.")],
        f"many.{SUFFIX}": [("A", f"10.0.0.{n}") for n in range(100)],
    }
    server.set_records(records)

    async def ask(name, kind="A", way=dns.asyncquery.udp, **options):
        return await way(dns.message.make_query(name, kind), "127.0.0.1", port=port, **{"timeout": 60, **options})

    with reserved_port() as port, contextlib.closing(transport):
        async with server.serving("127.0.0.1", port):
            yield ask, upstream


ANSWERS = {
    "a Service, in any case": (f"WEB.{SUFFIX}", "A", "NOERROR", ["10.188.0.20"], []),
    "another type": (f"web.{SUFFIX}", "AAAA", "NOERROR", [], []),
    "no such Service": (f"example.com.{SUFFIX}", "A", "NXDOMAIN", [], []),
    "an address of ours": ("9.0.188.10.in-addr.arpa", "PTR", "NXDOMAIN", [], []),
    "a pod by its address": ("10-0-0-7.default.pod.cluster.local", "A", "NOERROR", ["10.0.0.7"], []),
    "an alias": (f"near.{SUFFIX}", "A", "NOERROR", [f"web.{SUFFIX}.", "10.188.0.20"], []),
    "an alias that leads out": (f"far.{SUFFIX}", "A", "NOERROR", ["db.example.", "192.0.2.1"], ["db.example."]),
    "a circle of aliases": (f"loop.{SUFFIX}", "A", "SERVFAIL", [f"loop.{SUFFIX}."], []),
    "any other name": ("www.example", "A", "NOERROR", ["192.0.2.1"], ["www.example."]),
}


@pytest.mark.parametrize("name, kind, code, texts, passed_on", ANSWERS.values(), ids=list(ANSWERS))
async def test_an_answer(names, name, kind, code, texts, passed_on):
    ask, upstream = names
    response = await ask(name, kind)
    found = [str(record) for records in response.answer for record in records]
    assert (dns.rcode.to_text(response.rcode()), found, upstream.asked) == (code, texts, passed_on)


async def test_a_long_answer_needs_tcp_and_a_stranger_gets_none(names):
    ask, _ = names
    assert (await ask(f"many.{SUFFIX}")).flags & dns.flags.TC
    assert len((await ask(f"many.{SUFFIX}", way=dns.asyncquery.tcp)).answer[0]) == 100
    with pytest.raises((EOFError, ConnectionError)):
        await ask(f"web.{SUFFIX}", way=dns.asyncquery.tcp, source="127.0.0.2")
