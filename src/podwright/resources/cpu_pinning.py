"""Moving running containers as the shared pool of CPUs shrinks and grows."""

import asyncio
from collections.abc import Iterable

from podwright.aio.loops import supervise
from podwright.cri import methods
from podwright.host.cpusets import format_cpus
from podwright.model.observed import Attempt, State
from podwright.model.protocols import Events, PodDirectory
from podwright.model.state import PodState
from podwright.resources.exclusive_cpus import ExclusiveCpus
from podwright.rpc.calls import Channel, RpcError
from podwright.wire import cri_pb2 as pb


class CpuPinning:
    """Each container is moved by a task of its own, so that one hung call delays no other."""

    def __init__(self, cpus: ExclusiveCpus, pods: PodDirectory, runtime: Channel, events: Events) -> None:
        self._cpus = cpus
        self._pods = pods
        self._runtime = runtime
        self._events = events
        self._wake = asyncio.Event()
        self._moved_to: dict[str, str] = {}  # By container ID. An observation may be older than our update.
        self._moving: set[str] = set()

    async def run(self) -> None:
        self._cpus.on_change = self._wake.set
        unsubscribe = self._pods.subscribe(lambda _: self._wake.set())
        try:
            async with asyncio.TaskGroup() as group:
                while True:
                    self._wake.clear()
                    self._start_moves(group)
                    await self._wake.wait()
        finally:
            unsubscribe()

    def _start_moves(self, group: asyncio.TaskGroup) -> None:
        running = [(state.pod.uid, attempt) for state in self._pods.states() for attempt in _running(state)]
        known = self._moved_to
        self._moved_to = {attempt.id: known[attempt.id] for _, attempt in running if attempt.id in known}
        shared = format_cpus(self._cpus.shared)
        for uid, attempt in running:
            if attempt.id not in self._moving and self._destination(uid, attempt, shared):
                self._moving.add(attempt.id)
                group.create_task(self._move_until_right(uid, attempt))

    def _destination(self, uid: str, attempt: Attempt, shared: str) -> str:
        """Where the container belongs; "" if it is there already, or if the shared pool is empty."""
        wanted = format_cpus(self._cpus.of(uid, attempt.name)) or shared
        observed = attempt.resources.cpuset_cpus if attempt.resources else ""
        return "" if wanted == self._moved_to.get(attempt.id, observed) else wanted

    async def _move_until_right(self, uid: str, attempt: Attempt) -> None:
        try:
            await supervise(f"setting the CPUs of container {attempt.id}", lambda: self._move(uid, attempt))
        finally:
            self._moving.discard(attempt.id)

    async def _move(self, uid: str, attempt: Attempt) -> None:
        failure = None
        while (state := self._pods.get(uid)) and any(each.id == attempt.id for each in _running(state)):
            if failure is not None:
                message = f"Cannot set the container's CPUs: {failure}"
                container = state.pod.container(attempt.name)
                self._events.pod(state.pod, "Warning", "FailedUpdateCPUSet", message, container)
                raise failure
            wanted = self._destination(uid, attempt, format_cpus(self._cpus.shared))
            if not wanted:
                return
            resources = pb.LinuxContainerResources(cpuset_cpus=wanted)
            request = pb.UpdateContainerResourcesRequest(container_id=attempt.id, linux=resources)
            self._moved_to[attempt.id] = ""  # Unknown, unless the call succeeds.
            try:
                await self._runtime.call(methods.UPDATE_CONTAINER_RESOURCES, request)
                self._moved_to[attempt.id] = wanted
            except RpcError as error:
                failure = error  # Worth a word only if the container has not just ended.


def _running(state: PodState) -> Iterable[Attempt]:
    return (attempt for attempt in state.observed.attempts if attempt.state is State.RUNNING)
