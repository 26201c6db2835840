"""Staging and publishing through a driver, and their reverse.

A volume has one operation at a time, as CSI demands. Who else uses it is read from the pods' directories.
"""

import asyncio
import logging
import os
from dataclasses import replace
from functools import partial

from podwright.aio import clock
from podwright.aio.loops import supervise
from podwright.aio.threads import in_thread
from podwright.model.errors import UnavailableError
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.model.pod import Pod
from podwright.model.protocols import Events, Objects
from podwright.model.volume_usage import VolumeUsage
from podwright.rpc.calls import Code, Method, Reply, Request, RpcError
from podwright.volumes.base import RETRY_S, Claim, Locks, Ready, VolumeError, file_name, quoted, remove_if_empty
from podwright.volumes.content import object_values
from podwright.volumes.csi import drivers as calls
from podwright.volumes.csi import requests
from podwright.volumes.csi.attachments import Attachments
from podwright.volumes.csi.drivers import Driver, Drivers
from podwright.volumes.csi.publication import (
    PLUGIN,
    Publication,
    all_publications,
    inline_handle,
    publications_of,
    staged_volumes,
)
from podwright.volumes.csi.requests import Ability, Wanted
from podwright.volumes.devices import map_device, unmap_device
from podwright.volumes.failures import FAILURES, blocked, run_all
from podwright.volumes.mounter import Mounter
from podwright.wire import csi_pb2 as pb

log = logging.getLogger(__name__)

REPUBLISH_S = 60.0
SLOW_CALL_S = 10.0
_RENEWAL_TIMEOUT_S = 20.0


