"""Watching the runtime as a whole: its health, its events, and a relist as the safety net."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Mapping
from typing import Protocol

from prometheus_client.metrics import Gauge, Histogram

from podwright.aio.backoff import Backoff
from podwright.aio.clock import wait_for_event
from podwright.cri import methods
from podwright.cri.listing import READ_TIMEOUT_S
from podwright.model import labels
from podwright.model.buckets import DEFAULT_BUCKETS_S
from podwright.model.node import NodeFacts
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.runtime.observe import Listed, list_pods
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

QUICK_S = 1.0  # While an exit could go unnoticed, or the runtime is unwell.
SLOW_S = 10.0
REST_AFTER_S, RESTING_S = 30.0, 60.0  # Once no pod has changed for the first, the second passes between two lists.
EXCUSED_S = 30.0  # A NotReady node's pods leave their Services, which a restart of the runtime must not cause.
UNHEALTHY_S = 300.0
ASK_AGAIN_S = 300.0  # For the events of a runtime that has none, in case its restart went unseen.
_RELIST_SECONDS = Histogram("kubelet_pleg_relist_duration_seconds", "How long it took to list every pod.")
_INTERVAL_SECONDS = Histogram(
    "kubelet_pleg_relist_interval_seconds", "The time between two lists of every pod.", buckets=DEFAULT_BUCKETS_S
)
_LAST_SEEN = Gauge("kubelet_pleg_last_seen_seconds", "Unix time of the last list of every pod.")


class Audience(Protocol):
    def hint(self, uid: str) -> None:
        """Something of this pod may have changed."""

    def relisted(self, pods: Mapping[str, Listed], *, after_outage: bool) -> None: ...

    def watches_every_exit(self) -> bool: ...


class Monitor:
    """The writer of the runtime's part of the node's facts. It never asks for the status of a container."""

    def __init__(self, runtime: Channel, facts: NodeFacts, *, use_events: bool) -> None:
        self._runtime = runtime
        self._facts = facts
        self._use_events = use_events
        self._hearing = False
        self._listed_at = self._stirred_at = 0.0
        self._failing_since: float | None = None
        self._look_now = asyncio.Event()
        self._stirred = asyncio.Event()
        self._came_back = asyncio.Event()

    def problem(self) -> str:
        """Why the node can no longer keep its pods in step with the runtime, or "" while it can."""
        silent_s = asyncio.get_running_loop().time() - self._listed_at
        return f"the runtime has not listed its pods for {silent_s:.0f} s" if silent_s > UNHEALTHY_S else ""

    async def connect(self) -> dict[str, Listed]:
        """Wait until the runtime answers, and return what it holds."""
        backoff = Backoff(0.05, QUICK_S)
        while (pods := await self._look(with_version=True)) is None:
            await backoff.sleep()
        return pods

    async def run(self, audience: Audience) -> None:
        async with asyncio.TaskGroup() as group:
            if self._use_events:
                group.create_task(self._hear(audience))
            loop, reached, looked_at = asyncio.get_running_loop(), True, 0.0
            while True:
                if await self._stays_quiet(audience):
                    resting = loop.time() - self._stirred_at > REST_AFTER_S
                    if resting and loop.time() - self._listed_at < RESTING_S and await self._has_the_same_status():
                        continue
                else:
                    await wait_for_event(self._look_now, QUICK_S)
                self._look_now.clear()
                if looked_at:
                    _INTERVAL_SECONDS.observe(loop.time() - looked_at)
                looked_at = loop.time()
                pods = await self._look(with_version=not reached)
                if pods is not None:
                    audience.relisted(pods, after_outage=not reached)
                    if not reached:
                        self._came_back.set()
                reached = pods is not None

    def stir(self) -> None:
        """Call it when a pod has changed. That ends the rest, and may call for a quicker pace."""
        self._stirred_at = asyncio.get_running_loop().time()
        self._stirred.set()

    async def _stays_quiet(self, audience: Audience) -> bool:
        """Wait for SLOW_S. Returns False as soon as there is a reason to look sooner."""
        loop = asyncio.get_running_loop()
        due, well = loop.time() + SLOW_S, not (self._facts.runtime_error or self._facts.network_error)
        while well and not self._look_now.is_set() and (self._hearing or audience.watches_every_exit()):
            self._stirred.clear()
            if not await wait_for_event(self._stirred, due - loop.time()) or loop.time() >= due:
                return True
        return False

    async def _has_the_same_status(self) -> bool:
        try:
            return await self._status(QUICK_S) == self._facts.runtime_status
        except RpcError:
            return False

    async def _status(self, timeout_s: float) -> pb.StatusResponse:
        status = await self._runtime.call(methods.STATUS, pb.StatusRequest(), timeout_s=timeout_s)
        status.runtime_handlers.sort(key=lambda each: each.name)  # CRI-O's order differs from call to call.
        return status

    async def _look(self, *, with_version: bool) -> dict[str, Listed] | None:
        facts, loop = self._facts, asyncio.get_running_loop()
        before, asked_at = _runtime_part(facts), loop.time()
        pods = None
        try:
            if with_version:
                version = await self._runtime.call(methods.VERSION, pb.VersionRequest(version="0.1.0"))
                facts.runtime_name, facts.runtime_version = version.runtime_name, version.runtime_version
            status = await self._status(READ_TIMEOUT_S)
            began = time.monotonic()
            pods = await list_pods(self._runtime)
            _RELIST_SECONDS.observe(time.monotonic() - began)
            _LAST_SEEN.set_to_current_time()
            self._listed_at, self._failing_since, facts.runtime_excused = loop.time(), None, False
            facts.runtime_status = status
            facts.runtime_error = _complaint(status, "RuntimeReady", "container runtime not ready")
            facts.network_error = _complaint(status, "NetworkReady", "container runtime network not ready")
        except RpcError as error:
            if self._failing_since is None:
                self._failing_since = asked_at
            was_well = facts.runtime_excused or (facts.runtime_status.HasField("status") and not facts.runtime_error)
            facts.runtime_excused = was_well and loop.time() - self._failing_since < EXCUSED_S
            facts.runtime_error = f"container runtime is down: {error.message}"
        if before != _runtime_part(facts):
            if problem := facts.runtime_error or facts.network_error:
                log.warning("%s", problem)
            else:
                log.info("%s %s is ready", facts.runtime_name, facts.runtime_version)
            facts.changed()
        return pods

    async def _hear(self, audience: Audience) -> None:
        while True:
            self._came_back.clear()
            offered = await self._follow_events(audience)
            if self._hearing:
                self._look_now.set()
                self.stir()
            self._hearing = False
            await asyncio.sleep(QUICK_S)
            if not offered:  # The runtime may be upgraded, or have its events turned on, while we run.
                await wait_for_event(self._came_back, ASK_AGAIN_S)

    async def _follow_events(self, audience: Audience) -> bool:
        """Until the stream ends. Returns False if the runtime has shown that it sends no events."""
        loop = asyncio.get_running_loop()
        opened_at = loop.time()
        try:
            stream = self._runtime.stream(methods.GET_CONTAINER_EVENTS, pb.GetEventsRequest())
            async with contextlib.aclosing(stream) as events:
                async for event in events:
                    self._hearing = True
                    if event.container_event_type in (pb.CONTAINER_STOPPED_EVENT, pb.CONTAINER_DELETED_EVENT):
                        sandbox = event.pod_sandbox_status
                        if uid := sandbox.labels.get(labels.POD_UID) or sandbox.metadata.uid:
                            audience.hint(uid)
        except RpcError as error:
            return error.code is not Code.UNIMPLEMENTED
        # Without enable_pod_events, CRI-O ends the stream at once, and with no error.
        return self._hearing or loop.time() - opened_at > SLOW_S


def _runtime_part(facts: NodeFacts) -> tuple[object, ...]:
    return facts.runtime_error, facts.runtime_excused, facts.network_error, facts.runtime_version, facts.runtime_status


def _complaint(status: pb.StatusResponse, kind: str, preface: str) -> str:
    for condition in status.status.conditions:
        if condition.type == kind:
            return (
                ""
                if condition.status
                else f"{preface}: {kind}=false reason:{condition.reason} message:{condition.message}"
            )
    return f"{preface}: the runtime reports no {kind} condition"
