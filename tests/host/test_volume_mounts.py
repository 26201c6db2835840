"""Volumes on real mounts, with no agent and no containers."""

import contextlib
import errno
import os
import re
import shutil
from pathlib import Path

import pytest

from podwright.aio import clock
from podwright.host import mounts
from podwright.host.trees import give_to_group, measure_tree, remove_tree
from podwright.model.errors import BlockedError
from podwright.volumes import mounter
from support import lab
from support.fakes import make_pod
from support.volumes import VolumeRig, loop_device, mode, pod_with


@pytest.fixture
def rig(tmp_path):
    lab.env("LAB_NODE")
    (tmp_path / "real root").mkdir()  # The mount table escapes the space, and knows nothing of the link.
    (tmp_path / "kubelet").symlink_to("real root")
    yield VolumeRig(tmp_path / "kubelet")
    mounts.unmount_below(tmp_path)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source/empty").mkdir(parents=True)
    (tmp_path / "source/marker").write_text("kept")
    return tmp_path / "source"


def untouched(source):
    return sorted(os.listdir(source)) == ["empty", "marker"] and (source / "marker").read_text() == "kept"


async def removed_without_trace(rig, *pods):
    for pod in pods:
        await rig.volumes.remove(pod.uid)
    return not mounts.mounts_below(rig.layout.root.resolve()) and not os.listdir(rig.layout.pods)


def reboot(rig):
    mounts.unmount_below(rig.layout.root.resolve())
    rig.restart()


@pytest.mark.parametrize(
    "size_limit, pod_limit, expected_mib", [("2Mi", "8Mi", 2), ("16Mi", "8Mi", 8), (None, None, 1024)]
)
async def test_a_memory_volume_is_as_large_as_the_least_limit(rig, size_limit, pod_limit, expected_mib):
    limits = {"resources": {"limits": {"memory": pod_limit}}} if pod_limit else {}
    path = await rig.start(
        pod := pod_with({"emptyDir": {"medium": "Memory", "sizeLimit": size_limit}}, container=limits)
    )
    (path / "file").write_bytes(b"x" * 1024**2)
    rig.restart()
    await rig.start(pod)
    [usage] = await rig.volumes.usage(pod, wait_s=60)
    assert (usage.capacity_bytes, usage.used_bytes, usage.ephemeral) == (expected_mib * 1024**2, 1024**2, False)
    assert [mount.fs_type for mount in mounts.mounts_below(path)] == ["tmpfs"]
    assert await removed_without_trace(rig, pod)


async def test_huge_pages_are_mounted_with_the_requested_size(rig):
    requests = {"resources": {"requests": {"hugepages-2Mi": "2Mi"}}}
    path = await rig.start(pod := pod_with({"emptyDir": {"medium": "HugePages"}}, container=requests))
    assert mounts.mount_at(path).fs_type == "hugetlbfs" and "pagesize=2M" in mounts.mount_at(path).options
    assert await removed_without_trace(rig, pod)


async def test_a_secret_is_only_ever_in_memory_and_returns_after_a_reboot(rig):
    rig.objects.secret("s", {"key": b"hush"})
    pod = pod_with({"secret": {"secretName": "s", "defaultMode": 0o400}}, securityContext={"fsGroup": 2000})
    path = await rig.start(pod)
    reboot(rig)
    assert os.listdir(path) == []
    rig.objects.away = True
    with pytest.raises(BlockedError):
        await rig.start(pod)
    rig.objects.away = False
    await rig.start(pod)
    assert mounts.mount_at(path).fs_type == "tmpfs" and (path / "key").read_bytes() == b"hush"
    described = [(mode(each), each.stat().st_gid) for each in (path, path / "..data", path / "key")]
    assert described == [(0o3777, 2000), (0o2755, 2000), (0o440, 2000)]
    assert await removed_without_trace(rig, pod)


async def test_a_mount_point_inside_a_config_map_gets_the_fs_group_too(rig):
    rig.objects.config_map("c", {})
    uses = {"volumeMounts": [{"name": "v", "mountPath": path} for path in ("/v", "/v/inner")]}
    path = await rig.start(pod_with({"configMap": {"name": "c"}}, container=uses, securityContext={"fsGroup": 2000}))
    assert (mode(path / "inner"), (path / "inner").stat().st_gid) == (0o2755, 2000)


