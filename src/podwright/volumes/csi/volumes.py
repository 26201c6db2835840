"""Staging and publishing through a driver, and their reverse.

A volume has one operation at a time, as CSI demands. Which other pods use it is read from their directories.
"""

import asyncio
import contextlib
import logging
from functools import partial

from msgspec.structs import replace

from podwright.aio import clock
from podwright.aio.backoff import Backoff
from podwright.aio.loops import supervise
from podwright.aio.threads import in_thread
from podwright.aio.together import run_all
from podwright.host.trees import remove_mount_point
from podwright.kube.api import ConflictError
from podwright.model.api_types.storage import CSIDriverSpec
from podwright.model.errors import BlockedError, UnavailableError
from podwright.model.objects import dig
from podwright.model.quantity import saturated, whole
from podwright.model.reasons import Reason
from podwright.model.volume_usage import VolumeUsage
from podwright.rpc.calls import Code, RpcError
from podwright.volumes.base import RETRY_S, Locks, VolumeError, entries, file_name, quoted
from podwright.volumes.csi import requests
from podwright.volumes.csi.attachments import Attachments, NodeFullError
from podwright.volumes.csi.calls import EXPAND_STEP, DriverError, VolumeCalls
from podwright.volumes.csi.drivers import Driver, Drivers
from podwright.volumes.csi.expansion import Expansions
from podwright.volumes.csi.limits import VolumeLimits
from podwright.volumes.csi.node_records import NodeRecords
from podwright.volumes.csi.publication import (
    Publication,
    all_publications,
    erase_record,
    inline_handle,
    publications_of,
    staged_volumes,
)
from podwright.volumes.csi.requests import Capability, CsiSpec
from podwright.volumes.devices import map_device, unmap_device
from podwright.volumes.failures import FAILURES
from podwright.volumes.plugin import Kind, MountedVolume, Plugin, VolumeHost, VolumeSpec
from podwright.volumes.selinux import check_same_label, label_in

log = logging.getLogger(__name__)

RENEWAL_S = 60.0
_RENEWAL_TIMEOUT_S = 20.0
_RENEWAL_BACKOFF = Backoff(1, RENEWAL_S)


class _StillMountedError(VolumeError):
    """No pod has the volume, but something else on the node has it mounted."""


