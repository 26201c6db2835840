"""The objects that pods refer to, from the API server.

The Node authorizer lets a node watch a ConfigMap or Secret only by name. Pods share watches, and an immutable object
has none. If each watch takes a connection, the objects past a limit are read on a timer instead.

A node may use thousands, and the rate limit lets them be listed only over many seconds. So the reads go in lanes, which
delay no other request: one for each new pod, one for the pods that ran before the agent started, and one for the upkeep
that no pod waits for.

A container keeps the value that it starts with. So an object is read again before use if a new pod has come for it,
since a watch may be behind, and whenever it has no working watch. If that read fails, the last value serves.
"""

import asyncio
import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import msgspec

from podwright.aio import clock
from podwright.aio.loops import supervise
from podwright.kube.api import (
    REQUEST_TIMEOUT_S,
    Api,
    ApiError,
    ForbiddenError,
    NoMoreWatchesError,
    NotFoundError,
    is_older,
    path_of,
    selecting,
)
from podwright.kube.watch import CACHED, LATEST, Changed, Failed, Listed, follow, slim
from podwright.model.api_types.referenced import Service, ServiceSpec
from podwright.model.errors import PodwrightError, UnavailableError
from podwright.model.objects import Obj, dig
from podwright.model.pod import Pod
from podwright.model.protocols import Token
from podwright.sources.api_tokens import Tokens

MAX_WATCHES = 400  # If each takes a connection.
POLL_S = 60
FIRST_READ_S = 3.0
_MOST_QUEUED_S = 60  # How long a first list may wait in its lane before a pod reads the object itself.
REREAD_S = 3.0  # How long a container's restart waits for a newer value than the one in memory.
_NEW_POD_REREAD_S = 20.0
_NO_REREADS_S = 10.0  # After one that hung, so that an outage delays a restart once and not for each object.
ROOT_CA_KEPT_S = 30  # Nearly every pod mounts it, so a namespace's next pod need not list it and connect again.
_ROOT_CAS = (("ConfigMap", "kube-root-ca.crt"), ("ConfigMap", "openshift-service-ca.crt"))  # OpenShift adds the second.
_AUTHORIZER_PAUSES_S = (0.02, 0.05, 0.1, 0.25, 0.5, 1.0)
_KEPT_FOR_OUTAGES = ("RuntimeClass", "CSIDriver", "ServiceAccount")  # Few, small and all but immutable.

Key = tuple[str, str, str]  # Kind, namespace and name.


class _Held(msgspec.Struct):
    lane: Api  # That of the newest pod.
    holders: dict[str, Callable[[], None]] = msgspec.field(default_factory=dict)
    value: Obj | None = None
    answered: asyncio.Event = msgspec.field(default_factory=asyncio.Event)
    missed: bool = False  # Someone asked before it was known.
    watched: bool = False  # A watch has listed it, and has not failed since.
    error: PodwrightError | None = None  # Of the watch.
    # In the order of `ApiObjects._ticks`: when the newest pod came, and when the last consistent read began.
    new_pod_at: int = 0
    read_at: int = 0
    followed_at: float = math.inf  # When `task` began its first read, in the same order.
    reading: asyncio.Lock = msgspec.field(default_factory=asyncio.Lock)
    task: asyncio.Task[None] | None = None
    expiry: asyncio.TimerHandle | None = None

    @property
    def known(self) -> bool:
        return self.answered.is_set()


