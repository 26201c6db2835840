"""SCSI disks and their multipath devices, by the kernel's names for them, such as sdb and dm-0."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.host.mounts import read_mounts
from podwright.volumes.base import entries
from podwright.volumes.mounter import Mounter

DEVICES = Path("/dev")
HOSTS = Path("/sys/class/scsi_host")
_BLOCK = Path("/sys/block")


def attribute(path: Path) -> str:
    """A file of sysfs, or "" if its device has gone. Blocks."""
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""


def multipath_of(disks: Iterable[str]) -> str | None:
    """The multipath device that one of the disks is, or is a path of. Blocks."""
    names = (name for disk in disks for name in (disk, *(each.name for each in entries(_BLOCK / disk / "holders"))))
    return next((name for name in names if attribute(_BLOCK / name / "dm/uuid").startswith("mpath-")), None)


def is_held(disk: str) -> bool:
    """Whether the disk or a partition of it is mounted, or lies under another device. Blocks."""
    parts = [_BLOCK / disk, *(each for each in entries(_BLOCK / disk) if each.name.startswith(disk))]
    mounts = read_mounts()
    mounted = {mount.device for mount in mounts} | {mount.source for mount in mounts}  # btrfs shows only by name.
    return any(
        entries(part / "holders") or not mounted.isdisjoint((attribute(part / "dev"), f"{DEVICES}/{part.name}"))
        for part in parts
    )


async def remove_disks(mounter: Mounter, disks: Iterable[str]) -> None:
    """Make the kernel forget the disks, so that none is stale if its LUN is given to other storage. No data changes.

    A disk that something else on the node uses stays.
    """
    paths = set(disks)
    if multipath := await in_thread(multipath_of, paths):
        if await in_thread(is_held, multipath):
            return
        paths |= {each.name for each in await in_thread(entries, _BLOCK / multipath / "slaves")}
        paths.discard(multipath)
        await mounter.run(DEVICES / multipath, "multipath", "-f", DEVICES / multipath)
    for disk in sorted(paths):
        control = _BLOCK / disk / "device/delete"
        if await in_thread(control.exists) and not await in_thread(is_held, disk):
            await mounter.write_control(control, "1")
