import asyncio
import contextlib
import errno
import os
import threading

import pytest

from podwright.host.mounts import Mount, parse_mounts
from podwright.host.trees import TreeTooLargeError, give_to_group, measure_tree, remove_tree
from podwright.volumes.base import VolumeError
from podwright.volumes.mounter import Mounter
from podwright.volumes.subpaths import open_beneath
from support.volumes import mode


@pytest.fixture
def volume(tmp_path):
    (tmp_path / "outside").mkdir(0o700)
    (tmp_path / "outside/secret").write_text("secret")
    (tmp_path / "volume/a/b").mkdir(parents=True)
    return tmp_path / "volume"


def test_the_mount_table_is_read_with_its_escapes():
    table = b"36 35 98:0 /r\\040t /a\\040-\\040b\\012\\134\xff rw shared:1 master:2 - ext4  rw,seclabel\n"
    assert parse_mounts(table) == [Mount("/a - b\n\\\udcff", "98:0", "/r t", "ext4", "", "rw,rw,seclabel", 36, True)]


def test_no_walk_follows_a_link(volume, tmp_path):
    (volume / "a/out").symlink_to(tmp_path / "outside")
    (tmp_path / "link").symlink_to("outside")
    os.mkfifo(volume / "pipe")
    assert measure_tree(volume)[1] == 5
    give_to_group(volume, os.getgid())
    assert (mode(volume / "a") & 0o2770, mode(tmp_path / "outside")) == (0o2770, 0o700)
    for path in (volume, tmp_path / "link", tmp_path / "never/there"):
        remove_tree(path)
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["outside", "secret"]


def test_a_tree_deeper_than_any_path_or_stack_is_removed(volume, monkeypatch):
    monkeypatch.chdir(volume)
    for _ in range(2500):
        os.mkdir("d")
        os.chdir("d")
    os.chdir("/")
    descriptors = len(os.listdir("/proc/self/fd"))
    with pytest.raises(TreeTooLargeError):
        remove_tree(volume, 100)
    remove_tree(volume)
    assert not volume.exists() and len(os.listdir("/proc/self/fd")) <= descriptors


def opened(volume, sub_path):
    descriptor = open_beneath(str(volume), sub_path)
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


@pytest.mark.parametrize("target", ["b", "../a/b", "./b/../b/", "{volume}/a/b"])
def test_a_link_that_stays_inside_is_followed(volume, target):
    (volume / "a/link").symlink_to(target.format(volume=volume))
    assert opened(volume, "a/link") == str(volume / "a/b")


@pytest.mark.parametrize("sub_path", ["a/link", "a/link/secret", "a/link/new/directory"])
@pytest.mark.parametrize(
    "target", ["../../outside", "{top}/outside", "{top}/volume/../outside", "{top}/volume2", "link"]
)
def test_a_link_that_leads_outside_or_nowhere_is_refused_and_nothing_is_made(volume, tmp_path, target, sub_path):
    (volume / "a/link").symlink_to(target.format(top=tmp_path))
    before = set(tmp_path.rglob("*"))
    with pytest.raises(OSError) as caught:
        opened(volume, sub_path)
    assert caught.value.errno == (errno.ELOOP if target == "link" else errno.EXDEV)
    assert set(tmp_path.rglob("*")) == before


def test_missing_directories_get_the_mode_of_the_volume(volume):
    volume.chmod(0o3777)
    opened(volume, "x/y")
    assert mode(volume / "x") == mode(volume / "x/y") == 0o3777


def test_swapping_a_directory_for_a_link_never_lets_a_sub_path_out(volume, tmp_path):
    (volume / "evil").symlink_to(tmp_path / "outside")
    done = threading.Event()

    def swap():
        while not done.is_set():
            for name in ("a", "evil"):
                try:
                    os.rename(volume / name, volume / "x")
                    os.rename(volume / "x", volume / name)
                except OSError:
                    remove_quietly(volume / "x")

    def remove_quietly(path):
        with contextlib.suppress(OSError):
            remove_tree(path)

    swapper = threading.Thread(target=swap)
    swapper.start()
    found = []
    try:
        for _ in range(1500):
            with contextlib.suppress(OSError):
                found.append(opened(volume, "x/secret"))
    finally:
        done.set()
        swapper.join()
    assert found and all(path.startswith(f"{volume}/") for path in found)


async def test_a_path_has_one_subprocess_at_a_time_and_a_slow_one_is_named(tmp_path):
    mounter = Mounter()
    alone = ("sh", "-c", 'mkdir "$0" && sleep 0.05 && rmdir "$0"', tmp_path / "busy")
    await asyncio.gather(*(mounter.run(tmp_path, *alone) for _ in range(3)))
    with pytest.raises(VolumeError, match=f"{tmp_path} did not answer within 0.05 s"):
        await mounter.run(tmp_path, "sleep", "60", timeout_s=0.05)
    assert await mounter.run(tmp_path, "echo", "free") == b"free\n"
