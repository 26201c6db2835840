"""Collecting the containers of a kubelet from before CRI, as soon as they have stopped.

The shim stops none: that is for the kubelet, which knows their hooks and grace periods.
"""

import asyncio
import logging

from podwright.aio import clock
from podwright.dockershim.checkpoints import Checkpoints
from podwright.dockershim.inventory import Inventory
from podwright.dockershim.naming import Entry
from podwright.dockershim.network import Network
from podwright.dockershim.remains import Remains
from podwright.dockershim.turns import Turns
from podwright.model.errors import PodwrightError

log = logging.getLogger(__name__)


class LegacyCollector:
    def __init__(
        self, inventory: Inventory, remains: Remains, network: Network, checkpoints: Checkpoints, turns: Turns
    ) -> None:
        self._inventory = inventory
        self._remains = remains
        self._network = network
        self._checkpoints = checkpoints
        self._turns = turns
        self.wake = asyncio.Event()

    async def run(self, period_s: float) -> None:
        """Returns, for good, once Docker has none left."""
        while found := await self._inventory.legacy():
            in_use = {entry.sandbox_id for entry in found if entry.running}
            for entry in found:
                if not entry.running and entry.id not in in_use:
                    try:
                        await self._collect(entry)
                    except (PodwrightError, OSError) as error:
                        log.warning("cannot yet collect the legacy container %s: %s", entry.id, error)
            await clock.wait_for_event(self.wake, period_s)
            self.wake.clear()
        self._inventory.legacy_in_docker = False
        log.info("Docker has no containers from before CRI; they are not looked for again")

    async def _collect(self, listed: Entry) -> None:
        async with self._turns.of(listed.sandbox_id), self._remains.changing:
            entry = await self._inventory.find(listed.id, sandbox=listed.is_sandbox)
            if entry is None or entry.running:
                return
            if entry.is_sandbox:
                await self._network.tear_down(entry.id, entry)
            if not entry.gone and entry.state != "created":  # One that never ran leaves nothing to remember.
                await self._remains.keep(entry)
            await self._inventory.remove_from_docker(entry.id)
            await self._checkpoints.remove(entry.id)
