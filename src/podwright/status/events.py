"""Events: repeats become a count, a flood is cut off, and nobody waits for the API server."""

import asyncio
import contextlib
import logging
from collections import OrderedDict
from collections.abc import Callable, Set
from typing import TypeVar

import msgspec

from podwright.aio import clock
from podwright.aio.backoff import Backoff
from podwright.aio.rate import RateLimit
from podwright.kube.api import Api, ApiError, ConflictError, NotFoundError, ServerError, path_of
from podwright.model.api_types.meta import ObjectReference
from podwright.model.errors import UnavailableError
from podwright.model.pod import Container, Pod
from podwright.model.protocols import EventType
from podwright.model.reasons import OutOfResource, Reason
from podwright.model.times import format_time

log = logging.getLogger(__name__)

T = TypeVar("T")
_Key = tuple[str, ...]  # The first part is the UID of the subject.

MAX_QUEUED = 1000
MAX_REMEMBERED = 2048
MAX_MESSAGE_LENGTH = 8192
BURST_PER_OBJECT = 25
REFILL_S = 300
SIMILAR_MESSAGES = 10
SIMILAR_WITHIN_S = 600
MOST_FAULTS = 5
NORMAL_DELAY_S = 0.3  # So that the Events of a pod's start do not compete with it for the CPU.


class _Series(msgspec.Struct, eq=False):
    """One Event object."""

    name: str
    subject: ObjectReference
    type: str
    reason: Reason | OutOfResource
    first_at: float
    last_at: float = 0
    message: str = ""
    count: int = 0
    created: bool = False
    faults: int = 0  # ServerErrors in a row.


class _Similar(msgspec.Struct):
    """The recent messages of one subject, type and reason. Too many different ones are combined."""

    last_at: float = 0
    messages: set[str] = msgspec.field(default_factory=set)


def _remember(cache: OrderedDict[_Key, T], key: _Key, make: Callable[[], T]) -> T:
    """The entry for `key`, made if it is missing. A full cache drops its least recently used entry."""
    if key not in cache:
        cache[key] = make()
        if len(cache) > MAX_REMEMBERED:
            cache.popitem(last=False)
    cache.move_to_end(key)
    return cache[key]


class ApiEvents:
    def __init__(self, api: Api, node: str) -> None:
        self._api = api
        self._node = node
        self._series: OrderedDict[_Key, _Series] = OrderedDict()
        self._similar: OrderedDict[_Key, _Similar] = OrderedDict()
        self._budgets: OrderedDict[_Key, RateLimit] = OrderedDict()
        self._queue: OrderedDict[_Series, None] = OrderedDict()
        self._queued = asyncio.Event()
        self._urgent = asyncio.Event()
        self._serial = 0

    def pod(
        self,
        pod: Pod,
        type: EventType,
        reason: Reason | OutOfResource,
        message: str,
        container: Container | None = None,
    ) -> None:
        subject: ObjectReference = {
            "apiVersion": "v1",
            "kind": "Pod",
            "namespace": pod.namespace,
            "name": pod.name,
            "uid": pod.uid,
        }
        if version := pod.metadata.get("resourceVersion"):
            subject["resourceVersion"] = version
        if container:
            subject["fieldPath"] = container.field_path
        self._record(subject, type, reason, message)

    def node(self, type: EventType, reason: Reason, message: str) -> None:
        # kubectl looks for a node's Events with its name in the place of its UID.
        self._record({"kind": "Node", "name": self._node, "uid": self._node}, type, reason, message)

    def keep_only(self, pod_uids: Set[str]) -> None:
        """Forget the counts and budgets of all other pods. What is queued is still sent."""
        for cache in (self._series, self._similar, self._budgets):
            for key in [key for key in cache if key[0] not in pod_uids and key[0] != self._node]:
                del cache[key]

    def _record(self, subject: ObjectReference, type: str, reason: Reason | OutOfResource, message: str) -> None:
        now, uid, message = clock.now(), subject["uid"], message[:MAX_MESSAGE_LENGTH]
        key: _Key = (uid, type, reason, subject.get("fieldPath", ""), message)
        similar = _remember(self._similar, key[:3], _Similar)
        if now - similar.last_at > SIMILAR_WITHIN_S:
            similar.messages.clear()
        similar.last_at = now
        if message not in similar.messages and len(similar.messages) + 1 >= SIMILAR_MESSAGES:
            key, message = key[:3], f"(combined from similar events): {message}"
        else:
            similar.messages.add(message)
        series = _remember(self._series, key, lambda: _Series(self._name(subject), subject, type, reason, now))
        series.count += 1
        series.last_at, series.message = now, message
        budget = _remember(self._budgets, (uid, type), lambda: RateLimit(1 / REFILL_S, BURST_PER_OBJECT))
        if series not in self._queue and budget.allow():
            self._queue[series] = None
            if len(self._queue) > MAX_QUEUED:
                self._queue.popitem(last=False)
            self._queued.set()
            if type == "Warning" or subject["kind"] == "Node":
                self._urgent.set()

    def _name(self, subject: ObjectReference) -> str:
        self._serial = max(self._serial + 1, int(clock.now() * 1e9))
        return f"{subject['name'][:236].rstrip('.-')}.{self._serial:x}"

    async def flush(self) -> None:
        """Return once nothing is left to send. The caller sets the deadline."""
        while self._queued.is_set():
            self._urgent.set()
            await asyncio.sleep(0.02)

    async def run(self) -> None:
        backoff = Backoff(0.5, 10)
        while True:
            if not self._queue:
                self._queued.clear()
                self._urgent.clear()
                await self._queued.wait()
                await clock.wait_for_event(self._urgent, NORMAL_DELAY_S)
            series, _ = self._queue.popitem(last=False)
            try:
                await self._send(series)
                series.faults = 0
                backoff.reset()
            except ApiError as error:  # Mostly a namespace that is being deleted.
                log.debug("dropped the Event %s: %s", series.name, error)
            except UnavailableError as error:
                if not isinstance(error, ServerError):
                    self._queue[series] = None
                    self._queue.move_to_end(series, last=False)
                elif (faults := series.faults + 1) < MOST_FAULTS:  # It alone may be at fault, so others go first.
                    self._queue[series], series.faults = None, faults
                await backoff.sleep()

    async def _send(self, series: _Series) -> None:
        namespace = series.subject.get("namespace", "default")
        changes = {"count": series.count, "lastTimestamp": format_time(series.last_at), "message": series.message}
        if series.created:
            with contextlib.suppress(NotFoundError):  # Events expire.
                await self._api.request("PATCH", path_of("Event", namespace, series.name), changes)
                return
        event = changes | {
            "metadata": {"name": series.name, "namespace": namespace},
            "involvedObject": series.subject,
            "type": series.type,
            "reason": series.reason,
            "firstTimestamp": format_time(series.first_at),
            "source": {"component": "kubelet", "host": self._node},
            "reportingComponent": "kubelet",
            "reportingInstance": self._node,
        }
        with contextlib.suppress(ConflictError):  # An earlier try got through, and its answer did not.
            await self._api.request("POST", path_of("Event", namespace), event)
        series.created = True
