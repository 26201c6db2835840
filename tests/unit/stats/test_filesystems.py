"""How often the runtime is asked for its filesystems, and what is read anew each time."""

import asyncio
import os

import pytest

from podwright.cri import methods
from podwright.stats.collector import FILESYSTEMS_NAMED_S
from podwright.stats.summary import read_summary
from podwright.wire import cri_pb2 as pb
from support.stats_rig import make_stats

pytestmark = pytest.mark.looptime


def stats_with(tmp_path, *listed):
    """The reply is the runtime's own, so that a test can change it."""
    reply = pb.ImageFsInfoResponse(image_filesystems=listed)
    empty = {each: each.reply() for each in (methods.LIST_POD_SANDBOX_STATS, methods.LIST_CONTAINER_STATS)}
    return make_stats(tmp_path, {methods.IMAGE_FS_INFO: reply, **empty}), reply


def at(path):
    return {"fs_id": {"mountpoint": str(path)}, "used_bytes": {"value": 30}}


async def test_a_disk_that_fills_is_seen_at_once_and_one_that_moves_within_a_minute(tmp_path, monkeypatch):
    stats, reply = stats_with(tmp_path, at(tmp_path / "old"))
    assert (await stats.filesystems()).images.available_bytes > 0
    reply.image_filesystems[0].fs_id.mountpoint = str(tmp_path / "new")
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result((1, 1, 100, 0, 0, 10, 5, 5, 0, 255)))
    images = (await stats.filesystems()).images
    assert (images.path, images.available_bytes) == (str(tmp_path / "old"), 0)
    await asyncio.sleep(FILESYSTEMS_NAMED_S)
    assert (await stats.filesystems()).images.path == str(tmp_path / "new")


async def test_a_runtime_that_has_named_none_is_asked_again_at_once(tmp_path):
    stats, reply = stats_with(tmp_path)
    assert (await stats.filesystems()).images is None
    reply.image_filesystems.add(**at(tmp_path))
    assert (await stats.filesystems()).images.path == str(tmp_path)


async def test_the_summary_has_the_usage_of_this_moment(tmp_path):
    stats, reply = stats_with(tmp_path, at(tmp_path))
    await stats.filesystems()
    reply.image_filesystems[0].used_bytes.value = 70
    assert (await read_summary(stats, brief=False))["node"]["runtime"]["imageFs"]["usedBytes"] == 70
