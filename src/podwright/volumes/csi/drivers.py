"""The CSI drivers that are registered on this node, and their calls."""

import asyncio
import logging
import re
from collections.abc import Callable, Mapping

import msgspec
from msgspec.structs import replace

from podwright.host.plugin_registry import Plugin
from podwright.rpc.calls import Channel, Method, RpcError
from podwright.rpc.client import SocketChannel
from podwright.volumes.base import VolumeError, quoted
from podwright.volumes.csi.publication import Publication
from podwright.wire import csi_pb2 as pb

log = logging.getLogger(__name__)

_NODE = "csi.v1.Node"
GET_INFO = Method(_NODE, "NodeGetInfo", pb.NodeGetInfoRequest, pb.NodeGetInfoResponse)
GET_CAPABILITIES = Method(_NODE, "NodeGetCapabilities", pb.NodeGetCapabilitiesRequest, pb.NodeGetCapabilitiesResponse)
STAGE = Method(_NODE, "NodeStageVolume", pb.NodeStageVolumeRequest, pb.NodeStageVolumeResponse)
UNSTAGE = Method(_NODE, "NodeUnstageVolume", pb.NodeUnstageVolumeRequest, pb.NodeUnstageVolumeResponse)
PUBLISH = Method(_NODE, "NodePublishVolume", pb.NodePublishVolumeRequest, pb.NodePublishVolumeResponse)
UNPUBLISH = Method(_NODE, "NodeUnpublishVolume", pb.NodeUnpublishVolumeRequest, pb.NodeUnpublishVolumeResponse)
GET_STATS = Method(_NODE, "NodeGetVolumeStats", pb.NodeGetVolumeStatsRequest, pb.NodeGetVolumeStatsResponse)
EXPAND = Method(_NODE, "NodeExpandVolume", pb.NodeExpandVolumeRequest, pb.NodeExpandVolumeResponse)

REGISTRATION_WAIT_S = 5.0
MAX_NAME_LENGTH = 63
MAX_NODE_ID_BYTES = 256
_NAME_PART = r"[A-Za-z0-9](?:[-A-Za-z0-9]*[A-Za-z0-9])?"


class Driver(msgspec.Struct, frozen=True):
    name: str
    channel: Channel
    capabilities: frozenset[int]
    node_id: str
    max_volumes: int
    topology: Mapping[str, str]

    def stages(self, volume: Publication) -> bool:
        return pb.NodeServiceCapability.RPC.STAGE_UNSTAGE_VOLUME in self.capabilities and not volume.inline


class Drivers:
    """A handler for the plugin registry. `announce` is called with each new driver, and with None when one goes."""

    def __init__(self, announce: Callable[[str, Driver | None], None]) -> None:
        self._announce = announce
        self._drivers: dict[str, Driver] = {}
        self._changed = asyncio.Event()

    def find(self, name: str) -> Driver | None:
        return self._drivers.get(name)

    async def get(self, name: str) -> Driver:
        """Waits a little, because after a restart the pods are back before the drivers."""
        try:
            async with asyncio.timeout(REGISTRATION_WAIT_S):
                return await self.wait_for(name)
        except TimeoutError:
            raise VolumeError(
                f"driver name {name} not found in the list of registered CSI drivers",
                "Check that the driver's node plugin runs on this node.",
            ) from None

    async def wait_for(self, name: str) -> Driver:
        while name not in self._drivers:
            await self._changed.wait()
        return self._drivers[name]

    async def wait_for_any(self) -> None:
        while not self._drivers:
            await self._changed.wait()

    async def refresh(self, name: str) -> None:
        """Ask the driver again how many volumes the node can take. If that fails, its last answer stands."""
        if (driver := self._drivers.get(name)) is None:
            return
        try:
            limit = (await driver.channel.call(GET_INFO, pb.NodeGetInfoRequest())).max_volumes_per_node
        except RpcError as error:
            log.warning("cannot read the volume limit of CSI driver %s: %s", name, error)
            return
        current = self._drivers.get(name)
        if current and current.channel is driver.channel and current.max_volumes != limit:
            self._drivers[name] = replace(current, max_volumes=limit)
            self._announce(name, self._drivers[name])

    async def register(self, plugin: Plugin) -> None:
        if len(plugin.name) > MAX_NAME_LENGTH or not re.fullmatch(rf"{_NAME_PART}(?:\.{_NAME_PART})*", plugin.name):
            raise VolumeError(
                f"{quoted(plugin.name[:200])} is not a valid name for a CSI driver: "
                f"use a domain name of at most {MAX_NAME_LENGTH} characters"
            )
        if not any(re.match(r"v?1\.", version) for version in plugin.versions):
            raise VolumeError(f"CSI driver {plugin.name} offers versions {list(plugin.versions)}, but none is 1.x")
        channel = SocketChannel(plugin.endpoint)
        try:
            await self.add(plugin.name, channel)
        except BaseException:
            channel.close()
            raise

    async def add(self, name: str, channel: Channel) -> None:
        info = await channel.call(GET_INFO, pb.NodeGetInfoRequest())
        if not info.node_id:
            raise VolumeError(f"CSI driver {name} gave an empty node ID")
        if len(info.node_id.encode()) > MAX_NODE_ID_BYTES:
            raise VolumeError(f"CSI driver {name} gave a node ID of more than {MAX_NODE_ID_BYTES} bytes")
        offered = await channel.call(GET_CAPABILITIES, pb.NodeGetCapabilitiesRequest())
        capabilities = frozenset(each.rpc.type for each in offered.capabilities)
        topology = dict(info.accessible_topology.segments)
        driver = Driver(name, channel, capabilities, info.node_id, info.max_volumes_per_node, topology)
        self._announce(name, driver)
        self._drop(name)
        self._drivers[name] = driver
        self._changed.set()
        self._changed = asyncio.Event()

    def withdraw(self, driver: Driver, capability: int) -> None:
        """Stop using a capability that the driver listed but does not implement, until it registers again."""
        if self._drivers.get(driver.name) is driver:
            self._drivers[driver.name] = replace(driver, capabilities=driver.capabilities - {capability})

    async def deregister(self, plugin: Plugin) -> None:
        self._drop(plugin.name)
        self._announce(plugin.name, None)

    def close(self) -> None:
        for name in list(self._drivers):
            self._drop(name)

    def _drop(self, name: str) -> None:
        if (driver := self._drivers.pop(name, None)) and isinstance(driver.channel, SocketChannel):
            driver.channel.close()
