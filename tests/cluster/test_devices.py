"""Device plugins, from registration to the device in a real container."""

import contextlib

import pytest

from support import cluster, lab
from support.device_plugin import plugin_on_node
from support.resources import asking_for, identity

SHOW = f"echo $DEVICES /dev/widget-*; {cluster.FOREVER}"


@pytest.fixture
def resource(ns):
    """A name for this test alone, as a node remembers a resource for minutes."""
    return f"example.com/{ns.name}"


def counts_become(resource, capacity, allocatable):
    def check():
        status = cluster.node()["status"]
        assert (status["capacity"].get(resource), status["allocatable"].get(resource)) == (capacity, allocatable)
        return True

    lab.wait_for(check, f"{resource} on the Node")


def create(ns, name, resource, count=1):
    ns.pod(name, containers=[asking_for(SHOW, limits={resource: str(count)})])


def devices_of(ns, name):
    ns.running(name)
    return lab.wait_for(lambda: ns.logs(name)).strip()


def test_a_successor_changes_no_capacity_and_its_exit_leaves_nothing_allocatable(ns, resource):
    with contextlib.ExitStack() as first:
        first.enter_context(plugin_on_node("ab", resource=resource))
        counts_become(resource, "2", "2")
        with plugin_on_node("cd", resource=resource, socket="second.sock"):
            with cluster.Watch(cluster.path("nodes")) as watch:
                first.close()
                create(ns, "both", resource, 2)
                assert devices_of(ns, "both") == "c,d /dev/widget-c /dev/widget-d"
                create(ns, "third", resource)
                assert ns.in_phase("third", "Failed")["status"]["reason"] == f"OutOf{resource}"
            assert {node["status"]["allocatable"][resource] for _, node in watch.seen} <= {"2"}
    counts_become(resource, "2", "0")


def test_a_pod_keeps_its_device_through_a_restart_and_waits_for_it_after_a_reboot(ns, resource):
    with plugin_on_node("ab", resource=resource):
        counts_become(resource, "2", "2")
        create(ns, "spacer", resource)
        ns.running("spacer")
        create(ns, "holder", resource)
        assert devices_of(ns, "holder") == "b /dev/widget-b"
        ns.delete("pods", "spacer")
        ns.gone("spacer")
        before = identity(ns.running("holder"))
        lab.run("lab-agent", "stop")
    with cluster.Watch(ns.path("pods")) as watch:
        lab.run("lab-agent", "start")
        create(ns, "newcomer", resource)
        ns.event("newcomer", "DevicePluginNotReady")
        with plugin_on_node("ab", resource=resource):
            assert devices_of(ns, "newcomer") == "a /dev/widget-a"
        assert identity(ns.running("holder")) == before

        lab.reboot()
        ns.event("holder", "DevicePluginNotReady")
        ns.await_pod("holder", lambda pod: not cluster.holds(pod, "Ready"))
        with plugin_on_node("ab", resource=resource):
            assert devices_of(ns, "holder") == "b /dev/widget-b"
            assert identity(ns.running("holder")) != before
    assert "FailedDeviceAllocation" not in {each["reason"] for each in ns.events("holder")}
    assert "Failed" not in {pod["status"]["phase"] for _, pod in watch.seen}


def test_a_hung_plugin_delays_neither_other_pods_nor_the_deletion_of_its_own(ns, resource):
    with plugin_on_node("a", resource=resource, hangs="Allocate"):
        counts_become(resource, "1", "1")
        create(ns, "stuck", resource)
        ns.pod("plain")
        ns.running("plain")
        assert ns.get("pods", "stuck")["status"]["phase"] == "Pending"
        ns.delete("pods", "stuck")
        ns.gone("stuck")


@pytest.mark.long
def test_a_hung_plugin_is_named_in_an_event(ns, resource):
    with plugin_on_node("a", resource=resource, hangs="Allocate"):
        counts_become(resource, "1", "1")
        create(ns, "stuck", resource)
        assert f"{resource} failed in Allocate" in ns.event("stuck", "FailedDeviceAllocation")["message"]
        assert cluster.holds(cluster.node(), "Ready")
