"""What keeps a long-running node healthy, wired together: eviction, image collection, graceful shutdown."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from podwright.aio.loops import supervise
from podwright.app.agent import Agent
from podwright.host.memory_alarm import MemoryAlarm
from podwright.images.collection import ImageCollector
from podwright.model.objects import Obj
from podwright.node.eviction import Evictor
from podwright.node.shutdown import guard_shutdown, shutdown_stages
from podwright.node.signals import ALLOCATABLE_MEMORY, check_thresholds
from podwright.stats.collector import Stats


class Protection:
    def __init__(self, agent: Agent, stats: Stats) -> None:
        self._agent, self._stats = agent, stats
        services = agent.runtime, agent.image_service
        self.collector = ImageCollector(agent.settings, services, agent.images, agent.pods, agent.events, self._room)
        self.evictor = Evictor(
            agent.settings,
            agent.facts,
            stats,
            agent.pods,
            agent.events,
            lambda: self.collector.collect(everything=True),
        )

    async def start(self, group: asyncio.TaskGroup, flush: Callable[[], Awaitable[None]]) -> None:
        """Unless a disk is under pressure, images are first collected once the agent has taken over."""
        agent, evictor = self._agent, self.evictor
        check_thresholds(agent.settings, self._stats, await evictor.filesystems())
        tree, names = agent.resources.tree, agent.resources.names
        cgroups = {"memory.available": "/", ALLOCATABLE_MEMORY: names.kubepods} if names else {}
        alarms = {signal: MemoryAlarm(tree, cgroup, evictor.check_now.set) for signal, cgroup in cgroups.items()}
        group.create_task(supervise("eviction", lambda: evictor.run(alarms), most_s=5))
        group.create_task(supervise("storage limits", evictor.enforce_storage_limits))
        group.create_task(supervise("image collection", self._collect_images))
        if stages := shutdown_stages(agent.settings):
            guard = partial(guard_shutdown, stages, agent.facts, agent.pods, agent.events, flush)
            group.create_task(supervise("graceful shutdown", guard))

    async def answer_gc(self, query: Mapping[str, str]) -> Obj:
        """The local route behind `podwright gc`."""
        verdicts = await self.collector.collect(everything="all" in query, dry_run="dryRun" in query)
        images = [
            {"id": each.image.id, "names": each.image.names, "sizeBytes": each.image.size_bytes}
            | {"remove": each.goes, "why": each.why}
            for each in verdicts
        ]
        return {"dryRun": "dryRun" in query, "images": images}

    async def _collect_images(self) -> None:
        if self._agent.taken_over:
            await self._agent.taken_over.wait()
        await self._agent.pods.synced.wait()  # Until then, an image may be for a pod that we have not heard of.
        await self.collector.run()

    async def _room(self) -> tuple[int, int]:
        disk = (await self._stats.filesystems()).images
        return (disk.capacity_bytes or 0, disk.available_bytes or 0) if disk else (0, 0)
