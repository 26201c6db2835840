import base64
import json

from support import cluster, lab
from support.volume_cluster import ROOT, bound_claim, mounted_under_root, pod_using, scratch_on_node, shell
from support.volumes import loop_device


def container_id(pod):
    return pod["status"]["containerStatuses"][0].get("containerID")


def test_edits_in_the_api_reach_the_volumes_and_a_projected_token_is_valid(ns):
    ns.create("configmaps", "settings", data={"key": "one"})
    labels = {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}
    token = {"serviceAccountToken": {"path": "token", "audience": "vault", "expirationSeconds": 600}}
    sources = {
        "config": {"configMap": {"name": "settings"}},
        "secret": {"secret": {"secretName": "late"}},
        "facts": {"downwardAPI": labels},
        "vault": {"projected": {"sources": [token]}},
    }
    uid = pod_using(ns, "web", sources, securityContext={"runAsUser": 1000})["metadata"]["uid"]
    assert 'volume "secret" : secret "late" not found' in ns.event("web", "FailedMount")["message"]
    ns.create("secrets", "late", stringData={"key": "hush"})
    ns.running("web")
    assert shell(ns, "web", "cat /config/key /secret/key /facts/labels") == "onehush"

    ns.patch("configmaps", "settings", data={"key": "two"})
    ns.patch("secrets", "late", data={"key": base64.b64encode(b"quiet").decode()})
    ns.patch("pods", "web", metadata={"labels": {"tier": "front"}})
    lab.wait_for(lambda: shell(ns, "web", "cat /config/key /secret/key /facts/labels") == 'twoquiettier="front"')

    review = {"spec": {"token": shell(ns, "web", "cat /vault/token"), "audiences": ["vault"]}}
    user = cluster.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review)["status"]["user"]
    assert user["username"] == f"system:serviceaccount:{ns.name}:default"
    assert user["extra"]["authentication.kubernetes.io/pod-uid"] == [uid]
    account = shell(ns, "web", "cd /var/run/secrets/kubernetes.io/serviceaccount; ls; cat namespace")
    assert account.split() == ["ca.crt", "namespace", "token", ns.name]

    ns.delete("pods", "web")
    ns.gone("web")
    assert uid not in str(mounted_under_root()) and not (ROOT / "pods" / uid).exists()


def test_a_local_volume_returns_after_a_reboot_and_no_container_starts_on_the_bare_directory(ns):
    with scratch_on_node() as scratch:
        (scratch / "disk").mkdir()
        pod_using(ns, "db", {"data": bound_claim(ns, "data", local={"path": str(scratch / "disk")})})
        first = container_id(ns.running("db"))
        shell(ns, "db", "echo kept > /data/marker")

        lab.reboot(lambda: (scratch / "disk").rename(scratch / "away"))
        assert "does not exist" in ns.event("db", "FailedMount")["message"]
        stopped = ns.await_pod("db", lambda pod: not cluster.holds(pod, "Ready"))
        assert container_id(stopped) == first

        (scratch / "away").rename(scratch / "disk")
        assert container_id(ns.running("db")) != first
        assert shell(ns, "db", "cat /data/marker") == "kept\n"
        ns.delete("pods", "db")
        ns.gone("db")
        assert (scratch / "disk/marker").exists()


def test_a_raw_device_and_a_host_path_come_through_claims_and_usage_is_served(ns):
    with scratch_on_node() as scratch, loop_device(scratch) as device:
        sources = {
            "raw": bound_claim(ns, "raw", local={"path": device}, volumeMode="Block"),
            "host": bound_claim(ns, "host", hostPath={"path": str(scratch / "made"), "type": "DirectoryOrCreate"}),
            "cache": {"emptyDir": {}},
        }
        pod_using(ns, "db", sources, devices=["raw"])
        ns.running("db")
        shell(ns, "db", "printf raw > /dev/raw; printf host > /host/file; head -c 1048576 /dev/zero > /cache/big")
        assert lab.on_node("head", "-c", 3, device) == "raw" and (scratch / "made/file").read_text() == "host"

        def cache_bytes():
            summary = json.loads(
                cluster.kubectl("get", "--raw", f"/api/v1/nodes/{lab.env('LAB_NODE')}/proxy/stats/summary")
            )
            pods = (pod for pod in summary["pods"] if pod["podRef"]["namespace"] == ns.name)
            return sum(each["usedBytes"] for pod in pods for each in pod.get("volume", ()) if each["name"] == "cache")

        lab.wait_for(lambda: 1024**2 <= cache_bytes() < 1.1 * 1024**2, timeout_s=lab.PATIENCE_S + 60)
        ns.delete("pods", "db")
        ns.gone("db")
