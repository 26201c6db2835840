"""CSI against a driver that really mounts, over its sockets, with no agent and no containers."""

import asyncio
import contextlib
import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from podwright.aio import clock
from podwright.host import mounts
from podwright.host.plugin_registry import PluginRegistry
from podwright.model.errors import BlockedError
from podwright.rpc.direct import DirectChannel
from podwright.volumes import in_use
from podwright.volumes.csi import calls, drivers
from support import lab
from support.csi_driver import Ability, CsiDriver
from support.volumes import VolumeRig, loop_device, pod_with

NAME = "csi.lab.local"
UNIQUE = f"kubernetes.io/csi/{NAME}^h1"
ATTACHMENT = "csi-" + hashlib.sha256(f"h1{NAME}lab".encode()).hexdigest()
SHARED = f"plugins/kubernetes.io/csi/{NAME}/{hashlib.sha256(b'h1').hexdigest()}"


class Rig(VolumeRig):
    def __init__(self, top):
        super().__init__(top / "kubelet")
        self.driver = CsiDriver(top / "driver")
        self.objects.put("VolumeAttachment", ATTACHMENT, status={"attached": True, "attachmentMetadata": {"lun": "3"}})

    async def connect(self):
        await self.volumes.recover()
        await self.volumes.csi_drivers.add(NAME, DirectChannel(self.driver.handlers))

    def claim(self, source=None, **spec):
        return self.objects.claim("data", csi={"driver": NAME, "volumeHandle": "h1", **(source or {})}, **spec)

    def policy(self, **spec):
        self.objects.put("CSIDriver", NAME, spec=spec)

    def clean(self):
        files = [path for path in lab.find(self.layout.root, "plugins/kubernetes.io/**") if not path.is_dir()]
        return not (mounts.mounts_below(self.layout.root) or files or self.facts.volumes_in_use)


@pytest.fixture
async def rig():
    lab.env("LAB_NODE")
    with tempfile.TemporaryDirectory() as top:  # Short enough for a socket's path.
        rig = Rig(Path(top))
        await rig.connect()
        yield rig
        mounts.unmount_below(top)


@contextlib.asynccontextmanager
async def running(coroutine):
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])


async def test_a_registered_driver_stages_and_publishes_with_upstreams_paths_and_records(rig):
    rig.restart()
    rig.objects.secret("stage", {"user": b"a"}, "storage")
    rig.objects.secret("publish", {"user": b"b"}, "storage")
    references = {f"node{use.title()}SecretRef": {"name": use, "namespace": "storage"} for use in ("stage", "publish")}
    volume = rig.claim(
        {"fsType": "ext4", "volumeAttributes": {"speed": "high"}, **references}, mountOptions=["noatime"]
    )
    registry = PluginRegistry(rig.layout.root / "plugins_registry", {"CSIPlugin": rig.volumes.csi_drivers})
    async with running(registry.run()), running(rig.volumes.run()), rig.driver.registered(rig.layout.root):
        await rig.volumes.csi_drivers.wait_for(NAME)
        path = await rig.start(pod := pod_with(volume, securityContext={"fsGroup": 2000}))
        assert path == rig.layout.pod_dir(pod.uid) / "volumes/kubernetes.io~csi/pv-data/mount"
        assert rig.facts.volumes_in_use == {UNIQUE} and rig.driver.data("h1").stat().st_gid == 2000
        common = {
            "volume_id": "h1",
            "publish_context": {"lun": "3"},
            "staging_target_path": f"{rig.layout.root}/{SHARED}/globalmount",
            "volume_capability": {
                "mount": {"fs_type": "ext4", "mount_flags": ["noatime"]},
                "access_mode": {"mode": "SINGLE_NODE_WRITER"},
            },
            "volume_context": {"speed": "high"},
        }
        assert rig.driver.calls() == [
            {"method": "NodeStageVolume", "secrets": {"user": "a"}, **common},
            {"method": "NodePublishVolume", "secrets": {"user": "b"}, "target_path": str(path), **common},
        ]
        identity = {"driverName": NAME, "volumeHandle": "h1"}
        assert json.loads((rig.layout.root / SHARED / "vol_data.json").read_text()) == identity
        assert json.loads((path.parent / "vol_data.json").read_text()) == identity | {
            "attachmentID": ATTACHMENT,
            "nodeName": "lab",
            "specVolID": "pv-data",
            "volumeLifecycleMode": "Persistent",
        }
        (path / "file").write_text("12345")
        [usage] = await rig.volumes.usage(pod, wait_s=60)
        assert (usage.claim, usage.used_bytes, usage.capacity_bytes, usage.inodes_used) == ("data", 5, 10**6, 1)
        await rig.volumes.remove(pod.uid)
    assert rig.clean() and (rig.driver.data("h1") / "file").exists()


