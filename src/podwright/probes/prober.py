"""The probes of one running container, on their schedules."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from typing import Literal

import msgspec
from prometheus_client.metrics import Counter, Histogram

from podwright.aio import clock
from podwright.model.api_types.probes import Probe
from podwright.model.command_line import bounded
from podwright.model.errors import BlockedError, UnavailableError
from podwright.model.pod import Container, Pod
from podwright.model.protocols import Events
from podwright.model.reasons import Reason
from podwright.model.work import Health
from podwright.policy.expand import expand
from podwright.probes.handlers import Handlers, NoVerdictError, Result, Target

PROBE_KINDS: dict[str, Literal["startupProbe", "livenessProbe", "readinessProbe"]] = {
    "Startup": "startupProbe",
    "Liveness": "livenessProbe",
    "Readiness": "readinessProbe",
}
_EARLY_TRIES_S = (0, 0.1, 0.3, 0.7, 1.5, 3, 6)  # Extra tries after the initial delay. Only a success counts.
_LABELS = ["probe_type", "container", "pod", "namespace"]
_RESULTS = Counter("prober_probe", "Probes by result.", [*_LABELS, "pod_uid", "result"])
_SECONDS = Histogram("prober_probe_duration_seconds", "How long successful probes took.", _LABELS)


def probe_of(container: Container, kind: str) -> Probe | None:
    return container.raw.get(PROBE_KINDS[kind])


def forget_probe_metrics(pod: Pod) -> None:
    for container in pod.all_containers:
        for kind in (kind for kind in PROBE_KINDS if probe_of(container, kind)):
            labels = (kind, container.name, pod.name, pod.namespace)
            _SECONDS.remove(*labels)
            for result in ("successful", "failed", "unknown"):
                _RESULTS.remove(*labels, pod.uid, result)


def _next_tick(at: float, period_s: int) -> float:
    """Much of a probe's CPU goes into waking up, which those on one tick share. A period has at least ten ticks."""
    tick_s = min(period_s / 10, 1)
    return math.ceil(round(at / tick_s, 3)) * tick_s