class ApiObjects:
    def __init__(self, api: Api, *, max_watches: float = math.inf, new_lane: Callable[[], Api] | None = None) -> None:
        """`new_lane` gives `api` with a queue of its own, as `ApiClient.lane` does."""
        self._api = api
        self._new_lane = new_lane or (lambda: api)
        self._upkeep_lane, self._running_pods_lane = self._new_lane(), self._new_lane()
        self._watching = max_watches > 0
        self._free_watches = max_watches
        self._ticks = itertools.count(1)
        self._no_rereads_until = -math.inf
        self._tokens = Tokens(functools.partial(_request, api))
        self._held: dict[Key, _Held] = {}
        self._keys: dict[str, set[Key]] = {}
        self._last_read: dict[Key, Obj | None] = {}
        self._services: dict[str, dict[str, Service]] = {}
        self._services_listed = asyncio.Event()
        self._group: asyncio.TaskGroup | None = None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self._group:
            try:
                for key, held in self._held.items():
                    self._start(key, held)
                await supervise("Services", self._follow_services)
            finally:
                self._group = None
                self._tokens.close()

    def hold(self, pod: Pod, on_change: Callable[[], None]) -> None:
        keys = {(kind, pod.namespace, name) for kind, name in pod.references()}
        self._let_go(pod.uid, self._keys.get(pod.uid, set()) - keys)
        self._keys[pod.uid] = keys
        was_running = pod.api_status.get("phase") == "Running"
        lane = self._running_pods_lane if was_running else self._new_lane()
        for key in sorted(keys):
            held = self._held.setdefault(key, _Held(lane))
            if held.expiry:
                held.expiry.cancel()
            is_new = pod.uid not in held.holders and not was_running
            # Nearly every pod mounts the root CA, which all but never changes, so its watch is trusted.
            if is_new and not (key[::2] in _ROOT_CAS and held.watched):
                if held.read_at >= held.new_pod_at and held.reading.locked():
                    held.reading = asyncio.Lock()  # That read is for no new pod, and may be far back in its lane.
                held.lane, held.new_pod_at, self._no_rereads_until = lane, next(self._ticks), -math.inf
            if held.task is None:
                self._start(key, held)
            held.holders[pod.uid] = on_change

    def release(self, uid: str) -> None:
        self._let_go(uid, self._keys.pop(uid, set()))
        self._tokens.forget(uid)

    async def get(self, kind: str, namespace: str, name: str) -> Any:
        key = (kind, namespace, name)
        held = self._held.get(key)
        if held is None:
            return await self._read_unheld(key)
        asked_at = next(self._ticks)
        await _wait_for_first_list(held)
        async with held.reading:  # Those who wait here can share the next read.
            settled = held.watched or (self._watching and _is_immutable(held.value))
            if held.read_at < (held.new_pod_at if settled else asked_at):
                await self._reread(key, held)
        return held.value

    async def services(self, pod: Pod) -> Sequence[Service]:
        needs_services = not pod.origin.reads_local_objects
        if needs_services and not await clock.wait_for_event(self._services_listed, FIRST_READ_S):
            raise UnavailableError("services have not yet been read at least once, cannot construct envvars")
        found = list(self._services.get(pod.namespace, {}).values())
        if pod.namespace != "default" and (master := self._services.get("default", {}).get("kubernetes")):
            found.insert(0, master)
        return found

    async def token(self, pod: Pod, audience: str | None, expiration_s: int | None) -> Token:
        return await self._tokens.get(pod, audience, expiration_s)

    def _start(self, key: Key, held: _Held) -> None:
        if held.task:
            held.task.cancel()
        held.watched, held.error, held.followed_at = False, None, math.inf
        if self._group:
            held.task = self._group.create_task(supervise("/".join(key), lambda: self._follow(key, held)))

    def _let_go(self, uid: str, keys: set[Key]) -> None:
        for key in keys:
            held = self._held[key]
            del held.holders[uid]
            if held.holders:
                continue
            if key[::2] in _ROOT_CAS and held.watched and self._free_watches > 0:
                held.expiry = asyncio.get_running_loop().call_later(ROOT_CA_KEPT_S, self._drop, key)
            else:
                self._drop(key)

    def _drop(self, key: Key) -> None:
        if task := self._held.pop(key).task:
            task.cancel()

    async def _follow(self, key: Key, held: _Held) -> None:
        held.followed_at = next(self._ticks)
        lane = held.lane if held.new_pod_at else self._upkeep_lane  # For the first read.
        pause_s: float = POLL_S if held.known else 0
        while True:
            if self._free_watches > 0:
                await self._watch(key, held, lane)
                if _is_immutable(held.value):
                    return
                await asyncio.sleep(POLL_S)  # The next try begins with a list, which is the poll.
            else:
                await asyncio.sleep(pause_s)
                if self._watching and _is_immutable(held.value):
                    return
                await self._poll(key, held, self._upkeep_lane if held.known else lane)
                pause_s = POLL_S if held.known else FIRST_READ_S
            lane = self._upkeep_lane

    async def _poll(self, key: Key, held: _Held, lane: Api) -> None:
        try:
            await self._read_held(key, held, lane, REREAD_S if held.known else REQUEST_TIMEOUT_S)
        except UnavailableError as error:
            held.error = None if held.known else error

    async def _watch(self, key: Key, held: _Held, first_lane: Api) -> None:
        """Returns if the object is immutable, or if no connection is to be had for its watch."""
        kind, namespace, name = key
        # Pods that were running before the agent started can do with the API server's cache.
        since, began_at = (LATEST, next(self._ticks)) if held.new_pod_at or held.known else (CACHED, 0)
        updates = follow(
            self._upkeep_lane,
            path_of(kind, namespace),
            selecting("metadata.name", name),
            since,
            logs_outages=False,
            first_list_from=first_lane,
        )
        self._free_watches -= 1
        try:
            async with contextlib.aclosing(updates):
                async for update in updates:
                    match update:
                        case Failed(NoMoreWatchesError()):
                            return
                        case Failed(failure):
                            held.watched, held.error = False, failure
                            continue
                        case Listed([item]) | Changed(item, deleted=False):
                            _store(held, item)
                        case _:
                            _store(held, None)
                    held.watched, held.error, held.read_at = True, None, max(held.read_at, began_at)
                    if _is_immutable(held.value):
                        return
        finally:
            self._free_watches += 1
            held.watched = False

    async def _reread(self, key: Key, held: _Held) -> None:
        """Raises UnavailableError only if there is no earlier value to fall back on."""
        loop = asyncio.get_running_loop()
        began, for_new_pod = loop.time(), held.read_at < held.new_pod_at
        if held.known and began < self._no_rereads_until:
            return
        try:
            timeout_s = _NEW_POD_REREAD_S if for_new_pod else REREAD_S
            changed = await self._read_held(key, held, held.lane, timeout_s if held.known else REQUEST_TIMEOUT_S)
        except UnavailableError:
            if not held.known:
                held.missed = True
                raise
            if loop.time() - began >= REREAD_S:
                self._no_rereads_until = loop.time() + _NO_REREADS_S
            return
        # A watch that is broken or behind starts over, which also settles an event that crossed the read.
        if (held.error or changed) and self._held.get(key) is held:
            self._start(key, held)

    async def _read_held(self, key: Key, held: _Held, lane: Api, timeout_s: float) -> bool:
        """Says whether the version in memory has changed by it."""
        began_at = next(self._ticks)
        value = await _read(lane, key, timeout_s)
        if began_at < held.read_at:  # A later read has overtaken it.
            return False
        held.read_at, known, version = began_at, held.known, _version(held.value)
        if not (held.watched and value and held.value and is_older(value, held.value)):
            _store(held, value)
        return not known or _version(held.value) != version

    async def _read_unheld(self, key: Key) -> Obj | None:
        try:
            value = await _read(self._api, key, REREAD_S if key in self._last_read else REQUEST_TIMEOUT_S)
        except UnavailableError:
            if key not in self._last_read:
                raise
            return self._last_read[key]
        if key[0] in _KEPT_FOR_OUTAGES:
            self._last_read[key] = value
        return value

    async def _follow_services(self) -> None:
        updates = follow(self._api, path_of("Service"), {"fieldSelector": "spec.clusterIP!=None"}, CACHED)
        async with contextlib.aclosing(updates):
            async for update in updates:
                match update:
                    case Listed(items):
                        self._services = {}
                        while items:
                            self._store_service(items.pop(), deleted=False)
                        self._services_listed.set()
                    case Changed(item, deleted):
                        self._store_service(item, deleted=deleted)

    def _store_service(self, service: Obj, *, deleted: bool) -> None:
        """Keeps only what goes into a container's environment: a cluster may have many thousands."""
        namespace, name = service["metadata"]["namespace"], service["metadata"]["name"]
        neighbours = self._services.setdefault(namespace, {})
        spec = cast(
            ServiceSpec, {key: value for key, value in service["spec"].items() if key in ("type", "clusterIP", "ports")}
        )
        neighbours[name] = {"metadata": {"namespace": namespace, "name": name}, "spec": spec}
        if deleted:
            del neighbours[name]
        if not neighbours:
            del self._services[namespace]


