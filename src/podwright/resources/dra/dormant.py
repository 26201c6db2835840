"""What stands in for dynamic resource allocation until the node has a use for it, so that other nodes never load it."""

import asyncio
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from podwright.aio.backoff import Backoff
from podwright.aio.threads import in_thread
from podwright.host.plugin_registry import Plugin
from podwright.kube.api import Api, ApiError, NotFoundError, path_of, selecting
from podwright.model.errors import UnavailableError
from podwright.model.observed import Observed
from podwright.model.pod import Pod
from podwright.model.protocols import Events, PodDirectory
from podwright.model.state import Rejection
from podwright.resources.allocator import Allocator

if TYPE_CHECKING:
    from podwright.resources.dra.claims import Claims

log = logging.getLogger(__name__)

_CHECKPOINT_NAME = "dra_manager_state"
_NO_CLAIMS = re.compile(rb'ClaimInfoStateList\\":(null|\[\])')  # The Go kubelet leaves such a checkpoint on every node.


class DormantClaims(Allocator):
    """A checkpoint, a pod with a claim, a driver or a ResourceSlice makes it add `Claims` to the node's allocators.

    It is also the plugin registry's handler for DRAPlugin.
    """

    def __init__(
        self, allocators: list[Allocator], root: Path, node: str, api: Api | None, events: Events, *, with_health: bool
    ) -> None:
        self._allocators, self._path = allocators, root / _CHECKPOINT_NAME
        self._node, self._api, self._events, self._with_health = node, api, events, with_health
        self._claims: Claims | None = None
        self._awake = asyncio.Event()

    @property
    def claims(self) -> "Claims":
        if self._claims is None:
            from podwright.resources.dra.claims import Claims

            self._claims = Claims(self._path, self._node, self._api, self._events, with_health=self._with_health)
            self._allocators.append(self._claims)  # A loop over the allocators that is under way reaches it too.
            self._awake.set()
        return self._claims

    async def restore(self, found: Mapping[str, Observed]) -> None:
        if await in_thread(lambda: self._path.exists() and not _NO_CLAIMS.search(self._path.read_bytes())):
            await self.claims.take_up(found)

    async def run(self, pods: PodDirectory) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._look_for_slices())
            await self._awake.wait()
            group.create_task(self.claims.serve(pods))

    def grant(self, pod: Pod, *, adopted: bool) -> Rejection | None:
        return self.claims.grant(pod, adopted=adopted) if pod.has_claims else None

    async def register(self, plugin: Plugin) -> None:
        await self.claims.drivers.register(plugin)

    async def deregister(self, plugin: Plugin) -> None:
        await self.claims.drivers.deregister(plugin)

    async def _look_for_slices(self) -> None:
        """A driver may have been uninstalled while no agent ran."""
        backoff, selector = Backoff(1, 300, jitter=0.2), selecting("spec.nodeName", self._node)
        while self._api:
            try:
                found = await self._api.request("GET", path_of("ResourceSlice"), params=selector)
            except NotFoundError:  # The cluster has no dynamic resource allocation.
                return
            except (ApiError, UnavailableError) as error:
                log.debug("cannot list the node's ResourceSlices yet: %s", error)
                await backoff.sleep()
            else:
                for each in found.get("items") or ():
                    await self.claims.drivers.expect(each["spec"]["driver"])
                return