async def test_a_token_belongs_to_the_pods_user_and_is_renewed(rig):
    token = {"serviceAccountToken": {"path": "token", "expirationSeconds": 1000}}
    path = await rig.start(pod := pod_with({"projected": {"sources": [token]}}, securityContext={"runAsUser": 7}))
    rig.objects.tokens += 1
    assert await rig.volumes.set_up(pod) == pytest.approx(clock.now() + 800, abs=60)
    file = path / "token"
    assert (file.read_text(), mode(file), file.stat().st_uid) == ("token-2-for-None", 0o600, 7)


async def test_a_sub_path_is_pinned_to_what_it_named_and_checked_again_at_each_start(rig, source):
    pod = pod_with({"emptyDir": {}}, mount={"subPathExpr": "logs/$(NAME)"})
    bound = await rig.start(pod, {"NAME": "web"})
    assert bound == rig.layout.pod_dir(pod.uid) / "volume-subpaths/v/app/0"
    inside = rig.layout.volume_dir(pod.uid, "kubernetes.io/empty-dir", "v") / "logs"
    (inside / "web/mine").touch()
    await rig.attach(pod, {"NAME": "web"})
    assert len(mounts.mounts_below(bound)) == 1
    (inside / "web").rename(inside / "moved")
    (inside / "web").symlink_to(source)
    assert os.listdir(bound) == ["mine"]
    with pytest.raises(BlockedError, match=r"failed to prepare subPath .* leads outside the volume"):
        await rig.attach(pod, {"NAME": "web"})
    (inside / "web").unlink()
    (inside / "web").write_text("now a file")
    await rig.attach(pod, {"NAME": "web"})
    assert bound.read_text() == "now a file"
    assert await removed_without_trace(rig, pod) and untouched(source)


async def test_a_sub_path_of_a_config_map_changes_only_with_a_new_container(rig):
    rig.objects.config_map("c", {"key": "old"})
    bound = await rig.start(pod := pod_with({"configMap": {"name": "c"}}, mount={"subPath": "key"}))
    rig.objects.config_map("c", {"key": "new"})
    await rig.volumes.set_up(pod)
    assert bound.read_text() == "old"
    await rig.attach(pod)
    assert bound.read_text() == "new"
    assert await removed_without_trace(rig, pod)


async def test_a_sub_path_of_a_host_path_stays_inside_and_its_data_outlives_the_pod(rig, source):
    volume = {"hostPath": {"path": str(source.parent)}}
    assert untouched(await rig.start(pod := pod_with(volume, mount={"subPath": "source"})))
    (source.parent / "out").symlink_to("..")
    with pytest.raises(BlockedError, match="leads outside the volume"):
        await rig.start(other := pod_with(volume, "other", mount={"subPath": "out"}))
    assert await removed_without_trace(rig, pod, other) and untouched(source)


ORPHANED = {  # Whether the files under a mount at that place are the node's.
    "volumes/kubernetes.io~empty-dir": True,
    "volumes/kubernetes.io~empty-dir/v": True,
    "volumes/kubernetes.io~empty-dir/v/deep/er": True,
    "containers/odd\nname": True,
    "volumes/kubernetes.io~nfs/v": False,
    "volumes/kubernetes.io~csi/pv": False,
    "volumes/kubernetes.io~csi/pv/mount": False,
    "volumes/kubernetes.io~local-volume/pv": False,
    "volume-subpaths/v/app/0": False,
    "volumes": False,
    ".": False,
}


@pytest.mark.parametrize("where, own", ORPHANED.items())
async def test_an_orphans_foreign_mount_is_unmounted_and_its_source_untouched(rig, source, where, own):
    (target := rig.layout.pod_dir("orphan") / where).mkdir(parents=True)
    (target / "hidden").write_text("written before the mount")
    for _ in range(2):
        mounts.mount(source, target, flags=mounts.MS_BIND)
    await rig.volumes.remove("orphan")
    assert untouched(source) and (target / "hidden").exists() != own
    (target / "hidden").unlink(missing_ok=True)
    assert await removed_without_trace(rig, make_pod(uid="orphan"))


