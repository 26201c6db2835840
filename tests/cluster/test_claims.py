"""ResourceClaims, from the real scheduler and a gRPC driver to the device in a real container."""

import json

import pytest

from podwright.wire import dra_pb2 as pb
from support import cluster, lab
from support.dra_driver import NODE_CDI_SPECS, StubDriver
from support.resources import identity

SHOW = f"env | grep ^DEVICE_ | cut -d= -f2 | sort | xargs echo has; {cluster.FOREVER}"
API = "/apis/resource.k8s.io/v1"


@pytest.fixture
def driver(ns):
    """One for this test alone, with a DeviceClass and a ResourceSlice of six devices."""

    def read_claim(namespace, name):
        return cluster.request("GET", f"{API}/namespaces/{namespace}/resourceclaims/{name}")

    driver = StubDriver(read_claim, name=f"{ns.name}.example.com", cdi_specs=NODE_CDI_SPECS)
    selectors = [{"cel": {"expression": f'device.driver == "{driver.name}"'}}]
    spec = {"selectors": selectors, "extendedResourceName": f"example.com/{ns.name}"}
    cluster.request("POST", f"{API}/deviceclasses", {"metadata": {"name": ns.name}, "spec": spec})
    spec = {"driver": driver.name, "nodeName": lab.env("LAB_NODE"), "devices": [{"name": f"g{n}"} for n in range(6)]}
    spec["pool"] = {"name": "node", "generation": 1, "resourceSliceCount": 1}
    cluster.request("POST", f"{API}/resourceslices", {"metadata": {"name": ns.name}, "spec": spec})
    cluster.await_schedulable()
    return driver


def wanting(ns, **more):
    return {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": ns.name, **more}}]}}


def create(ns, plural, name, spec):
    cluster.request("POST", f"{API}/namespaces/{ns.name}/{plural}", {"metadata": {"name": name}, "spec": spec})


def schedule(ns, name, script=SHOW, restart="Always", **source):
    containers = [cluster.container(script, resources={"claims": [{"name": "mine"}]})]
    spec = cluster.pod_spec(containers=containers, resourceClaims=[{"name": "mine", **source}], restartPolicy=restart)
    ns.create("pods", name, spec=spec)


def claims_seen_by(ns, name):
    ns.running(name)
    return lab.wait_for(lambda: ns.logs(name)).split()[1:]


def explanation(ns, name):
    return " ".join(lab.run("podwright", "explain", f"{ns.name}/{name}", check=False).split())


def remove(ns, *names):
    for name in names:
        ns.delete("pods", name)
    for name in names:
        ns.gone(name)


def test_every_kind_of_claim_reaches_its_container_and_is_unprepared_once(ns, driver):
    label = {"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}}
    cluster.request("PATCH", cluster.path("namespaces", ns.name), label)
    with driver.on_node():
        create(ns, "resourceclaims", "shared", wanting(ns))
        create(ns, "resourceclaims", "admin", wanting(ns, adminAccess=True, allocationMode="All"))
        create(ns, "resourceclaimtemplates", "own", {"spec": wanting(ns)})
        for name, claim in (("first", "shared"), ("second", "shared"), ("admin", "admin")):
            schedule(ns, name, resourceClaimName=claim)
        schedule(ns, "templated", resourceClaimTemplateName="own")
        extended = cluster.container(SHOW, resources={"limits": {f"example.com/{ns.name}": "2"}})
        ns.create("pods", "extended", spec=cluster.pod_spec(containers=[extended]))

        assert claims_seen_by(ns, "first") == claims_seen_by(ns, "second") == ["shared"]
        assert claims_seen_by(ns, "admin") == ["admin"] * 6
        assert [each.split("-")[0] for each in claims_seen_by(ns, "templated")] == ["templated"]
        assert [each.split("-")[0] for each in claims_seen_by(ns, "extended")] == ["extended"] * 2
        held = json.loads(lab.run("podwright", "resources", "-n", ns.name, "-o", "json"))["containers"]
        assert [len(each["claims"][0]["devices"]) for each in held] == [6, 2, 1, 1, 1]
        assert f"{driver.name}/node/g5" in lab.run("podwright", "resources")

        driver.health = {f"g{n}": {"health": pb.UNHEALTHY, "health_check_timeout_seconds": 3600} for n in range(6)}

        def is_sick(pod):
            (status,) = pod["status"]["containerStatuses"][0]["allocatedResourcesStatus"]
            return (status["name"], status["resources"][0]["health"]) == ("claim:mine", "Unhealthy")

        ns.await_pod("second", is_sick)
        remove(ns, "first", "admin", "templated", "extended")
        assert driver.prepared == {"shared"}
        remove(ns, "second")
    assert (len(driver.calls), len(set(driver.calls)), driver.prepared) == (8, 8, set())


def test_a_driver_that_is_away_delays_only_its_own_pods_and_is_named(ns, driver):
    create(ns, "resourceclaims", "c", wanting(ns))
    schedule(ns, "job", "true", "Never", resourceClaimName="c")
    ns.pod("plain")
    ns.running("plain")
    ns.event("job", "FailedPrepareDynamicResources")
    assert f"ResourceClaim c: DRA driver {driver.name} is not registered" in explanation(ns, "job")
    driver.hangs.add("unprepare")
    with driver.on_node():
        lab.wait_for(lambda: f"DRA driver {driver.name} to unprepare ResourceClaim c" in explanation(ns, "job"))
        assert ns.get("pods", "job")["status"]["phase"] != "Succeeded"
        driver.hangs.clear()
        ns.in_phase("job", "Succeeded")
    assert not driver.prepared


@pytest.mark.long
def test_a_claim_outlasts_the_agent_and_waits_for_its_driver_after_a_reboot(ns, driver):
    create(ns, "resourceclaims", "c", wanting(ns))
    with driver.on_node():
        schedule(ns, "holder", resourceClaimName="c")
        before = identity(ns.running("holder"))
    with cluster.Watch(ns.path("pods")) as watch:
        lab.reboot(while_down=lambda: [spec.unlink() for spec in NODE_CDI_SPECS.iterdir()])
        lab.wait_for(lambda: "is not registered" in explanation(ns, "holder"))
        with driver.on_node("successor"):
            ns.await_pod("holder", lambda pod: identity(pod) != before)
            assert claims_seen_by(ns, "holder") == ["c"]
            with cluster.agent_down("kill"):
                ns.delete("pods", "holder", grace_s=0)
                ended = len(watch.seen)
            lab.wait_for(lambda: not driver.prepared, "the claim of a pod that went while no agent ran")
    assert "Failed" not in {pod["status"]["phase"] for _, pod in watch.seen[:ended]}


@pytest.mark.long
def test_the_slices_of_a_driver_that_has_gone_are_removed(ns, driver):
    with driver.on_node():
        lab.wait_for(lambda: "" in driver.registrations)
    lab.wait_for(lambda: cluster.request("GET", f"{API}/resourceslices/{ns.name}") is None)
