"""What iSCSI and Fibre Channel volumes have in common.

A disk has one directory under the root's `plugins`, which all of its pods share. Its filesystem is mounted there and
bound into each pod. For a block volume the directory has a bind mount of the device for each pod instead. The last pod
to leave unmounts the disk and disconnects it.
"""

import asyncio
from functools import partial
from pathlib import Path

import msgspec

from podwright.aio.loops import supervise
from podwright.aio.threads import in_thread
from podwright.aio.together import run_all
from podwright.host import mounts
from podwright.host.trees import remove_if_empty
from podwright.model.errors import describe
from podwright.model.reasons import Reason
from podwright.volumes import selinux
from podwright.volumes.base import Locks, VolumeError, entries, make_directory, quoted
from podwright.volumes.devices import link_device, map_device, pod_devices, unmap_device
from podwright.volumes.failures import FAILURES
from podwright.volumes.filesystems import mount_device
from podwright.volumes.in_use import VolumesInUse
from podwright.volumes.plugin import Kind, MountedVolume, Plugin, VolumeHost, VolumeSpec

BLOCK_VOLUMES = "volumeDevices"  # The directory of their shared directories.


class Disk(msgspec.Struct, frozen=True):
    directory: str  # Of the shared directory, the part that is the same for a filesystem and a block volume.
    name: str  # Of its unique name, the part after the plugin's name.


class _Use(msgspec.Struct):
    pods: set[str] = msgspec.field(default_factory=set)  # The UIDs of those that have asked this agent for the disk.
    unique_names: set[str] = msgspec.field(default_factory=set)  # As their specs spell it.


