"""The DRA drivers on this node, and the removal of the ResourceSlices of those that have gone."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from podwright.aio.loops import supervise
from podwright.host.plugin_registry import Plugin
from podwright.kube.api import Api, NotFoundError, path_of, selecting
from podwright.model.errors import UnavailableError

if TYPE_CHECKING:
    from podwright.resources.dra.endpoint import Endpoint, Health

log = logging.getLogger(__name__)

ABSENCE_S = 30  # How long a driver may be away, as for a restart, and keep its ResourceSlices.
_MOST_PAUSE_S = 300


class Drivers:
    """During a rolling update a driver has two endpoints."""

    def __init__(
        self, node: str, api: Api | None, on_arrival: Callable[[str], None], on_health: Callable[[str], None] | None
    ) -> None:
        """The callbacks get the name of a driver. Without `on_health`, no driver is asked for health."""
        self._node, self._api = node, api
        self._on_arrival, self._on_health = on_arrival, on_health
        self._endpoints: dict[str, dict[Endpoint, asyncio.Task[None]]] = {}  # By driver, oldest first.
        self._removals: dict[str, asyncio.Task[None]] = {}
        self._group: asyncio.TaskGroup | None = None
        self._running = asyncio.Event()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as self._group:
                self._running.set()
                await asyncio.Event().wait()
        finally:
            self._group = None

    async def expect(self, driver: str) -> None:
        """The driver has ResourceSlices, which go unless it comes."""
        await self._running.wait()
        self._review(driver)

    async def register(self, plugin: Plugin) -> None:
        from podwright.resources.dra.endpoint import Endpoint

        await self._running.wait()
        if self._group is None:
            raise UnavailableError("the agent is stopping")
        name, endpoint = plugin.name, Endpoint(plugin.name, plugin.endpoint, plugin.versions)
        await self.deregister(plugin)
        on_health = self._on_health and functools.partial(self._on_health, name)
        follow = functools.partial(endpoint.follow, functools.partial(self._review, name), on_health)
        self._endpoints.setdefault(name, {})[endpoint] = self._group.create_task(
            supervise(f"DRA driver {name}", follow)
        )
        self._review(name)

    async def deregister(self, plugin: Plugin) -> None:
        endpoints = self._endpoints.get(plugin.name, {})
        for endpoint in [each for each in endpoints if each.address == plugin.endpoint]:
            endpoints.pop(endpoint).cancel()
            self._review(plugin.name)
        if not endpoints:
            self._endpoints.pop(plugin.name, None)

    def serving(self, driver: str) -> "Endpoint":
        """The newest endpoint that answers. Raises UnavailableError."""
        endpoints = list(self._endpoints.get(driver, ()))
        if not endpoints:
            raise UnavailableError(f"DRA driver {driver} is not registered")
        for endpoint in reversed(endpoints):
            if not endpoint.absence:
                return endpoint
        raise UnavailableError(
            f"DRA driver {driver} does not answer at {endpoints[-1].address}: {endpoints[-1].absence}"
        )

    def health(self, driver: str, pool: str, device: str) -> "Health | None":
        reports = (endpoint.health.get((pool, device)) for endpoint in reversed(self._endpoints.get(driver, {})))
        return next(filter(None, reports), None)

    def _review(self, driver: str) -> None:
        if any(not endpoint.absence for endpoint in self._endpoints.get(driver, ())):
            if removal := self._removals.pop(driver, None):
                removal.cancel()
            self._on_arrival(driver)
        elif self._api and self._group and driver not in self._removals:
            self._removals[driver] = self._group.create_task(self._remove_slices_later(self._api, driver))

    async def _remove_slices_later(self, api: Api, driver: str) -> None:
        """Without them, the scheduler sends no more pods to a driver that is not there."""
        fields = {"spec.nodeName": self._node, "spec.driver": driver}
        selector = ",".join(selecting(*each)["fieldSelector"] for each in fields.items())

        async def remove() -> None:
            with contextlib.suppress(NotFoundError):
                await api.request("DELETE", path_of("ResourceSlice"), params={"fieldSelector": selector})

        await asyncio.sleep(ABSENCE_S)
        log.info("DRA driver %s has been away for %d s, so its ResourceSlices are removed", driver, ABSENCE_S)
        await supervise(f"removing the ResourceSlices of {driver}", remove, first_s=1, most_s=_MOST_PAUSE_S)
