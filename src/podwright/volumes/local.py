"""local PersistentVolumes: a directory, a device that holds a filesystem, or a raw device."""

import stat
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.aio.together import run_all
from podwright.host.mounts import mount_at
from podwright.host.trees import remove_if_empty
from podwright.volumes.base import Locks, VolumeError, entries, make_directory, quoted
from podwright.volumes.devices import link_device, map_device, pod_devices, unmap_device
from podwright.volumes.filesystems import mount_device
from podwright.volumes.host_path import node_path
from podwright.volumes.plugin import Kind, MountedVolume, Plugin, VolumeHost, VolumeSpec


class LocalVolumes(Plugin):
    def __init__(self, kind: Kind, host: VolumeHost) -> None:
        super().__init__(kind, host)
        self._mounter = host.mounter
        self._locks = Locks()  # By PersistentVolume.
        self._device_mounts = host.layout.root / "plugins" / kind.plugin_name / "mounts"
        self._device_maps = host.layout.root / "plugins" / kind.plugin_name.replace("/", "~") / "volumeDevices"

    async def set_up(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume:
        volume, source = self._describe(spec), node_path(spec.source.get("path", ""))
        async with self._locks.hold(spec.name):
            mode = await self._mounter.mode_of(source)
            if mode is None:
                raise VolumeError(
                    f"path {quoted(source)} does not exist",
                    "Mount or create it on the node.",
                    step="MountVolume.NewMounter initialization",
                )
            if not spec.block:
                await self._mount(spec, source, mode, volume.path)
            elif stat.S_ISBLK(mode):
                await in_thread(link_device, volume.path, source)
                await map_device(self._mounter, source, self._device_maps / spec.name / spec.pod.uid)
            else:
                raise VolumeError(f"{source} is not a block device", step="MapVolume.SetUpDevice")
        return volume

    async def resume(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume | None:
        volume = self._describe(spec)
        return volume if volume.mount_point and await self._mounter.is_mounted(volume.mount_point) else None

    async def tear_down(self, uid: str) -> None:
        directories = await in_thread(entries, self.path_of(uid))
        links = await in_thread(entries, pod_devices(self.host.layout, uid, self.kind.plugin_name))
        await run_all([*map(self._unmount, directories), *(self._unmap(uid, link.name) for link in links)])

    def _describe(self, spec: VolumeSpec) -> MountedVolume:
        if spec.block:
            path = pod_devices(self.host.layout, spec.pod.uid, self.kind.plugin_name) / spec.name
            point = self._device_maps / spec.name / spec.pod.uid
        else:
            path = point = self.path_of(spec.pod.uid, spec.name)
        return MountedVolume(spec, path, spec.read_only, relabel=not spec.read_only, may_hang=True, mount_point=point)

    async def _mount(self, spec: VolumeSpec, source: Path, mode: int, target: Path) -> None:
        if not (stat.S_ISDIR(mode) or stat.S_ISBLK(mode)):
            raise VolumeError(f"{source} is neither a directory nor a block device")
        options = [*(["ro"] if spec.read_only else []), *spec.mount_options]
        was_mounted = await self._mounter.is_mounted(target)
        if not was_mounted:
            await in_thread(make_directory, target)  # First, since it tells a teardown to unmount the device.
            if stat.S_ISBLK(mode):
                source = await self._mount_device(spec, source, options)
            await self._mounter.mount(source, target, ["bind", *options])
        # Pods that share the volume may differ in fsGroup: the first one decides.
        if not spec.read_only and not await self._is_mounted_in_another_pod(target):
            await self.apply_fs_group(spec, target, was_mounted=was_mounted)

    async def _mount_device(self, spec: VolumeSpec, device: Path, options: list[str]) -> Path:
        target = self._device_mounts / spec.name
        if not await self._mounter.is_mounted(target):
            await mount_device(self._mounter, device, target, spec.source.get("fsType", ""), options)
        return target

    async def _unmount(self, directory: Path) -> None:
        async with self._locks.hold(directory.name):
            await self._mounter.unmount_below(directory)
            if not await self._is_mounted_in_another_pod(directory):
                self.host.report_kept(await self._mounter.remove_mount_points(self._device_mounts / directory.name))

    async def _unmap(self, uid: str, name: str) -> None:
        async with self._locks.hold(name):
            self.host.report_kept(await unmap_device(self._mounter, self._device_maps / name / uid))
            await in_thread(remove_if_empty, self._device_maps / name)

    async def _is_mounted_in_another_pod(self, directory: Path) -> bool:
        def look() -> bool:
            paths = (self.path_of(pod_dir.name, directory.name) for pod_dir in entries(self.host.layout.pods))
            return any(mount_at(path) for path in paths if path != directory)

        return await in_thread(look)
