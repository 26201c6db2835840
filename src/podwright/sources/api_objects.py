"""The objects that pods refer to, from the API server.

The Node authorizer lets a node watch a ConfigMap or Secret only by name, and each watch is a connection.
So pods share watches, an immutable object has none, and past a limit objects are read on a timer instead.
"""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from podwright.aio import clock
from podwright.aio.loops import supervise
from podwright.kube.api import Api, ApiError, ForbiddenError, NotFoundError, path_of, selecting
from podwright.kube.watch import Changed, Failed, Listed, follow, slim
from podwright.model.errors import PodwrightError, UnavailableError
from podwright.model.objects import Obj
from podwright.model.pod import Pod
from podwright.model.protocols import Token
from podwright.sources.api_tokens import Tokens

MAX_WATCHES = 400
POLL_S = 60
FIRST_READ_S = 3.0
ROOT_CA_KEPT_S = 30  # Nearly every pod mounts it, so a namespace's next pod need not list it and connect again.
_ROOT_CA = ("ConfigMap", "kube-root-ca.crt")
_AUTHORIZER_PAUSES_S = (0.02, 0.05, 0.1, 0.25, 0.5, 1.0)
_KEPT_FOR_OUTAGES = ("RuntimeClass", "CSIDriver")  # Few, small and all but immutable.

Key = tuple[str, str, str]  # Kind, namespace and name.


@dataclass
class _Held:
    holders: dict[str, Callable[[], None]] = field(default_factory=dict)
    value: Obj | None = None
    known: bool = False
    answered: asyncio.Event = field(default_factory=asyncio.Event)  # Since `task` began.
    missed: bool = False  # Someone asked before it was known.
    error: PodwrightError | None = None
    task: asyncio.Task[None] | None = None
    expiry: asyncio.TimerHandle | None = None


class ApiObjects:
    def __init__(self, api: Api, *, max_watches: int = MAX_WATCHES) -> None:
        self._api = api
        self._free_watches = max_watches
        self._tokens = Tokens(self._patiently)
        self._held: dict[Key, _Held] = {}
        self._keys: dict[str, set[Key]] = {}
        self._last_read: dict[Key, Obj | None] = {}
        self._services: dict[str, dict[str, Obj]] = {}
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

    def hold(self, pod: Pod, on_change: Callable[[], None]) -> None:
        keys = {(kind, pod.namespace, name) for kind, name in pod.references()}
        self._let_go(pod.uid, self._keys.get(pod.uid, set()) - keys)
        self._keys[pod.uid] = keys
        for key in keys:
            held = self._held.setdefault(key, _Held())
            if held.expiry:
                held.expiry.cancel()
            # Even an immutable object may have been deleted and made again, so a new pod reads it anew.
            if pod.uid not in held.holders and (held.task is None or held.task.done() or held.error):
                self._start(key, held)
            held.holders[pod.uid] = on_change

    def release(self, uid: str) -> None:
        self._let_go(uid, self._keys.pop(uid, set()))
        self._tokens.forget(uid)

    async def get(self, kind: str, namespace: str, name: str) -> Obj | None:
        key = (kind, namespace, name)
        held = self._held.get(key)
        if held is None:
            return await self._read(key)
        if not (held.known and held.error):
            await clock.wait_for_event(held.answered, FIRST_READ_S)
        if not held.known:
            held.missed = True
            raise UnavailableError(f"cannot read {kind} {namespace}/{name}: {held.error or 'no answer yet'}")
        return held.value

    async def services(self, pod: Pod) -> Sequence[Obj]:
        if not pod.static and not await clock.wait_for_event(self._services_listed, FIRST_READ_S):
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
        held.answered.clear()
        if self._group:
            held.task = self._group.create_task(supervise("/".join(key), lambda: self._follow(key, held)))

    def _let_go(self, uid: str, keys: set[Key]) -> None:
        for key in keys:
            held = self._held[key]
            del held.holders[uid]
            if held.holders:
                continue
            if key[::2] == _ROOT_CA and held.known and not held.error and self._free_watches > 0:
                held.expiry = asyncio.get_running_loop().call_later(ROOT_CA_KEPT_S, self._drop, key)
            else:
                self._drop(key)

    def _drop(self, key: Key) -> None:
        if task := self._held.pop(key).task:
            task.cancel()

    async def _follow(self, key: Key, held: _Held) -> None:
        kind, namespace, name = key
        while self._free_watches <= 0:
            try:
                if _store(held, await self._read(key)):
                    return
            except UnavailableError as error:
                held.error = error
            await asyncio.sleep(POLL_S if held.known else FIRST_READ_S)
        self._free_watches -= 1
        try:
            updates = follow(self._api, path_of(kind, namespace), selecting("metadata.name", name), logs_outages=False)
            async with contextlib.aclosing(updates):
                async for update in updates:
                    match update:
                        case Failed(failure):
                            held.error = failure
                        case Listed([item]) | Changed(item, deleted=False):
                            if _store(held, item):
                                return
                        case _:
                            _store(held, None)
        finally:
            self._free_watches += 1

    async def _read(self, key: Key) -> Obj | None:
        # The API server lets a pod refer to such a name, which no object has and which would make another URL.
        if key[2] in ("", ".", "..") or "/" in key[2] or "%" in key[2]:
            return None
        try:
            value = slim(await self._patiently("GET", path_of(*key), None))
        except NotFoundError:
            value = None
        except (ApiError, UnavailableError) as error:
            if key in self._last_read:
                return self._last_read[key]
            raise UnavailableError(f"cannot read {key[0]} {key[2]}: {error}") from None
        if key[0] in _KEPT_FOR_OUTAGES:
            self._last_read[key] = value
        return value

    async def _patiently(self, method: str, path: str, body: Obj | None) -> Obj:
        """The Node authorizer may not know yet that a new pod of this node refers to the object.

        Nor may admission know the pod that a token is to be bound to, and it says so with a 404.
        """
        passing = (ForbiddenError, NotFoundError) if method == "POST" else (ForbiddenError,)
        for pause_s in _AUTHORIZER_PAUSES_S:
            with contextlib.suppress(*passing):
                return await self._api.request(method, path, body)
            await asyncio.sleep(pause_s)
        return await self._api.request(method, path, body)

    async def _follow_services(self) -> None:
        updates = follow(self._api, path_of("Service"), {"fieldSelector": "spec.clusterIP!=None"})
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
        spec = {key: value for key, value in service["spec"].items() if key in ("type", "clusterIP", "ports")}
        neighbours[name] = {"metadata": {"namespace": namespace, "name": name}, "spec": spec}
        if deleted:
            del neighbours[name]
        if not neighbours:
            del self._services[namespace]


def _store(held: _Held, value: Obj | None) -> bool:
    """Tell the holders if it is news to them, and say whether the object can never change again."""
    news = _content(value) != _content(held.value) if held.known else held.missed
    held.value, held.known, held.error = value, True, None
    held.answered.set()
    if news:
        for on_change in tuple(held.holders.values()):
            on_change()
    return bool(value and value.get("immutable"))


def _content(value: Obj | None) -> object:
    return value and (value.get("data"), value.get("binaryData"), value.get("type"))