class CsiVolumes(Plugin):
    def __init__(self, kind: Kind, host: VolumeHost) -> None:
        super().__init__(kind, host)
        self._node_records = NodeRecords(host.api, host.facts, host.events)
        self.drivers = Drivers(self._node_records.announce)
        self._attachments = Attachments(host.objects, host.facts)
        self._calls = VolumeCalls(host.objects, host.events)
        self._expansions = Expansions(host.objects, host.api)
        self._locks = Locks()  # By unique name.
        self._to_unstage: asyncio.Queue[Publication] = asyncio.Queue()  # Staged volumes that are in no pod.

    async def recover(self) -> None:
        """Count all that is on disk as in use, so that nothing is detached under a mount."""
        published = await in_thread(all_publications, self.host.layout)
        for volume in published:
            if not volume.inline:
                self._attachments.use(volume)
        # The Go kubelet forgets a pod before it unstages the pod's volumes, and may have stopped in between.
        for volume in await in_thread(staged_volumes, self.host.layout):
            if all(volume.unique_name != each.unique_name for each in published):
                self._unstage_later(volume)

    async def run(self) -> None:
        with contextlib.closing(self.drivers):
            async with asyncio.TaskGroup() as group:
                group.create_task(self._node_records.run())
                if self.host.api:
                    group.create_task(VolumeLimits(self.host.api, self.drivers).run())
                while True:
                    volume = await self._to_unstage.get()
                    group.create_task(supervise(f"unstaging {volume.unique_name}", partial(self._unstage, volume)))

    async def set_up(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume:
        if spec.claim is None and (mounted := await self.resume(spec, last)):
            return mounted
        spec = self._with_publication(spec)
        driver_spec = await self._driver_spec(spec.publication)
        driver = await self._mount(spec, driver_spec, renewing=False)
        return replace(await self._describe(spec), renew_at=await self._expand_and_schedule(driver, spec, driver_spec))

    async def resume(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume | None:
        """A mounted volume is usable whatever its driver and the API server do: its renewal is left for later."""
        spec = self._with_publication(spec)
        if last is None:
            mounted = await self._describe(spec)
            return replace(mounted, renew_at=clock.now() + 1) if mounted.mount_point else None
        try:
            async with asyncio.timeout(_RENEWAL_TIMEOUT_S):
                return replace(last, renew_at=await self._renew(spec), failed_updates=0)
        except (UnavailableError, TimeoutError) as error:
            log.info("volume %s of %s stays as it is: %s", spec.name, spec.pod, error)
            return replace(last, renew_at=clock.now() + RETRY_S)
        except FAILURES as error:
            return self.retry_update(last, error, _RENEWAL_BACKOFF)

    async def is_in_pod(self, uid: str, name: str) -> bool:
        return any(each.name == name for each in await in_thread(publications_of, self.host.layout, uid))

    async def tear_down(self, uid: str) -> None:
        await run_all(map(self._tear_down, await in_thread(publications_of, self.host.layout, uid)))
        for directory in await in_thread(entries, self.path_of(uid)):  # With a damaged record, no driver is asked.
            await self.host.mounter.unmount_below(directory)
            await in_thread(remove_mount_point, directory / "mount")
            await in_thread(erase_record, directory)
        self._attachments.release(uid)

    async def measure(self, name: str, volume: MountedVolume) -> VolumeUsage | None:
        publication = self._with_publication(volume.spec).publication
        driver = self.drivers.find(publication.driver)
        if driver is None or Capability.GET_VOLUME_STATS not in driver.capabilities:
            return None
        try:
            return await self._calls.usage(driver, name, publication)
        except RpcError as error:
            if error.code is Code.UNIMPLEMENTED:  # CSI forbids a retry.
                self.drivers.withdraw(driver, Capability.GET_VOLUME_STATS)
            raise

    def _with_publication(self, spec: VolumeSpec) -> CsiSpec:
        uid, inline = spec.pod.uid, spec.claim is None
        driver = file_name(spec.source.get("driver", ""))
        handle = inline_handle(uid, spec.name) if inline else spec.source["volumeHandle"]
        publication = Publication(self.host.layout, uid, spec.name, driver, handle, spec.block, inline)
        return CsiSpec(
            spec.pod, spec.kind, spec.name, spec.source, spec.claim, spec.name_in_pod, publication=publication
        )

    async def _renew(self, spec: CsiSpec) -> float | None:
        volume = spec.publication
        driver_spec = await self._driver_spec(volume)
        # An inline volume has no record that says whether its first publishing came to an end.
        if volume.inline or _republished(volume, driver_spec):
            await self._mount(spec, driver_spec, renewing=True)
        driver = self.drivers.find(volume.driver)
        return await self._expand_and_schedule(driver, spec, driver_spec) if driver else clock.now() + RENEWAL_S

    async def _driver_spec(self, volume: Publication) -> CSIDriverSpec:
        driver_spec = dig(await self.host.objects.get("CSIDriver", "", volume.driver), "spec") or {}
        if not _attachable(volume, driver_spec):
            self._attachments.release(volume.uid, volume.unique_name)
        return driver_spec

    async def _mount(self, spec: CsiSpec, driver_spec: CSIDriverSpec, *, renewing: bool) -> Driver:
        volume = spec.publication
        requests.check_lifecycle(volume, driver_spec)
        context = await self._attach(spec, driver_spec) if _attachable(volume, driver_spec) else {}
        driver = await self.drivers.get(volume.driver)
        was_mounted = await self.host.mounter.is_mounted(volume.target)
        async with self._locks.hold(volume.unique_name):
            if driver_spec.get("seLinuxMount") and self.host.selinux.applies_to(spec.claim):
                spec = replace(spec, selinux_label=await self._label(spec, was_mounted=was_mounted))
            await in_thread(volume.record, self.host.facts.name, spec.selinux_label)
            if driver.stages(volume) and not renewing:
                await self._calls.stage(driver, spec, context)
            await self._calls.publish(driver, spec, driver_spec, context)
            if volume.block:
                await map_device(self.host.mounter, volume.target, volume.map_file)
        if requests.node_applies_group(spec, driver_spec, driver.capabilities):
            await self.apply_fs_group(spec, volume.target, was_mounted=was_mounted)
        return driver

    async def _attach(self, spec: CsiSpec, driver_spec: CSIDriverSpec) -> dict[str, str]:
        """A driver that keeps its limit up to date has a pod rejected that does not fit, so that it goes elsewhere."""
        volume = spec.publication
        doing = f"waiting for CSI driver {volume.driver} to attach volume {spec.name}"
        try:
            with self.host.owners.waiting(volume.uid, doing, "See `kubectl get volumeattachment`."):
                return await self._attachments.wait(volume)
        except NodeFullError as error:
            if not driver_spec.get("nodeAllocatableUpdatePeriodSeconds"):
                raise
            await self.drivers.refresh(volume.driver)
            message = f"Node has reached its volume attachment limit, rejecting pod. {error}"
            raise BlockedError(Reason.VOLUME_ATTACHMENT_LIMIT_EXCEEDED, message, "Use another node.") from error

    async def _label(self, spec: CsiSpec, *, was_mounted: bool) -> str:
        """The SELinux label to mount with. All pods of a volume must agree on it."""
        volume = spec.publication
        if was_mounted:
            return await in_thread(volume.selinux_label)
        label = await self.selinux_label(spec)
        for other in await in_thread(all_publications, self.host.layout):
            if other.unique_name == volume.unique_name and other != volume:
                check_same_label(spec.name, await in_thread(other.selinux_label), label)
        return label

    async def _expand_and_schedule(self, driver: Driver, spec: CsiSpec, driver_spec: CSIDriverSpec) -> float | None:
        """Expand the volume if that is due, and say when to look at it again, since a node may not watch claims."""
        expandable = not spec.read_only and Capability.EXPAND_VOLUME in driver.capabilities
        if claim := spec.claim.name if spec.claim and expandable else "":
            await self._expand(driver, spec, claim)
        return clock.now() + RENEWAL_S if claim or _republished(spec.publication, driver_spec) else None

    async def _expand(self, driver: Driver, spec: CsiSpec, claim: str) -> None:
        """A failure leaves the volume usable at its old size."""
        pod, volume = spec.pod, spec.publication
        try:
            async with self._locks.hold(volume.unique_name):
                try:
                    await self._expand_if_due(driver, spec, claim)
                except ConflictError:  # The claim has changed meanwhile. The driver's part is idempotent.
                    await self._expand_if_due(driver, spec, claim)
        except UnavailableError as error:
            log.info("cannot tell whether claim %s/%s has grown: %s", pod.namespace, claim, error)
        except FAILURES as error:
            message = f"{EXPAND_STEP} failed for volume {quoted(volume.name)} : {error}"
            self.host.events.pod(pod, "Warning", Reason.VOLUME_RESIZE_FAILED, message)

    async def _expand_if_due(self, driver: Driver, spec: CsiSpec, claim: str) -> None:
        if due := await self._expansions.due(spec.pod.namespace, claim):
            try:
                await self._calls.expand(driver, spec, whole(saturated(due[1])))
            except DriverError as error:
                with contextlib.suppress(*FAILURES):  # The driver's error is the one to show.
                    await self._expansions.fail(*due, error.code, str(error))
                raise
            await self._expansions.finish(*due)
            message = f"{EXPAND_STEP} succeeded for volume {quoted(spec.publication.name)} {self.host.facts.name}"
            self.host.events.pod(spec.pod, "Normal", Reason.FILE_SYSTEM_RESIZE_SUCCESSFUL, message)

    async def _describe(self, spec: CsiSpec) -> MountedVolume:
        volume = spec.publication
        point = volume.map_file if volume.block else volume.target
        mount = await self.host.mounter.mount_at(point)  # A driver may publish without mounting.
        options = mount.options if mount else ""
        return MountedVolume(
            spec,
            volume.in_pod if volume.block else volume.target,
            read_only=spec.read_only,
            relabel=not spec.read_only and "seclabel" in options.split(",") and not label_in(options),
            may_hang=True,
            mount_point=point if mount else None,
        )

    async def _tear_down(self, volume: Publication) -> None:
        driver = await self.drivers.get(volume.driver)
        async with self._locks.hold(volume.unique_name):
            if volume.block:
                self.host.report_kept(await unmap_device(self.host.mounter, volume.map_file))
            await self._calls.unpublish(driver, volume)
            kept = await self.host.mounter.remove_mount_points(volume.target)
            if volume.block:  # Any other target is in the pod's directory, and is reported with it.
                self.host.report_kept(kept)
            try:
                if not volume.inline:
                    await self._unstage_if_unused(driver, volume)
            except _StillMountedError as error:
                self.host.events.node("Warning", Reason.FAILED_UNMOUNT, str(error))
                self._unstage_later(replace(volume, uid=""))
            await in_thread(volume.erase_from_pod)
        self._attachments.release(volume.uid, volume.unique_name)

    def _unstage_later(self, volume: Publication) -> None:
        """Until that is done the volume stays in the Node's volumesInUse, and so is not detached."""
        if not self._attachments.is_used(volume):
            self._attachments.use(volume)
            self._to_unstage.put_nowait(volume)

    async def _unstage(self, volume: Publication) -> None:
        driver = await self.drivers.wait_for(volume.driver)
        async with self._locks.hold(volume.unique_name):
            await self._unstage_if_unused(driver, volume)
        self._attachments.release("", volume.unique_name)

    async def _unstage_if_unused(self, driver: Driver, volume: Publication) -> None:
        users = await in_thread(all_publications, self.host.layout)
        if any(other.staging == volume.staging and other != volume for other in users):
            return
        if points := await in_thread(volume.other_mounts):
            raise _StillMountedError(
                f"volume {quoted(volume.unique_name)} stays staged and attached, because it is still mounted at "
                f"{quoted(points[0])}. Unmount it there."
            )
        if driver.stages(volume):
            await self._calls.unstage(driver, volume)
        self.host.report_kept(await self.host.mounter.remove_mount_points(volume.staging))
        await in_thread(volume.erase_shared)
        self._expansions.forget(volume.name)


def _attachable(volume: Publication, driver_spec: CSIDriverSpec) -> bool:
    return not volume.inline and bool(driver_spec.get("attachRequired", True))


def _republished(volume: Publication, driver_spec: CSIDriverSpec) -> bool:
    return not volume.block and bool(driver_spec.get("requiresRepublish"))
