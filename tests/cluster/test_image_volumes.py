import json
import re

import pytest

from support import cluster, kubelet_api, lab
from support.manifest_dir import ManifestDir, waiting
from support.registry import running_registry
from support.volume_cluster import pod_using, shell


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


def runtime_has(version):
    """Whether the runtime is containerd of at least this version."""
    found = re.match(r"containerd://v?(\d+)\.(\d+)", cluster.node()["status"]["nodeInfo"]["containerRuntimeVersion"])
    return bool(found) and (int(found[1]), int(found[2])) >= version


def explained(ns, pod):
    return lab.run("podwright", "explain", pod, "-n", ns.name, check=False)


def test_an_image_is_pulled_mounted_read_only_and_kept_from_collection(registry, ns):
    image = registry.push_busybox("team/data:1", {"data/file": b"one"})
    volume = {"data": {"image": {"reference": image, "pullPolicy": "Always"}}}
    pod_using(ns, "web", volume)
    if not runtime_has((2, 1)):
        lacking = "an image volume (/data)" if lab.DOCKER else "an image volume needs containerd 2.1"
        lab.wait_for(lambda: lacking in explained(ns, "web"))
        return
    pod_using(ns, "lost", {"data": {"image": {"reference": f"{image}-absent"}}})
    pod_using(ns, "part", volume, more_mounts=[{"name": "data", "mountPath": "/part", "subPath": "data"}])
    before = ns.running("web")["status"]["containerStatuses"][0]["containerID"]
    assert shell(ns, "web", "cat /data/data/file; touch /data/new 2>&1; true").endswith("Read-only file system\n")
    assert re.search(r"(?m)^kubelet_image_volume_mounted_succeed_total [1-9]", kubelet_api.get("/metrics"))
    if runtime_has((2, 2)):
        ns.running("part")
        assert shell(ns, "part", "ls /part; cat /part/file") == "file\none"
    else:  # It would mount the whole image.
        lab.wait_for(lambda: "a subPath of an image volume needs containerd 2.2" in explained(ns, "part"))
    ns.delete("pods", "part")
    ns.gone("part")

    # The tag moves on, so that only the running container says which image it has.
    old_id = json.loads(lab.run("podwright", "gc", "--all", "--dry-run", "-o", "json"))
    [old_id] = [each["id"] for each in old_id["images"] if image in each["names"]]
    registry.push_busybox("team/data:1", {"data/file": b"two"})
    with ManifestDir() as manifests:
        reader = cluster.container("cat /data/data/file", volumeMounts=[{"name": "data", "mountPath": "/data"}])
        volumes = [{"name": "data", **volume["data"]}]
        manifests.put("reader", cluster.pod_spec(containers=[reader], volumes=volumes, restartPolicy="Never"))
        assert manifests.output("reader") == "two"
    lost = ns.await_pod("lost", lambda pod: waiting(pod).get("reason") == "ImagePullBackOff", "the back-off")
    assert f'Back-off pulling image "{image}-absent"' in waiting(lost)["message"]

    def would_go():
        fates = json.loads(lab.run("podwright", "gc", "--all", "--dry-run", "-o", "json"))["images"]
        return next(each["remove"] for each in fates if each["id"] == old_id)

    lab.run("lab-agent", "kill")
    lab.run("lab-agent", "start")
    lab.wait_for(lambda: "web" in lab.run("podwright", "pods", "-n", ns.name))
    assert not would_go() and shell(ns, "web", "cat /data/data/file") == "one"
    assert ns.running("web")["status"]["containerStatuses"][0]["containerID"] == before
    ns.delete("pods", "web")
    ns.gone("web")
    assert would_go()
