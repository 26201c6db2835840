"""The volumes that need no mount, on a real directory."""

import asyncio
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from podwright.aio import clock
from podwright.model.errors import BlockedError
from podwright.volumes import projected
from podwright.volumes.claims import ClaimRecords
from podwright.wire import cri_pb2 as pb
from support.fakes import make_pod
from support.volumes import VolumeRig, mode, pod_with

CONFIG = {"configMap": {"name": "c"}}
FIXTURES = Path(__file__).parents[2] / "fixtures" / "formats"


@pytest.fixture
def rig(tmp_path):
    rig = VolumeRig(tmp_path / "kubelet")
    rig.objects.config_map("c", {"a": "1", "b": "2"})
    return rig


def snapshot(top):
    return {path: (path.lstat().st_ino, path.lstat().st_ctime_ns) for path in (top, *top.rglob("*"))}


async def test_directories_have_the_go_kubelets_names_and_modes_under_any_umask(rig):
    before = os.umask(0o077)
    try:
        path = await rig.start(pod_with({"emptyDir": {}}))
    finally:
        os.umask(before)
    pod_dir = rig.layout.pod_dir("uid-web")
    assert path == pod_dir / "volumes/kubernetes.io~empty-dir/v"
    assert {str(each.relative_to(pod_dir)): mode(each) for each in (pod_dir, *pod_dir.rglob("*"))} == {
        ".": 0o750,
        "volumes": 0o750,
        "volumes/kubernetes.io~empty-dir": 0o755,
        "volumes/kubernetes.io~empty-dir/v": 0o777,
        "plugins": 0o750,
        "plugins/kubernetes.io~empty-dir": 0o750,
        "plugins/kubernetes.io~empty-dir/v": 0o750,
        "plugins/kubernetes.io~empty-dir/v/ready": 0o644,
    }


async def test_a_restart_keeps_the_mode_that_the_pod_gave_its_empty_dir(rig):
    path = await rig.start(pod := pod_with({"emptyDir": {}}))
    path.chmod(0o700)
    rig.restart()
    assert mode(await rig.start(pod)) == 0o700


async def test_an_edit_swaps_all_files_at_once_and_leaves_no_old_ones(rig):
    path = await rig.start(pod := pod_with(CONFIG))
    first = os.readlink(path / "..data")
    assert re.fullmatch(r"\.\.\d{4}(_\d\d){5}\.\d+", first)
    assert os.readlink(path / "a") == "..data/a"
    rig.objects.config_map("c", {"b": "20", "c": "30"})
    await rig.volumes.set_up(pod)
    second = os.readlink(path / "..data")
    assert second != first
    assert set(os.listdir(path)) == {"..data", second, "b", "c"}
    assert [(path / key).read_text() for key in "bc"] == ["20", "30"]


async def test_an_unchanged_call_writes_nothing_even_after_a_restart(rig):
    await rig.start(pod := pod_with(CONFIG))
    before = snapshot(rig.layout.root)
    assert await rig.volumes.set_up(pod) is None
    rig.restart()
    await rig.volumes.set_up(pod)
    assert snapshot(rig.layout.root) == before


async def test_what_a_crash_left_is_repaired(rig):
    path = await rig.start(pod := pod_with(CONFIG))
    (path / "..data/a").write_text("")
    (path / "b").unlink()
    (path / "..2020_01_01_00_00_00.1").mkdir()
    (path / "..data_tmp").symlink_to("..2020_01_01_00_00_00.1")
    (path / "old").symlink_to("..data/old")
    rig.restart()
    await rig.volumes.set_up(pod)
    assert set(os.listdir(path)) == {"..data", os.readlink(path / "..data"), "a", "b"}
    assert (path / "a").read_text() == "1"


async def test_a_populated_volume_outlasts_the_api_server(rig):
    path = await rig.start(pod := pod_with(CONFIG))
    rig.objects.away = True
    rig.restart()
    assert await rig.volumes.set_up(pod) == pytest.approx(clock.now() + 10, abs=5)
    assert (await rig.attach(pod)).mounts[0].readonly
    assert (path / "a").read_text() == "1"
    with pytest.raises(BlockedError, match="the API server is away"):
        await rig.volumes.set_up(pod_with(CONFIG, "newcomer"))
    rig.objects.away = False
    rig.objects.config_map("c", {"a": "back"})
    assert await rig.volumes.set_up(pod) is None
    assert (path / "a").read_text() == "back"


