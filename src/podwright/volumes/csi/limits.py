"""Asking a driver again how many volumes the node can take, as often as its CSIDriver says."""

import asyncio
import contextlib

from podwright.aio.loops import supervise
from podwright.kube.api import Api, path_of
from podwright.kube.watch import CACHED, Changed, Listed, follow
from podwright.model.objects import Obj, dig
from podwright.volumes.csi.drivers import Drivers


class VolumeLimits:
    def __init__(self, api: Api, drivers: Drivers) -> None:
        self._api = api
        self._drivers = drivers
        self._timers: dict[str, tuple[int, asyncio.Task[None]]] = {}  # By driver, with the period in seconds.

    async def run(self) -> None:
        """A node with no driver watches nothing."""
        await self._drivers.wait_for_any()
        await supervise("following the CSIDrivers", self._follow)

    async def _follow(self) -> None:
        self._timers.clear()
        updates = follow(self._api, path_of("CSIDriver"), {}, CACHED, logs_outages=False)
        async with asyncio.TaskGroup() as group, contextlib.aclosing(updates):
            async for update in updates:
                match update:
                    case Listed(items):
                        periods = dict.fromkeys(self._timers, 0) | dict(map(_name_and_period, items))
                    case Changed(item, deleted):
                        name, period_s = _name_and_period(item)
                        periods = {name: 0 if deleted else period_s}
                    case _:
                        continue
                for name, period_s in periods.items():
                    self._set_period(group, name, period_s)

    def _set_period(self, group: asyncio.TaskGroup, name: str, period_s: int) -> None:
        if name in self._timers:
            if self._timers[name][0] == period_s:
                return
            self._timers.pop(name)[1].cancel()
        if period_s:
            self._timers[name] = period_s, group.create_task(self._repeat(name, period_s))

    async def _repeat(self, name: str, period_s: int) -> None:
        while True:
            await self._drivers.wait_for(name)
            await asyncio.sleep(period_s)
            await self._drivers.refresh(name)


def _name_and_period(csi_driver: Obj) -> tuple[str, int]:
    return csi_driver["metadata"]["name"], dig(csi_driver, "spec", "nodeAllocatableUpdatePeriodSeconds") or 0
