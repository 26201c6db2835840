"""Volumes under the real Go kubelet and under podwright, which take over from each other. Needs --cluster."""

import re

import pytest

from support import cluster, lab
from support.volume_cluster import (
    ROOT,
    attaching,
    bound_claim,
    driver_on_node,
    mounted_under_root,
    pod_using,
    scratch_on_node,
    shell,
)
from support.volumes import loop_device

DRIVER = "swap.lab.local"
_DESCRIBE = """
cd "$0" && find volumes volumeDevices volume-subpaths plugins -printf '%p %y %m %U:%G %l\n'
grep " $0/" /proc/self/mountinfo | sed -E 's/^([^ ]+ ){4}//; s/ (shared|master):[0-9]+//g'
cat volumes/kubernetes.io~csi/*/vol_data.json
find ../../plugins/kubernetes.io* -path "*$1*" -printf '%p %y %m\n'
"""


def swap_to(agent):
    lab.run("lab-agent", "stop")
    lab.run("lab-agent", "start", agent)


def start_pod(ns, name, scratch, device):
    (scratch / name).mkdir()
    csi = {"driver": DRIVER, "fsType": "ext4"}
    sources = {
        "disk": {"emptyDir": {}},
        "memory": {"emptyDir": {"medium": "Memory", "sizeLimit": "4Mi"}},
        "config": {"configMap": {"name": "settings", "items": [{"key": "key", "path": "in/key", "mode": 0o400}]}},
        "secret": {"secret": {"secretName": "login"}},
        "facts": {"downwardAPI": {"items": [{"path": "ns", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
        "local": bound_claim(ns, f"{name}-local", local={"path": str(scratch / name)}),
        "raw": bound_claim(ns, f"{name}-raw", local={"path": device}, volumeMode="Block"),
        "shelf": bound_claim(ns, f"{name}-shelf", csi=csi | {"volumeHandle": f"{name}-shelf"}),
        "csiraw": bound_claim(
            ns,
            f"{name}-csiraw",
            csi=csi | {"volumeHandle": f"{name}-csiraw", "volumeAttributes": {"device": device}},
            volumeMode="Block",
        ),
        "inline": {"csi": {"driver": DRIVER}},
    }
    more = [
        {"name": "disk", "mountPath": "/config/nested", "subPath": "a/b"},
        {"name": "secret", "mountPath": "/one", "subPath": "key"},
        {"name": "local", "mountPath": "/part", "subPath": "part"},
    ]
    user = {"runAsUser": 1000, "fsGroup": 2000}
    pod_using(ns, name, sources, devices=["raw", "csiraw"], more_mounts=more, securityContext=user)
    return ns.running(name)


def describe(pod):
    """Every file and mount of the pod's volumes, without what differs from one pod to the next."""
    name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
    text = lab.on_node("sh", "-c", _DESCRIBE, ROOT / "pods" / uid, name).replace(uid, "UID").replace(name, "NAME")
    for pattern in (r"\.\.20[\d_]+\.\d+", r"(?<=kube-api-access-)\w+", r"[0-9a-f]{64}"):
        text = re.sub(pattern, "*", text)
    # The Go kubelet gives this one directory either mode, from one run to the next.
    return set(re.sub("(?m)^volumes d 755 ", "volumes d 750 ", text).splitlines())


@pytest.mark.long
@pytest.mark.timeout(900)
def test_both_kubelets_make_the_same_volumes_and_each_takes_over_the_others():
    swap_to("go")
    with (
        scratch_on_node() as scratch,
        loop_device(scratch) as device,
        driver_on_node(DRIVER, volumeLifecycleModes=["Persistent", "Ephemeral"]) as driver,
        attaching(),
        cluster.Namespace() as ns,
    ):
        ns.create("configmaps", "settings", data={"key": "one"})
        ns.create("secrets", "login", stringData={"key": "hush"})

        def take_over(pod, value):
            name = pod["metadata"]["name"]
            ns.patch("configmaps", "settings", data={"key": value})
            ns.patch("pods", name, metadata={"annotations": {"poke": value}})  # Or Go would take a minute.
            lab.wait_for(lambda: shell(ns, name, "cat /config/in/key /one /shelf/f /memory/f") == f"{value}hushab")
            [was], [now] = (each["status"]["containerStatuses"] for each in (pod, ns.get("pods", name)))
            assert now["containerID"] == was["containerID"]
            ns.delete("pods", name)
            ns.gone(name)
            lab.wait_for(lambda: not cluster.node()["status"].get("volumesInUse") and not mounted_under_root())
            assert driver.history(f"{name}-shelf")[-1] == driver.history(f"{name}-csiraw")[-1] == "Unstage"
            assert (driver.data(f"{name}-shelf") / "f").exists() and (scratch / name / "part").is_dir()

        theirs = start_pod(ns, "by-go", scratch, device)
        expected = describe(theirs)
        shell(ns, "by-go", "printf a > /shelf/f; printf b > /memory/f")
        swap_to("podwright")
        take_over(theirs, "two")

        ours = start_pod(ns, "by-podwright", scratch, device)
        found = describe(ours)
        shell(ns, "by-podwright", "printf a > /shelf/f; printf b > /memory/f")
        swap_to("go")
        take_over(ours, "three")
    swap_to("podwright")
    assert len(expected) > 60
    assert found == expected, "\n".join(["", *sorted(f"{line} {'+-'[line in expected]}" for line in found ^ expected)])