async def test_the_last_pod_unstages_even_when_pods_go_at_once_after_a_restart(rig):
    pods = [pod_with(rig.claim(), name) for name in "abc"]
    await asyncio.gather(*map(rig.start, pods))
    await rig.volumes.remove(pods[0].uid)
    assert "Unstage" not in rig.driver.history()
    rig.restart()
    await rig.connect()
    assert rig.facts.volumes_in_use == {UNIQUE}
    await asyncio.gather(*(rig.volumes.remove(pod.uid) for pod in pods[1:]))
    assert rig.driver.history()[-4:] == ["Unpublish"] * 3 + ["Unstage"] and rig.clean()


async def test_nothing_is_mounted_until_the_use_is_reported_and_the_volume_attached(rig, monkeypatch):
    monkeypatch.setattr(in_use, "_WAIT_S", 0)
    pod = pod_with(rig.claim())
    report = rig.facts.listeners.pop()
    with pytest.raises(BlockedError, match=r"WaitForAttach failed .* volumesInUse"):
        await rig.start(pod)
    report()
    rig.objects.put("VolumeAttachment", ATTACHMENT, status={"attachError": {"message": "no free slot"}})
    with pytest.raises(BlockedError, match=f"{NAME} has not attached the volume: no free slot"):
        await rig.start(pod)
    rig.objects.put("VolumeAttachment", ATTACHMENT, status={"attached": True})
    rig.facts.volumes_attached = frozenset()
    with pytest.raises(BlockedError, match="not in the Node's volumesAttached"):
        await rig.start(pod)
    await rig.volumes.remove(pod.uid)
    assert rig.driver.history() == [] and rig.clean()


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_volume_that_is_mounted_elsewhere_stays_staged_and_in_use_but_its_pod_goes(rig, restarts):
    await rig.start(pod := pod_with(rig.claim()))
    (elsewhere := rig.driver.state / "backup").mkdir()
    mounts.mount(rig.layout.root / SHARED / "globalmount", elsewhere, flags=mounts.MS_BIND)
    await rig.volumes.remove(pod.uid)
    assert os.listdir(rig.layout.pods) == [] and f'still mounted at "{elsewhere}"' in rig.events.seen[0][2]
    if restarts:
        rig.restart()
        await rig.connect()
    assert rig.facts.volumes_in_use == {UNIQUE} and "Unstage" not in rig.driver.history()
    mounts.unmount(elsewhere)
    async with running(rig.volumes.run()):
        await lab.eventually(rig.clean)
    assert rig.driver.history()[-1] == "Unstage"


async def test_the_staging_mount_under_another_name_of_the_root_is_no_other_mount(rig):
    rig.layout.root.mkdir()
    (twin := rig.driver.state / "twin").mkdir()
    mounts.make_shared(rig.layout.root)
    mounts.mount(rig.layout.root, twin, flags=mounts.MS_BIND)
    await rig.start(pod := pod_with(rig.claim()))
    assert mounts.mount_at(twin / SHARED / "globalmount")
    await rig.volumes.remove(pod.uid)
    assert rig.driver.history()[-1] == "Unstage"


async def test_two_volumes_of_one_share_do_not_keep_each_other_staged(rig):
    rig.policy(attachRequired=False)
    await rig.start(first := pod_with(rig.claim()))
    rig.driver.data("h2").symlink_to("h1")
    await rig.start(second := pod_with(rig.objects.claim("x", csi={"driver": NAME, "volumeHandle": "h2"}), "second"))
    for pod in (first, second):
        await rig.volumes.remove(pod.uid)
    async with running(rig.volumes.run()):
        await lab.eventually(rig.clean)


async def test_data_in_a_bare_target_or_staging_directory_is_kept_and_the_volume_released(rig):
    async def leave_the_directory(_):
        return drivers.UNPUBLISH.reply()

    rig.driver.handlers[drivers.UNPUBLISH] = leave_the_directory
    await rig.connect()
    points = [await rig.start(pod := pod_with(rig.claim())), rig.layout.root / SHARED / "globalmount"]
    for point in points:
        mounts.unmount(point)
        (point / "only-copy").write_text("kept")
    await rig.volumes.remove(pod.uid)
    files = {each for each in rig.layout.root.rglob("*") if each.is_file()}
    assert files == {point / "only-copy" for point in points} and not rig.facts.volumes_in_use
    assert rig.kept() == {f"{SHARED}/globalmount", "pods/uid-web/volumes/kubernetes.io~csi/pv-data"}


