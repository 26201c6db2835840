"""local PersistentVolumes: a directory, a device that holds a filesystem, or a raw device."""

import stat
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.aio.together import run_all
from podwright.host.commands import CommandError
from podwright.model.layout import Layout
from podwright.model.pod import Pod
from podwright.volumes.base import Claim, Locks, Ready, VolumeError, entries, make_directory, quoted, remove_if_empty
from podwright.volumes.devices import link_device, map_device, pod_devices, unmap_device
from podwright.volumes.host_path import node_path
from podwright.volumes.mounter import Mounter

PLUGIN = "kubernetes.io/local-volume"

_BLKID_FOUND_NOTHING = 2
_FSCK_LEFT_ERRORS = 4


class LocalVolumes:
    def __init__(self, layout: Layout, mounter: Mounter) -> None:
        self._layout = layout
        self._mounter = mounter
        self._volumes = Locks()
        self._device_mounts = layout.root / "plugins" / PLUGIN / "mounts"
        self._device_maps = layout.root / "plugins" / PLUGIN.replace("/", "~") / "volumeDevices"

    def describe(self, pod: Pod, claim: Claim) -> Ready:
        """What `set_up` makes."""
        if claim.block:
            path = pod_devices(self._layout, pod.uid, PLUGIN) / claim.volume
            mount_point = self._device_maps / claim.volume / pod.uid
        else:
            path = mount_point = self._layout.volume_dir(pod.uid, PLUGIN, claim.volume)
        return Ready(
            path,
            claim.volume,
            PLUGIN,
            read_only=claim.read_only,
            relabel=not claim.read_only,
            foreign=True,
            mount_point=mount_point,
            block=claim.block,
        )

    async def set_up(self, pod: Pod, claim: Claim) -> Ready:
        ready = self.describe(pod, claim)
        source = node_path(claim.spec["local"].get("path", ""))
        async with self._volumes.hold(claim.volume):
            mode = await self._mounter.mode_of(source)
            if mode is None:
                raise VolumeError(
                    f"path {quoted(source)} does not exist",
                    "Mount or create it on the node.",
                    step="MountVolume.NewMounter initialization",
                )
            if not claim.block:
                await self._mount(pod, claim, source, mode, ready.path)
            elif stat.S_ISBLK(mode):
                await in_thread(link_device, ready.path, source)
                await map_device(self._mounter, source, self._device_maps / claim.volume / pod.uid)
            else:
                raise VolumeError(f"{source} is not a block device", step="MapVolume.SetUpDevice")
        return ready

    async def tear_down(self, uid: str) -> None:
        directories = await in_thread(entries, self._layout.volume_dir(uid, PLUGIN, ""))
        links = await in_thread(entries, pod_devices(self._layout, uid, PLUGIN))
        await run_all([*map(self._unmount, directories), *(self._unmap(uid, link) for link in links)])

    async def _mount(self, pod: Pod, claim: Claim, source: Path, mode: int, target: Path) -> None:
        if not (stat.S_ISDIR(mode) or stat.S_ISBLK(mode)):
            raise VolumeError(f"{source} is neither a directory nor a block device")
        options = [*(["ro"] if claim.read_only else []), *(claim.spec.get("mountOptions") or ())]
        was_mounted = await self._mounter.is_mounted(target)
        if not was_mounted:
            await in_thread(make_directory, target)  # First: it is the record that the device is wanted.
            if stat.S_ISBLK(mode):
                source = await self._mount_device(claim, source, options)
            await self._mounter.mount(source, target, ["bind", *options])
        # Pods that share the volume may differ in fsGroup: the first one decides.
        others = await in_thread(self._other_users, target)
        if not claim.read_only and not any([await self._mounter.is_mounted(other) for other in others]):
            await self._mounter.apply_fs_group(pod, target, was_mounted=was_mounted)

    async def _mount_device(self, claim: Claim, device: Path, options: list[str]) -> Path:
        target = self._device_mounts / claim.volume
        if not await self._mounter.is_mounted(target):
            fs_type = claim.spec["local"].get("fsType") or "ext4"
            try:
                await self._prepare(device, fs_type, read_only="ro" in options)
                await in_thread(make_directory, target)
                await self._mounter.mount(device, target, options, fs_type)
            except CommandError as error:
                raise VolumeError(str(error), step="MountVolume.MountDevice") from error
        return target

    async def _prepare(self, device: Path, fs_type: str, *, read_only: bool) -> None:
        """Format a blank device, or check a formatted one. A device with any signature is never formatted."""
        if not fs_type.isalnum():
            raise VolumeError(f"{quoted(fs_type)} is not a filesystem type")
        try:
            await self._mounter.run(device, "blkid", "--probe", device)
        except CommandError as error:
            # blkid gives that status for a device that it cannot read, too.
            if error.returncode != _BLKID_FOUND_NOTHING:
                raise
            await self._mounter.run(device, "dd", f"if={device}", "of=/dev/null", "bs=1M", "count=1")
            if read_only:
                raise VolumeError(f"{device} has no filesystem, and the volume is read-only") from None
            flags = ("-F", "-m0") if fs_type in ("ext3", "ext4") else ()
            await self._mounter.run(device, f"mkfs.{fs_type}", *flags, device, timeout_s=None)
            return
        try:
            if not read_only:
                await self._mounter.run(device, "fsck", "-a", device, timeout_s=None)
        except CommandError as error:
            if (error.returncode or 0) & _FSCK_LEFT_ERRORS:
                raise VolumeError(f"fsck left errors on {device}: {error}", "Repair it by hand.") from error

    async def _unmount(self, directory: Path) -> None:
        async with self._volumes.hold(directory.name):
            await self._mounter.unmount_below(directory)
            if not await in_thread(self._other_users, directory):
                await self._mounter.remove(self._device_mounts / directory.name)
            await self._mounter.remove(directory)

    async def _unmap(self, uid: str, link: Path) -> None:
        async with self._volumes.hold(link.name):
            await unmap_device(self._mounter, self._device_maps / link.name / uid)
            await in_thread(remove_if_empty, self._device_maps / link.name)
            await self._mounter.remove(link)

    def _other_users(self, directory: Path) -> list[Path]:
        return [
            other
            for pod_dir in entries(self._layout.pods)
            for other in entries(self._layout.volume_dir(pod_dir.name, PLUGIN, ""))
            if other.name == directory.name and other != directory
        ]
