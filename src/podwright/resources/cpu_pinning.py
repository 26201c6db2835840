"""Moving running containers as the shared pool of CPUs shrinks and grows."""

import asyncio
from collections.abc import Callable, Iterable

from podwright.aio.loops import supervise
from podwright.cri import methods
from podwright.model.observed import Attempt, State
from podwright.model.protocols import Events, PodDirectory
from podwright.model.reasons import Reason
from podwright.model.state import PodState
from podwright.rpc.calls import Channel, RpcError
from podwright.wire import cri_pb2 as pb


class CpuPinning:
    """Each container is moved by a task of its own, so that one hung call delays no other."""

    def __init__(self, cpuset: Callable[[str, str], str], runtime: Channel, events: Events) -> None:
        """`cpuset` says where a container belongs, given its pod's UID and its name."""
        self.wake = asyncio.Event()  # Set it when that has changed.
        self._cpuset = cpuset
        self._runtime = runtime
        self._events = events
        self._moved_to: dict[str, str] = {}  # By container ID. An observation may be older than our update.
        self._moving: set[str] = set()

    async def run(self, pods: PodDirectory) -> None:
        unsubscribe = pods.subscribe(lambda _: self.wake.set())
        try:
            async with asyncio.TaskGroup() as group:
                while True:
                    self.wake.clear()
                    self._start_moves(pods, group)
                    await self.wake.wait()
        finally:
            unsubscribe()

    def _start_moves(self, pods: PodDirectory, group: asyncio.TaskGroup) -> None:
        running = [(state.pod.uid, attempt) for state in pods.states() for attempt in _running(state)]
        known = self._moved_to
        self._moved_to = {attempt.id: known[attempt.id] for _, attempt in running if attempt.id in known}
        for uid, attempt in running:
            if attempt.id not in self._moving and self._destination(uid, attempt):
                self._moving.add(attempt.id)
                group.create_task(self._move_until_right(pods, uid, attempt))

    def _destination(self, uid: str, attempt: Attempt) -> str:
        """Where the container belongs; "" if it is there already, or if the shared pool is empty."""
        wanted = self._cpuset(uid, attempt.name)
        observed = attempt.resources.cpuset_cpus if attempt.resources else ""
        return "" if wanted == self._moved_to.get(attempt.id, observed) else wanted

    async def _move_until_right(self, pods: PodDirectory, uid: str, attempt: Attempt) -> None:
        try:
            await supervise(f"setting the CPUs of container {attempt.id}", lambda: self._move(pods, uid, attempt))
        finally:
            self._moving.discard(attempt.id)

    async def _move(self, pods: PodDirectory, uid: str, attempt: Attempt) -> None:
        failure = None
        while (state := pods.get(uid)) and any(each.id == attempt.id for each in _running(state)):
            if failure is not None:
                message = f"Cannot set the container's CPUs: {failure}"
                container = state.pod.container(attempt.name)
                self._events.pod(state.pod, "Warning", Reason.FAILED_UPDATE_CPUSET, message, container)
                raise failure
            wanted = self._destination(uid, attempt)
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