async def _wait_for_first_list(held: _Held) -> None:
    """Not if it has failed, nor if it began before the newest pod came: that pod needs a later read in any case."""
    for _ in range(round(_MOST_QUEUED_S / FIRST_READ_S)):
        if held.known or held.followed_at < held.new_pod_at:
            return
        await clock.wait_for_event(held.answered, FIRST_READ_S)
        if held.error or held.task is None:
            return


async def _read(api: Api, key: Key, timeout_s: float) -> Obj | None:
    kind, namespace, name = key
    # The API server lets a pod refer to such a name, which no object has and which would make another URL.
    if name in ("", ".", "..") or "/" in name or "%" in name:
        return None
    try:
        return slim(await _request(api, "GET", path_of(*key), None, timeout_s))
    except NotFoundError:
        return None
    except (ApiError, UnavailableError) as error:
        raise UnavailableError(f"cannot read {kind} {f'{namespace}/{name}'.lstrip('/')}: {error}") from None


async def _request(api: Api, method: str, path: str, body: Obj | None, timeout_s: float = REQUEST_TIMEOUT_S) -> Obj:
    """Tries again for two seconds, since the Node authorizer may not know yet that our pod refers to the object.

    Nor may admission know the pod that a token is to be bound to, and it says so with a 404.
    """
    temporary = (ForbiddenError, NotFoundError) if method == "POST" else (ForbiddenError,)
    for pause_s in _AUTHORIZER_PAUSES_S:
        with contextlib.suppress(*temporary):
            return await api.request(method, path, body, timeout_s=timeout_s)
        await asyncio.sleep(pause_s)
    return await api.request(method, path, body, timeout_s=timeout_s)


def _store(held: _Held, value: Obj | None) -> None:
    """Keep the value, and tell the holders if it is news to them."""
    news = _content(value) != _content(held.value) if held.known else held.missed
    held.value = value
    held.answered.set()
    if news:
        for on_change in tuple(held.holders.values()):
            on_change()


def _is_immutable(value: Obj | None) -> bool:
    return bool(dig(value, "immutable"))


def _version(value: Obj | None) -> object:
    return dig(value, "metadata", "resourceVersion")


def _content(value: Obj | None) -> object:
    return value and (value.get("data"), value.get("binaryData"), value.get("type"))
