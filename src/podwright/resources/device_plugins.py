"""Device plugins: their registration, and what each says that it has."""

import asyncio
import contextlib
import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

import msgspec

from podwright.aio.backoff import Backoff
from podwright.aio.threads import in_thread
from podwright.host import plugin_registry
from podwright.model.protocols import Events
from podwright.model.reasons import Reason
from podwright.resources import methods
from podwright.rpc.calls import Code, RpcError, RpcUnavailableError
from podwright.rpc.client import SocketChannel
from podwright.rpc.server import serving
from podwright.wire import deviceplugin_pb2 as dp

log = logging.getLogger(__name__)

VERSION = "v1beta1"
SOCKET_NAME = "kubelet.sock"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_RESOURCE = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*/[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?")
_MAX_DOMAIN_LENGTH, _MAX_NAME_LENGTH = 244, 63  # With the prefix `requests.`, a domain must fit in 253.
_MAX_RESOURCE_LENGTH = _MAX_DOMAIN_LENGTH + 1 + _MAX_NAME_LENGTH


class Patience(msgspec.Struct, frozen=True):
    connect_s: float = 10  # For a plugin that has registered to answer, and again to list its devices.
    call_s: float = 30
    absence_s: float = 300  # Before a resource with no plugin is taken off the node.


class Plugin(msgspec.Struct, eq=False):
    resource: str
    socket: Path
    channel: SocketChannel
    options: dp.DevicePluginOptions
    devices: Mapping[str, dp.Device] | None = None  # By ID; None until its first list.
    task: asyncio.Task[None] | None = None


class Offer(msgspec.Struct):
    """One extended resource. It outlives its plugins."""

    plugins: list[Plugin] = msgspec.field(default_factory=list)  # Those still connected, oldest first.
    last: Plugin | None = None  # The last to serve it. None: it is known only from the checkpoint.
    expiry: asyncio.TimerHandle | None = None
    expired: bool = False
    lock: asyncio.Lock = msgspec.field(default_factory=asyncio.Lock)  # Held from choosing devices to recording them.

    @property
    def plugin(self) -> Plugin | None:
        """The newest that has listed its devices: until a successor has, its predecessor serves."""
        return next((each for each in reversed(self.plugins) if each.devices is not None), None)

    @property
    def devices(self) -> Mapping[str, dp.Device]:
        """The last list, which still counts as capacity after its plugin has gone."""
        return (self.last and self.last.devices) or {}

    @property
    def healthy(self) -> frozenset[str]:
        listed = self.devices.values() if self.plugin else ()
        return frozenset(device.ID for device in listed if device.health == "Healthy")


class DevicePlugins:
    """Plugins come by a call to our socket, or through the plugin registry, whose handler this is."""

    def __init__(self, directory: Path, events: Events, on_change: Callable[[str], None], patience: Patience) -> None:
        """`on_change` gets the name of a resource whose offer has changed."""
        self.offers: dict[str, Offer] = {}
        self._directory = directory
        self._events = events
        self._on_change = on_change
        self._patience = patience
        self._arrivals: asyncio.Queue[Plugin] = asyncio.Queue()

    def expect(self, resources: Iterable[str]) -> None:
        """Note the resources that plugins offered before a restart."""
        for resource in resources:
            self.offers.setdefault(resource, Offer())
            self._review(resource)

    async def run(self) -> None:
        await in_thread(_remove_sockets, self._directory)
        handlers = {methods.REGISTER: self._register_by_call}
        async with serving(self._directory / SOCKET_NAME, handlers), asyncio.TaskGroup() as group:
            while True:
                plugin = await self._arrivals.get()
                plugin.task = group.create_task(self._follow(plugin))

    async def register(self, plugin: plugin_registry.Plugin) -> None:
        await self._connect(plugin.name, Path(plugin.endpoint.removeprefix("unix://")).absolute(), plugin.versions)

    async def deregister(self, plugin: plugin_registry.Plugin) -> None:
        connected = self.offers.get(plugin.name, Offer()).plugins
        socket = Path(plugin.endpoint.removeprefix("unix://")).absolute()
        if ending := [each.task for each in connected if each.socket == socket and each.task and each.task.cancel()]:
            await asyncio.wait(ending)
            self._review(plugin.name)

    async def _connect(self, resource: str, socket: Path, versions: Sequence[str]) -> None:
        """Take on a plugin, however it has announced itself. Raises RpcError with the reason for it."""
        if VERSION not in versions:
            cause = f"requested API version {', '.join(versions)!r} is not supported; use {VERSION}"
            raise self._refusal(resource, Code.INVALID_ARGUMENT, cause)
        domain, _, name = resource.partition("/")
        if len(domain) > _MAX_DOMAIN_LENGTH or len(name) > _MAX_NAME_LENGTH:
            limits = f"{_MAX_DOMAIN_LENGTH} characters before the slash and {_MAX_NAME_LENGTH} after it"
            raise self._refusal(resource, Code.INVALID_ARGUMENT, f"the resource name is invalid; use at most {limits}")
        if not _is_extended(resource):
            cause = "the resource name is invalid; use one such as example.com/device"
            raise self._refusal(resource, Code.INVALID_ARGUMENT, cause)
        channel = SocketChannel(str(socket), timeout_s=self._patience.call_s)
        with contextlib.ExitStack() as unless_taken:
            unless_taken.callback(channel.close)
            try:
                options = await self._first_answer(channel)
            except RpcError as error:
                cause = f"failed to get device plugin options from {socket}: {error.message}"
                raise self._refusal(resource, Code.UNAVAILABLE, cause) from None
            unless_taken.pop_all()
        self._arrivals.put_nowait(Plugin(resource, socket, channel, options))

    async def _register_by_call(self, request: dp.RegisterRequest) -> dp.Empty:
        endpoint = PurePosixPath(request.endpoint.lstrip("/"))
        if not endpoint.parts or ".." in endpoint.parts or "\0" in request.endpoint:
            cause = f"its endpoint must be the name of a socket in {self._directory}"
            raise self._refusal(request.resource_name, Code.INVALID_ARGUMENT, cause)
        await self._connect(request.resource_name, self._directory / endpoint, [request.version])
        return dp.Empty()

    def _refusal(self, resource: str, code: Code, cause: str) -> RpcError:
        message = f"the device plugin for {resource[:_MAX_RESOURCE_LENGTH]!r} is refused: {cause}"
        self._warn(Reason.DEVICE_PLUGIN_REFUSED, message)
        return RpcError(code, message)

    def _warn(self, reason: Reason, message: str) -> None:
        self._events.node("Warning", reason, message)

    async def _first_answer(self, channel: SocketChannel) -> dp.DevicePluginOptions:
        """Some plugins register a moment before they listen."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._patience.connect_s
        backoff = Backoff(0.02, 1)
        while True:
            try:
                return await channel.call(methods.GET_OPTIONS, dp.Empty(), timeout_s=self._patience.connect_s)
            except RpcUnavailableError:
                pause_s = backoff.next_s()
                if loop.time() + pause_s > deadline:
                    raise
            await asyncio.sleep(pause_s)

    async def _follow(self, plugin: Plugin) -> None:
        offer = self.offers.setdefault(plugin.resource, Offer())
        offer.plugins.append(plugin)
        name = f"the device plugin for {plugin.resource} at {plugin.socket}"
        silence = f"{name} has registered, but has listed no devices for {self._patience.connect_s:g} s"
        alarm = asyncio.get_running_loop().call_later(
            self._patience.connect_s, self._warn, Reason.DEVICE_PLUGIN_SILENT, silence
        )
        try:
            async with contextlib.aclosing(plugin.channel.stream(methods.LIST_AND_WATCH, dp.Empty())) as lists:
                async for listing in lists:
                    if plugin.devices is None:
                        alarm.cancel()
                        log.info("%s has %d devices", name, len(listing.devices))
                        self._retire_predecessors(offer, plugin)
                    plugin.devices = {device.ID: device for device in listing.devices}
                    self._review(plugin.resource)
            log.info("%s has ended", name)
        except RpcError as error:
            log.info("%s has gone: %s", name, error.message)
        finally:
            alarm.cancel()
            plugin.channel.close()
            offer.plugins.remove(plugin)
        self._review(plugin.resource)

    def _retire_predecessors(self, offer: Offer, plugin: Plugin) -> None:
        """One on another socket stays in reserve, should its successor exit first."""
        for older in offer.plugins[: offer.plugins.index(plugin)]:
            if older.socket == plugin.socket and older.task is not None:
                older.task.cancel()

    def _review(self, resource: str) -> None:
        offer = self.offers[resource]
        if offer.plugin is not None:
            if offer.expiry is not None:
                offer.expiry.cancel()
            offer.last, offer.expiry, offer.expired = offer.plugin, None, False
        elif offer.expiry is None:
            offer.expiry = asyncio.get_running_loop().call_later(self._patience.absence_s, self._expire, resource)
        self._on_change(resource)

    def _expire(self, resource: str) -> None:
        self.offers[resource].expired = True
        self._on_change(resource)


def _is_extended(resource: str) -> bool:
    native = "kubernetes.io/" in resource or resource.startswith("requests.")
    return not native and _RESOURCE.fullmatch(resource) is not None


def _remove_sockets(directory: Path) -> None:
    """The loss of its socket is how a plugin learns that it must register again."""
    for path in directory.iterdir():
        if path.is_socket():
            path.unlink(missing_ok=True)
