"""Volumes are measured on request, once for all who ask, and no caller waits long for one that hangs."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

from podwright.aio import clock
from podwright.model.volume_usage import VolumeUsage
from podwright.volumes import host_path
from podwright.volumes.base import Ready
from podwright.volumes.csi.volumes import CsiVolumes
from podwright.volumes.failures import FAILURES
from podwright.volumes.mounter import Mounter

log = logging.getLogger(__name__)


@dataclass
class _Sample:
    task: asyncio.Task[None] | None = None
    ended_at: float = float("-inf")  # The loop's time. A failure counts too, and is not repeated at once.
    usage: VolumeUsage | None = None


class UsageSamples:
    def __init__(self, mounter: Mounter, csi: CsiVolumes) -> None:
        self._mounter = mounter
        self._csi = csi
        self._pods: dict[str, dict[str, _Sample]] = {}

    async def of(self, uid: str, volumes: Mapping[str, Ready], max_age_s: float, wait_s: float) -> list[VolumeUsage]:
        now = asyncio.get_running_loop().time()
        samples = []
        for name, ready in volumes.items():
            if ready.plugin != host_path.PLUGIN:
                sample = self._pods.setdefault(uid, {}).setdefault(name, _Sample())
                samples.append(sample)
                if sample.task is None and now - sample.ended_at >= max_age_s:
                    sample.task = asyncio.create_task(self._refresh(sample, name, ready))
        if tasks := [sample.task for sample in samples if sample.task]:
            await asyncio.wait(tasks, timeout=wait_s)
        return [sample.usage for sample in samples if sample.usage]

    async def forget(self, uid: str) -> None:
        """End the pod's measurements, whose open directories would keep its mounts busy."""
        if tasks := [sample.task for sample in self._pods.pop(uid, {}).values() if sample.task]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def close(self) -> None:
        for uid in list(self._pods):
            await self.forget(uid)

    async def _refresh(self, sample: _Sample, name: str, ready: Ready) -> None:
        try:
            usage = await self._measure(name, ready)
            sample.usage = usage and replace(usage, claim=ready.claim)
        except FAILURES as error:
            log.info("cannot measure %s: %s", ready.path, error)
        finally:
            sample.task = None
            sample.ended_at = asyncio.get_running_loop().time()

    async def _measure(self, name: str, ready: Ready) -> VolumeUsage | None:
        if ready.csi:
            return await self._csi.usage(name, ready.csi)
        if ready.block:
            return None
        began = clock.now()
        capacity, available, used, inodes, free = await self._mounter.filesystem_usage(
            ready.path, foreign=ready.foreign
        )
        on_node_disk = ready.mount_point is None
        used, inodes_used = await self._mounter.tree_usage(ready.path) if on_node_disk else (used, inodes - free)
        return VolumeUsage(name, began, used, capacity, available, inodes_used, inodes, free, ephemeral=on_node_disk)
