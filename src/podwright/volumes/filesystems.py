"""Mounting the filesystem of a block device, which is made first if the device is blank."""

from collections.abc import Sequence
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.host.commands import CommandError
from podwright.volumes.base import VolumeError, make_directory, quoted
from podwright.volumes.mounter import Mounter

_BLKID_FOUND_NOTHING = 2
_FSCK_LEFT_ERRORS = 4


async def mount_device(mounter: Mounter, device: Path, target: Path, fs_type: str, options: Sequence[str]) -> None:
    """An empty `fs_type` is ext4."""
    fs_type = fs_type or "ext4"
    try:
        await _prepare(mounter, device, fs_type, read_only="ro" in options)
        await in_thread(make_directory, target)
        await mounter.mount(device, target, options, fs_type)
    except CommandError as error:
        raise VolumeError(str(error), step="MountVolume.MountDevice") from error


async def _prepare(mounter: Mounter, device: Path, fs_type: str, *, read_only: bool) -> None:
    """Format a blank device, or check a formatted one. A device with any signature is never formatted."""
    if not fs_type.isalnum():
        raise VolumeError(f"{quoted(fs_type)} is not a filesystem type")
    if await _is_blank(mounter, device):
        if read_only:
            raise VolumeError(f"{device} has no filesystem, and the volume is read-only")
        flags = ("-F", "-m0") if fs_type in ("ext3", "ext4") else ()
        await mounter.run(device, f"mkfs.{fs_type}", *flags, device, timeout_s=None)
    elif not read_only:
        try:
            await mounter.run(device, "fsck", "-a", device, timeout_s=None)
        except CommandError as error:
            if (error.returncode or 0) & _FSCK_LEFT_ERRORS:
                raise VolumeError(f"fsck left errors on {device}: {error}", "Repair it by hand.") from error


async def _is_blank(mounter: Mounter, device: Path) -> bool:
    """blkid finds nothing on a device that it cannot read, either. So it is asked again after a read that worked."""
    if await _has_signature(mounter, device):
        return False
    await mounter.run(device, "dd", f"if={device}", "of=/dev/null", "bs=1M", "count=1")
    return not await _has_signature(mounter, device)


async def _has_signature(mounter: Mounter, device: Path) -> bool:
    try:
        await mounter.run(device, "blkid", "--probe", device)
    except CommandError as error:
        if error.returncode != _BLKID_FOUND_NOTHING:
            raise
        return False
    return True
