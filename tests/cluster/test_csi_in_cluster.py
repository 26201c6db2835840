import json

import pytest

from support import cluster, lab
from support.csi_driver import TOPOLOGY
from support.volume_cluster import (
    attaching,
    bound_claim,
    driver_on_node,
    listed_drivers,
    mounted_under_root,
    pod_using,
    scratch_on_node,
    shell,
)
from support.volumes import loop_device

NAME = "csi.lab.local"
NODE_IDS = "csi.volume.kubernetes.io/nodeid"


@pytest.fixture(scope="module")
def driver():
    policy = {"volumeLifecycleModes": ["Persistent", "Ephemeral"], "podInfoOnMount": True}
    with driver_on_node(NAME, tokenRequests=[{"audience": "shelf"}], **policy) as running:
        yield running


def csi_claim(ns, name, attributes=None, **spec):
    source = {"driver": NAME, "volumeHandle": f"{ns.name}-{name}", "volumeAttributes": attributes}
    return bound_claim(ns, name, csi=source | spec.pop("csi", {}), **spec)


def in_use():
    return cluster.node()["status"].get("volumesInUse") or []


def test_the_cluster_learns_of_a_driver_and_of_its_end(driver):
    entry = {"name": NAME, "nodeID": "shelf-1", "topologyKeys": list(TOPOLOGY), "allocatable": {"count": 16}}
    with driver_on_node("brief.lab.local"):
        metadata = cluster.node()["metadata"]
        assert json.loads(metadata["annotations"][NODE_IDS]) == {NAME: "shelf-1", "brief.lab.local": "shelf-1"}
        assert TOPOLOGY.items() <= metadata["labels"].items()
    lab.wait_for(lambda: listed_drivers() == {NAME: entry})
    assert json.loads(cluster.node()["metadata"]["annotations"][NODE_IDS]) == {NAME: "shelf-1"}
    assert (driver.state / "registration").read_text() == "registered"


def test_a_volume_from_attach_through_restart_and_reboot_to_detach(driver, ns):
    handle = f"{ns.name}-data"
    ns.create("secrets", "login", stringData={"user": "me"})
    secret = {"nodeStageSecretRef": {"name": "login", "namespace": ns.name}}
    pod_using(ns, "db", {"data": csi_claim(ns, "data", csi=secret)})
    lab.wait_for(lambda: f"kubernetes.io/csi/{NAME}^{handle}" in in_use())
    lab.wait_for(lambda: cluster.request("GET", cluster.path("volumeattachments"))["items"])
    assert driver.history(handle) == []
    with attaching():
        before = ns.running("db")["status"]["containerStatuses"][0]["containerID"]
    stage, publish = (driver.calls(method, handle)[0] for method in ("NodeStageVolume", "NodePublishVolume"))
    assert (stage["publish_context"], stage["secrets"]) == ({"lun": "3"}, {"user": "me"})
    assert json.loads(publish["volume_context"]["csi.storage.k8s.io/serviceAccount.tokens"])["shelf"][
        "expirationTimestamp"
    ]
    shell(ns, "db", "printf kept > /data/marker")

    with cluster.Watch(cluster.path("nodes")) as nodes:
        lab.run("lab-agent", "kill")
        lab.run("lab-agent", "start")

        def volume_stats():
            summary = cluster.request("GET", cluster.path("nodes", f"{lab.env('LAB_NODE')}/proxy/stats/summary"))
            volumes = (each for pod in summary["pods"] for each in pod.get("volume", ()))
            return [each for each in volumes if each.get("pvcRef") == {"name": "data", "namespace": ns.name}]

        [stats] = lab.wait_for(volume_stats, timeout_s=lab.PATIENCE_S + 60)
        assert (stats["usedBytes"], stats["capacityBytes"], stats["inodesUsed"]) == (4, 10**6, 1)
        assert ns.running("db")["status"]["containerStatuses"][0]["containerID"] == before

        with driver.fault("fail", "NodePublishVolume"):
            lab.reboot()
            lab.wait_for(lambda: "the shelf is on fire" in str(ns.events("db")))
            ns.await_pod("db", lambda pod: not cluster.holds(pod, "Ready"))
        ns.running("db")
        assert shell(ns, "db", "cat /data/marker") == "kept"
    assert all(handle in str(node["status"].get("volumesInUse")) for _, node in nodes.seen)

    ns.delete("pods", "db")
    ns.gone("db")
    lab.wait_for(lambda: handle not in str(in_use()))
    assert driver.history(handle)[-2:] == ["Unpublish", "Unstage"] and "csi" not in str(mounted_under_root())
    lab.wait_for(lambda: handle not in str(cluster.request("GET", cluster.path("volumeattachments"))), "the detach")


def test_block_inline_and_a_claim_that_waits_for_the_node_to_grow_it(driver, ns):
    growable = {"metadata": {"name": ns.name}, "provisioner": NAME, "allowVolumeExpansion": True}
    cluster.request("POST", cluster.path("storageclasses"), growable)
    with scratch_on_node() as scratch, loop_device(scratch) as device, attaching():
        sources = {
            "raw": csi_claim(ns, "raw", {"device": device}, volumeMode="Block"),
            "grown": csi_claim(ns, "grown", storageClassName=ns.name),
            "inline": {"csi": {"driver": NAME}},
        }
        # What the driver's resizer does.
        bigger = {"storage": "2Mi"}
        ns.patch("persistentvolumeclaims", "grown", spec={"resources": {"requests": bigger}})
        cluster.request("PATCH", cluster.path("persistentvolumes", f"{ns.name}-grown"), {"spec": {"capacity": bigger}})
        waiting = {
            "conditions": [{"type": "FileSystemResizePending", "status": "True"}],
            "allocatedResources": bigger,
            "allocatedResourceStatuses": {"storage": "NodeResizePending"},
        }
        ns.patch("persistentvolumeclaims", "grown/status", status=waiting)

        pod_using(ns, "db", sources, devices=["raw"])
        ns.running("db")
        shell(ns, "db", "printf raw > /dev/raw; printf inline > /inline/file")
        assert lab.on_node("head", "-c", 3, device) == "raw"
        assert [file.read_text() for file in driver.state.glob("data/csi-*/file")] == ["inline"]
        assert driver.calls("NodeExpandVolume")[0]["capacity_range"] == {"required_bytes": str(2 * 1024**2)}
        status = ns.get("persistentvolumeclaims", "grown")["status"]
        assert status["capacity"] == bigger and not {"conditions", "allocatedResourceStatuses"} & set(status)
        ns.delete("pods", "db")
        ns.gone("db")
        lab.wait_for(lambda: not in_use())


def test_a_hung_driver_is_named_and_stops_neither_other_pods_nor_a_deletion(driver, ns):
    with driver.fault("hang", "NodePublishVolume"):
        pod_using(ns, "stuck", {"inline": {"csi": {"driver": NAME}}})
        ns.pod("other")
        ns.running("other")
        assert f"{NAME} has not answered NodePublishVolume" in ns.event("stuck", "FailedMount")["message"]
        assert cluster.holds(cluster.node(), "Ready")
        ns.delete("pods", "stuck")
        ns.gone("stuck")
    assert driver.history()[-1] == "Unpublish"
