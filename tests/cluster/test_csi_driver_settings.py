"""What a CSIDriver may ask of the node, and the volumes that go to a driver without naming it."""

import contextlib
import hashlib

import pytest

from support import cluster, lab
from support.volume_cluster import attaching, bound_claim, driver_on_node, listed_drivers, pod_using, shell

EBS = "ebs.csi.aws.com"
TOKENS = "csi.storage.k8s.io/serviceAccount.tokens"
AZURE_URI = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/"
CLOUD_KINDS = {  # The driver, and the source of a volume with a given name.
    "awsElasticBlockStore": (EBS, lambda name: {"volumeID": f"aws://zone-a/vol-{name}"}),
    "azureDisk": (
        "disk.csi.azure.com",
        lambda name: {"diskName": name, "diskURI": AZURE_URI + name, "kind": "Managed"},
    ),
    "azureFile": (
        "file.csi.azure.com",
        lambda name: {"secretName": "azure-storage-account-a-secret", "shareName": name},
    ),
    "cinder": ("cinder.csi.openstack.org", lambda name: {"volumeID": name}),
    "gcePersistentDisk": ("pd.csi.storage.gke.io", lambda name: {"pdName": name}),
    "portworxVolume": ("pxd.portworx.com", lambda name: {"volumeID": name}),
    "vsphereVolume": ("csi.vsphere.vmware.com", lambda name: {"volumePath": f"[store] kube/{name}.vmdk"}),
}


@pytest.fixture(scope="module")
def driver():
    policy = {"nodeAllocatableUpdatePeriodSeconds": 10, "seLinuxMount": True, "tokenRequests": [{"audience": "shelf"}]}
    with driver_on_node(EBS, serviceAccountTokenInSecrets=True, **policy) as running:
        yield running


def claim(ns, name, **spec):
    return bound_claim(ns, name, csi={"driver": EBS, "volumeHandle": f"{ns.name}-{name}"}, **spec)


def test_a_cloud_volume_goes_to_its_driver_with_the_tokens_where_it_wants_them(driver, ns):
    source = CLOUD_KINDS["awsElasticBlockStore"][1]
    stored = bound_claim(ns, "old", awsElasticBlockStore=source("stored"))
    group = {"annotations": {"pv.beta.kubernetes.io/gid": "1234"}}
    cluster.request("PATCH", cluster.path("persistentvolumes", f"{ns.name}-old"), {"metadata": group})
    with attaching():
        pod_using(ns, "db", {"stored": stored, "inline": {"awsElasticBlockStore": source("inline")}})
        ns.running("db")
    assert "1234" in shell(ns, "db", "printf a >/stored/f; printf b >/inline/f; id -G").split()
    assert [(driver.data(f"vol-{name}") / "f").read_text() for name in ("stored", "inline")] == ["a", "b"]
    assert "UnsupportedField" not in str(ns.events("db"))

    # An API server drops the setting before Kubernetes 1.35.
    in_secrets = int(lab.env("LAB_KUBERNETES").split(".")[1]) >= 35
    [publish] = driver.calls("NodePublishVolume", "vol-stored")
    assert (TOKENS in publish.get("secrets", {}), TOKENS in publish["volume_context"]) == (in_secrets, not in_secrets)
    ns.delete("pods", "db")
    ns.gone("db")
    assert driver.history("vol-inline") == ["Stage", "Publish", "Unpublish", "Unstage"]


@pytest.mark.long
def test_the_node_and_the_controller_manager_agree_on_the_handles_of_all_cloud_kinds(driver, ns):
    """An attachment's name is a hash of the handle, so a pod runs only if they do."""
    ns.create("secrets", "azure-storage-account-a-secret", stringData={"key": "hush"})
    sources = {}
    with contextlib.ExitStack() as stack:
        for kind, (name, source) in CLOUD_KINDS.items():
            if name != EBS:
                stack.enter_context(driver_on_node(name))
            sources[f"inline-{kind.lower()}"] = {kind: source("inline")}
            sources[kind.lower()] = bound_claim(ns, kind.lower(), **{kind: source("stored")})
        zones = {"labels": {"topology.kubernetes.io/zone": "us-west1-a__us-west1-b"}}
        cluster.request("PATCH", cluster.path("persistentvolumes", f"{ns.name}-gcepersistentdisk"), {"metadata": zones})
        stack.enter_context(attaching())
        pod_using(ns, "db", sources)
        ns.running("db")
        assert len(cluster.node()["status"]["volumesInUse"]) == 14
        ns.delete("pods", "db")
        ns.gone("db")
        lab.wait_for(lambda: not cluster.node()["status"].get("volumesInUse"))


