"""Node plugins, which make themselves known by a socket under plugins_registry.

Each socket has a task of its own, so a plugin that hangs delays no other.
"""

import asyncio
import contextlib
import logging
import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import msgspec

from podwright.aio.backoff import Backoff
from podwright.aio.changes import Changes
from podwright.aio.threads import in_thread
from podwright.model.errors import PodwrightError
from podwright.rpc.calls import Method
from podwright.rpc.client import SocketChannel
from podwright.wire import plugin_registration_pb2 as pb

log = logging.getLogger(__name__)

_SERVICE = "pluginregistration.Registration"
GET_INFO = Method(_SERVICE, "GetInfo", pb.InfoRequest, pb.PluginInfo)
NOTIFY = Method(_SERVICE, "NotifyRegistrationStatus", pb.RegistrationStatus, pb.RegistrationStatusResponse)

_CALL_TIMEOUT_S = 10.0
_QUIET_FAILURES = 4  # A socket appears just before it listens, so the first tries may fail.
_SIDE_BY_SIDE = ("DRAPlugin",)  # The types whose handlers tell plugins of one name apart, by their endpoints.

_Socket = tuple[Path, int, int]  # With its inode and time, which tell it from a successor of the same name.


class Plugin(msgspec.Struct, frozen=True):
    type: str
    name: str
    endpoint: str
    versions: tuple[str, ...]


class PluginHandler(Protocol):
    async def register(self, plugin: Plugin) -> None:
        """Replaces a plugin of the same name. The message of a PodwrightError goes to the plugin."""

    async def deregister(self, plugin: Plugin) -> None:
        """The last plugin of that name has gone or, for a DRAPlugin, the last at that endpoint."""


class PluginRegistry:
    def __init__(self, directory: Path, handlers: Mapping[str, PluginHandler]) -> None:
        """`handlers` is by plugin type, such as CSIPlugin or DevicePlugin."""
        self._directory = directory
        self._handlers = handlers
        self._registered: dict[_Socket, Plugin] = {}  # Oldest first.

    async def run(self) -> None:
        tasks: dict[_Socket, asyncio.Task[None]] = {}
        async with Changes() as changes, asyncio.TaskGroup() as group:
            watched: list[Path] = []
            while True:
                directories, sockets = await in_thread(self._scan)
                if directories != watched:  # Look again once watching, or a socket could slip in between.
                    changes.watch(watched := directories)
                    continue
                for socket in tasks.keys() - sockets:
                    tasks.pop(socket).cancel()
                    if gone := self._registered.pop(socket, None):
                        await self._hand_over(gone, tasks, group)
                for socket in sockets - tasks.keys():
                    tasks[socket] = group.create_task(self._keep_trying(socket))
                await changes.wait()

    async def _hand_over(
        self, gone: Plugin, tasks: dict[_Socket, asyncio.Task[None]], group: asyncio.TaskGroup
    ) -> None:
        """In a rolling update two plugins share a name, and either may be the one to go."""
        twins = [key for key, each in self._registered.items() if (each.type, each.name) == (gone.type, gone.name)]
        if gone.type in _SIDE_BY_SIDE:
            twins = [key for key in twins if self._registered[key].endpoint == gone.endpoint]
        if twins:
            tasks[twins[-1]].cancel()
            tasks[twins[-1]] = group.create_task(self._keep_trying(twins[-1]))
        else:
            log.info("%s %s has gone", gone.type, gone.name)
            await self._handlers[gone.type].deregister(gone)

    async def _keep_trying(self, socket: _Socket) -> None:
        backoff, reported = Backoff(0.1, 120), ""
        while True:
            try:
                await self._register(socket)
                return
            except PodwrightError as error:
                if backoff.failures >= _QUIET_FAILURES and str(error) != reported:
                    log.warning("cannot register the plugin at %s: %s", socket[0], reported := str(error))
            await backoff.sleep()

    async def _register(self, socket: _Socket) -> None:
        address = os.fspath(socket[0])
        with contextlib.closing(SocketChannel(address, timeout_s=_CALL_TIMEOUT_S)) as channel:
            info = await channel.call(GET_INFO, pb.InfoRequest())
            plugin = Plugin(info.type, info.name, info.endpoint or address, tuple(info.supported_versions))
            try:
                if plugin.type not in self._handlers:
                    raise PodwrightError(f"this node takes no plugin of type {plugin.type!r}")
                await self._handlers[plugin.type].register(plugin)
            except PodwrightError as error:
                with contextlib.suppress(PodwrightError):
                    await channel.call(NOTIFY, pb.RegistrationStatus(error=str(error)))
                raise
            self._registered[socket] = plugin
            await channel.call(NOTIFY, pb.RegistrationStatus(plugin_registered=True))
        log.info("%s %s is registered", plugin.type, plugin.name)

    def _scan(self) -> tuple[list[Path], set[_Socket]]:
        self._directory.mkdir(0o750, parents=True, exist_ok=True)
        directories, sockets = [], set()
        for parent, _, names in os.walk(self._directory.absolute()):
            directories.append(Path(parent))
            for path in (Path(parent, name) for name in names if not name.startswith(".")):
                with contextlib.suppress(OSError):
                    status = path.stat()
                    if stat.S_ISSOCK(status.st_mode):
                        sockets.add((path, status.st_ino, status.st_mtime_ns))
        return sorted(directories), sockets
