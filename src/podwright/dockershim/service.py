"""The shim's parts, put together as a table of CRI handlers and the loops behind them."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from aiohttp import web

from podwright.aio.loops import supervise
from podwright.aio.threads import in_thread
from podwright.cri import methods as m
from podwright.dockershim.checkpoints import Checkpoints
from podwright.dockershim.cni import CniError
from podwright.dockershim.containers import Containers
from podwright.dockershim.engine import Engine
from podwright.dockershim.events import Events
from podwright.dockershim.execs import Execs
from podwright.dockershim.images import Images
from podwright.dockershim.inventory import Inventory
from podwright.dockershim.legacy import LegacyCollector
from podwright.dockershim.legacy_records import LegacyRecords
from podwright.dockershim.logs import Logs
from podwright.dockershim.naming import Entry
from podwright.dockershim.netns import Namespaces
from podwright.dockershim.network import FreePorts, Network
from podwright.dockershim.operations import Operations
from podwright.dockershim.processes import Processes
from podwright.dockershim.sandboxes import Sandboxes
from podwright.dockershim.settings import ShimSettings
from podwright.dockershim.stats import Stats
from podwright.dockershim.streaming import Streaming
from podwright.dockershim.system import System
from podwright.host.ports import open_port
from podwright.model.errors import ConfigError
from podwright.rpc.calls import Handlers, Method
from podwright.streams.http_server import Handler, serving_http

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def listening(address: tuple[str, int], answer: Handler) -> AsyncIterator[str]:
    """Serve HTTP while the block runs; gives the base URL."""
    try:
        listener = open_port(*address)
    except OSError as error:
        raise ConfigError(f"cannot listen on {address[0]} port {address[1]}: {error.strerror}") from None
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = "::1" if address[0] == "::" else "127.0.0.1"
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with serving_http(app, listener, cancel_on_hang_up=False):
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Shim:
    def __init__(
        self, settings: ShimSettings, engine: Engine, processes: Processes, namespaces: Namespaces, free: FreePorts
    ) -> None:
        self._settings = settings
        self._operations = operations = Operations()
        self._logs = Logs()
        self._legacy_records = LegacyRecords(settings.state)
        self._checkpoints = checkpoints = Checkpoints(settings.state / "sandboxes", settings.root / "sandbox")
        self._inventory = inventory = Inventory(engine, self._legacy_records, processes)
        self._network = network = Network(settings, checkpoints, namespaces, free)
        self._system = system = System(engine, network, settings)
        images, execs = Images(engine, system, settings), Execs(engine, inventory, processes)
        self._containers = containers = Containers(engine, inventory, images, self._logs, processes, operations)
        self._collector = legacy = LegacyCollector(inventory, self._legacy_records, network, checkpoints, operations)
        sandboxes = Sandboxes(engine, inventory, checkpoints, network, containers, images, system, operations, legacy)
        self._sandboxes = sandboxes
        self._stats = stats = Stats(inventory, sandboxes, system, processes)
        self._streaming = streaming = Streaming(inventory, sandboxes, execs, namespaces)
        self._events = Events(engine, inventory, sandboxes, containers)
        sandboxes.on_started = self._events.sandbox_started
        self._logs_to_sync: asyncio.Queue[str] = asyncio.Queue()

        changes: dict[Method[Any, Any], Any] = {
            m.RUN_POD_SANDBOX: sandboxes.run_pod_sandbox,
            m.STOP_POD_SANDBOX: sandboxes.stop_pod_sandbox,
            m.REMOVE_POD_SANDBOX: sandboxes.remove_pod_sandbox,
            m.CREATE_CONTAINER: sandboxes.create_container,
            m.START_CONTAINER: containers.start_container,
            m.REMOVE_CONTAINER: containers.remove_container,
        }
        self.handlers: Handlers = {
            **{method: operations.uninterrupted(handle) for method, handle in changes.items()},
            m.POD_SANDBOX_STATUS: sandboxes.pod_sandbox_status,
            m.LIST_POD_SANDBOX: sandboxes.list_pod_sandbox,
            m.STOP_CONTAINER: containers.stop_container,
            m.LIST_CONTAINERS: containers.list_containers,
            m.CONTAINER_STATUS: containers.container_status,
            m.UPDATE_CONTAINER_RESOURCES: containers.update_container_resources,
            m.REOPEN_CONTAINER_LOG: containers.reopen_container_log,
            m.EXEC_SYNC: execs.exec_sync,
            m.EXEC: streaming.exec,
            m.ATTACH: streaming.attach,
            m.PORT_FORWARD: streaming.port_forward,
            m.CONTAINER_STATS: stats.container_stats,
            m.LIST_CONTAINER_STATS: stats.list_container_stats,
            m.POD_SANDBOX_STATS: stats.pod_sandbox_stats,
            m.LIST_POD_SANDBOX_STATS: stats.list_pod_sandbox_stats,
            m.GET_CONTAINER_EVENTS: self._events.get_container_events,
            m.VERSION: system.version,
            m.STATUS: system.status,
            m.RUNTIME_CONFIG: system.runtime_config,
            m.UPDATE_RUNTIME_CONFIG: system.update_runtime_config,
            m.LIST_IMAGES: images.list_images,
            m.IMAGE_STATUS: images.image_status,
            m.PULL_IMAGE: images.pull_image,
            m.REMOVE_IMAGE: images.remove_image,
            m.IMAGE_FS_INFO: images.image_fs_info,
        }

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Docker need not be up yet. Leaving the block stops no pod."""
        for part in (self._checkpoints, self._legacy_records, self._network):
            await in_thread(part.load)
        loops: dict[str, Callable[[], Awaitable[None]]] = {
            "following Docker's events": lambda: self._events.follow(self._on_connect, self._on_event),
            "collecting legacy containers": lambda: self._collector.run(self._settings.legacy_check_s),
            "releasing lost sandboxes": self._sandboxes.release_ownerless,
            "measuring writable layers": self._stats.measure_layers,
            "copying logs": self._logs.run,
            "opening and closing logs": self._sync_logs,
            "checking pod networks": lambda: self._periodically(self._sandboxes.check_networks),
            "collecting CNI garbage": lambda: self._periodically(self._sandboxes.collect_network_garbage),
        }
        async with listening(self._settings.streaming_address, self._streaming.answer) as self._streaming.base_url:
            tasks = [asyncio.create_task(supervise(name, loop, most_s=5)) for name, loop in loops.items()]
            try:
                yield
            finally:
                await self._operations.close()
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
                self._logs.close()

    async def _on_connect(self) -> None:
        """Anything may have happened since the last event."""
        self._system.forget()
        self._inventory.all_changed()
        present = await self._inventory.containers()
        for container_id in {entry.id for entry in present if entry.running} | self._logs.followed_ids():
            self._logs_to_sync.put_nowait(container_id)

    def _on_event(self, entry: Entry, action: str) -> None:
        if action == "start":
            self._inventory.take_unstarted(entry.id)
        elif action != "create":
            self._inventory.changed(entry.id)
        if action == "destroy":
            self._stats.forget(entry.id)
            self._containers.oom_kills.forget(entry.id)
        if entry.legacy:
            self._collector.wake.set()
        elif action in ("die", "destroy") and self._logs.knows(entry.id):
            self._logs_to_sync.put_nowait(entry.id)

    async def _periodically(self, work: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await work()
            except CniError as error:  # Trying again at once would keep pods from getting their networks.
                log.warning("%s", error)
            await asyncio.sleep(self._settings.network_check_s)

    async def _sync_logs(self) -> None:
        """If an inspection fails here, the container's next status does the same work."""
        while container_id := await self._logs_to_sync.get():
            if entry := await self._inventory.find(container_id, sandbox=False):
                await self._logs.sync(entry)
            else:
                await self._logs.forget(container_id)