async def test_a_restart_needs_neither_driver_nor_api_server_but_a_reboot_mounts_again(rig, monkeypatch):
    path = await rig.start(pod := pod_with(rig.claim()))
    (path / "marker").touch()
    rig.restart()
    rig.objects.away = True
    assert await rig.start(pod) == path and rig.driver.history() == ["Stage", "Publish"]
    mounts.unmount_below(rig.layout.root)
    rig.restart()
    rig.objects.away = False
    monkeypatch.setattr(drivers, "REGISTRATION_WAIT_S", 0.01)
    with pytest.raises(BlockedError, match=f"{NAME} not found in the list of registered CSI drivers"):
        await rig.start(pod)
    await rig.connect()
    with rig.driver.fault("fail", "NodePublishVolume"), pytest.raises(BlockedError, match="on fire"):
        await rig.attach(pod)
    assert os.listdir(await rig.start(pod)) == ["marker"]


async def test_a_mount_that_went_before_a_renewal_is_still_missed(rig, monkeypatch):
    due = await rig.volumes.set_up(pod := pod_with(rig.claim()))
    (rig.driver.data("h1") / "marker").touch()
    mounts.unmount_below(rig.layout.root)
    monkeypatch.setattr(clock, "now", lambda: due)
    assert os.listdir(await rig.start(pod)) == ["marker"]


@pytest.mark.parametrize("method", ["NodeUnpublishVolume", "NodeUnstageVolume"])
async def test_a_failed_teardown_keeps_the_volume_in_use_until_one_succeeds(rig, method):
    ((await rig.start(pod := pod_with(rig.claim()))) / "marker").touch()
    with rig.driver.fault("fail", method), pytest.raises(BlockedError, match=f"{method} of CSI driver {NAME}"):
        await rig.volumes.remove(pod.uid)
    assert rig.facts.volumes_in_use == {UNIQUE}
    rig.restart()
    await rig.connect()
    await rig.volumes.remove(pod.uid)
    assert rig.clean() and os.listdir(rig.driver.data("h1")) == ["marker"]


async def test_a_hung_driver_is_named_holds_no_other_pod_and_a_cancelled_call_is_undone(rig, monkeypatch):
    monkeypatch.setattr(calls, "SLOW_CALL_S", 0.2)
    with rig.driver.fault("hang", "NodePublishVolume"):
        async with running(rig.start(pod := pod_with(rig.claim()))) as stuck:
            await lab.eventually(lambda: f"{NAME} has not answered NodePublishVolume" in str(rig.events.seen))
            await rig.start(pod_with({"emptyDir": {}}, "other"))
            assert not stuck.done()
        await rig.volumes.remove(pod.uid)
    assert rig.driver.history() == ["Stage", "Publish", "Unpublish", "Unstage"] and rig.clean()


async def test_hung_stats_leave_the_caller_with_the_last_sample(rig):
    await rig.start(pod := pod_with(rig.claim()))
    [sample] = await rig.volumes.usage(pod, wait_s=60)
    with rig.driver.fault("hang", "NodeGetVolumeStats"):
        for _ in range(3):
            assert await rig.volumes.usage(pod, max_age_s=0, wait_s=0.05) == [sample]
        assert len(rig.driver.calls("NodeGetVolumeStats")) == 2
        await rig.volumes.remove(pod.uid)


async def test_a_volume_that_was_left_staged_with_no_pod_is_unstaged(rig):
    path = await rig.start(pod_with(rig.claim()))
    mounts.unmount(path)
    shutil.rmtree(rig.layout.pods)
    rig.restart()
    await rig.connect()
    assert rig.facts.volumes_in_use == {UNIQUE}
    async with running(rig.volumes.run()):
        await lab.eventually(rig.clean)
    assert rig.driver.history()[-1] == "Unstage"