async def test_data_in_a_bare_mount_point_is_kept_and_holds_back_neither_the_device_nor_the_next_pod(rig, tmp_path):
    with loop_device(tmp_path) as device:
        volume = rig.objects.claim("disk", local={"path": device}, accessModes=["ReadWriteOncePod"])
        path = await rig.start(first := pod_with(volume))
        mounts.unmount(path)
        (path / "only-copy").write_text("kept")
        await rig.volumes.remove(first.uid)
        await rig.start(second := pod_with(volume, "second"))
        await rig.volumes.remove(second.uid)
        assert (path / "only-copy").read_text() == "kept" and not mounts.mounts_below(rig.layout.root.resolve())
        assert rig.kept() == {"pods/uid-web/volumes/kubernetes.io~local-volume/pv-disk"}


async def test_a_file_written_where_a_sub_path_was_bound_outlasts_a_restart_and_the_pod(rig, source):
    bound = await rig.start(pod := pod_with({"hostPath": {"path": str(source)}}, mount={"subPath": "marker"}))
    mounts.unmount(bound)
    bound.write_text("the only copy")
    assert (await rig.start(pod)).read_text() == "kept"
    await rig.volumes.remove(pod.uid)
    assert bound.read_text() == "the only copy" and untouched(source)


async def test_what_is_mounted_inside_a_volumes_source_stays_mounted(rig, source):
    path = await rig.start(pod := pod_with(rig.objects.claim("data", local={"path": str(source)})))
    mounts.mount("tmpfs", source / "empty", "tmpfs")
    assert mounts.mount_at(path / "empty"), "the lab's mounts are shared"
    assert await removed_without_trace(rig, pod)
    assert mounts.mount_at(source / "empty")


async def test_a_busy_mount_keeps_its_data_and_is_named(rig, source):
    path = await rig.start(pod := pod_with(rig.objects.claim("data", local={"path": str(source)})))
    with (path / "marker").open(), pytest.raises(BlockedError, match=r"pv-data: cannot unmount: .* busy"):
        await rig.volumes.remove(pod.uid)
    assert untouched(source) and await removed_without_trace(rig, pod)


async def test_a_dead_mount_stalls_only_what_needs_it_and_is_still_removed(rig, monkeypatch):
    monkeypatch.setattr(mounter, "STAT_TIMEOUT_S", 0.5)
    path = await rig.start(pod := pod_with({"emptyDir": {}}))
    with open("/dev/fuse", "r+b", buffering=0) as silent:  # A filesystem whose server never answers.
        mounts.mount("dead", path, "fuse", 0, f"fd={silent.fileno()},rootmode=40000,user_id=0,group_id=0")
        rig.restart()
        assert await rig.start(pod) == path
        assert await rig.volumes.usage(pod, wait_s=60) == []
        with pytest.raises(BlockedError, match="inside did not answer"):
            await rig.start(other := pod_with({"hostPath": {"path": f"{path}/inside", "type": "File"}}, "other"))
        await lab.eventually(lambda: removal_succeeds(rig, pod, other))


async def removal_succeeds(rig, *pods):
    with contextlib.suppress(BlockedError):  # Busy until the killed processes have gone.
        return await removed_without_trace(rig, *pods)


def test_no_walk_enters_a_bind_mount_of_its_own_filesystem(rig, source, tmp_path):
    (tree := tmp_path / "tree/a/bound").mkdir(parents=True)
    (tmp_path / "tree/plain").touch()
    mounts.mount(source, tree, flags=mounts.MS_BIND)
    assert measure_tree(tmp_path / "tree")[1] == 3
    give_to_group(tmp_path / "tree", 2000)
    assert (source.stat().st_gid, (source / "marker").stat().st_gid) == (0, 0)
    for top in (tmp_path / "tree", tree):
        with pytest.raises(OSError, match="'bound' in it is a mount point") as caught:
            remove_tree(top)
        assert caught.value.errno == errno.EBUSY
    assert untouched(source) and os.listdir(tmp_path / "tree") == ["a"]


