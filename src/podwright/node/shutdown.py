"""Graceful node shutdown: logind waits while the pods stop, the least important first."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable

from podwright.config.settings import Settings, ShutdownStage
from podwright.model.node import NodeFacts
from podwright.model.pod import CRITICAL_PRIORITY, Pod
from podwright.model.protocols import Events, PodDirectory
from podwright.model.reasons import Reason
from podwright.model.state import Stop

log = logging.getLogger(__name__)

_MESSAGE = "Pod was terminated in response to imminent node shutdown."
_REPORT_S = 2


def shutdown_stages(settings: Settings) -> list[ShutdownStage]:
    """The stages in the order in which they run. There are none if graceful shutdown is off."""
    total_s, critical_s = settings.shutdown_grace_period_s, settings.shutdown_grace_period_critical_pods_s
    if settings.shutdown_grace_period_by_pod_priority or not total_s:
        return sorted(settings.shutdown_grace_period_by_pod_priority, key=lambda stage: stage.priority)
    return [ShutdownStage(0, total_s - critical_s), ShutdownStage(CRITICAL_PRIORITY, critical_s)]


def _stop_for(pod: Pod, stage: ShutdownStage) -> Stop:
    grace_s = max(min(pod.grace_s, stage.grace_period_s), 1)  # With 0 there would be no TERM.
    return Stop(Reason.TERMINATED, _MESSAGE, grace_s, Reason.TERMINATION_BY_KUBELET)


async def stop_in_stages(stages: list[ShutdownStage], pods: PodDirectory) -> None:
    """A stage lasts until its pods' volumes are unmounted, for which a CSI driver of a later stage is still there."""

    def stage_of(pod: Pod) -> ShutdownStage:
        return next((stage for stage in reversed(stages) if stage.priority <= pod.priority), stages[0])

    for stage in stages:
        due = [each.pod for each in pods.states() if stage_of(each.pod) is stage]
        stops = (pods.stop(pod.uid, _stop_for(pod, stage)) for pod in due)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(stage.grace_period_s + 1):
                await asyncio.gather(*stops)


async def guard_shutdown(
    stages: list[ShutdownStage],
    facts: NodeFacts,
    pods: PodDirectory,
    events: Events,
    flush: Callable[[], Awaitable[None]],
) -> None:
    """It alone writes `facts.shutting_down`. `flush` returns once the pods' last status has been sent."""
    from podwright.host.logind import connect_to_logind

    async with connect_to_logind() as logind:
        wanted_s = sum(stage.grace_period_s for stage in stages)
        if (allowed_s := await logind.allow_delay(wanted_s)) < wanted_s:
            log.warning(
                "logind delays a shutdown by only %g s of %g s. Raise its InhibitDelayMaxSec.", allowed_s, wanted_s
            )
        while True:
            async with logind.delaying():
                await logind.until(shutting_down=True)
                facts.shutting_down = True
                facts.changed()
                events.node("Normal", Reason.SHUTDOWN, "Shutdown manager detected shutdown event")
                await stop_in_stages(stages, pods)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_REPORT_S):
                        await flush()
            await logind.until(shutting_down=False)
            facts.shutting_down = False
            facts.changed()
            events.node("Normal", Reason.SHUTDOWN, "Shutdown manager detected shutdown cancellation")