async def test_a_populated_volume_does_not_wait_for_a_frozen_api_server(rig, monkeypatch):
    await rig.start(pod := pod_with(CONFIG))
    monkeypatch.setattr(projected, "_FIRST_READ_TIMEOUT_S", 0.01)
    rig.objects.get = lambda *_: asyncio.Event().wait()
    rig.restart()
    assert await rig.volumes.set_up(pod) is not None


@pytest.mark.parametrize("data, complaint", [(None, "not found"), ({"../../x": "evil"}, "invalid path")])
async def test_a_bad_edit_keeps_the_last_good_files_and_is_reported(rig, data, complaint):
    path = await rig.start(pod := pod_with(CONFIG))
    before = snapshot(rig.layout.root)
    rig.objects.config_map("c", data) if data else rig.objects.stored.clear()
    await rig.volumes.set_up(pod)
    assert snapshot(rig.layout.root) == before and (path / "a").read_text() == "1"
    [(_, reason, message)] = rig.events.seen
    assert reason == "FailedMount" and complaint in message


async def test_a_failed_update_is_tried_again_soon_with_back_off_and_few_events(rig):
    path = await rig.start(pod := pod_with(CONFIG))

    async def pauses(count):
        return [round(await rig.volumes.set_up(pod) - clock.now()) for _ in range(count)]

    rig.objects.stored.clear()
    assert await pauses(7) == [1, 2, 4, 8, 10, 10, 10]
    assert rig.events.reasons() == ["FailedMount"] * 2
    rig.objects.config_map("c", {"a": "back"})
    assert await rig.volumes.set_up(pod) is None and (path / "a").read_text() == "back"
    rig.objects.stored.clear()
    assert await pauses(1) == [1]


async def test_one_blocked_volume_holds_back_no_other_and_an_unused_one_blocks_nothing(rig):
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in ("bad", "good")]
    volumes = [{"name": "unused", "nfs": {}}, {"name": "bad", "configMap": {"name": "x"}}, {"name": "good", **CONFIG}]
    pod = make_pod(containers=[{"name": "app", "volumeMounts": mounts}], volumes=volumes)
    with pytest.raises(BlockedError) as caught:
        await rig.volumes.set_up(pod)
    assert caught.value.reason == "FailedMount"
    assert caught.value.message == 'MountVolume.SetUp failed for volume "bad" : configmap "x" not found'
    assert "Create the ConfigMap" in caught.value.remedy
    assert (rig.layout.volume_dir(pod.uid, "kubernetes.io/configmap", "good") / "a").read_text() == "1"


async def test_a_mount_inside_a_read_only_volume_gets_its_directory(rig):
    paths = {"v": "/etc/app/", "inner": "/etc/app/x/y", "deeper": "/etc/app/x/y/z", "beside": "/etc/apple"}
    mounts = [{"name": name, "mountPath": path} for name, path in paths.items()]
    volumes = [{"name": "v", **CONFIG}, *({"name": name} for name in list(paths)[1:])]
    path = await rig.start(pod := make_pod(containers=[{"name": "app", "volumeMounts": mounts}], volumes=volumes))
    rig.objects.config_map("c", {})
    await rig.volumes.set_up(pod)
    assert sorted(str(each.relative_to(path)) for each in path.rglob("[!.]*")) == ["x", "x/y"]


BLOCKED = {
    "does not support volumes of type rbd": {"rbd": {"image": "disk"}},
    'unknown storage medium "Tape"': {"emptyDir": {"medium": "Tape"}},
    "requests huge pages": {"emptyDir": {"medium": "HugePages-1Gi"}},
    "is not a quantity": {"emptyDir": {"medium": "Memory", "sizeLimit": "1,size=9"}},
    "must not be empty or contain '..'": {"hostPath": {"path": "/tmp/../etc"}},
    'unknown hostPath type "Folder"': {"hostPath": {"path": "/tmp", "type": "Folder"}},
    "PVC default/none: it does not exist": {"persistentVolumeClaim": {"claimName": "none"}},
}


