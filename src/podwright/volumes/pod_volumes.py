"""The volumes of every pod, as its owner sees them.

Memory holds only what makes a repeated call cheap. Disk and the mount table are the truth.
"""

import asyncio
import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.aio.together import run_all
from podwright.kube.api import Api
from podwright.model.errors import BlockedError
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.model.pod import Container, Pod
from podwright.model.protocols import Events, Objects
from podwright.model.volume_usage import VolumeUsage
from podwright.volumes import container_mounts, projected
from podwright.volumes.base import Locks, Ready, VolumeError, entries, file_name, make_directory, quoted
from podwright.volumes.csi.drivers import Drivers
from podwright.volumes.csi.node_records import NodeRecords
from podwright.volumes.csi.volumes import CsiVolumes
from podwright.volumes.empty_dir import EmptyDirs
from podwright.volumes.failures import FAILURES, blocked, cause, remedy
from podwright.volumes.host_path import set_up_host_path
from podwright.volumes.mounter import Mounter
from podwright.volumes.persistent import PersistentVolumes
from podwright.volumes.usage import UsageSamples
from podwright.wire import cri_pb2 as pb

_SHARED_PLUGINS = ("kubernetes.io~csi", "kubernetes.io~local-volume")


@dataclass
class _PodRecord:
    ready: dict[str, Ready] = field(default_factory=dict)
    runtime_handler: str | None = None  # Looked up only for a pod that asks for recursiveReadOnly.