class DiskVolumes(Plugin):
    """A subclass has the five methods that raise NotImplementedError."""

    directory_depth = 1  # The number of names in a `Disk.directory`.

    def __init__(self, kind: Kind, host: VolumeHost) -> None:
        super().__init__(kind, host)
        self._top = host.layout.root / "plugins" / kind.plugin_name
        self._locks = Locks()
        self._in_use = VolumesInUse(host.facts)
        self._uses: dict[Path, _Use] = {}  # By shared directory.
        self._abandoned: asyncio.Queue[Path] = asyncio.Queue()  # Shared directories that no pod may have.

    def disk_of(self, spec: VolumeSpec) -> Disk:
        """Raises VolumeError if the source is not valid."""
        raise NotImplementedError

    def names_of(self, shared: Path) -> list[str]:
        """Each `Disk.name` that the directory may stand for."""
        raise NotImplementedError

    def lock_name(self, shared: Path) -> str:
        """Disks for which this is the same are connected and disconnected one at a time."""
        raise NotImplementedError

    async def connect(self, spec: VolumeSpec, shared: Path) -> Path:
        """The disk's device. `shared` exists, and nothing is mounted on it."""
        raise NotImplementedError

    async def disconnect(self, shared: Path) -> None:
        """Undo `connect`, however far it came, from the directory alone."""
        raise NotImplementedError

    async def recover(self) -> None:
        """Count all that is on disk as in use, so that no other node gets a disk that is mounted here."""
        for shared in await in_thread(self.shared_directories):
            self._uses[shared] = _Use()
            self._abandoned.put_nowait(shared)
        self._report()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                shared = await self._abandoned.get()
                group.create_task(supervise(f"releasing {shared}", partial(self._release, shared)))

    async def set_up(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume:
        volume = await self.resume(spec, last)
        was_mounted = volume is not None
        if volume is None:
            shared, unique_name = self._use(spec)
            if not spec.pod.static:  # It must start without a control plane.
                doing = f"waiting for the controller manager to grant {unique_name} to this node"
                with self.host.owners.waiting(spec.pod.uid, doing, "Check whether another node has the volume."):
                    await self._in_use.wait_until_attached(unique_name)
            async with self._locks.hold(self.lock_name(shared)):
                await (self._map(spec, shared) if spec.block else self._mount(spec, shared))
            volume = await self.resume(spec, last)
            if volume is None:
                raise VolumeError(f"mount left {shared} unmounted", "Check the volume's mount options.")
        if not (spec.read_only or spec.block):
            await self.apply_fs_group(spec, volume.path, was_mounted=was_mounted)
        return volume

    async def resume(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume | None:
        path = point = self.path_of(spec.pod.uid, spec.name)
        if spec.block:
            path, point = self._link(spec), self._shared(spec) / spec.pod.uid
        if (mount := await self.host.mounter.mount_at(point)) is None:
            return None
        self._use(spec)
        relabel = not spec.read_only and not selinux.label_in(mount.options)
        return MountedVolume(spec, path, spec.read_only, relabel=relabel, may_hang=True, mount_point=point)

    async def tear_down(self, uid: str) -> None:
        """A pod that an earlier agent set up shows only in the mount table."""
        used = []
        for shared, use in list(self._uses.items()):
            points = await in_thread(self._mounts_in_pod, shared, uid)
            if points or uid in use.pods:
                used.append(shared)
        await run_all(self._leave(uid, shared) for shared in used)

    def shared_directories(self) -> list[Path]:
        """Blocks."""
        found = [each for each in entries(self._top) if each.name != BLOCK_VOLUMES]
        found += entries(self._top / BLOCK_VOLUMES)
        for _ in range(self.directory_depth - 1):
            found = [entry for parent in found for entry in entries(parent)]
        return found

    def _shared(self, spec: VolumeSpec) -> Path:
        return (self._top / BLOCK_VOLUMES if spec.block else self._top) / self.disk_of(spec).directory

    def _link(self, spec: VolumeSpec) -> Path:
        return pod_devices(self.host.layout, spec.pod.uid, self.kind.plugin_name) / spec.name

    def _is_block(self, shared: Path) -> bool:
        return shared.is_relative_to(self._top / BLOCK_VOLUMES)

    def _use(self, spec: VolumeSpec) -> tuple[Path, str]:
        shared, unique_name = self._shared(spec), f"{self.kind.plugin_name}/{self.disk_of(spec).name}"
        use = self._uses.setdefault(shared, _Use())
        use.pods.add(spec.pod.uid)
        use.unique_names.add(unique_name)
        self._report()
        return shared, unique_name

    def _report(self) -> None:
        names: set[str] = set()
        for shared, use in self._uses.items():
            names.update(use.unique_names or (f"{self.kind.plugin_name}/{name}" for name in self.names_of(shared)))
        self._in_use.report(names)

    async def _mount(self, spec: VolumeSpec, shared: Path) -> None:
        mounter, target = self.host.mounter, self.path_of(spec.pod.uid, spec.name)
        options = [*spec.mount_options, *(["ro"] if spec.read_only else [])]
        label = await self.selinux_label(spec)
        if (mount := await mounter.mount_at(shared)) is None:
            await in_thread(make_directory, shared)
            device = await self.connect(spec, shared)
            doing = f"checking or formatting {device}, and mounting it for volume {spec.name}"
            with self.host.owners.waiting(spec.pod.uid, doing, "Check the storage, and read the kernel's log."):
                fs_type = spec.source.get("fsType", "")
                await mount_device(mounter, device, shared, fs_type, [*options, *selinux.context_options(label)])
        elif self.host.selinux.applies_to(spec.claim):
            selinux.check_same_label(spec.name, selinux.label_in(mount.options), label)
        if await mounter.is_mounted(shared):  # Or the pod would write to the node's own disk.
            await in_thread(make_directory, target)
            await mounter.mount(shared, target, ["bind", *options])

    async def _map(self, spec: VolumeSpec, shared: Path) -> None:
        await in_thread(make_directory, shared)
        device = await self.connect(spec, shared)
        await in_thread(link_device, self._link(spec), device)
        await map_device(self.host.mounter, device, shared / spec.pod.uid)

    def _mounts_of(self, shared: Path) -> list[str]:
        """Where the disk is mounted, other than on its shared directory. Blocks."""
        if self._is_block(shared):
            return [mount.point for mount in mounts.mounts_below(shared)]
        found = mounts.mounts_of_the_same(shared) if mounts.mount_at(shared) else []
        # The shared mount shows twice if the root directory is a bind mount.
        return [mount.point for mount in found if f"/plugins/{self.kind.plugin_name}/" not in mount.point]

    def _mounts_in_pod(self, shared: Path, uid: str) -> list[Path]:
        return [point for point in map(Path, self._mounts_of(shared)) if uid in point.parts]

    async def _leave(self, uid: str, shared: Path) -> None:
        """A disk that cannot be released does not hold the pod back. It stays in volumesInUse until it can."""
        use = self._uses.setdefault(shared, _Use())
        use.pods.add(uid)  # So that another try finds the directory, once the pod's mounts have gone.
        if self._is_block(shared):
            self.host.report_kept(await unmap_device(self.host.mounter, shared / uid))
        for point in await in_thread(self._mounts_in_pod, shared, uid):
            await self.host.mounter.unmount_below(point)
        try:
            await self._release(shared, leaving=uid)
        except FAILURES as error:
            use.pods.discard(uid)
            self.host.events.node("Warning", Reason.FAILED_UNMOUNT, f"cannot release {shared}: {describe(error)}")
            self._abandoned.put_nowait(shared)

    async def _release(self, shared: Path, leaving: str = "") -> None:
        """Unmount and disconnect the disk, unless a pod still has it."""
        async with self._locks.hold(self.lock_name(shared)):
            use = self._uses.setdefault(shared, _Use())
            points = await in_thread(self._mounts_of, shared)
            pods_dir = await in_thread(mounts.table_path, self.host.layout.pods)
            in_pods = any(self._is_block(shared) or mounts.is_within(point, pods_dir) for point in points)
            if in_pods or use.pods - {leaving}:
                use.pods.discard(leaving)
                return
            if points:
                raise VolumeError(f"it is still mounted at {quoted(points[0])}. Unmount it there.")
            await self.host.mounter.unmount_below(shared)
            await self.disconnect(shared)
            depth = 1 if self._is_block(shared) else 0  # A reboot leaves the files on which the device was bound.
            self.host.report_kept(await self.host.mounter.remove_mount_points(shared, depth))
            if self.directory_depth > 1:
                await in_thread(remove_if_empty, shared.parent)
            use.pods.discard(leaving)
            if not use.pods:  # One may have come meanwhile, and waits for the lock.
                self._uses.pop(shared, None)
                self._report()
