"""nfs, iscsi and fc volumes on real servers. The Makefile has the options of lab/run."""

import re

import pytest

from support import cluster, lab, storage_servers
from support.in_guest import _clients_outside_the_guest  # noqa: F401
from support.manifest_dir import ManifestDir
from support.storage_servers import CHAP, EXPORT, GUARDED, INITIATOR, OPEN
from support.volume_cluster import bound_claim, mounted_under_root, pod_using, shell

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def wwid():
    return storage_servers.start()


def volume_stats(name):
    summary = cluster.request("GET", cluster.path("nodes", f"{lab.env('LAB_NODE')}/proxy/stats/summary"))
    return [each for pod in summary["pods"] if pod["podRef"]["name"] == name for each in pod.get("volume", ())]


def test_a_dead_server_stalls_only_its_own_pods_and_not_their_deletion(wwid):
    doomed = {"share": {"nfs": {"server": "127.0.0.2", "path": EXPORT}}}
    with cluster.Namespace() as ns, ManifestDir() as manifests:
        # Over version 4, the client would take the server's two addresses for one.
        alive = bound_claim(ns, "alive", nfs={"server": "127.0.0.1", "path": EXPORT}, mountOptions=["vers=3,nolock"])
        pod_using(ns, "early", doomed, more_mounts=[{"name": "share", "mountPath": "/part", "subPath": "part"}])
        pod_using(ns, "mistaken", {"share": {"nfs": {"server": "127.0.0.2", "path": "/no/such"}}})
        ns.running("early")
        shell(ns, "early", "printf kept >/share/marker")
        assert re.search("cannot mount 127.0.0.2:/no/such: .*mount.nfs", ns.event("mistaken", "FailedMount")["message"])
        ns.delete("pods", "mistaken")
        ns.gone("mistaken")

        with storage_servers.unreachable("127.0.0.2"):
            volume_stats("early")  # A measurement is now stuck on the mount.
            pod_using(ns, "late", doomed)
            pod_using(ns, "other", {"share": alive})
            lun = {"name": "lun", "iscsi": {"targetPortal": "127.0.0.1", "iqn": OPEN, "lun": 1}}
            reader = cluster.container("ls /lun", volumeMounts=[{"name": "lun", "mountPath": "/lun"}])
            manifests.put("static", cluster.pod_spec(containers=[reader], volumes=[lun], restartPolicy="Never"))
            ns.running("other")
            assert shell(ns, "other", "cat /share/marker") == "kept"
            explain = ("podwright", "explain", "late", "-n", ns.name)
            lab.wait_for(lambda: f"mounting 127.0.0.2:{EXPORT}" in lab.run(*explain, check=False), "the explanation")
            for name in ("early", "late"):
                ns.delete("pods", name)
            assert "lost+found" in manifests.output("static")
            lab.wait_for(lambda: volume_stats("other") and not storage_servers.sessions(), "figures, and a logout")
            for name in ("late", "early"):
                ns.gone(name)
            assert cluster.holds(cluster.node(), "Ready")
    assert not mounted_under_root() and lab.on_node("cat", f"{EXPORT}/marker") == "kept"


def pod_with_every_kind(ns, name, wwid):
    guarded = {"targetPortal": "127.0.0.1", "portals": ["127.0.0.3"], "iqn": GUARDED, "lun": 1}
    guarded |= {"initiatorName": INITIATOR, "chapAuthSession": True, "secretRef": {"name": "chap"}}
    # Without the port, a Go kubelet that starts takes the device for a stray one, and logs out under its pod.
    raw = {"targetPortal": "127.0.0.1:3260", "iqn": OPEN, "lun": 2}
    sources = {
        "share": {"nfs": {"server": "127.0.0.1", "path": EXPORT}},
        "guarded": bound_claim(ns, f"{name}-guarded", iscsi=guarded),
        "raw": bound_claim(ns, f"{name}-raw", iscsi=raw, volumeMode="Block"),
        "channel": bound_claim(ns, f"{name}-channel", fc={"wwids": [wwid], "fsType": "ext4"}),
    }
    pod_using(ns, name, sources, devices=["raw"])
    return ns.running(name)["status"]["containerStatuses"][0]["containerID"]


@pytest.mark.parametrize(("first", "second"), [("go", "podwright"), ("podwright", "go"), ("podwright", "podwright")])
def test_after_a_kill_either_kubelet_keeps_and_then_releases_the_volumes(wwid, first, second):
    files, mark = "/share/mark /guarded/mark /channel/mark", f"{first}-{second}"
    lab.run("lab-agent", "start", first)
    storage_servers.rescan()
    with cluster.Namespace() as ns:
        ns.create("secrets", "chap", type="kubernetes.io/iscsi-chap", stringData=CHAP)
        started = pod_with_every_kind(ns, "user", wwid)
        shell(ns, "user", f"echo {mark} | tee {files} /dev/raw; sync")
        assert storage_servers.sessions() == [GUARDED, GUARDED, OPEN]
        mounts = mounted_under_root()

        lab.run("lab-agent", "kill")
        lab.run("lab-agent", "start", second)
        lab.wait_for(lambda: cluster.agent() == second and volume_stats("user"), "the pod's volumes to be measured")
        assert shell(ns, "user", f"cat {files}; head -n 1 /dev/raw").split() == [mark] * 4
        assert ns.running("user")["status"]["containerStatuses"][0]["containerID"] == started
        assert mounted_under_root() == mounts

        ns.delete("pods", "user")
        ns.gone("user")
        lab.wait_for(lambda: not cluster.node()["status"].get("volumesInUse"), "the disks to be released")
        assert (mounted_under_root(), storage_servers.sessions()) == ([], [])