class Prober(msgspec.Struct):
    """Writes `health`, then calls `changed`. It reports a container that must die, and kills nothing itself."""

    handlers: Handlers
    events: Events
    pod: Pod
    target: Target
    started_at: float
    health: Health
    changed: Callable[[], None]
    failed: Callable[[str, Probe], None]  # With the kind of probe, and the probe.
    ending: Callable[[], bool]  # A container that is being stopped is probed only for readiness.

    async def run(self) -> None:
        container, health = self.target.container, self.health
        if not health.started:
            if (probe := probe_of(container, "Startup")) and not await self._starts(probe):
                return
            health.started, health.ready = True, not probe_of(container, "Readiness")
            self.changed()
        async with asyncio.TaskGroup() as group:
            if probe := probe_of(container, "Liveness"):
                group.create_task(self._watch_liveness(probe))
            if probe := probe_of(container, "Readiness"):
                group.create_task(self._watch_readiness(probe))

    async def _starts(self, probe: Probe) -> bool:
        async for ok in self._verdicts("Startup", probe, early_tries=True):
            if not ok:
                self.failed("Startup", probe)
            return ok
        return False

    async def _watch_liveness(self, probe: Probe) -> None:
        async for ok in self._verdicts("Liveness", probe, early_tries=False):
            if not ok:
                self.failed("Liveness", probe)
                return

    async def _watch_readiness(self, probe: Probe) -> None:
        if self.health.ready is None:
            result = await self._probe("Readiness", probe)
            self.health.ready = result is not None and result.ok
            self.changed()
        async for ok in self._verdicts("Readiness", probe, early_tries=not self.health.ready):
            if ok != self.health.ready:
                self.health.ready = ok
                self.changed()

    async def _verdicts(self, kind: str, probe: Probe, *, early_tries: bool) -> AsyncIterator[bool]:
        """Yield each result that has come up often enough in a row to meet its threshold."""
        loop = asyncio.get_running_loop()
        period_s, delay_s = probe.get("periodSeconds") or 10, probe.get("initialDelaySeconds") or 0
        needed = {True: probe.get("successThreshold") or 1, False: probe.get("failureThreshold") or 3}
        began = loop.time() - max(clock.now() - self.started_at, 0)
        due = began + (delay_s or period_s)
        if loop.time() > due:  # Stay on multiples of the period since the container's start, which spreads the load.
            due += (loop.time() - due) // period_s * period_s + period_s
        if early_tries and needed[True] == 1:
            first = max(began + delay_s, loop.time())
            for at in (first + pause_s for pause_s in _EARLY_TRIES_S if first + pause_s < due):
                await asyncio.sleep(at - loop.time())
                if (result := await self._probe(kind, probe, counts=False)) and result.ok:
                    yield True
                    break
        last, streak = None, 0
        while True:
            await asyncio.sleep(due - loop.time())
            if kind != "Readiness" and self.ending():
                return
            if result := await self._probe(kind, probe):
                last, streak = result.ok, streak + 1 if result.ok == last else 1
                if streak >= needed[last]:
                    yield last
            due = max(due + period_s, loop.time())
            if result and result.ok and "exec" not in probe:  # Processes that start together would slow each other.
                due = _next_tick(due, period_s)

    async def _probe(self, kind: str, probe: Probe, *, counts: bool = True) -> Result | None:
        """None if the probe says nothing about the container. One that does not count leaves no Event if it fails."""
        pod, container, health = self.pod, self.target.container, self.health
        labels = (kind, container.name, pod.name, pod.namespace)
        began = time.monotonic()
        try:
            result = await self._handle(probe)
        except (NoVerdictError, UnavailableError) as error:
            message = f"{kind} probe errored and resulted in unknown state: {error}"
            if isinstance(error, NoVerdictError):
                self._complain(kind, message)
            if counts:
                _RESULTS.labels(*labels, pod.uid, "unknown").inc()
                self.events.pod(pod, "Warning", Reason.UNHEALTHY, message, container)
            return None
        if result.ok:
            _RESULTS.labels(*labels, pod.uid, "successful").inc()
            _SECONDS.labels(*labels).observe(time.monotonic() - began)
            if kind == "Liveness":
                health.liveness_complaint = ""
            else:
                health.complaint, health.complaint_since = "", 0
            if result.warning:
                self.events.pod(
                    pod, "Warning", Reason.PROBE_WARNING, f"{kind} probe warning: {result.output}", container
                )
            return result
        message = f"{kind} probe failed: {result.output}"
        self._complain(kind, message)
        if counts:
            _RESULTS.labels(*labels, pod.uid, "failed").inc()
            self.events.pod(pod, "Warning", Reason.UNHEALTHY, message, container)
        return result

    def _complain(self, kind: str, message: str) -> None:
        if kind == "Liveness":
            self.health.liveness_complaint = message
        else:
            self.health.complaint, self.health.complaint_since = message, self.health.complaint_since or clock.now()

    async def _handle(self, probe: Probe) -> Result:
        timeout_s = probe.get("timeoutSeconds") or 1
        if "exec" in probe:
            env = {each["name"]: each.get("value", "") for each in self.target.container.raw.get("env") or ()}
            try:
                command = bounded(expand(word, env) for word in probe["exec"].get("command") or ())
            except BlockedError as error:
                return Result(False, error.message)
            return await self.handlers.exec(self.target, command, timeout_s)
        if "httpGet" in probe:
            return await self.handlers.http(self.target, probe["httpGet"], timeout_s)
        if "tcpSocket" in probe:
            return await self.handlers.tcp(self.target, probe["tcpSocket"], timeout_s)
        if "grpc" in probe:
            return await self.handlers.grpc(self.target, probe["grpc"], timeout_s)
        return Result(False, "the probe has no handler that podwright knows")
