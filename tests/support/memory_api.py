"""An API server in memory, for tests of order and faults. It validates nothing and has no controllers."""

import asyncio
import copy
from urllib.parse import unquote

from podwright.kube.api import REQUEST_TIMEOUT_S, ConflictError, GoneError, NotFoundError
from podwright.model.errors import UnavailableError
from podwright.model.objects import dig

_MERGE_KEYS = {"conditions": "type", "addresses": "type", "podIPs": "ip", "hostIPs": "ip", "ownerReferences": "uid"}


def merged(stored, patch, field=""):
    """A strategic merge, for the lists that a kubelet writes."""
    if isinstance(patch, dict):
        result = dict(stored) if isinstance(stored, dict) else {}
        for key, value in patch.items():
            if value is None:
                result.pop(key, None)
            elif not key.startswith("$"):
                result[key] = merged(result.get(key), value, key)
        return result
    if field not in _MERGE_KEYS:
        return patch
    if {"$patch": "replace"} in patch:
        return [each for each in patch if "$patch" not in each]
    key = _MERGE_KEYS[field]
    items = {each[key]: each for each in stored or ()}
    for each in patch:
        items[each[key]] = None if each.get("$patch") == "delete" else merged(items.get(each[key]), each)
    return [each for each in items.values() if each]


def _address(path):
    parts = [unquote(each) for each in path.split("/")[3 if path.startswith("/api/") else 4 :]]
    namespace = ""
    if parts[0] == "namespaces":
        namespace, parts = parts[1], parts[2:]
    plural, name, subresource = [*parts, "", ""][:3]
    return plural, namespace, name, subresource


def _selects(path, params, key, obj):
    plural, namespace, *_ = _address(path)
    terms = [term.split("=") for term in params.get("fieldSelector", "").split(",") if term]
    matched = all((dig(obj, *field.rstrip("!").split(".")) == value) != field.endswith("!") for field, value in terms)
    return key[0] == plural and namespace in ("", key[1]) and matched


