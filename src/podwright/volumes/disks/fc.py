"""fc: a Fibre Channel LUN, found through udev's links by the target's name and the LUN, or by its own identifier."""

import asyncio
import contextlib
import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.volumes.base import VolumeError, entries, file_name
from podwright.volumes.disks import scsi
from podwright.volumes.disks.volumes import BLOCK_VOLUMES, Disk, DiskVolumes
from podwright.volumes.plugin import VolumeSpec

_LINKS = scsi.DEVICES / "disk"
_BY_TARGET = re.compile(r"(?P<targets>[-0-9A-Fa-f]+)-lun-(?P<lun>\d+)")
_NUMERIC_WWID = re.compile("[23][0-9A-Fa-f]{16,32}")  # An EUI-64 or NAA identifier, after the digit of its type.
_PAUSES_S = (0, 0.1, 0.2, 0.5, 1, 2, 2, 4)  # For udev, after a scan.


class FibreChannelVolumes(DiskVolumes):
    def disk_of(self, spec: VolumeSpec) -> Disk:
        targets, lun, ids = spec.source.get("targetWWNs"), spec.source.get("lun"), spec.source.get("wwids")
        if targets and lun is not None:
            return Disk(file_name(f"{'-'.join(targets)}-lun-{lun}"), f"[{' '.join(targets)}]:{lun}")
        if ids == [BLOCK_VOLUMES]:
            raise VolumeError(f'"{BLOCK_VOLUMES}" is not the WWID of a disk', "Give the disk's own.")
        if ids:
            return Disk(file_name("-".join(ids).replace(" ", "_")), f"[{' '.join(ids)}]")
        raise VolumeError("fc: no fc disk information found", "Give either targetWWNs and lun, or wwids.")

    def names_of(self, shared: Path) -> list[str]:
        if by_target := _BY_TARGET.fullmatch(shared.name):
            return [f"[{by_target['targets'].replace('-', ' ')}]:{by_target['lun']}"]
        return [f"[{' '.join(_wwids_in(shared.name))}]"]

    def lock_name(self, shared: Path) -> str:
        return shared.name

    async def connect(self, spec: VolumeSpec, shared: Path) -> Path:
        """Without a multipath device, there may be more paths than the kernel has seen. So that too needs a scan."""
        find = partial(find_disks, shared.name, wwids=spec.source.get("wwids") or ())
        if multipath := await in_thread(lambda: scsi.multipath_of(find())):
            return scsi.DEVICES / multipath
        remedy = "Check that the LUN is mapped and zoned to this node, and that udev runs."
        with self.host.owners.waiting(spec.pod.uid, f"scanning the SCSI hosts for {shared.name}", remedy):
            for host in await in_thread(entries, scsi.HOSTS):
                with contextlib.suppress(VolumeError):  # Some hosts cannot scan, and the LUN may be on another.
                    await self.host.mounter.write_control(host / "scan", "- - -")
            for pause_s in _PAUSES_S:
                await asyncio.sleep(pause_s)
                if disks := await in_thread(find):
                    multipath = await in_thread(scsi.multipath_of, disks)
                    return scsi.DEVICES / (multipath or disks[0])
        raise VolumeError(f"no fc disk found for {shared.name} in {_LINKS}", remedy, step="MountVolume.WaitForAttach")

    async def disconnect(self, shared: Path) -> None:
        others = await in_thread(self.shared_directories)
        if all(other == shared or other.name != shared.name for other in others):
            await scsi.remove_disks(self.host.mounter, await in_thread(find_disks, shared.name))


def find_disks(directory: str, links: Path = _LINKS, wwids: Sequence[str] = ()) -> list[str]:
    """The disks that a shared directory's name stands for. `wwids` are the volume's, if they are known. Blocks."""
    if not wwids and (by_target := _BY_TARGET.fullmatch(directory.lower())):
        wanted = {f"0x{target}-lun-{by_target['lun']}" for target in by_target["targets"].split("-")}
        named = ((each, re.fullmatch(r"(?:pci-.*-)?fc-(.*)", each.name)) for each in entries(links / "by-path"))
        found = [link for link, name in named if name and name[1] in wanted]
    else:
        found = [links / "by-id" / f"scsi-{each.replace(' ', '_')}" for each in wwids or _wwids_in(directory)]
    return [os.path.basename(os.path.realpath(link)) for link in found if link.exists()]


def _wwids_in(directory: str) -> list[str]:
    """Hyphens join the WWIDs in that name, but a vendor's own WWID may have hyphens too.

    A part of such a WWID could be another disk's, so the name is split only if each part is a whole numeric one.
    """
    parts = directory.split("-")
    return parts if all(map(_NUMERIC_WWID.fullmatch, parts)) else [directory]
