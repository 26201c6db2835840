"""Volumes are measured on request. Callers share one measurement, and none waits long for a slow one."""

import asyncio
import logging
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from podwright.model.volume_usage import VolumeUsage
from podwright.volumes.failures import FAILURES
from podwright.volumes.plugin import Kind, MountedVolume, Plugin

log = logging.getLogger(__name__)


class _Sample(msgspec.Struct):
    task: asyncio.Task[None] | None = None
    ended_at: float = float("-inf")  # On the loop's clock. Set by a failure too, so that none is repeated at once.
    usage: VolumeUsage | None = None


class UsageSamples:
    def __init__(self, plugins: Mapping[Kind, Plugin]) -> None:
        self._plugins = plugins
        self._pods: dict[str, dict[str, _Sample]] = {}

    async def of(
        self, uid: str, volumes: Mapping[str, MountedVolume], max_age_s: float, wait_s: float
    ) -> list[VolumeUsage]:
        now = asyncio.get_running_loop().time()
        samples = []
        for name, volume in volumes.items():
            if volume.spec.kind.measured:
                sample = self._pods.setdefault(uid, {}).setdefault(name, _Sample())
                samples.append(sample)
                if sample.task is None and now - sample.ended_at >= max_age_s:
                    sample.task = asyncio.create_task(self._refresh(sample, name, volume))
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

    async def _refresh(self, sample: _Sample, name: str, volume: MountedVolume) -> None:
        try:
            usage = await self._plugins[volume.spec.kind].measure(name, volume)
            sample.usage = usage and replace(usage, claim=volume.spec.claim.name if volume.spec.claim else "")
        except FAILURES as error:
            log.info("cannot measure %s: %s", volume.path, error)
        finally:
            sample.task = None
            sample.ended_at = asyncio.get_running_loop().time()
