"""Docker's event stream, as CRI container events.

Events are never dropped in silence: when Docker's stream breaks or a listener falls behind, the listener's
stream ends, which tells a kubelet to list again.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable

from podwright.dockershim import naming
from podwright.dockershim.containers import Containers
from podwright.dockershim.engine import Engine, filters
from podwright.dockershim.inventory import Inventory
from podwright.dockershim.naming import Entry
from podwright.dockershim.sandboxes import Sandboxes
from podwright.rpc.calls import Code, rpc_error
from podwright.wire import cri_pb2 as pb

_KINDS = {
    "create": pb.CONTAINER_CREATED_EVENT,
    "start": pb.CONTAINER_STARTED_EVENT,
    "die": pb.CONTAINER_STOPPED_EVENT,
    "destroy": pb.CONTAINER_DELETED_EVENT,
}
_MAX_WAITING = 1000
_DESCRIBE_S = 10

_Event = tuple[Entry, pb.ContainerEventType]


class Events:
    def __init__(self, engine: Engine, inventory: Inventory, sandboxes: Sandboxes, containers: Containers) -> None:
        self._engine = engine
        self._inventory = inventory
        self._sandboxes = sandboxes
        self._containers = containers
        self._listeners: set[asyncio.Queue[_Event | None]] = set()

    async def follow(self, on_connect: Callable[[], Awaitable[None]], on_event: Callable[[Entry, str], None]) -> None:
        """Until the stream breaks, which raises."""
        query = {"filters": filters(type=["container"], event=[*_KINDS, "update"])}
        async with self._engine.follow("events", "GET", "/events", query) as messages:
            try:
                await on_connect()
                async for message in messages:
                    actor, action = message["Actor"], message["Action"]
                    labels = actor["Attributes"]
                    if entry := naming.recognise(actor["ID"], "/" + labels.get("name", ""), labels):
                        on_event(entry, action)
                        if action in (("die", "destroy") if entry.is_sandbox else _KINDS):
                            self._publish(entry, _KINDS[action])
            finally:
                for listener in list(self._listeners):
                    self._end_stream(listener)
        raise rpc_error(Code.UNAVAILABLE, "Docker ended its event stream")

    def sandbox_started(self, sandbox: Entry) -> None:
        """Docker's own events come too early, before the sandbox has its network."""
        self._publish(sandbox, pb.CONTAINER_CREATED_EVENT)
        self._publish(sandbox, pb.CONTAINER_STARTED_EVENT)

    def _publish(self, entry: Entry, kind: pb.ContainerEventType) -> None:
        for listener in list(self._listeners):
            listener.put_nowait((entry, kind))
            if listener.qsize() > _MAX_WAITING:
                self._end_stream(listener)

    def _end_stream(self, listener: asyncio.Queue[_Event | None]) -> None:
        self._listeners.discard(listener)
        listener.put_nowait(None)

    async def get_container_events(self, _: pb.GetEventsRequest) -> AsyncGenerator[pb.ContainerEventResponse, None]:
        listener: asyncio.Queue[_Event | None] = asyncio.Queue()
        self._listeners.add(listener)
        try:
            while True:
                batch = [await listener.get()]
                batch += [listener.get_nowait() for _ in range(listener.qsize())]
                events = [each for each in batch if each]
                # Each pod's status is read once for all of its events in the batch.
                pods = {entry.sandbox_id or entry.id: entry for entry, _ in events}
                statuses = dict(zip(pods, await asyncio.gather(*map(self._pod_statuses, pods.values())), strict=True))
                for entry, kind in events:
                    event = pb.ContainerEventResponse(container_id=entry.id, container_event_type=kind)
                    event.MergeFrom(statuses[entry.sandbox_id or entry.id])
                    yield event
                if None in batch:
                    raise rpc_error(Code.UNAVAILABLE, "events may have been missed; list again")
        finally:
            self._listeners.discard(listener)

    async def _pod_statuses(self, entry: Entry) -> pb.ContainerEventResponse:
        """The pod's statuses. If it is gone, the event still says which pod it was."""
        response = pb.ContainerEventResponse(created_at=time.time_ns())
        status = response.pod_sandbox_status
        status.id, status.state = entry.sandbox_id, pb.SANDBOX_NOTREADY
        status.metadata.CopyFrom(entry.pod)
        try:
            async with asyncio.timeout(_DESCRIBE_S):
                if sandbox := await self._sandboxes.find(entry.sandbox_id):
                    status.CopyFrom(await self._sandboxes.describe(sandbox))
                    for member in await self._inventory.containers(sandbox_id=sandbox.id):
                        if seen := await self._inventory.find(member.id, sandbox=False):
                            response.containers_statuses.append(await self._containers.describe(seen))
        except TimeoutError:
            raise rpc_error(Code.UNAVAILABLE, f"Docker is not answering for sandbox {entry.sandbox_id}") from None
        return response
