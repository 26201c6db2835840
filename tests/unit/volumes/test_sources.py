"""From a volume's source to the names, options and labels that it is mounted with. Nothing here mounts."""

import pytest

from podwright.model.errors import BlockedError
from podwright.volumes import nfs, selinux
from podwright.volumes.base import Claim, VolumeError
from podwright.volumes.csi.migration import claim_for_inline, migrated_spec
from podwright.volumes.disks import fc, iscsi
from podwright.volumes.kinds import KINDS
from podwright.volumes.plugin import VolumeSpec
from support.fakes import make_pod
from support.volumes import VolumeRig, pod_with

WWID = "3600508b400105e21000090000049000"
IQN = "iqn.2001-04.com.example:disk"


@pytest.mark.parametrize(
    "server, export",
    [("nas.example.com", "nas.example.com:/a b"), ("fd00::1", "[fd00::1]:/a b"), ("[fd00::1]", "[fd00::1]:/a b")],
)
def test_an_nfs_export(server, export):
    assert nfs.export_of(server, "/a b") == export


def test_mount_nfs_neither_retries_nor_goes_into_the_background_unasked():
    assert nfs.options_of(["hard,bg", "rw"], read_only=True) == ["hard", "rw", "retry=0", "ro"]
    assert nfs.options_of(["retry=5"], read_only=False) == ["retry=5"]


REFUSED = {
    'nfs.server "-oremount"': {"nfs": {"server": "-oremount", "path": "/"}},
    'nfs.server "nas:2049"': {"nfs": {"server": "nas:2049", "path": "/"}},
    'nfs.path "data"': {"nfs": {"server": "nas", "path": "data"}},
    "not a valid iSCSI portal": {"iscsi": {"targetPortal": "../../x", "iqn": IQN}},
    "not a valid iSCSI iqn": {"iscsi": {"targetPortal": "san", "iqn": f"{IQN}/../../x"}},
    "not a valid iSCSI iscsiInterface": {"iscsi": {"targetPortal": "san", "iqn": IQN, "iscsiInterface": "-o"}},
    "no fc disk information": {"fc": {"targetWWNs": ["50"]}},
    '"../x" cannot be the name': {"fc": {"wwids": ["../x"]}},
    '"volumeDevices" is not': {"fc": {"wwids": ["volumeDevices"]}},
    '".." cannot be the name': {"flexVolume": {"driver": ".."}},
    "cannot be the name of a FlexVolume driver": {"flexVolume": {"driver": "kubernetes.io~csi"}},
    "is not the ID of an EBS volume": {"awsElasticBlockStore": {"volumeID": "aws://zone/disk"}},
    "not supported in csi migration": {"azureDisk": {"diskURI": "u", "kind": "Shared"}},
}


@pytest.mark.parametrize("message, source", REFUSED.items(), ids=list(REFUSED))
async def test_a_bad_source_is_refused_before_anything_is_made(tmp_path, message, source):
    rig = VolumeRig(tmp_path)
    with pytest.raises(BlockedError) as caught:
        await rig.volumes.set_up(pod_with(source))
    assert message in caught.value.message
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["plugins", "pods", "uid-web", "volumes"]


def test_a_volume_with_an_initiator_of_its_own_gets_an_interface_of_its_own():
    source = {"targetPortal": "[fd00::1]", "portals": ["san:860"], "iqn": IQN, "lun": 3, "initiatorName": "eui.02"}
    lun = iscsi.lun_of(VolumeSpec(make_pod(), KINDS["iscsi"], "data", source))
    assert lun == iscsi.Lun(["[fd00::1]:3260", "san:860"], IQN, "3", "[fd00::1]:3260:data", "default", "eui.02", "data")


async def test_disks_that_an_earlier_agent_left_count_as_in_use(tmp_path):
    left = (f"iscsi/iface-default/san-a:860-{IQN}-lun-1", "fc/volumeDevices/50a-50b-lun-2", "fc/ACME-2")
    for directory in left:
        (tmp_path / "plugins/kubernetes.io" / directory).mkdir(parents=True)
    rig = VolumeRig(tmp_path)
    await rig.volumes.recover()
    names = {f"iscsi/san-a:860:{IQN}:1", "fc/[50a 50b]:2", "fc/[ACME-2]"}
    assert rig.facts.volumes_in_use == {f"kubernetes.io/{name}" for name in names}


def test_a_fibre_channel_lun_is_found_by_its_whole_name(tmp_path):
    links = {
        "by-path/pci-0000:41:00.0-fc-0x50a-lun-1": "sdb",
        "by-path/fc-0x50b-lun-1": "sdc",
        "by-path/fc-0x50b-lun-1-part1": "sdc1",
        "by-path/fc-0x50b-lun-10": "sdd",
        f"by-id/scsi-{WWID}a": "sde",
        f"by-id/scsi-{WWID}": "sdf",
        f"by-id/scsi-{WWID}a-part1": "sde1",
        "by-id/scsi-ACME_db-lun-1": "sdi",
        "by-id/scsi-ACME_data": "sdg",
        "by-id/scsi-ACME_data-2": "sdh",
    }
    for link, disk in links.items():
        (tmp_path / disk).touch()
        (tmp_path / link).parent.mkdir(exist_ok=True)
        (tmp_path / link).symlink_to(f"../{disk}")
    assert sorted(fc.find_disks("50A-50b-lun-1", tmp_path)) == ["sdb", "sdc"]
    assert fc.find_disks(f"{WWID}a-{WWID}b", tmp_path) == ["sde"]
    assert fc.find_disks("ACME_data-2", tmp_path) == ["sdh"]
    assert fc.find_disks("ACME_data-2", tmp_path, ["ACME data-2"]) == ["sdh"]
    assert fc.find_disks("ACME_data-3", tmp_path, ["ACME data-3"]) == fc.find_disks("ACME_data-3", tmp_path) == []
    assert fc.find_disks("ACME_db-lun-1", tmp_path) == ["sdi"]


