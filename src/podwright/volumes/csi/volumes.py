"""Staging and publishing through a driver, and their reverse.

A volume has one operation at a time, as CSI demands. Who else uses it is read from the pods' directories.
"""

import asyncio
import contextlib
import logging
from dataclasses import replace
from functools import partial

from podwright.aio import clock
from podwright.aio.loops import supervise
from podwright.aio.threads import in_thread
from podwright.aio.together import run_all
from podwright.kube.api import Api, ConflictError
from podwright.model.errors import UnavailableError
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.model.pod import Pod
from podwright.model.protocols import Events, Objects
from podwright.model.quantity import whole
from podwright.model.volume_usage import VolumeUsage
from podwright.rpc.calls import Code, RpcError
from podwright.volumes.base import RETRY_S, Claim, Locks, Ready, file_name, quoted
from podwright.volumes.csi import requests
from podwright.volumes.csi.attachments import Attachments
from podwright.volumes.csi.calls import EXPAND_STEP, DriverError, VolumeCalls
from podwright.volumes.csi.drivers import Driver, Drivers
from podwright.volumes.csi.expansion import Expansions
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
from podwright.volumes.failures import FAILURES, blocked
from podwright.volumes.mounter import Mounter

log = logging.getLogger(__name__)

RENEWAL_S = 60.0
_RENEWAL_TIMEOUT_S = 20.0