@pytest.mark.long
def test_the_volume_limit_follows_the_driver_and_a_pod_that_does_not_fit_is_rejected(driver, ns):
    pod_using(ns, "extra", {"data": claim(ns, "data")})
    name = "csi-" + hashlib.sha256(f"{ns.name}-data{EBS}{lab.env('LAB_NODE')}".encode()).hexdigest()
    lab.wait_for(lambda: cluster.request("GET", cluster.path("volumeattachments", name)), "the attachment")
    full = {"status": {"attached": False, "attachError": {"message": "no free slot", "errorCode": 8}}}
    cluster.request("PATCH", cluster.path("volumeattachments", f"{name}/status"), full)
    with cluster.Watch(cluster.path("csinodes")) as csi_nodes:
        (driver.state / "limit").write_text("3")
        lab.wait_for(lambda: listed_drivers()[EBS]["allocatable"] == {"count": 3}, "the new limit")
    assert all(EBS in str(each["spec"]) for _, each in csi_nodes.seen)
    status = ns.in_phase("extra", "Failed")["status"]
    assert status["reason"] == "VolumeAttachmentLimitExceeded" and "no free slot" in status["message"]
    lab.wait_for(lambda: not cluster.node()["status"].get("volumesInUse"))


_SHOW_SELINUX = """
fs=$(mktemp -d) && mount -t tmpfs tmpfs $fs && mkdir $fs/cgroup $fs/selinux && touch $fs/selinux/enforce
mount --make-private $fs && mount --rbind /sys/fs/cgroup $fs/cgroup && mount --make-rprivate $fs
mount --rbind $fs /sys/fs && mount --make-rprivate /sys/fs && umount --lazy $fs && rmdir $fs
mount -t tmpfs tmpfs /etc/selinux && mkdir -p /etc/selinux/lab/contexts && echo SELINUXTYPE=lab >/etc/selinux/config
echo 'file = "system_u:object_r:container_file_t:s0"' >/etc/selinux/lab/contexts/lxc_contexts
"""


@pytest.mark.long
def test_a_claim_is_mounted_with_its_pods_selinux_label_which_no_other_pod_may_contradict(driver, ns):
    """The lab's kernels have no SELinux policy, so the agent is shown the files by which it knows of one."""

    def start(name, source, level, **security):
        pod_using(ns, name, {"data": source}, securityContext={"seLinuxOptions": {"level": level}, **security})

    def flags(name):
        calls = driver.calls("NodeStageVolume", f"{ns.name}-{name}") + driver.calls(
            "NodePublishVolume", f"{ns.name}-{name}"
        )
        return {tuple(call["volume_capability"]["mount"].get("mount_flags", ())) for call in calls}

    with contextlib.ExitStack() as stack:
        lab.on_node("sh", "-ec", _SHOW_SELINUX)
        stack.callback(lab.run, "lab-agent", "restart")
        stack.callback(lab.on_node, "umount", "--lazy", "/sys/fs", "/etc/selinux")
        stack.enter_context(lab.agent_configured({"featureGates": {"SELinuxMount": True}}))
        stack.enter_context(attaching())
        shared = claim(ns, "shared")
        start("first", shared, "s0:c1,c2")
        start("recursive", claim(ns, "own"), "s0:c1,c2", seLinuxChangePolicy="Recursive")
        ns.running("first"), ns.running("recursive")
        assert flags("shared") == {('context="system_u:object_r:container_file_t:s0:c1,c2"',)} and flags("own") == {()}

        lab.run("lab-agent", "kill")
        lab.run("lab-agent", "start")
        start("second", shared, "s0:c3,c4")
        lab.wait_for(lambda: "conflicting SELinux labels of volume" in str(ns.events("second")), "the conflict")
        ns.delete("pods", "first")
        ns.gone("first")
        lab.run("podwright", "retry", "second", "-n", ns.name)
        ns.running("second")
        assert driver.history(f"{ns.name}-shared") == ["Stage", "Publish", "Unpublish", "Unstage", "Stage", "Publish"]
        assert "c3,c4" in str(flags("shared"))
