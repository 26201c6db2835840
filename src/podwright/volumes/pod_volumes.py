"""The volumes of every pod, as its owner sees them.

The disk and the mount table say what exists. What is kept in memory only makes a repeated call cheap.
"""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import cast

import msgspec

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.aio.together import run_all
from podwright.kube.api import Api
from podwright.model.api_types.containers import VolumeDevice, VolumeMount
from podwright.model.api_types.pod_status import VolumeMountStatus
from podwright.model.api_types.storage import VolumeSource
from podwright.model.api_types.volumes import Volume
from podwright.model.errors import BlockedError, describe
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.pod import Container, Pod
from podwright.model.protocols import Events, Objects
from podwright.model.reasons import Reason
from podwright.model.volume_usage import VolumeUsage
from podwright.volumes import container_mounts, pod_directory
from podwright.volumes.base import Locks, VolumeError, file_name, make_directory, mounts_on_the_node, quoted
from podwright.volumes.csi.migration import MIGRATIONS
from podwright.volumes.csi.volumes import CsiVolumes
from podwright.volumes.failures import FAILURES, blocked, kept_message, remedy
from podwright.volumes.kinds import KINDS
from podwright.volumes.metrics import count_volumes, timed_set_up, timed_tear_down
from podwright.volumes.mounter import Mounter
from podwright.volumes.owners import Owners, Say
from podwright.volumes.persistent import PersistentVolumes
from podwright.volumes.plugin import MountedVolume, VolumeHost, VolumeSpec
from podwright.volumes.selinux import SELinux
from podwright.volumes.usage import UsageSamples
from podwright.wire import cri_pb2 as pb