@pytest.mark.parametrize("message", BLOCKED)
async def test_a_volume_that_cannot_be_made_says_why(rig, message):
    with pytest.raises(BlockedError, match=message):
        await rig.volumes.set_up(pod_with(BLOCKED[message]))


async def test_no_name_leads_out_of_the_pods_directory(rig):
    (keep := rig.layout.root / "keep").mkdir(parents=True)
    mounts = [{"name": "../../../x", "mountPath": "/v"}]
    pod = make_pod(containers=[{"name": "app", "volumeMounts": mounts}], volumes=[{"name": "../../../x"}])
    for attempt in (rig.volumes.set_up(pod), *map(rig.volumes.remove, ("..", "", "../keep"))):
        with pytest.raises(BlockedError, match="cannot be the name of a directory"):
            await attempt
    assert keep.exists() and os.listdir(rig.layout.pods) == [pod.uid]


# By path in the pod's directory: the part of it that is reported as kept, or None if it goes with the pod.
REMOVALS = {
    "volumes/kubernetes.io~empty-dir/v/deep/file": None,
    "volumes/kubernetes.io~secret/s/..data/key": None,
    "volumes/kubernetes.io~git-repo/source/file": None,
    "volumes/kubernetes.io~csi/pv/vol_data.json": None,
    "volumes/kubernetes.io~csi/pv/.vol_data.json.x1.tmp": None,
    "plugins/kubernetes.io~empty-dir/v/ready": None,
    "containers/app/0a1b2c3d": None,
    "etc-hosts": None,
    "userns": None,
    "podwright-status.json.bad": None,
    ".podwright-status.json.x1.tmp": None,
    "volumes/kubernetes.io~local-volume/pv/db/file": "volumes/kubernetes.io~local-volume/pv",
    "volumes/kubernetes.io~csi/pv/mount/file": "volumes/kubernetes.io~csi/pv",
    "volumes/kubernetes.io~csi/pv/beside-the-mount": "volumes/kubernetes.io~csi/pv",
    "volumes/kubernetes.io~nfs/share/file": "volumes/kubernetes.io~nfs/share",
    "volumes/example.com~flex/disk/file": "volumes/example.com~flex/disk",
    "volumes/stray": "volumes/stray",
    "volumeDevices/kubernetes.io~iscsi/pv": "volumeDevices/kubernetes.io~iscsi/pv",
    "volume-subpaths/pv/app/0/file": "volume-subpaths/pv/app/0",
    "volume-subpaths/pv/app/1": "volume-subpaths/pv/app/1",
    "plugins/example.com~flex/disk/state": "plugins/example.com~flex/disk",
    "backup/dump.sql": "backup",
}


@pytest.mark.parametrize("path, kept", REMOVALS.items())
async def test_removal_deletes_only_what_a_kubelet_wrote(rig, path, kept):
    await rig.start(pod := pod_with(CONFIG))
    file = rig.layout.pod_dir(pod.uid) / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("the only copy")
    await rig.volumes.remove(pod.uid)
    if kept:
        assert [each for each in rig.layout.pods.rglob("*") if not each.is_dir()] == [file]
        assert rig.kept() == {f"pods/{pod.uid}/{kept}"}
        shutil.rmtree(file.parent)
        await rig.volumes.remove(pod.uid)
    else:
        assert rig.events.seen == []
    assert os.listdir(rig.layout.pods) == []


async def test_a_finished_pod_is_told_of_kept_data_even_if_that_is_only_directories(rig):
    await rig.start(pod := pod_with(CONFIG))
    (directory := rig.layout.volume_dir(pod.uid, "kubernetes.io/nfs", "share") / "2025/01").mkdir(parents=True)
    await rig.volumes.tear_down(pod.uid)
    assert directory.is_dir() and [each[:2] for each in rig.events.seen] == [("web", "VolumeDataKept")]


HOST_PATHS = [
    *[
        ("dir", kind, kind.startswith("Directory"))
        for kind in ("Directory", "DirectoryOrCreate", "File", "FileOrCreate")
    ],
    *[("file", kind, kind == "File") for kind in ("File", "Socket", "DirectoryOrCreate")],
    *[("/dev/null", kind, kind == "CharDevice") for kind in ("CharDevice", "BlockDevice")],
    *[("missing", kind, not kind) for kind in ("", "Directory", "File")],
    ("socket", "Socket", True),
    ("link", "Directory", True),
    ("missing/file", "FileOrCreate", False),
]


