"""A block volume in a pod: a link in the pod's directory, and a bind mount that counts the pod as a user."""

import os
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.host.mounts import table_path
from podwright.host.trees import remove_mount_point
from podwright.model.layout import Layout
from podwright.volumes.base import make_directory
from podwright.volumes.mounter import Mounter


def pod_devices(layout: Layout, uid: str, plugin: str) -> Path:
    return layout.pod_dir(uid) / "volumeDevices" / plugin.replace("/", "~")


def link_device(link: Path, device: Path) -> None:
    make_directory(link.parent)
    remove_mount_point(link)
    link.symlink_to(device)


async def map_device(mounter: Mounter, device: Path, map_file: Path) -> None:
    def make_file() -> None:
        make_directory(map_file.parent)
        map_file.touch(0o750)

    if not await mounter.is_mounted(map_file):
        await in_thread(make_file)
        await mounter.mount(device, map_file, ["bind"])


async def unmap_device(mounter: Mounter, map_file: Path) -> list[Path]:
    """Returns the map file if it was kept, because it holds data."""
    for loop in await in_thread(_loops_on, map_file):
        await mounter.run(map_file, "losetup", "--detach", loop)
    return await mounter.remove_mount_points(map_file)


def _loops_on(map_file: Path) -> list[str]:
    """The Go kubelet holds each map file open through a loop device."""
    wanted = os.fsencode(table_path(map_file))
    loops = []
    for backing in Path("/sys/block").glob("loop*/loop/backing_file"):
        try:
            if backing.read_bytes().removesuffix(b"\n").removesuffix(b" (deleted)") == wanted:
                loops.append(f"/dev/{backing.parent.parent.name}")
        except OSError:  # Detached meanwhile.
            continue
    return loops