class PodVolumes:
    """Implements `Volumes` and `VolumeMeter`. `csi_drivers` is the plugin registry's handler for CSI."""

    def __init__(
        self,
        layout: Layout,
        objects: Objects,
        facts: NodeFacts,
        events: Events,
        *,
        api: Api | None = None,
        mounter: Mounter | None = None,
    ) -> None:
        self._layout = layout
        self._objects = objects
        self._facts = facts
        self._mounter = mounter or Mounter()
        self._node_records = NodeRecords(api, facts, events)
        self.csi_drivers = Drivers(self._node_records.announce)
        self._empty_dirs = EmptyDirs(layout, facts, self._mounter)
        self._projected = projected.ProjectedVolumes(objects, facts, events, self._empty_dirs)
        self._csi = CsiVolumes(layout, objects, facts, events, self._mounter, self.csi_drivers, api)
        self._persistent = PersistentVolumes(layout, objects, facts, self._mounter, self._csi)
        self._samples = UsageSamples(self._mounter, self._csi)
        self._pods: dict[str, _PodRecord] = {}
        self._locks = Locks()
        self._selinux = os.path.exists("/sys/fs/selinux/enforce")

    async def recover(self) -> None:
        """Once, before any other call and before the node's status is first sent."""
        await self._csi.recover()
        await self._persistent.recover()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._csi.unstage_leftovers())
                await self._node_records.run()
        finally:
            self.csi_drivers.close()
            await self._samples.close()

    async def set_up(self, pod: Pod) -> float | None:
        if pod.uid not in self._pods:
            with _blocking("FailedMakePodDataDirectories", "error making pod data directories"):
                await in_thread(_make_pod_directories, self._layout.pod_dir(file_name(pod.uid)))
            self._pods[pod.uid] = _PodRecord()
        record = self._pods[pod.uid]
        uses = (use for each in pod.all_containers for use in _uses(each))
        used = {use["name"] for use in uses}
        await run_all(self._set_up_volume(pod, each, record) for each in pod.volumes if each["name"] in used)
        if record.runtime_handler is None:
            with _blocking("FailedMount", "cannot tell whether the runtime has recursive read-only mounts"):
                record.runtime_handler = await self._runtime_handler(pod)
        return min((ready.renew_at for ready in record.ready.values() if ready.renew_at), default=None)

    async def attach(self, pod: Pod, container: Container, env: Mapping[str, str], config: pb.ContainerConfig) -> None:
        labelled = set()
        for index, mount in enumerate(container.raw.get("volumeMounts") or ()):
            ready = await self._usable(pod, mount["name"])
            which = f"volumeMount {quoted(mount['name'])} of container {quoted(container.name)}"
            with _blocking("CreateContainerConfigError", f"failed to prepare subPath for {which}"):
                path = ready.path
                if sub_path := container_mounts.sub_path_of(mount, env):
                    path = self._layout.pod_dir(pod.uid) / "volume-subpaths" / ready.name
                    path = path / file_name(container.name) / str(index)
                    await in_thread(make_directory, path.parent)
                    await self._mounter.bind_sub_path(ready.path, sub_path, path, foreign=ready.foreign)
            with _blocking("CreateContainerConfigError", f"invalid {which}"):
                config.mounts.add(
                    container_path="/" + mount["mountPath"].removeprefix("/"),
                    host_path=os.fspath(path),
                    readonly=ready.read_only or bool(mount.get("readOnly")),
                    selinux_relabel=self._selinux and ready.relabel and mount["name"] not in labelled,
                    propagation=container_mounts.propagation_of(mount),
                    recursive_read_only=container_mounts.recursive_read_only(mount, self._can_recurse(pod)),
                )
            labelled.add(mount["name"])
        for device in container.raw.get("volumeDevices") or ():
            ready = await self._usable(pod, device["name"])
            if not ready.block:
                message = f"volume {quoted(device['name'])} is in volumeDevices, but is not a block volume"
                raise BlockedError("CreateContainerConfigError", message, "Use a claim with volumeMode Block.")
            config.devices.add(
                container_path=device["devicePath"],
                host_path=os.fspath(ready.path),
                permissions="r" if ready.read_only else "mrw",
            )

    def mount_statuses(self, pod: Pod, container: Container) -> list[Obj]:
        mounts = container.raw.get("volumeMounts") or ()
        return [container_mounts.mount_status(mount, self._can_recurse(pod)) for mount in mounts]

    async def usage(self, pod: Pod, *, max_age_s: float = 10, wait_s: float = 2) -> Sequence[VolumeUsage]:
        record = self._pods.get(pod.uid)
        return await self._samples.of(pod.uid, record.ready, max_age_s, wait_s) if record else []

    async def tear_down(self, uid: str) -> None:
        self._pods.pop(uid, None)
        await self._samples.forget(uid)
        with _blocking("FailedUnMount", "UnmountVolume.TearDown failed"):
            pod_dir = self._layout.pod_dir(file_name(uid))
            await self._mounter.remove(pod_dir / "volume-subpaths")
            plugins = await in_thread(entries, pod_dir / "volumes")
            own = [self._mounter.remove(each) for each in plugins if each.name not in _SHARED_PLUGINS]
            await run_all([*own, self._persistent.tear_down(uid)])
            for rest in await in_thread(_leftovers, pod_dir):
                await self._mounter.remove(rest)

    async def remove(self, uid: str) -> None:
        await self.tear_down(uid)
        with _blocking("FailedUnMount", "cannot remove the pod's directory"):
            await self._mounter.remove(self._layout.pod_dir(uid))

    async def _set_up_volume(self, pod: Pod, volume: Obj, record: _PodRecord) -> Ready:
        name = volume["name"]
        async with self._locks.hold(f"{pod.uid}/{name}"):
            try:
                record.ready[name] = await self._bring_up_to_date(pod, volume, record.ready.get(name))
            except FAILURES as error:
                raise blocked(name, error) from error
            return record.ready[name]

    async def _bring_up_to_date(self, pod: Pod, volume: Obj, last: Ready | None) -> Ready:
        name = file_name(volume["name"])
        kind = next((key for key, value in volume.items() if key != "name" and value is not None), "emptyDir")
        source = volume.get(kind) or {}
        if kind in projected.PLUGINS:
            return await self._projected.set_up(pod, name, kind, source, last)
        if last and (last.renew_at is None or clock.now() < last.renew_at):
            return last
        if kind == "emptyDir":
            return await self._empty_dirs.set_up(pod, name, source)
        if kind == "hostPath":
            return await set_up_host_path(self._mounter, name, source)
        if kind in ("persistentVolumeClaim", "ephemeral"):
            return await self._persistent.set_up(pod, volume, last)
        if kind == "csi":
            return await self._csi.set_up_inline(pod, name, source, last)
        raise VolumeError(
            f"podwright does not support volumes of type {kind}",
            "Use a CSI driver for that storage, or mount it on the node and use hostPath.",
        )

    async def _usable(self, pod: Pod, name: str) -> Ready:
        """The volume, set up again if its mount has gone: a container never starts on the bare directory."""
        record = self._pods.setdefault(pod.uid, _PodRecord())
        if ready := record.ready.get(name):
            if ready.mount_point is None or await self._mounter.is_mounted(ready.mount_point):
                return ready
            if record.ready.get(name) is ready:
                del record.ready[name]
        if volume := next((each for each in pod.volumes if each["name"] == name), None):
            return await self._set_up_volume(pod, volume, record)
        message = f"cannot find volume {quoted(name)} to mount into the container"
        raise BlockedError("CreateContainerConfigError", message, "Add it to the pod's volumes.")

    async def _runtime_handler(self, pod: Pod) -> str | None:
        uses = (use for each in pod.all_containers for use in _uses(each))
        if not any(use.get("recursiveReadOnly") in ("Enabled", "IfPossible") for use in uses):
            return None
        name = pod.spec.get("runtimeClassName")
        return str((await self._objects.get("RuntimeClass", "", name) or {}).get("handler", name)) if name else ""

    def _can_recurse(self, pod: Pod) -> bool:
        record = self._pods.get(pod.uid)
        handler = (record and record.runtime_handler) or ""
        return container_mounts.handler_has_recursive_read_only(self._facts.runtime_status, handler)


def _uses(container: Container) -> list[Obj]:
    return [*(container.raw.get("volumeMounts") or ()), *(container.raw.get("volumeDevices") or ())]


def _make_pod_directories(pod_dir: Path) -> None:
    make_directory(pod_dir / "volumes")
    make_directory(pod_dir / "plugins")


def _leftovers(pod_dir: Path) -> list[Path]:
    return [each for part in ("volumes", "volumeDevices", "plugins") for each in entries(pod_dir / part)]


@contextlib.contextmanager
def _blocking(reason: str, what: str) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise BlockedError(reason, f"{what}: {cause(error)}", remedy(error)) from error
