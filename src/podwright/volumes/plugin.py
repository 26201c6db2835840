"""What the code for one kind of volume is given, and what it gives back. `kinds.py` lists the kinds."""

import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from podwright.aio import clock
from podwright.aio.backoff import Backoff
from podwright.aio.threads import in_thread
from podwright.kube.api import Api
from podwright.model.api_types.storage import VolumeSource
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.pod import Pod
from podwright.model.protocols import Events, Objects
from podwright.model.reasons import Reason
from podwright.model.volume_usage import VolumeUsage
from podwright.volumes.base import Claim, entries, fs_group, make_directory, quoted
from podwright.volumes.devices import pod_devices
from podwright.volumes.failures import blocked, kept_message
from podwright.volumes.mounter import Mounter
from podwright.volumes.owners import Owners
from podwright.volumes.selinux import SELinux
from podwright.wire import cri_pb2 as pb

_FAILURES_PER_EVENT = 6  # A pod may send only so many Events.


class VolumeHost(msgspec.Struct, frozen=True):
    """The parts of the node that a plugin may use."""

    layout: Layout
    objects: Objects
    facts: NodeFacts
    events: Events
    mounter: Mounter
    api: Api | None
    owners: Owners
    selinux: SELinux
    flex_drivers: Path  # The directory that volumePluginDir names.

    def report_kept(self, paths: list[Path]) -> None:
        """Tell the operator of data that a clean-up has left in place, if there is any."""
        if paths:
            self.events.node("Warning", Reason.VOLUME_DATA_KEPT, kept_message(paths))


class Kind(msgspec.Struct, frozen=True):
    """One row of the table of volume kinds."""

    field: str  # In a pod's volume, and in a PersistentVolume's spec.
    plugin_name: str  # The Go kubelet's, which names the kind's directories.
    plugin: "type[Plugin]"
    in_pod: bool = True  # Whether a pod may name it directly.
    volume_modes: tuple[str, ...] = ()  # Those in which a PersistentVolume may have it.
    follows_objects: bool = False  # Set up again whenever the pod, or an object that it refers to, changes.
    measured: bool = True
    node_owns_files: bool = False  # Its files go with the pod. Of any other kind, only an empty mount point does.


class VolumeSpec(msgspec.Struct, frozen=True):
    """A volume as one pod asks for it."""

    pod: Pod
    kind: Kind
    name: str  # On disk: the PersistentVolume's, else the one in the pod.
    source: VolumeSource  # The value of the kind's field.
    claim: Claim | None = None
    name_in_pod: str = ""  # Given with a claim.

    @property
    def read_only(self) -> bool:
        """A PersistentVolume's own readOnly is for attaching it, so the claim's counts."""
        return self.claim.read_only if self.claim else bool(self.source.get("readOnly"))

    @property
    def block(self) -> bool:
        return self.claim is not None and self.claim.block

    @property
    def mount_options(self) -> tuple[str, ...]:
        return tuple(self.claim.settings.get("mountOptions") or ()) if self.claim else ()


class MountedVolume(msgspec.Struct, frozen=True):
    """A volume that containers may use."""

    spec: VolumeSpec
    path: Path
    read_only: bool = False
    relabel: bool = False  # Whether the runtime may change its SELinux labels.
    may_hang: bool = False  # Its filesystem depends on a server or device that may stop answering.
    mount_point: Path | None = None  # While this is not mounted, `path` is not the volume.
    renew_at: float | None = None  # When to set it up again, in Unix seconds.
    failed_updates: int = 0  # In a row.
    content: bytes = b""  # A digest of the projected files.


class Plugin:
    """A subclass must have `set_up`. The other methods suit a filesystem that is mounted at `path_of`."""

    def __init__(self, kind: Kind, host: VolumeHost) -> None:
        self.kind = kind
        self.host = host

    async def recover(self) -> None:
        """Learn what an earlier agent left. Called once, before any other method."""

    async def run(self) -> None:
        """Do whatever the kind needs in the background."""

    async def set_up(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume:
        """Make the volume, or bring it up to date. `last` is this agent's previous result, if it has one."""
        raise NotImplementedError

    async def resume(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume | None:
        """A claim's volume that is still mounted, so that the API server need not be asked about the claim."""
        return None

    async def mount_source(self, volume: MountedVolume, sub_path: str, bind_at: Path) -> pb.Mount:
        """What the runtime is to mount into a container. `bind_at` is a path kept free for the subPath."""
        if not sub_path:
            return pb.Mount(host_path=os.fspath(volume.path))
        await in_thread(make_directory, bind_at.parent)
        await self.host.mounter.bind_sub_path(volume.path, sub_path, bind_at, may_hang=volume.may_hang)
        return pb.Mount(host_path=os.fspath(bind_at))

    async def measure(self, name: str, volume: MountedVolume) -> VolumeUsage | None:
        """A directory on the node's disk is counted file by file. A mount's filesystem knows its own usage."""
        if volume.spec.block:
            return None
        began, mounter = clock.now(), self.host.mounter
        capacity, available, used, inodes, free = await mounter.filesystem_usage(volume.path, may_hang=volume.may_hang)
        on_node_disk = volume.mount_point is None
        used, inodes_used = await mounter.tree_usage(volume.path) if on_node_disk else (used, inodes - free)
        return VolumeUsage(name, began, used, capacity, available, inodes_used, inodes, free, ephemeral=on_node_disk)

    async def is_in_pod(self, uid: str, name: str) -> bool:
        """Whether that pod has the volume mounted, or as a block device."""
        devices = pod_devices(self.host.layout, uid, self.kind.plugin_name)
        linked = devices / name in await in_thread(entries, devices)
        return linked or await self.host.mounter.is_mounted(self.path_of(uid, name))

    async def tear_down(self, uid: str) -> None:
        """Undo, from disk alone, what lies outside the pod's directory. The caller then unmounts what lies in it."""

    def path_of(self, uid: str, name: str = "") -> Path:
        return self.host.layout.volume_dir(uid, self.kind.plugin_name, name)

    async def selinux_label(self, spec: VolumeSpec) -> str:
        """The label to mount with, for a kind that can. It is "" if the runtime is to relabel the volume."""
        return await self.host.selinux.mount_label(spec.pod, spec.claim, spec.name_in_pod)

    async def apply_fs_group(self, spec: VolumeSpec, path: Path, *, was_mounted: bool) -> None:
        """A volume that `was_mounted` needs the walk only if an earlier agent did not finish it."""
        if (group := fs_group(spec.pod)) is None:
            return
        policy = spec.pod.security_context.get("fsGroupChangePolicy")
        trust_root = was_mounted or policy == "OnRootMismatch"
        if refusals := await self.host.mounter.give_to_group(path, group, trust_root=trust_root):
            message = f"fsGroup was applied to only a part of volume {quoted(spec.name)} : {refusals}"
            self.host.events.pod(spec.pod, "Warning", Reason.FAILED_FS_GROUP, message)

    def retry_update(self, volume: MountedVolume, error: Exception, backoff: Backoff) -> MountedVolume:
        """Report that a usable volume could not be brought up to date, and say when to try again."""
        if volume.failed_updates % _FAILURES_PER_EVENT == 0:
            failure = blocked(volume.spec.name, error)
            self.host.events.pod(volume.spec.pod, "Warning", failure.reason, failure.message)
        failures = volume.failed_updates + 1
        return replace(volume, failed_updates=failures, renew_at=clock.now() + backoff.after(failures))
