"""On real Docker, with a graph driver or with the containerd image store."""

import json
import re

import pytest

from podwright.cri import methods
from support import lab


@pytest.mark.long
async def test_the_image_file_system_holds_the_writable_layers(cri):
    container = await cri.run(await cri.sandbox(host_network=True))
    status = await cri(methods.CONTAINER_STATUS, container_id=container, verbose=True)
    mounts = lab.on_node("cat", f"/proc/{json.loads(status.info['info'])['pid']}/mountinfo")
    layer = re.search(r"upperdir=([^,\s]+)", mounts)[1]
    directory = (await cri(methods.IMAGE_FS_INFO)).image_filesystems[0].fs_id.mountpoint
    print(f"\nDocker {(await cri(methods.VERSION)).runtime_version} keeps images in {directory}")
    assert layer.startswith(f"{directory}/")

    async def measured():
        stats = (await cri(methods.CONTAINER_STATS, container_id=container)).stats
        return stats.writable_layer.inodes_used.value and stats.writable_layer.fs_id.mountpoint

    assert await lab.eventually(measured, "the layer to be measured") == directory
