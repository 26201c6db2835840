"""A reboot with the API server out of reach, under --remember-pods."""

from pathlib import Path

import pytest

from support import cluster, lab
from support.cluster import FOREVER, container

RECORDS = Path("/var/lib/kubelet/podwright/remembered")
TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"


@pytest.mark.long
def test_pods_start_again_with_no_api_server_and_then_follow_it(ns, tmp_path):
    def journal(name):
        return [line.split() for line in (tmp_path / name).read_text().splitlines()]

    def inside(name, *command):
        return lab.run("podwright", "exec", "-n", ns.name, name, "--", *command)

    ns.create("configmaps", "words", data={"WORD": "remembered"})
    ns.create("secrets", "key", stringData={"key": "first"})
    ns.create("services", "shop", spec={"ports": [{"port": 80}]})
    local = {"capacity": {"storage": "1Mi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(tmp_path)}}
    cluster.request("POST", cluster.path("persistentvolumes"), {"metadata": {"name": ns.name}, "spec": local})
    asked = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}, "volumeName": ns.name}
    ns.create("persistentvolumeclaims", "data", spec=asked)
    lab.wait_for(lambda: ns.get("persistentvolumeclaims", "data")["status"]["phase"] == "Bound")
    volumes = [
        {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "key", "secret": {"secretName": "key"}},
    ]
    app = container(
        f"echo $WORD $(cat /key/key) $SHOP_SERVICE_PORT $(md5sum < {TOKEN}) >> /data/$HOSTNAME; {FOREVER}",
        envFrom=[{"configMapRef": {"name": "words"}}],
        volumeMounts=[{"name": each["name"], "mountPath": f"/{each['name']}"} for each in volumes],
    )
    ns.pod("older", containers=[app], volumes=volumes)
    ns.running("older")
    assert not RECORDS.exists()

    with lab.agent_configured(flags=["--remember-pods"]):
        ns.pod("deleted", containers=[app], volumes=volumes)
        pods = {name: ns.running(name) for name in ("older", "deleted")}
        files = {name: RECORDS / f"{pod['metadata']['uid']}.json" for name, pod in pods.items()}
        lab.wait_for(lambda: all(each.exists() and '"text"' in each.read_text() for each in files.values()))
        [first] = lab.wait_for(lambda: journal("deleted"))

        def lose_the_api_server():
            ns.delete("pods", "deleted", grace_s=0)
            ns.patch("secrets", "key", stringData={"key": "second"})
            lab.run("lab-apiserver", "stop")

        try:
            lab.reboot(lose_the_api_server)
            lab.wait_for(lambda: len(journal("older")) == len(journal("deleted")) == 2, "both pods to start")
            assert first[:3] == journal("older")[1][:3] == ["remembered", "first", "80"]
            assert journal("deleted")[1] == first
            token = lab.wait_for(lambda: inside("older", "cat", TOKEN))
        finally:
            lab.run("lab-apiserver", "start")

        ns.await_pod("older", lambda pod: pod["status"]["containerStatuses"][0]["restartCount"] == 1)
        lab.wait_for(lambda: inside("older", "cat", "/key/key") == "second", "the newer Secret")
        lab.wait_for(lambda: inside("older", "cat", TOKEN) != token, "a new token")
        lab.wait_for(lambda: not cluster.traces(pods["deleted"]) and not files["deleted"].exists())
        assert len(journal("older")) == 2 and files["older"].exists()
    assert not RECORDS.exists()
    cluster.request("DELETE", cluster.path("persistentvolumes", ns.name))