@pytest.mark.parametrize("name, kind, accepted", HOST_PATHS)
async def test_host_path_types(rig, tmp_path, monkeypatch, name, kind, accepted):
    monkeypatch.chdir(tmp_path)
    Path("dir").mkdir()
    Path("file").touch()
    Path("link").symlink_to("dir")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    pod = pod_with({"hostPath": {"path": str(tmp_path / name), "type": kind}})
    if accepted:
        assert await rig.start(pod) == tmp_path / name
    else:
        with pytest.raises(BlockedError, match=name):
            await rig.start(pod)
    assert not Path("missing").exists()


@pytest.mark.parametrize(
    "name, kind, expected", [("a/b", "DirectoryOrCreate", 0o40755), ("f", "FileOrCreate", 0o100644)]
)
async def test_a_created_host_path_outlives_the_pod(rig, tmp_path, name, kind, expected):
    await rig.start(pod := pod_with({"hostPath": {"path": str(tmp_path / name), "type": kind}}))
    await rig.volumes.remove(pod.uid)
    assert (tmp_path / name).stat().st_mode == expected


async def test_propagation_and_read_only_reach_the_runtime(rig):
    asked = {"mountPath": "relative", "readOnly": True, "mountPropagation": "HostToContainer"}
    await rig.start(pod := pod_with({"hostPath": {"path": "/tmp"}}, mount=asked))
    assert list((await rig.attach(pod)).mounts) == [
        pb.Mount(
            container_path="/relative", host_path="/tmp", readonly=True, propagation=pb.PROPAGATION_HOST_TO_CONTAINER
        )
    ]


@pytest.mark.parametrize(
    "asked, runtime_class, expected",
    [
        ("Enabled", "new", True),
        ("IfPossible", "new", True),
        ("IfPossible", None, False),
        ("Disabled", "new", False),
        ("Enabled", None, None),
    ],
)
async def test_recursive_read_only_follows_the_runtime_handler(rig, asked, runtime_class, expected):
    rig.objects.put("RuntimeClass", "new", handler="crun")
    rig.facts.runtime_status.runtime_handlers.add(name="crun").features.recursive_read_only_mounts = True
    pod = pod_with({}, mount={"readOnly": True, "recursiveReadOnly": asked}, runtimeClassName=runtime_class)
    await rig.volumes.set_up(pod)
    if expected is None:
        with pytest.raises(BlockedError, match="not supported by the runtime"):
            await rig.attach(pod)
    else:
        assert (await rig.attach(pod)).mounts[0].recursive_read_only == expected
    assert rig.volumes.mount_statuses(pod, pod.containers[0]) == [
        {"name": "v", "mountPath": "/v", "readOnly": True, "recursiveReadOnly": "Enabled" if expected else "Disabled"}
    ]


BAD_SUB_PATHS = [
    ({"subPath": "/etc"}, "must be a relative path"),
    ({"subPath": "a/../.."}, "must be a relative path"),
    ({"subPathExpr": "$(UP)/x"}, "must be a relative path"),
    ({"subPathExpr": "$(EMPTY)/$(UNSET)/$$(ESCAPED)"}, "missing value for EMPTY, UNSET$"),
]


@pytest.mark.parametrize("mount, message", BAD_SUB_PATHS)
async def test_a_bad_sub_path_is_a_container_config_error(rig, mount, message):
    with pytest.raises(BlockedError, match=message) as caught:
        await rig.start(pod_with({}, mount=mount), {"UP": "..", "EMPTY": ""})
    assert caught.value.reason == "CreateContainerConfigError"