def test_a_cloud_volume_keeps_its_zone_under_its_drivers_label():
    def affinity(key):
        return {"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "values": ["z-a"]}]}]}}

    zone = "failure-domain.beta.kubernetes.io/zone"
    spec = {"gcePersistentDisk": {"pdName": "d"}, "accessModes": ["ReadWriteMany"], "nodeAffinity": affinity(zone)}
    source = {"driver": "pd.csi.storage.gke.io", "volumeHandle": "projects/UNSPECIFIED/zones/z-a/disks/d"}
    assert migrated_spec({"metadata": {"name": "pv", "labels": {zone: "z-a"}}, "spec": spec}, "default") == {
        "csi": source | {"fsType": "", "volumeAttributes": {"partition": ""}},
        "accessModes": ["ReadWriteOnce"],
        "nodeAffinity": affinity("topology.gke.io/zone"),
    }
    assert spec["nodeAffinity"] == affinity(zone)


def test_a_field_that_the_api_server_gives_as_null_counts_as_unset():
    spec = {"azureFile": {"secretName": "account", "shareName": "share", "secretNamespace": None}}
    source = migrated_spec({"metadata": {"name": "pv"}, "spec": spec}, "team")["csi"]
    assert source["volumeHandle"] == "#account#share#pv#team"


def test_an_inline_cloud_volume_has_the_go_kubelets_directory():
    claim = claim_for_inline("vsphereVolume", {"volumePath": "[s] kube/d.vmdk"}, "v", "default")
    assert (claim.name, claim.volume) == ("", "csi.vsphere.vmware.com-[s] kube~d.vmdk")


@pytest.mark.parametrize(
    "runtime, sub_path, lacking",
    [
        ("containerd 1.6.20~ds1", "", "an image volume needs containerd 2.1 or later, and this node has 1.6.20~ds1"),
        ("containerd v2.1.9", "a", "a subPath of an image volume needs containerd 2.2"),
        ("cri-o 1.32.1", "a", "needs cri-o 1.33"),
        ("containerd v2.1.9", "", ""),
        ("containerd v2.10.0", "a", ""),
    ],
)
async def test_an_image_volume_goes_only_to_a_runtime_that_would_not_skip_a_field(tmp_path, runtime, sub_path, lacking):
    rig, pod = VolumeRig(tmp_path), pod_with({"image": {"reference": "data:1"}}, mount={"subPath": sub_path})
    rig.facts.runtime_name, rig.facts.runtime_version = runtime.split()
    if lacking:
        with pytest.raises(BlockedError, match=lacking):
            await rig.start(pod)
    else:
        [mount] = (await rig.attach(pod)).mounts
        found = mount.host_path, mount.image.user_specified_image, mount.image_sub_path, mount.readonly
        assert found == ("", "data:1", sub_path, True)


ONE = {"seLinuxOptions": {"level": "s0:c1,c2", "type": "spc_t"}}
LABELS = {  # The pod's security context, its second container's, the access mode, and the label or the error.
    "the pod's level": (ONE, {}, "ReadWriteOncePod", "system_u:object_r:container_file_t:s0:c1,c2"),
    "a shared volume is relabelled": (ONE, {}, "ReadWriteOnce", ""),
    "the pod opts out": (ONE | {"seLinuxChangePolicy": "Recursive"}, {}, "ReadWriteOncePod", ""),
    "no level": ({"seLinuxOptions": {"type": "spc_t"}}, {}, "ReadWriteOncePod", ""),
    "two levels": (ONE, {"seLinuxOptions": {"level": "s0:c3"}}, "ReadWriteOncePod", VolumeError),
    "a level that is an option": ({"seLinuxOptions": {"level": 's0",suid'}}, {}, "ReadWriteOncePod", VolumeError),
}


@pytest.mark.parametrize("of_pod, of_second, mode, expected", LABELS.values(), ids=list(LABELS))
async def test_the_selinux_label_of_a_mount(tmp_path, of_pod, of_second, mode, expected):
    (contexts := tmp_path / "etc/selinux/targeted/contexts").mkdir(parents=True)
    (tmp_path / "etc/selinux/config").write_text("# SELINUXTYPE= can be mls\nSELINUXTYPE=targeted\n")
    (contexts / "lxc_contexts").write_text('ro_file="a:b:c:s0"\nfile = "system_u:object_r:container_file_t:s0"\n')
    uses = {"volumeMounts": [{"name": "v"}]}
    containers = [{"name": "a", **uses}, {"name": "b", "securityContext": of_second, **uses}]
    pod = make_pod(containers=containers, securityContext=of_pod)
    label = selinux.SELinux(True, root=tmp_path).mount_label(pod, Claim("c", "pv", {"accessModes": [mode]}, False), "v")
    if expected is VolumeError:
        with pytest.raises(VolumeError, match="SELinux label"):
            await label
    else:
        assert await label == expected


def test_a_label_from_the_mount_table_is_compared_by_its_categories():
    selinux.check_same_label("pv", selinux.label_in('rw,context="u:r:t:s0:c1.c3,c7",x'), "u:r:t:s0:c7,c3,c1,c2")
    assert (selinux.label_in("rw,context=u:r:t:s0,x"), selinux.label_in("rw,rootcontext=u:r:t:s0")) == ("u:r:t:s0", "")
    with pytest.raises(VolumeError, match="conflicting"):
        selinux.check_same_label("pv", "u:r:t:s0:c1,c3", "u:r:t:s0:c1.c3")