class CsiVolumes:
    def __init__(
        self,
        layout: Layout,
        objects: Objects,
        facts: NodeFacts,
        events: Events,
        mounter: Mounter,
        drivers: Drivers,
        api: Api | None,
    ) -> None:
        self._layout = layout
        self._objects = objects
        self._facts = facts
        self._events = events
        self._mounter = mounter
        self._drivers = drivers
        self._attachments = Attachments(objects, facts)
        self._calls = VolumeCalls(objects, events)
        self._expansions = Expansions(objects, api)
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
            driver = await self._drivers.wait_for(volume.driver)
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
        try:
            return await self._calls.usage(driver, name, volume)
        except RpcError as error:
            if error.code is Code.UNIMPLEMENTED:  # CSI forbids a retry.
                self._drivers.withdraw(driver, Ability.GET_VOLUME_STATS)
            raise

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
            claim=claim.name,
        )

    async def _resume(self, wanted: Wanted, last: Ready | None) -> Ready | None:
        """A mounted volume is usable whatever its driver and the API server do: its renewal is left for later."""
        if last is None:
            ready = await self._describe(wanted)
            return replace(ready, renew_at=clock.now() + 1) if ready.mount_point else None
        try:
            async with asyncio.timeout(_RENEWAL_TIMEOUT_S):
                return replace(last, renew_at=await self._renew(wanted))
        except (UnavailableError, TimeoutError) as error:
            log.info("volume %s of %s stays as it is: %s", wanted.publication.name, wanted.pod, error)
            return replace(last, renew_at=clock.now() + RETRY_S)
        except FAILURES as error:
            failure = blocked(wanted.publication.name, error)
            self._events.pod(wanted.pod, "Warning", failure.reason, failure.message)
            return replace(last, renew_at=clock.now() + RENEWAL_S)

    async def _set_up(self, wanted: Wanted) -> Ready:
        policy = await self._policy(wanted.publication)
        driver = await self._mount(wanted, policy, renewing=False)
        return replace(await self._describe(wanted), renew_at=await self._upkeep(driver, wanted, policy))

    async def _renew(self, wanted: Wanted) -> float | None:
        volume = wanted.publication
        policy = await self._policy(volume)
        # An inline volume has no record that says whether its first publishing came to an end.
        if volume.inline or _republished(volume, policy):
            await self._mount(wanted, policy, renewing=True)
        driver = self._drivers.find(volume.driver)
        return await self._upkeep(driver, wanted, policy) if driver else clock.now() + RENEWAL_S

    async def _policy(self, volume: Publication) -> Obj:
        policy: Obj = (await self._objects.get("CSIDriver", "", volume.driver) or {}).get("spec") or {}
        if not _attachable(volume, policy):
            self._attachments.release(volume.uid, volume.unique_name)
        return policy

    async def _mount(self, wanted: Wanted, policy: Obj, *, renewing: bool) -> Driver:
        volume = wanted.publication
        requests.check_lifecycle(volume, policy)
        context = await self._attachments.wait(volume) if _attachable(volume, policy) else {}
        driver = await self._drivers.get(volume.driver)
        was_mounted = await self._mounter.is_mounted(volume.target)
        async with self._volumes.hold(volume.unique_name):
            await in_thread(volume.record, self._facts.name)
            if driver.stages(volume) and not renewing:
                await self._calls.stage(driver, wanted, context)
            await self._calls.publish(driver, wanted, policy, context)
            if volume.block:
                await map_device(self._mounter, volume.target, volume.map_file)
        if requests.node_applies_group(wanted, policy, driver.abilities):
            await self._mounter.apply_fs_group(wanted.pod, volume.target, was_mounted=was_mounted)
        return driver

    async def _upkeep(self, driver: Driver, wanted: Wanted, policy: Obj) -> float | None:
        """Grow the volume if that is due, and say when to look at it again. A node may not watch claims."""
        grows = bool(wanted.claim) and not wanted.read_only and Ability.EXPAND_VOLUME in driver.abilities
        if grows:
            await self._grow(driver, wanted)
        return clock.now() + RENEWAL_S if grows or _republished(wanted.publication, policy) else None

    async def _grow(self, driver: Driver, wanted: Wanted) -> None:
        """A failure leaves the volume usable at its old size."""
        pod, volume = wanted.pod, wanted.publication
        try:
            async with self._volumes.hold(volume.unique_name):
                try:
                    await self._grow_if_due(driver, wanted)
                except ConflictError:  # The claim has changed meanwhile. The driver's part is idempotent.
                    await self._grow_if_due(driver, wanted)
        except UnavailableError as error:
            log.info("cannot tell whether claim %s/%s has grown: %s", pod.namespace, wanted.claim, error)
        except FAILURES as error:
            message = f"{EXPAND_STEP} failed for volume {quoted(volume.name)} : {error}"
            self._events.pod(pod, "Warning", "VolumeResizeFailed", message)

    async def _grow_if_due(self, driver: Driver, wanted: Wanted) -> None:
        if due := await self._expansions.due(wanted.pod.namespace, wanted.claim):
            try:
                await self._calls.expand(driver, wanted, whole(due[1]))
            except DriverError as error:
                with contextlib.suppress(*FAILURES):  # The driver's error is the one to show.
                    await self._expansions.fail(*due, error.code, str(error))
                raise
            await self._expansions.finish(*due)
            message = f"{EXPAND_STEP} succeeded for volume {quoted(wanted.publication.name)} {self._facts.name}"
            self._events.pod(wanted.pod, "Normal", "FileSystemResizeSuccessful", message)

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

    async def _tear_down(self, volume: Publication) -> None:
        driver = await self._drivers.get(volume.driver)
        async with self._volumes.hold(volume.unique_name):
            if volume.block:
                await unmap_device(self._mounter, volume.map_file)
            await self._calls.unpublish(driver, volume)
            await self._mounter.remove(volume.target)
            if not volume.inline:
                await self._unstage_if_unused(driver, volume)
            await self._mounter.remove(volume.in_pod)
        self._attachments.release(volume.uid, volume.unique_name)

    async def _unstage_if_unused(self, driver: Driver, volume: Publication) -> None:
        users = await in_thread(all_publications, self._layout)
        if any(other.staging == volume.staging and other != volume for other in users):
            return
        if driver.stages(volume):
            await self._calls.unstage(driver, volume)
        await self._mounter.remove(volume.staging)
        await in_thread(volume.erase_shared)
        self._expansions.forget(volume.name)


def _attachable(volume: Publication, policy: Obj) -> bool:
    return not volume.inline and bool(policy.get("attachRequired", True))


def _republished(volume: Publication, policy: Obj) -> bool:
    return not volume.block and bool(policy.get("requiresRepublish"))