async def test_a_local_volume_is_mounted_again_and_never_used_bare(rig, source):
    path = await rig.start(pod := pod_with(rig.objects.claim("data", local={"path": str(source)})))
    assert path == rig.layout.pod_dir(pod.uid) / "volumes/kubernetes.io~local-volume/pv-data"
    rig.objects.away = True
    reboot(rig)
    assert os.listdir(path) == []
    assert untouched(await rig.start(pod))
    mounts.unmount(path)  # Behind the back of a running agent.
    await rig.attach(pod)
    assert untouched(path)
    mounts.unmount(path)
    shutil.rmtree(source)
    for attempt in (rig.attach, rig.volumes.set_up):
        with pytest.raises(BlockedError, match=f'volume "pv-data" : path "{source}" does not exist'):
            await attempt(pod)
    assert await removed_without_trace(rig, pod)


@pytest.mark.parametrize("policy, walks_again", [("Always", True), ("OnRootMismatch", False)])
async def test_fs_group_follows_its_change_policy_and_no_link(rig, source, tmp_path, policy, walks_again):
    (outside := tmp_path / "outside").touch(0o600)
    (source / "link").symlink_to(outside)
    volume = rig.objects.claim("data", local={"path": str(source)})
    pod = pod_with(volume, securityContext={"fsGroup": 2000, "fsGroupChangePolicy": policy})
    await rig.start(pod)
    assert {each.lstat().st_gid for each in (source, *source.iterdir())} == {2000}
    assert (mode(source / "empty"), mode(source / "marker")) == (0o2775, 0o664)
    assert (outside.stat().st_gid, mode(outside)) == (0, 0o600)
    await rig.start(second := pod_with(volume, "second", securityContext={"fsGroup": 3000}))
    assert source.stat().st_gid == 2000
    assert await removed_without_trace(rig, pod, second)
    os.chown(source / "marker", 0, 0)
    await rig.start(pod)
    assert (source / "marker").stat().st_gid == (2000 if walks_again else 0)


async def test_fs_group_goes_on_past_a_file_that_refuses_and_reports_it(rig, source):
    lab.run("chattr", "+i", source / "marker")
    try:
        volume = rig.objects.claim("data", local={"path": str(source)})
        await rig.start(pod_with(volume, securityContext={"fsGroup": 2000}))
    finally:
        lab.run("chattr", "-i", source / "marker")
    assert [each.stat().st_gid for each in (source, source / "empty", source / "marker")] == [2000, 2000, 0]
    [(_, reason, message)] = rig.events.seen
    assert reason == "FailedFSGroup" and "1 of its files" in message and "marker': Operation not permitted" in message


async def test_a_full_disk_is_named_with_its_remedy_and_the_update_follows_when_there_is_room(rig):
    mounts.mount("tmpfs", rig.layout.root, "tmpfs", 0, "size=64k")
    rig.objects.config_map("c", {"key": "old"})
    path = await rig.start(pod := pod_with({"configMap": {"name": "c"}}))
    with pytest.raises(OSError, match="No space"):
        (rig.layout.root / "filler").write_bytes(bytes(65536))
    rig.objects.config_map("c", {"key": "new"})
    told = r"/v/\.\.\d.*/key: No space left on device\. Free some space"
    with pytest.raises(BlockedError, match=told):
        await rig.start(pod_with({"configMap": {"name": "c"}}, "second"))
    assert await rig.volumes.set_up(pod) - clock.now() <= 1
    assert (path / "key").read_text() == "old" and re.search(told, rig.events.seen[0][2])
    (rig.layout.root / "filler").unlink()
    await rig.volumes.set_up(pod)
    assert (path / "key").read_text() == "new"


ROOTS = {  # The mounts that the root directory starts with, and those that it should end with.
    "a plain directory": ([], ["."]),
    "a mount point": (["."], ["."]),
    "a mount point with a volume": ([".", "volume"], [".", "volume"]),
    "a plain directory with a volume": (["volume"], ["volume"]),
}