class _PodRecord(msgspec.Struct):
    pod: Pod
    mounted: dict[str, MountedVolume] = msgspec.field(default_factory=dict)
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
        flex_drivers: Path,
        api: Api | None = None,
        selinux: SELinux | None = None,
    ) -> None:
        selinux = selinux or SELinux(enabled=False)
        self._host = host = VolumeHost(layout, objects, facts, events, Mounter(), api, Owners(), selinux, flex_drivers)
        self._plugins = {kind: kind.plugin(kind, host) for kind in KINDS.values()}
        self.csi_drivers = next(each.drivers for each in self._plugins.values() if isinstance(each, CsiVolumes))
        self._persistent = PersistentVolumes(host, self._plugins)
        self._samples = UsageSamples(self._plugins)
        self._pods: dict[str, _PodRecord] = {}
        self._locks = Locks()

    async def recover(self) -> None:
        """Once, before any other call and before the node's status is first sent."""
        for each in self._plugins.values():
            await each.recover()
        await self._persistent.recover()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for each in self._plugins.values():
                    group.create_task(each.run())
        finally:
            await self._samples.close()

    async def set_up(
        self, pod: Pod, say: Say = lambda doing, remedy: None, on_change: Callable[[], None] = lambda: None
    ) -> float | None:
        if pod.uid not in self._pods:
            with _blocking(Reason.FAILED_MAKE_POD_DATA_DIRECTORIES, "error making pod data directories"):
                await in_thread(_make_pod_directories, self._host.layout.pod_dir(file_name(pod.uid)))
            self._pods[pod.uid] = _PodRecord(pod)
        record = self._pods[pod.uid]
        uses = (use for each in pod.all_containers for use in _uses(each))
        used = {use["name"] for use in uses}
        volumes = [each for each in pod.volumes if each["name"] in used]
        with self._host.owners.setting_up(pod.uid, [each["name"] for each in volumes], say, on_change):
            await run_all(self._set_up_volume(pod, each, record) for each in volumes)
        if record.runtime_handler is None:
            with _blocking(Reason.FAILED_MOUNT, "cannot tell whether the runtime has recursive read-only mounts"):
                record.runtime_handler = await self._runtime_handler(pod)
        return min((mounted.renew_at for mounted in record.mounted.values() if mounted.renew_at), default=None)

    async def attach(self, pod: Pod, container: Container, env: Mapping[str, str], config: pb.ContainerConfig) -> None:
        labelled = set()
        for index, mount in enumerate(container.raw.get("volumeMounts") or ()):
            mounted = await self._usable(pod, mount["name"])
            which = f"volumeMount {quoted(mount['name'])} of container {quoted(container.name)}"
            with _blocking(Reason.CREATE_CONTAINER_CONFIG_ERROR, f"failed to prepare subPath for {which}"):
                sub_path = container_mounts.sub_path_of(mount, env)
                sub_paths = self._host.layout.pod_dir(pod.uid) / "volume-subpaths" / mounted.spec.name
                bind_at = sub_paths / file_name(container.name) / str(index)
                source = await self._plugins[mounted.spec.kind].mount_source(mounted, sub_path, bind_at)
            with _blocking(Reason.CREATE_CONTAINER_CONFIG_ERROR, f"invalid {which}"):
                config.mounts.add(
                    container_path="/" + mount["mountPath"].removeprefix("/"),
                    readonly=mounted.read_only or bool(mount.get("readOnly")),
                    selinux_relabel=self._host.selinux.enabled and mounted.relabel and mount["name"] not in labelled,
                    propagation=container_mounts.propagation_of(mount),
                    recursive_read_only=container_mounts.recursive_read_only(mount, self._can_recurse(pod)),
                    mount_options=container_mounts.bind_options_of(mount, self._host.facts.runtime_status),
                ).MergeFrom(source)
            labelled.add(mount["name"])
        for device in container.raw.get("volumeDevices") or ():
            mounted = await self._usable(pod, device["name"])
            if not mounted.spec.block:
                message = f"volume {quoted(device['name'])} is in volumeDevices, but is not a block volume"
                raise BlockedError(Reason.CREATE_CONTAINER_CONFIG_ERROR, message, "Use a claim with volumeMode Block.")
            config.devices.add(
                container_path=device["devicePath"],
                host_path=os.fspath(mounted.path),
                permissions="r" if mounted.read_only else "mrw",
            )
        if groups := self._groups_of_claims(pod):
            security = config.linux.security_context
            security.supplemental_groups.extend(sorted(groups.difference(security.supplemental_groups)))

    def mount_statuses(self, pod: Pod, container: Container) -> list[VolumeMountStatus]:
        mounts = container.raw.get("volumeMounts") or ()
        return [container_mounts.mount_status(mount, self._can_recurse(pod)) for mount in mounts]

    async def usage(self, pod: Pod, *, max_age_s: float = 10, wait_s: float = 2) -> Sequence[VolumeUsage]:
        record = self._pods.get(pod.uid)
        return await self._samples.of(pod.uid, record.mounted, max_age_s, wait_s) if record else []

    def counts(self) -> Mapping[tuple[str, str], int]:
        return count_volumes((record.pod, record.mounted) for record in self._pods.values())

    async def tear_down(self, uid: str) -> None:
        record = self._pods.get(uid)
        if (kept := await self._tear_down(uid)) and record:
            self._host.events.pod(record.pod, "Warning", Reason.VOLUME_DATA_KEPT, kept_message(kept))

    async def remove(self, uid: str) -> None:
        """What is kept does not hold the pod back. Each sweep for orphans comes here and reports it again."""
        kept = await self._tear_down(uid)
        with _blocking(Reason.FAILED_UNMOUNT, "cannot remove the pod's directory"):
            left = await pod_directory.remove_pod_directory(self._host.mounter, self._host.layout.pod_dir(uid))
        self._host.report_kept(kept + [each for each in left if not any(path.is_relative_to(each) for path in kept)])

    async def _tear_down(self, uid: str) -> list[Path]:
        """Returns the mount points that were kept, because they hold data."""
        record = self._pods.pop(uid, None)
        self._host.owners.forget(uid)
        await self._samples.forget(uid)
        timed = timed_tear_down(record.mounted.values() if record else ())
        with timed, _blocking(Reason.FAILED_UNMOUNT, "UnmountVolume.TearDown failed"):
            pod_dir = self._host.layout.pod_dir(file_name(uid))
            kept = await pod_directory.remove_sub_paths(self._host.mounter, pod_dir)
            await self._persistent.forget(uid)
            own = pod_directory.remove_own_volumes(self._host.mounter, pod_dir)
            await run_all([own, *(plugin.tear_down(uid) for plugin in self._plugins.values())])
            return kept + await pod_directory.remove_other_volumes(self._host.mounter, pod_dir)

    async def _set_up_volume(self, pod: Pod, volume: Volume, record: _PodRecord) -> MountedVolume:
        name = volume["name"]
        async with self._locks.hold(f"{pod.uid}/{name}"):
            try:
                with timed_set_up(volume, record.mounted):
                    record.mounted[name] = await self._bring_up_to_date(pod, volume, record.mounted.get(name))
            except FAILURES as error:
                raise blocked(name, error) from error
            return record.mounted[name]

    async def _bring_up_to_date(self, pod: Pod, volume: Volume, last: MountedVolume | None) -> MountedVolume:
        name = file_name(volume["name"])
        field = next((key for key, value in volume.items() if key != "name" and value is not None), "emptyDir")
        if last and not last.spec.kind.follows_objects and (last.renew_at is None or clock.now() < last.renew_at):
            return last
        if field in ("persistentVolumeClaim", "ephemeral", *MIGRATIONS):
            return await self._persistent.set_up(pod, volume, last)
        if (kind := KINDS.get(field)) is None or not kind.in_pod:
            raise VolumeError(
                f"podwright does not support volumes of type {field}",
                "Use a CSI driver for that storage, or mount it on the node and use hostPath.",
            )
        return await self._plugins[kind].set_up(
            VolumeSpec(pod, kind, name, cast(VolumeSource, volume.get(field) or {})), last
        )

    async def _usable(self, pod: Pod, name: str) -> MountedVolume:
        """The volume, set up again if its mount has gone: a container never starts on the bare directory."""
        record = self._pods.setdefault(pod.uid, _PodRecord(pod))
        if mounted := record.mounted.get(name):
            point, may_hang = mounted.mount_point, mounted.may_hang or mounts_on_the_node(pod)
            if point is None or await self._host.mounter.is_mounted(point, may_hang=may_hang):
                return mounted
            if record.mounted.get(name) is mounted:
                del record.mounted[name]
        if volume := next((each for each in pod.volumes if each["name"] == name), None):
            return await self._set_up_volume(pod, volume, record)
        message = f"cannot find volume {quoted(name)} to mount into the container"
        raise BlockedError(Reason.CREATE_CONTAINER_CONFIG_ERROR, message, "Add it to the pod's volumes.")

    async def _runtime_handler(self, pod: Pod) -> str | None:
        mounts = (mount for each in pod.all_containers for mount in each.raw.get("volumeMounts") or ())
        if not any(mount.get("recursiveReadOnly") in ("Enabled", "IfPossible") for mount in mounts):
            return None
        name = pod.spec.get("runtimeClassName")
        return str((await self._host.objects.get("RuntimeClass", "", name) or {}).get("handler", name)) if name else ""

    def _groups_of_claims(self, pod: Pod) -> set[int]:
        record = self._pods.get(pod.uid)
        claims = (each.spec.claim for each in record.mounted.values()) if record else ()
        return {claim.group for claim in claims if claim and claim.group is not None}

    def _can_recurse(self, pod: Pod) -> bool:
        record = self._pods.get(pod.uid)
        handler = (record and record.runtime_handler) or ""
        return container_mounts.handler_has_recursive_read_only(self._host.facts.runtime_status, handler)


def _uses(container: Container) -> list[VolumeMount | VolumeDevice]:
    return [*(container.raw.get("volumeMounts") or ()), *(container.raw.get("volumeDevices") or ())]


def _make_pod_directories(pod_dir: Path) -> None:
    make_directory(pod_dir / "volumes")
    make_directory(pod_dir / "plugins")


@contextlib.contextmanager
def _blocking(reason: Reason, what: str) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise BlockedError(reason, f"{what}: {describe(error)}", remedy(error)) from error