async def test_an_inline_volume_needs_the_drivers_consent_and_gets_pod_facts_and_fresh_tokens(rig, monkeypatch):
    rig.objects.secret("s", {"key": b"mine"})
    rig.objects.secret("s", {"key": b"theirs"}, "other")
    source = {"driver": NAME, "nodePublishSecretRef": {"name": "s", "namespace": "other"}}
    pod = pod_with({"csi": source}, serviceAccountName="robot")
    with pytest.raises(BlockedError, match='volume mode "Ephemeral" not supported'):
        await rig.start(pod)
    tokens = [{"audience": "vault"}]
    rig.policy(volumeLifecycleModes=["Ephemeral"], podInfoOnMount=True, tokenRequests=tokens, requiresRepublish=True)
    due = await rig.volumes.set_up(pod)
    await rig.volumes.set_up(pod)
    [call] = rig.driver.calls()
    assert call["volume_id"] == "csi-" + hashlib.sha256(b"uid-webv").hexdigest()
    assert call["secrets"] == {"key": "mine"} and "staging_target_path" not in call
    context = {key.removeprefix("csi.storage.k8s.io/"): value for key, value in call["volume_context"].items()}
    assert json.loads(context.pop("serviceAccount.tokens"))["vault"]["token"] == "token-1-for-vault"
    assert context == {
        "pod.name": "web",
        "pod.namespace": "default",
        "pod.uid": "uid-web",
        "serviceAccount.name": "robot",
        "ephemeral": "true",
    }
    rig.objects.tokens += 1
    monkeypatch.setattr(clock, "now", lambda: due)
    with rig.driver.fault("fail", "NodePublishVolume"):
        assert await rig.volumes.set_up(pod) > due
    assert "token-2" in str(rig.driver.calls()[-1]) and rig.events.reasons() == ["FailedMount"]
    await rig.volumes.remove(pod.uid)
    assert rig.driver.history() == ["Publish", "Publish", "Unpublish"] and rig.clean()


GROUPS = {
    "File always applies": ({"fsGroupPolicy": "File"}, "", "ReadWriteMany", 2000),
    "None never does": ({"fsGroupPolicy": "None"}, "ext4", "ReadWriteOnce", 0),
    "the default needs a filesystem type": ({}, "", "ReadWriteOnce", 0),
    "the default needs a single node": ({}, "ext4", "ReadWriteMany", 0),
}


@pytest.mark.parametrize("policy, fs_type, access, gid", GROUPS.values(), ids=list(GROUPS))
async def test_fs_group_policy(rig, policy, fs_type, access, gid):
    rig.policy(attachRequired=False, **policy)
    volume = rig.claim({"fsType": fs_type}, accessModes=[access])
    assert (await rig.start(pod_with(volume, securityContext={"fsGroup": 2000}))).stat().st_gid == gid
    assert not rig.facts.volumes_in_use


async def test_a_driver_may_skip_staging_and_apply_the_group_itself(rig):
    rig.driver.abilities = (Ability.VOLUME_MOUNT_GROUP, Ability.SINGLE_NODE_MULTI_WRITER)
    await rig.connect()
    path = await rig.start(pod := pod_with(rig.claim({"fsType": "ext4"}), securityContext={"fsGroup": 2000}))
    assert path.stat().st_gid == 0 and await rig.volumes.usage(pod) == []
    assert rig.driver.calls()[0]["volume_capability"] == {
        "mount": {"fs_type": "ext4", "volume_mount_group": "2000"},
        "access_mode": {"mode": "SINGLE_NODE_MULTI_WRITER"},
    }
    await rig.volumes.remove(pod.uid)
    assert rig.driver.history() == ["Publish", "Unpublish"] and rig.clean()


async def test_a_block_volume_is_published_for_each_pod(rig, tmp_path):
    with loop_device(tmp_path) as device:
        volume = rig.claim({"volumeAttributes": {"device": device}}, volumeMode="Block")
        pods = [pod_with(volume, name, block=True) for name in "ab"]
        for pod in pods:
            await rig.volumes.set_up(pod)
            link = (await rig.attach(pod)).devices[0].host_path
            assert os.readlink(link).endswith(f"/csi/volumeDevices/publish/pv-data/{pod.uid}")
            assert os.stat(link).st_rdev == os.stat(device).st_rdev
        source = {"driver": NAME, "volumeHandle": "h2", "volumeAttributes": {"device": device}}
        rig.policy(attachRequired=False)
        unlucky = rig.objects.claim("x", csi=source, volumeMode="Block")
        rig.objects.stored["PersistentVolume", "", "publish"] = rig.objects.stored["PersistentVolume", "", "pv-x"]
        rig.objects.stored["PersistentVolumeClaim", "default", "x"]["spec"]["volumeName"] = "publish"
        await rig.volumes.set_up(pod_with(unlucky, block=True))
        await rig.volumes.remove("uid-web")
        assert os.stat(link).st_rdev == os.stat(device).st_rdev, "a volume's name took others with it"
        rig.restart()
        await rig.connect()
        for pod in pods:
            await rig.volumes.remove(pod.uid)
        assert rig.driver.history()[-3:] == ["Unpublish", "Unpublish", "Unstage"] and rig.clean()