@pytest.mark.parametrize("before, after", ROOTS.values(), ids=list(ROOTS))
def test_the_root_is_made_shared_once_and_hides_no_mount(rig, source, before, after):
    mounts.mount("tmpfs", source, "tmpfs")
    lab.run("mount", "--make-private", source)
    root = source / "root"
    for point in before:
        (root / point).mkdir(parents=True)
        mounts.mount("tmpfs", root / point, "tmpfs")
    (root / "volume").mkdir(parents=True, exist_ok=True)
    (root / "volume/data").touch()
    (root / "later").mkdir()
    for _ in range(2):
        mounts.make_shared(root)
    assert [os.path.relpath(each.point, root) for each in mounts.mounts_below(root)] == after
    assert (root / "volume/data").exists()
    mounts.mount("tmpfs", root / "later", "tmpfs")  # A new mount is shared only if its parent is.
    assert all(each.shared for each in mounts.mounts_below(root))


async def test_a_read_only_claim_is_mounted_so_with_its_options_and_keeps_its_group(rig, source):
    volume = rig.objects.claim("data", local={"path": str(source)}, mountOptions=["noexec"])
    volume["persistentVolumeClaim"]["readOnly"] = True
    path = await rig.start(pod_with(volume, securityContext={"fsGroup": 2000}))
    assert mounts.mount_at(path).options.startswith("ro,noexec") and source.stat().st_gid == 0


async def test_read_write_once_pod_admits_one_pod(rig, source):
    volume = rig.objects.claim("data", local={"path": str(source)}, accessModes=["ReadWriteOncePod"])
    await rig.start(first := pod_with(volume))
    with pytest.raises(BlockedError, match="already in use by another pod"):
        await rig.start(second := pod_with(volume, "second"))
    reboot(rig)
    with pytest.raises(BlockedError, match="already in use by another pod"):
        await rig.start(second)
    await rig.volumes.tear_down(first.uid)
    assert untouched(await rig.start(second))


async def test_a_local_device_is_formatted_once_and_mounted_while_any_pod_has_it(rig, tmp_path):
    with loop_device(tmp_path) as device:
        volume = rig.objects.claim("disk", local={"path": device})
        first, second = pod_with(volume), pod_with(volume, "second")
        ((await rig.start(first)) / "marker").write_text("kept")
        reboot(rig)
        await rig.start(first)
        path = await rig.start(second)
        await rig.volumes.remove(first.uid)
        assert (path / "marker").read_text() == "kept"
        assert mounts.mount_at(rig.layout.root / "plugins/kubernetes.io/local-volume/mounts/pv-disk").fs_type == "ext4"
        [usage] = await rig.volumes.usage(second, wait_s=60)
        assert usage.claim == "disk" and 8 * 1024**2 < usage.capacity_bytes < 16 * 1024**2
        assert await removed_without_trace(rig, second)


async def test_a_device_with_other_data_is_never_formatted(rig, tmp_path):
    with loop_device(tmp_path) as device:
        lab.run("mkswap", device)
        before = Path(device).read_bytes()
        with pytest.raises(BlockedError, match=r"MountVolume.MountDevice failed"):
            await rig.start(pod := pod_with(rig.objects.claim("disk", local={"path": device})))
        assert Path(device).read_bytes() == before and await removed_without_trace(rig, pod)


async def test_a_raw_local_device_is_linked_and_released_with_the_go_kubelets_lock(rig, tmp_path):
    with loop_device(tmp_path) as device:
        pod = pod_with(rig.objects.claim("disk", local={"path": device}, volumeMode="Block"), block=True)
        await rig.volumes.set_up(pod)
        [given] = (await rig.attach(pod)).devices
        assert (given.container_path, given.permissions, os.readlink(given.host_path)) == ("/dev/v", "mrw", device)
        map_file = rig.layout.root / "plugins/kubernetes.io~local-volume/volumeDevices/pv-disk" / pod.uid
        lab.run("losetup", "--find", map_file)
        assert await removed_without_trace(rig, pod) and not map_file.parent.exists()