async def test_usage_is_measured_on_request_and_kept_briefly(rig):
    path = await rig.start(pod := pod_with({"emptyDir": {}}))
    (path / "big").write_bytes(b"x" * 1024**2)
    os.link(path / "big", path / "same")
    [first] = await rig.volumes.usage(pod, wait_s=60)
    assert (first.name, first.inodes_used, first.ephemeral) == ("v", 2, True)
    assert 1024**2 <= first.used_bytes < 1.1 * 1024**2 and first.capacity_bytes > first.used_bytes
    for number in range(2500):  # Enough to be counted, and later removed, by a subprocess.
        (path / str(number)).touch()
    assert await rig.volumes.usage(pod, max_age_s=600) == [first]
    [second] = await rig.volumes.usage(pod, max_age_s=0, wait_s=60)
    assert second.inodes_used == 2502
    await rig.volumes.remove(pod.uid)
    assert os.listdir(rig.layout.pods) == [] and await rig.volumes.usage(pod) == []


CLAIM_FAULTS = {
    "PVC is not bound": lambda claim, _: claim["status"].update(phase="Pending"),
    "PVC is being deleted": lambda claim, _: claim["metadata"].update(deletionTimestamp="now"),
    "bound to another claim": lambda _, spec: spec.update(claimRef={"uid": "other"}),
    "volumeMode Block, but is specified in volumeMounts": lambda _, spec: spec.update(volumeMode="Block"),
    "PersistentVolumes of type rbd": lambda _, spec: spec.update(rbd=spec.pop("hostPath")),
    'NodeAffinity check failed for volume "pv-data"': lambda _, spec: spec.update(
        nodeAffinity={"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "k", "operator": "Exists"}]}]}}
    ),
}


@pytest.mark.parametrize("message", CLAIM_FAULTS)
async def test_a_claim_that_cannot_be_used_says_why(rig, message):
    source = rig.objects.claim("data", hostPath={"path": "/tmp"})
    stored = rig.objects.stored
    CLAIM_FAULTS[message](
        stored["PersistentVolumeClaim", "default", "data"], stored["PersistentVolume", "", "pv-data"]["spec"]
    )
    with pytest.raises(BlockedError, match=message):
        await rig.volumes.set_up(pod_with(source))


async def test_an_ephemeral_volume_uses_only_the_claim_made_for_its_pod(rig):
    rig.objects.claim("web-v", hostPath={"path": "/tmp"})
    pod = pod_with({"ephemeral": {"volumeClaimTemplate": {}}})
    with pytest.raises(BlockedError, match="not created for pod default/web"):
        await rig.start(pod)
    claim = rig.objects.stored["PersistentVolumeClaim", "default", "web-v"]
    claim["metadata"]["ownerReferences"] = [{"uid": pod.uid, "controller": True}]
    assert await rig.start(pod) == Path("/tmp")


async def test_a_stored_claim_of_version_1_serves_while_the_api_server_is_away(rig):
    (rig.layout.state / "claims").mkdir(parents=True)
    shutil.copy(FIXTURES / "claims-v1.json", rig.layout.state / "claims/uid-web.json")
    rig.objects.away = True
    pod = pod_with({"persistentVolumeClaim": {"claimName": "data"}})
    assert await rig.start(pod) == Path("/srv/data")
    assert (await rig.attach(pod)).mounts[0].readonly
    await rig.volumes.remove(pod.uid)
    assert os.listdir(rig.layout.state / "claims") == []


@pytest.mark.parametrize("damage", ["", "[]", '{"version": 1}', '{"version": 1, "volumes": {"v": 3}}'])
async def test_a_damaged_claim_record_is_rebuilt_and_an_orphaned_one_dropped(rig, damage):
    (records := rig.layout.state / "claims").mkdir(parents=True)
    (records / "uid-web.json").write_text(damage)
    await rig.start(pod_with(rig.objects.claim("data", hostPath={"path": "/tmp"})))
    (records / "uid-gone.json").write_text(damage)
    await rig.volumes.recover()
    assert os.listdir(records) == ["uid-web.json"]
    assert ClaimRecords(rig.layout).read("uid-web")["v"].volume == "pv-data"


async def test_bind_mount_options_go_only_to_a_runtime_that_reports_them(rig):
    pod = pod_with({"emptyDir": {}}, mount={"bindMountOptions": ["noexec", "nodev"]})
    with pytest.raises(BlockedError, match="the runtime does not support bindMountOptions"):
        await rig.start(pod)
    rig.facts.runtime_status.features.mount_options = True
    assert (await rig.attach(pod)).mounts[0].mount_options == ["noexec", "nodev"]
