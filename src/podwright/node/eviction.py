"""Keeping the node alive under pressure: measure, reclaim, evict one pod, wait until it is gone, measure again."""

import asyncio
import contextlib
import logging
import math
from collections.abc import Awaitable, Callable, Mapping

from prometheus_client.metrics import Counter

from podwright.aio.clock import now, wait_for_event
from podwright.aio.threads import in_thread
from podwright.config.settings import Settings
from podwright.host.memory_alarm import MemoryAlarm
from podwright.model.node import NodeFacts
from podwright.model.pod import Pod
from podwright.model.protocols import Events, PodDirectory
from podwright.model.reasons import Reason
from podwright.model.state import Stage, Stop
from podwright.node import signals
from podwright.policy.eviction import (
    PodUsage,
    choose_victim,
    eviction_message,
    exceeded_storage_limit,
    has_storage_limit,
)
from podwright.policy.pressure import INODES, NO_PRESSURE, PIDS, STORAGE, Observation, assess, resource_of
from podwright.rpc.calls import RpcError
from podwright.stats.collector import Stats
from podwright.stats.disks import read_filesystem
from podwright.stats.samples import Filesystems, Usage

log = logging.getLogger(__name__)

INTERVAL_S, NEAR_INTERVAL_S = 10.0, 1.0  # Between checks: with room to spare, and near a threshold.
CLEAN_UP_S = 30  # The wait for an evicted pod, beyond its grace period.
RECLAIM_EVERY_S = 10
_LEAST_PAUSE_S = 0.1
_FILESYSTEMS_TIMEOUT_S = 2
# How long the choice of a pod waits for missing figures, and for containerd's next count of writable layers.
_UNKNOWN_DISK_WAIT_S, _UNKNOWN_CGROUP_WAIT_S, _OUTDATED_LAYER_WAIT_S = 30, 1, 12
_EVICTIONS = Counter("kubelet_evictions", "Pods that the node has evicted.", ["eviction_signal"])


