"""One call to a driver about one volume. Every failure names the driver."""

import asyncio
import os
from typing import Literal

from msgspec.structs import replace

from podwright.aio import clock
from podwright.model.api_types.storage import CSIDriverSpec
from podwright.model.protocols import Events, Objects
from podwright.model.reasons import Reason
from podwright.model.volume_usage import VolumeUsage
from podwright.rpc.calls import Code, Method, Reply, Request, RpcError
from podwright.volumes.base import VolumeError, quoted
from podwright.volumes.content import object_values
from podwright.volumes.csi import drivers, requests
from podwright.volumes.csi.drivers import Driver
from podwright.volumes.csi.publication import Publication
from podwright.volumes.csi.requests import CsiSpec
from podwright.wire import csi_pb2 as pb

SLOW_CALL_S = 10.0
EXPAND_STEP = "MountVolume.NodeExpandVolume"


class DriverError(VolumeError):
    """A call that the driver failed, or did not answer."""

    def __init__(self, driver: Driver, error: RpcError, step: str) -> None:
        remedy = f"See the log of the node plugin of {driver.name}."
        super().__init__(f"{error} (CSI driver {driver.name})", remedy, step=step)
        self.code = error.code


class VolumeCalls:
    def __init__(self, objects: Objects, events: Events) -> None:
        self._objects = objects
        self._events = events

    async def stage(self, driver: Driver, spec: CsiSpec, context: dict[str, str]) -> None:
        """Asked again for each new pod: only the driver knows whether its staging outlived a reboot."""
        volume = spec.publication
        request = pb.NodeStageVolumeRequest(
            volume_id=volume.handle,
            publish_context=context,
            staging_target_path=os.fspath(volume.staging),
            volume_capability=requests.capability(spec, driver.capabilities),
            secrets=await self._secrets(spec, "nodeStageSecretRef"),
            volume_context=spec.source.get("volumeAttributes"),
        )
        step = "MapVolume.SetUpDevice" if volume.block else "MountVolume.MountDevice"
        await self._call(driver, drivers.STAGE, request, spec, step)

    async def publish(self, driver: Driver, spec: CsiSpec, driver_spec: CSIDriverSpec, context: dict[str, str]) -> None:
        volume = spec.publication
        tokens = {}
        for asked in driver_spec.get("tokenRequests") or ():
            audience = asked.get("audience") or ""
            token = await self._objects.token(spec.pod, audience or None, asked.get("expirationSeconds"))
            tokens[audience] = token.text
        request = pb.NodePublishVolumeRequest(
            volume_id=volume.handle,
            publish_context=context,
            staging_target_path=os.fspath(volume.staging) if driver.stages(volume) else "",
            target_path=os.fspath(volume.target),
            volume_capability=requests.capability(spec, driver.capabilities),
            readonly=spec.read_only,
            secrets=await self._secrets(spec, "nodePublishSecretRef"),
            volume_context=requests.publish_context(spec, driver_spec),
        )
        # Drivers log the context, and leave the secrets out.
        in_secrets = driver_spec.get("serviceAccountTokenInSecrets")
        (request.secrets if in_secrets else request.volume_context).update(requests.token_entry(tokens))
        step = "MapVolume.MapPodDevice" if volume.block else "MountVolume.SetUp"
        await self._call(driver, drivers.PUBLISH, request, spec, step)

    async def expand(self, driver: Driver, spec: CsiSpec, size_bytes: int) -> None:
        volume = spec.publication
        request = pb.NodeExpandVolumeRequest(
            volume_id=volume.handle,
            volume_path=os.fspath(volume.target),
            capacity_range=pb.CapacityRange(required_bytes=size_bytes),
            staging_target_path=os.fspath(volume.staging) if driver.stages(volume) else "",
            volume_capability=requests.capability(spec, driver.capabilities),
            secrets=await self._secrets(spec, "nodeExpandSecretRef"),
        )
        await self._call(driver, drivers.EXPAND, request, spec, EXPAND_STEP)

    async def unpublish(self, driver: Driver, volume: Publication) -> None:
        request = pb.NodeUnpublishVolumeRequest(volume_id=volume.handle, target_path=os.fspath(volume.target))
        await _undo(driver, drivers.UNPUBLISH, request)

    async def unstage(self, driver: Driver, volume: Publication) -> None:
        path = os.fspath(volume.staging)
        await _undo(
            driver, drivers.UNSTAGE, pb.NodeUnstageVolumeRequest(volume_id=volume.handle, staging_target_path=path)
        )

    async def usage(self, driver: Driver, name: str, volume: Publication) -> VolumeUsage:
        request = pb.NodeGetVolumeStatsRequest(
            volume_id=volume.handle,
            volume_path=os.fspath(volume.target),
            staging_target_path=os.fspath(volume.staging) if driver.stages(volume) else "",
        )
        usage = VolumeUsage(name, clock.now())
        for part in (await driver.channel.call(drivers.GET_STATS, request)).usage:
            if part.unit == pb.VolumeUsage.BYTES:
                usage = replace(usage, used_bytes=part.used, capacity_bytes=part.total, available_bytes=part.available)
            elif part.unit == pb.VolumeUsage.INODES:
                usage = replace(usage, inodes_used=part.used, inodes=part.total, inodes_free=part.available)
        return usage

    async def _secrets(
        self, spec: CsiSpec, field: Literal["nodeStageSecretRef", "nodePublishSecretRef", "nodeExpandSecretRef"]
    ) -> dict[str, str]:
        if not (reference := spec.source.get(field)):
            return {}
        # A pod's own spec may name only a Secret of its own namespace.
        namespace = spec.pod.namespace if spec.publication.inline else reference.get("namespace", "")
        name = reference.get("name", "")
        secret = await self._objects.get("Secret", namespace, name)
        if secret is None:
            raise VolumeError(f"secret {quoted(name)} of {field} not found in namespace {namespace}")
        try:
            return {key: value.decode() for key, value in object_values("Secret", secret).items()}
        except UnicodeDecodeError:
            raise VolumeError(f"secret {quoted(name)} holds a value that is not UTF-8, as CSI requires") from None

    async def _call(
        self, driver: Driver, method: Method[Request, Reply], request: Request, spec: CsiSpec, step: str
    ) -> Reply:
        silent = f"CSI driver {driver.name} has not answered {method.name} for {SLOW_CALL_S:g} s"
        message = f"{step} is waiting for volume {quoted(spec.publication.name)} : {silent}"
        warning = asyncio.get_running_loop().call_later(
            SLOW_CALL_S, self._events.pod, spec.pod, "Warning", Reason.FAILED_MOUNT, message
        )
        try:
            return await driver.channel.call(method, request)
        except RpcError as error:
            raise DriverError(driver, error, step) from error
        finally:
            warning.cancel()


async def _undo(driver: Driver, method: Method[Request, Reply], request: Request) -> None:
    try:
        await driver.channel.call(method, request)
    except RpcError as error:
        if error.code is not Code.NOT_FOUND:  # A volume that the driver does not know cannot be in its care.
            remedy = f"See the log of the node plugin of {driver.name}."
            raise VolumeError(f"{method.name} of CSI driver {driver.name} failed: {error}", remedy) from error