class MemoryApi:
    def __init__(self):
        self.objects = {}  # By (plural, namespace, name).
        self.requests = []  # (method, path, body)
        self.lists = []  # (path, params)
        self.version = "v1.34.3"
        self.cache = None  # An earlier copy of `objects`, which answers a list that takes any version.
        self.watches_frozen = False  # They stay open and say nothing.
        self.watches = []  # The path of each that is open.
        self.latency_s = 0.01
        self.delay_s = lambda method, path: 0  # As from a webhook. A request whose deadline is shorter fails.
        self.intercept = lambda method, path, body: None  # May raise, or return the answer.
        self.normalise = lambda obj: obj  # What the server keeps of a written object.
        self._history = []
        self._compacted = 0
        self._down = False
        self._news = asyncio.Event()

    def get(self, plural, name, namespace="default"):
        return copy.deepcopy(self.objects.get((plural, namespace, name)))

    def put(self, plural, obj):
        metadata = obj["metadata"]
        key = (plural, metadata.get("namespace", ""), metadata["name"])
        return self._record("MODIFIED" if key in self.objects else "ADDED", key, obj)

    def patch(self, plural, name, patch, namespace="default"):
        return self.put(plural, merged(self.get(plural, name, namespace), patch))

    def remove(self, plural, name, namespace="default"):
        return self._record("DELETED", (plural, namespace, name), self.objects[plural, namespace, name])

    def set_down(self, down):
        self._down = down
        self._announce()

    def compact(self):
        """A watch from any earlier version now fails with 410."""
        self._compacted = len(self._history)

    def forget_all_but(self, *plurals):
        """Drop the other objects and every record, for a test of the client's memory. No watch may be behind."""
        self.objects = {key: obj for key, obj in self.objects.items() if key[0] in plurals}
        self._history = [("DELETED", ("", "", ""), {})] * len(self._history)
        self.requests, self.lists = [], []

    def writes(self, suffix=""):
        return [each for each in self.requests if each[0] != "GET" and each[1].endswith(suffix)]

    def _announce(self):
        self._news.set()
        self._news = asyncio.Event()

    def _record(self, kind, key, obj):
        obj = self.normalise(copy.deepcopy(obj))
        if kind == "MODIFIED" and obj == self.objects[key]:
            return copy.deepcopy(obj)
        obj["metadata"]["resourceVersion"] = version = str(len(self._history) + 1)
        obj["metadata"].setdefault("uid", f"uid-{version}")
        self.objects[key] = obj
        if kind == "DELETED":
            del self.objects[key]
        self._history.append((kind, key, obj))
        self._announce()
        return copy.deepcopy(obj)

    def _admit(self, method, path, body):
        if self._down:
            raise UnavailableError("the API server is down")
        self.requests.append((method, path, copy.deepcopy(body)))
        return self.intercept(method, path, body)

    async def request(self, method, path, body=None, params=None, timeout_s=REQUEST_TIMEOUT_S):
        if delay_s := self.delay_s(method, path):
            await asyncio.sleep(min(delay_s, timeout_s))
            if delay_s >= timeout_s:
                raise UnavailableError("the API server did not answer in time")
        await asyncio.sleep(self.latency_s)
        answer = self._admit(method, path, body) or self._answer(method, path, body, params or {})
        await asyncio.sleep(self.latency_s)
        return answer

    def _answer(self, method, path, body, params):
        if path == "/version":
            return {"gitVersion": self.version}
        plural, namespace, name, subresource = _address(path)
        if subresource == "token":
            life_s = body["spec"]["expirationSeconds"] or 3600
            return {"spec": {"expirationSeconds": life_s}, "status": {"token": f"token-{len(self.requests)}"}}
        if method == "POST":
            if (plural, namespace, body["metadata"]["name"]) in self.objects:
                raise ConflictError(409, "already exists")
            return self.put(plural, merged(body, {"metadata": {"namespace": namespace}}))
        if not name:
            self.lists.append((path, params))
            if int(params.get("resourceVersion", 0)) > len(self._history):
                raise GoneError(504, "Too large resource version")
            source = self.cache if self.cache is not None and params.get("resourceVersion") == "0" else self.objects
            items = [obj for key, obj in sorted(source.items()) if _selects(path, params, key, obj)]
            start = int(params.get("continue", 0))
            end = start + int(params.get("limit", len(items)))
            metadata = {"resourceVersion": str(len(self._history)), "continue": str(end) if end < len(items) else ""}
            return {"metadata": metadata, "items": copy.deepcopy(items[start:end])}
        stored = self.get(plural, name, namespace)
        if stored is None:
            raise NotFoundError(404, f"{plural} {name} not found")
        if (dig(body, "preconditions", "uid") or dig(body, "metadata", "uid")) not in (None, stored["metadata"]["uid"]):
            raise ConflictError(409, "the UID differs")
        if plural == "pods" and dig(body, "metadata", "resourceVersion") not in (None, _version(stored)):
            raise ConflictError(409, "the object has been modified")
        if method == "DELETE":
            return self.remove(plural, name, namespace)
        return self.patch(plural, name, body, namespace) if method == "PATCH" else stored

    async def watch(self, path, params):
        self._admit("GET", path, None)
        position = int(params["resourceVersion"])
        if position < self._compacted:
            raise GoneError(410, "too old resource version")
        self.watches.append(path)
        try:
            while not self._down:
                if position == len(self._history) or self.watches_frozen:
                    await self._news.wait()
                    continue
                kind, key, obj = self._history[position]
                position += 1
                if _selects(path, params, key, obj):
                    yield {"type": kind, "object": copy.deepcopy(obj)}
        finally:
            self.watches.remove(path)


def _version(obj):
    return obj["metadata"]["resourceVersion"]