class CsiVolumes:
    def __init__(
        self, layout: Layout, objects: Objects, facts: NodeFacts, events: Events, mounter: Mounter, drivers: Drivers
    ) -> None:
        self._layout = layout
        self._objects = objects
        self._facts = facts
        self._events = events
        self._mounter = mounter
        self._drivers = drivers
        self._attachments = Attachments(objects, facts)
        self._volumes = Locks()
        self._leftovers: list[Publication] = []

    async def recover(self) -> None:
        """Count all that is on disk as in use, so that nothing is detached under a mount."""
        published = await in_thread(all_publications, self._layout)
        names = {each.unique_name for each in published}
        staged = await in_thread(staged_volumes, self._layout)
        self._leftovers = [each for each in staged if each.unique_name not in names]
        for volume in published + self._leftovers:
            if not volume.inline:
                self._attachments.use(volume)

    async def unstage_leftovers(self) -> None:
        """The Go kubelet forgets a pod before it unstages the pod's volumes, and may have stopped in between."""

        async def unstage(volume: Publication) -> None:
            driver = await self._drivers.get(volume.driver, wait_s=None)
            async with self._volumes.hold(volume.unique_name):
                await self._unstage_if_unused(driver, volume)
            self._attachments.release("", volume.unique_name)

        await run_all(supervise(f"unstaging {v.unique_name}", partial(unstage, v)) for v in self._leftovers)

    async def set_up_claim(self, pod: Pod, claim: Claim) -> Ready:
        return await self._set_up(self._wanted(pod, claim))

    async def resume(self, pod: Pod, claim: Claim, last: Ready | None) -> Ready | None:
        """A claim's volume whose set-up was once finished, if it still stands."""
        return await self._resume(self._wanted(pod, claim), last)

    async def set_up_inline(self, pod: Pod, name: str, source: Obj, last: Ready | None) -> Ready:
        driver, handle = file_name(source.get("driver", "")), inline_handle(pod.uid, name)
        volume = Publication(self._layout, pod.uid, name, driver, handle, inline=True)
        wanted = Wanted(pod, volume, source, bool(source.get("readOnly")))
        return await self._resume(wanted, last) or await self._set_up(wanted)

    async def tear_down(self, uid: str) -> None:
        await run_all(map(self._tear_down, await in_thread(publications_of, self._layout, uid)))
        self._attachments.release(uid)

    async def usage(self, name: str, volume: Publication) -> VolumeUsage | None:
        driver = self._drivers.find(volume.driver)
        if driver is None or Ability.GET_VOLUME_STATS not in driver.abilities:
            return None
        request = pb.NodeGetVolumeStatsRequest(volume_id=volume.handle, volume_path=os.fspath(volume.target))
        usage = VolumeUsage(name, clock.now())
        for part in (await driver.channel.call(calls.GET_STATS, request)).usage:
            if part.unit == pb.VolumeUsage.BYTES:
                usage = replace(usage, used_bytes=part.used, capacity_bytes=part.total, available_bytes=part.available)
            elif part.unit == pb.VolumeUsage.INODES:
                usage = replace(usage, inodes_used=part.used, inodes=part.total, inodes_free=part.available)
        return usage

    def _wanted(self, pod: Pod, claim: Claim) -> Wanted:
        source = claim.spec["csi"]
        driver, handle = file_name(source["driver"]), source["volumeHandle"]
        return Wanted(
            pod,
            Publication(self._layout, pod.uid, claim.volume, driver, handle, block=claim.block),
            source,
            read_only=claim.read_only,  # The source's own readOnly is for the attach.
            access_modes=tuple(claim.spec.get("accessModes") or ()),
            mount_options=tuple(claim.spec.get("mountOptions") or ()),
        )

    async def _resume(self, wanted: Wanted, last: Ready | None) -> Ready | None:
        """A mounted volume is usable whatever its driver and the API server do: its renewal is left for later."""
        if last is None:
            ready = await self._describe(wanted)
            return replace(ready, renew_at=clock.now() + 1) if ready.mount_point else None
        try:
            async with asyncio.timeout(_RENEWAL_TIMEOUT_S):
                return await self._set_up(wanted, renewing=True)
        except (UnavailableError, TimeoutError) as error:
            log.info("volume %s of %s stays as it is: %s", wanted.publication.name, wanted.pod, error)
            return replace(last, renew_at=clock.now() + RETRY_S)
        except FAILURES as error:
            failure = blocked(wanted.publication.name, error)
            self._events.pod(wanted.pod, "Warning", failure.reason, failure.message)
            return replace(last, renew_at=clock.now() + REPUBLISH_S)

    async def _set_up(self, wanted: Wanted, *, renewing: bool = False) -> Ready:
        volume = wanted.publication
        policy: Obj = (await self._objects.get("CSIDriver", "", volume.driver) or {}).get("spec") or {}
        attachable = not volume.inline and policy.get("attachRequired", True)
        if not attachable:
            self._attachments.release(volume.uid, volume.unique_name)
        republish = policy.get("requiresRepublish") and not volume.block
        if renewing and not republish and not volume.inline:
            return await self._describe(wanted)
        requests.check_lifecycle(volume, policy)
        context = await self._attachments.wait(volume) if attachable else {}
        driver = await self._drivers.get(volume.driver)
        was_mounted = await self._mounter.is_mounted(volume.target)
        async with self._volumes.hold(volume.unique_name):
            await in_thread(volume.record, self._facts.name)
            staged = Ability.STAGE_UNSTAGE_VOLUME in driver.abilities and not volume.inline
            if staged and not renewing:
                await self._stage(driver, wanted, context)
            await self._publish(driver, wanted, policy, context, staged=staged)
            if volume.block:
                await map_device(self._mounter, volume.target, volume.map_file)
        if requests.node_applies_group(wanted, policy, driver.abilities):
            await self._mounter.apply_fs_group(wanted.pod, volume.target, was_mounted=was_mounted)
        return replace(await self._describe(wanted), renew_at=clock.now() + REPUBLISH_S if republish else None)

    async def _describe(self, wanted: Wanted) -> Ready:
        volume = wanted.publication
        point = volume.map_file if volume.block else volume.target
        mount = await self._mounter.mount_at(point)  # A driver may publish without mounting.
        return Ready(
            volume.in_pod if volume.block else volume.target,
            volume.name,
            PLUGIN,
            read_only=wanted.read_only,
            relabel=not wanted.read_only and mount is not None and "seclabel" in mount.options.split(","),
            foreign=True,
            mount_point=point if mount else None,
            block=volume.block,
            csi=volume,
        )

    async def _stage(self, driver: Driver, wanted: Wanted, context: dict[str, str]) -> None:
        """Asked again for each new pod: only the driver knows whether its staging outlived a reboot."""
        volume = wanted.publication
        request = pb.NodeStageVolumeRequest(
            volume_id=volume.handle,
            publish_context=context,
            staging_target_path=os.fspath(volume.staging),
            volume_capability=requests.capability(wanted, driver.abilities),
            secrets=await self._secrets(wanted, "nodeStageSecretRef"),
            volume_context=wanted.source.get("volumeAttributes"),
        )
        step = "MapVolume.SetUpDevice" if volume.block else "MountVolume.MountDevice"
        await self._call(driver, calls.STAGE, request, wanted, step)

    async def _publish(
        self, driver: Driver, wanted: Wanted, policy: Obj, context: dict[str, str], *, staged: bool
    ) -> None:
        volume = wanted.publication
        tokens = {}
        for asked in policy.get("tokenRequests") or ():
            audience = asked.get("audience") or ""
            token = await self._objects.token(wanted.pod, audience or None, asked.get("expirationSeconds"))
            tokens[audience] = token.text
        request = pb.NodePublishVolumeRequest(
            volume_id=volume.handle,
            publish_context=context,
            staging_target_path=os.fspath(volume.staging) if staged else "",
            target_path=os.fspath(volume.target),
            volume_capability=requests.capability(wanted, driver.abilities),
            readonly=wanted.read_only,
            secrets=await self._secrets(wanted, "nodePublishSecretRef"),
            volume_context=requests.publish_context(wanted, policy, tokens),
        )
        step = "MapVolume.MapPodDevice" if volume.block else "MountVolume.SetUp"
        await self._call(driver, calls.PUBLISH, request, wanted, step)

    async def _secrets(self, wanted: Wanted, field: str) -> dict[str, str]:
        if not (reference := wanted.source.get(field)):
            return {}
        # A pod's own spec may name only a Secret of its own namespace.
        namespace = wanted.pod.namespace if wanted.publication.inline else reference.get("namespace", "")
        name = reference.get("name", "")
        secret = await self._objects.get("Secret", namespace, name)
        if secret is None:
            raise VolumeError(f"secret {quoted(name)} of {field} not found in namespace {namespace}")
        try:
            return {key: value.decode() for key, value in object_values("Secret", secret).items()}
        except UnicodeDecodeError:
            raise VolumeError(f"secret {quoted(name)} holds a value that is not UTF-8, as CSI requires") from None

    async def _call(
        self, driver: Driver, method: Method[Request, Reply], request: Request, wanted: Wanted, step: str
    ) -> Reply:
        silent = f"CSI driver {driver.name} has not answered {method.name} for {SLOW_CALL_S:g} s"
        message = f"{step} is waiting for volume {quoted(wanted.publication.name)} : {silent}"
        warning = asyncio.get_running_loop().call_later(
            SLOW_CALL_S, self._events.pod, wanted.pod, "Warning", "FailedMount", message
        )
        try:
            return await driver.channel.call(method, request)
        except RpcError as error:
            remedy = f"See the log of the node plugin of {driver.name}."
            raise VolumeError(f"{error} (CSI driver {driver.name})", remedy, step=step) from error
        finally:
            warning.cancel()

    async def _tear_down(self, volume: Publication) -> None:
        driver = await self._drivers.get(volume.driver)
        async with self._volumes.hold(volume.unique_name):
            if volume.block:
                await unmap_device(self._mounter, volume.map_file)
            request = pb.NodeUnpublishVolumeRequest(volume_id=volume.handle, target_path=os.fspath(volume.target))
            await _undo(driver, calls.UNPUBLISH, request)
            await self._mounter.remove(volume.target)
            if not volume.inline:
                await self._unstage_if_unused(driver, volume)
            await self._mounter.remove(volume.in_pod)
        self._attachments.release(volume.uid, volume.unique_name)

    async def _unstage_if_unused(self, driver: Driver, volume: Publication) -> None:
        users = await in_thread(all_publications, self._layout)
        if any(other.staging == volume.staging and other != volume for other in users):
            return
        if Ability.STAGE_UNSTAGE_VOLUME in driver.abilities:
            path = os.fspath(volume.staging)
            request = pb.NodeUnstageVolumeRequest(volume_id=volume.handle, staging_target_path=path)
            await _undo(driver, calls.UNSTAGE, request)
        await self._mounter.remove(volume.staging)
        await self._mounter.remove(volume.shared)
        if volume.block:
            await in_thread(remove_if_empty, volume.publish_directory)


async def _undo(driver: Driver, method: Method[Request, Reply], request: Request) -> None:
    try:
        await driver.channel.call(method, request)
    except RpcError as error:
        if error.code is not Code.NOT_FOUND:  # A volume that the driver does not know cannot be in its care.
            remedy = f"See the log of the node plugin of {driver.name}."
            raise VolumeError(f"{method.name} of CSI driver {driver.name} failed: {error}", remedy) from error
