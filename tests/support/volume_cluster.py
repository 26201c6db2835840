"""Storage for pods of the lab's cluster: bound claims, and the test driver with a stand-in for its attacher."""

import contextlib
import secrets
import subprocess
import threading
from pathlib import Path

from support import cluster, csi_driver, lab

ROOT = Path("/var/lib/kubelet")


@contextlib.contextmanager
def scratch_on_node():
    """A directory on the node's own disk that the test sees too, also when the node is the guest."""
    path = ROOT / f"test-{secrets.token_hex(4)}"
    lab.on_node("mkdir", "-p", path)
    try:
        yield path
    finally:
        lab.on_node("rm", "-rf", "--one-file-system", path, check=False)


def bound_claim(ns, name, **spec):
    """Make the claim and its PersistentVolume NAMESPACE-NAME. Returns the source that a pod names it by."""
    common = {"accessModes": ["ReadWriteOnce"], "volumeMode": spec.pop("volumeMode", "Filesystem")}
    common["storageClassName"] = spec.pop("storageClassName", "")
    if "local" in spec:
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [lab.env("LAB_NODE")]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}
    volume = {"capacity": {"storage": "1Mi"}, "claimRef": {"namespace": ns.name, "name": name}, **common, **spec}
    body = {"metadata": {"name": f"{ns.name}-{name}"}, "spec": volume}
    cluster.request("POST", cluster.path("persistentvolumes"), body)
    wanted = {"resources": {"requests": {"storage": "1Mi"}}, "volumeName": f"{ns.name}-{name}", **common}
    ns.create("persistentvolumeclaims", name, spec=wanted)
    lab.wait_for(lambda: ns.get("persistentvolumeclaims", name)["status"]["phase"] == "Bound", "the binding")
    return {"persistentVolumeClaim": {"claimName": name}}


def pod_using(ns, name, sources, *, devices=(), more_mounts=(), **spec):
    """Create a pod that has each of `sources`, by volume name, at /NAME or, for `devices`, at /dev/NAME."""
    mounts = [{"name": each, "mountPath": f"/{each}"} for each in sources if each not in devices]
    uses = {"volumeMounts": [*mounts, *more_mounts]}
    uses["volumeDevices"] = [{"name": each, "devicePath": f"/dev/{each}"} for each in devices]
    volumes = [{"name": each, **source} for each, source in sources.items()]
    return ns.pod(name, containers=[cluster.container(**uses)], volumes=volumes, **spec)


def shell(ns, pod, script):
    return ns.kubectl("exec", pod, "--", "sh", "-c", script)


def mounted_under_root():
    points = (line.split()[4] for line in lab.on_node("cat", "/proc/self/mountinfo").splitlines())
    return [point for point in points if point.startswith(f"{ROOT}/")]


@contextlib.contextmanager
def driver_on_node(name, **policy):
    """Run the test driver as a process of the node, with a CSIDriver object of this spec."""
    cluster.request("POST", cluster.path("csidrivers"), {"metadata": {"name": name}, "spec": policy})
    with scratch_on_node() as state:
        driver = csi_driver.CsiDriver(state, name)
        with subprocess.Popen(["lab-node", lab.PYTHON, csi_driver.__file__, state, ROOT, name]):
            pid = lab.wait_for(lambda: (state / "pid").exists() and (state / "pid").read_text(), "the driver")
            try:
                lab.wait_for(lambda: name in listed_drivers(), "the driver in the CSINode")
                yield driver
            finally:
                lab.on_node("sh", "-c", f"kill {int(pid)}")
    cluster.request("DELETE", cluster.path("csidrivers", name))


def listed_drivers():
    csi_node = cluster.request("GET", cluster.path("csinodes", lab.env("LAB_NODE"))) or {"spec": {}}
    return {each["name"]: each for each in csi_node["spec"].get("drivers") or ()}


@contextlib.contextmanager
def attaching():
    """Grant every VolumeAttachment that the controller manager asks for, while the block runs."""
    done = threading.Event()

    def grant():
        while not done.wait(0.2):
            for each in cluster.request("GET", cluster.path("volumeattachments"))["items"]:
                if not each["status"]["attached"]:
                    status = {"status": {"attached": True, "attachmentMetadata": {"lun": "3"}}}
                    path = cluster.path("volumeattachments", f"{each['metadata']['name']}/status")
                    cluster.request("PATCH", path, status)

    thread = threading.Thread(target=grant)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