class Evictor:
    """It alone writes `facts.pressure`."""

    def __init__(
        self,
        settings: Settings,
        facts: NodeFacts,
        stats: Stats,
        pods: PodDirectory,
        events: Events,
        remove_images: Callable[[], Awaitable[object]],
    ) -> None:
        self._settings, self._facts, self._stats, self._pods, self._events = settings, facts, stats, pods, events
        self._remove_images = remove_images
        self.check_now = asyncio.Event()
        self._pressure = NO_PRESSURE
        self._reclaimed_at = -math.inf
        self._evicted: set[str] = set()  # Evicted pods that did not go in time. They are not chosen again.
        self._ranking: dict[str, tuple[float, float]] = {}  # By signal, when it began: in Unix and in the loop's time.

    async def run(self, alarms: Mapping[str, MemoryAlarm]) -> None:
        """`alarms` are by signal, and set `check_now`."""
        loop, alarms = asyncio.get_running_loop(), dict(alarms)
        with contextlib.ExitStack() as stack:
            for alarm in alarms.values():
                stack.callback(alarm.close)
            while True:
                self.check_now.clear()
                filesystems = await self.filesystems()
                memory = signals.memory_usages(self._stats)
                observations = signals.observe(self._settings, self._stats, memory, filesystems)
                self._assess(observations)
                await self._set_alarms(alarms, memory, observations)
                acted = await self._relieve(filesystems)
                soonest = loop.time() + _LEAST_PAUSE_S
                if not acted:
                    near = self._pressure.conditions or any(each.available < each.level * 1.5 for each in observations)
                    await wait_for_event(self.check_now, NEAR_INTERVAL_S if near else INTERVAL_S)
                await asyncio.sleep(soonest - loop.time())

    async def filesystems(self) -> Filesystems:
        """A hung runtime must not keep memory from being watched."""
        try:
            async with asyncio.timeout(_FILESYSTEMS_TIMEOUT_S):
                return await self._stats.filesystems()
        except TimeoutError:
            log.warning("the runtime is slow to name its image filesystem, so only the node's own is watched")
            return Filesystems(await in_thread(read_filesystem, self._settings.root_dir), None, None)

    async def enforce_storage_limits(self) -> None:
        """Only pods that have a limit are measured."""
        while self._settings.local_storage_capacity_isolation:
            await asyncio.sleep(INTERVAL_S)
            active = (state.pod for state in self._pods.states() if state.stage is Stage.ACTIVE)
            if limited := {pod.uid for pod in active if has_storage_limit(pod)}:
                snapshot = await self._stats.snapshot(disk=True, volume_age_s=INTERVAL_S / 2, only=limited)
                breaches = [
                    (each.state.pod, exceeded_storage_limit(signals.storage_usage(each))) for each in snapshot.pods
                ]
                await asyncio.gather(*(self._evict(pod, *breach, grace_s=0) for pod, breach in breaches if breach))

    def _assess(self, observations: list[Observation]) -> None:
        transition_s = self._settings.eviction_pressure_transition_period_s
        self._pressure = assess(self._pressure, observations, transition_s, asyncio.get_running_loop().time())
        due = {each.signal for each in self._pressure.due}
        self._ranking = {signal: began for signal, began in self._ranking.items() if signal in due}
        if self._pressure.conditions != self._facts.pressure:
            log.warning("the node's pressure is now: %s", ", ".join(sorted(self._pressure.conditions)) or "none")
            self._facts.pressure = self._pressure.conditions
            self._facts.changed()

    async def _set_alarms(
        self, alarms: dict[str, MemoryAlarm], memory: Mapping[str, Usage], observations: list[Observation]
    ) -> None:
        for signal, usage in memory.items():
            room = [each.available - each.level for each in observations if each.signal == signal]
            if signal in alarms and usage.memory_bytes and (ahead := [amount for amount in room if amount > 0]):
                try:
                    await alarms[signal].set(usage.memory_bytes + min(ahead))
                except OSError as error:
                    log.info("the kernel gives no notice of %s, so only a timer watches it: %s", signal, error)
                    alarms.pop(signal).close()

    async def _relieve(self, filesystems: Filesystems) -> bool:
        """Do one thing about the most urgent threshold, and say whether there was anything to do."""
        if not self._pressure.due:
            return False
        observation = self._pressure.due[0]
        resource = resource_of(observation.signal)
        on_disk, loop = resource in (STORAGE, INODES), asyncio.get_running_loop()
        self._events.node("Warning", Reason.EVICTION_THRESHOLD_MET, f"Attempting to reclaim {resource}")
        if on_disk and loop.time() - self._reclaimed_at >= RECLAIM_EVERY_S:
            await self._reclaim(images=signals.may_hold(filesystems, observation.signal, filesystems.images))
            self._reclaimed_at = loop.time()
            return True
        victim = await self._choose_victim(observation.signal, filesystems)
        if victim is None:
            return False
        most_s = self._settings.eviction_max_pod_grace_period_s
        allowed_s = victim.pod.grace_s if most_s < 0 else min(victim.pod.grace_s, most_s)
        grace_s = 0 if observation.hard else max(allowed_s, 1)  # With 0 there would be no TERM.
        await self._evict(
            victim.pod,
            observation.signal,
            eviction_message(observation, victim),
            grace_s,
            Reason.TERMINATION_BY_KUBELET,
        )
        self._reclaimed_at = -math.inf  # Its images may be unused now.
        return True

    async def _choose_victim(self, signal: str, filesystems: Filesystems) -> PodUsage | None:
        """Returns None while it waits for figures, so that the caller goes on watching every signal meanwhile."""
        resource, loop = resource_of(signal), asyncio.get_running_loop()
        on_disk = resource in (STORAGE, INODES)
        since, began = self._ranking.setdefault(signal, (now(), loop.time()))
        self._evicted = {uid for uid in self._evicted if self._pods.get(uid)}
        candidates = {state.pod.uid for state in self._pods.states() if not state.pod.critical} - self._evicted
        snapshot = await self._stats.snapshot(detail=resource == PIDS, disk=on_disk, volume_age_s=0, only=candidates)
        usages = [signals.usage_of(each, signal, filesystems, since) for each in snapshot.pods]
        waited_s, unknown_wait_s = loop.time() - began, _UNKNOWN_DISK_WAIT_S if on_disk else _UNKNOWN_CGROUP_WAIT_S
        if len(usages) > 1 and (
            (waited_s < unknown_wait_s and any(usage.unknown for usage in usages))
            or (waited_s < _OUTDATED_LAYER_WAIT_S and any(usage.outdated for usage in usages))
        ):
            return None
        self._ranking.clear()
        return choose_victim(resource, usages)

    async def _reclaim(self, *, images: bool) -> None:
        """Remove what finished pods keep, and then unused images. Older dead containers are gone already."""
        finished = [state for state in self._pods.states() if state.stage is Stage.STOPPED and state.observed.sandboxes]
        reclaim = Stop(Reason.EVICTED, "", reclaim=True)  # A pod that has ended keeps its own reason.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CLEAN_UP_S):
                await asyncio.gather(*(self._pods.stop(each.pod.uid, reclaim) for each in finished))
        try:
            if images:
                await self._remove_images()
        except RpcError as error:
            log.warning("cannot remove unused images: %s", error)

    async def _evict(
        self, pod: Pod, signal: str, message: str, grace_s: float, disruption: Reason | None = None
    ) -> None:
        self._events.pod(pod, "Warning", Reason.EVICTED, message)
        _EVICTIONS.labels(signal).inc()
        try:
            async with asyncio.timeout(grace_s + CLEAN_UP_S):
                await self._pods.stop(pod.uid, Stop(Reason.EVICTED, message, grace_s, disruption, reclaim=True))
        except TimeoutError:
            self._evicted.add(pod.uid)
            message = "Container runtime did not kill the pod within specified grace period."
            self._events.pod(pod, "Warning", Reason.EXCEEDED_GRACE_PERIOD, message)
