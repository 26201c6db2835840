"""--remember-pods: the cluster's pods and what they need to start, kept on disk for a start with no API server.

Remembered pods are put into the table one by one and never published as a set. So their source does not count as
read: no other pod becomes an orphan, no image is collected, and the first real list settles everything.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import msgspec

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.host.files import sync_directory
from podwright.host.store import Format
from podwright.model.api_types.pods import RawPod
from podwright.model.api_types.referenced import Service
from podwright.model.errors import UnavailableError, describe
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.model.pod import API, Pod
from podwright.model.protocols import PodDirectory, PodSink, Token
from podwright.model.state import PodState, Stage
from podwright.sources.api_objects import ApiObjects

log = logging.getLogger(__name__)

WAIT_FOR_SERVER_S = 10
_READ_S = 10
_RETRY_S = 30
_CLAIM_FIELDS = ("resourceClaimStatuses", "extendedResourceClaimStatus")  # Or a pod could start without its devices.


class _Token(msgspec.Struct, rename="camel"):
    audience: str | None
    expiration_seconds: int | None
    text: str


class _Record(msgspec.Struct, rename="camel"):
    pod: Obj  # The node's part of its status is on record in the pod's directory.
    node_labels: dict[str, str]
    objects: dict[str, Obj | None]  # By "KIND/NAMESPACE/NAME". None: there was no such object.
    services: list[Obj]
    tokens: list[_Token]


def _pod_of(record: _Record) -> Pod:
    return Pod(cast(RawPod, record.pod))


FORMAT = Format(_Record, check=lambda record: (_pod_of(record).uid, _pod_of(record).references()))


class RememberedPods:
    """Stands between the API server and the pods, both as their Objects and as the PodSink of their source."""

    def __init__(
        self, live: ApiObjects, layout: Layout, facts: NodeFacts, recall_labels: Callable[[Obj], None]
    ) -> None:
        self._live, self._layout, self._facts, self._recall_labels = live, layout, facts, recall_labels
        self._records: dict[str, _Record] = {}  # What is on disk, by UID.
        self._tokens: dict[str, dict[tuple[str | None, int | None], str]] = {}
        self._holders: dict[str, Callable[[], None]] = {}
        self._listed = asyncio.Event()
        self._offline = False  # Pods run from their records, and the API server has not answered since.
        self._changed: set[str] = set()  # UIDs whose record may be out of date.
        self._unread: set[str] = set()  # Those among them whose objects or tokens have changed.
        self._wake = asyncio.Event()

    def follow(self, sink: PodSink, pods: PodDirectory) -> None:
        """Comes before `run`, and before the source's first call."""
        self._sink, self._pods = sink, pods
        pods.subscribe(lambda state: self._look_at(state.pod.uid))
        self._facts.listeners.append(self._facts_changed)

    async def run(self) -> None:
        if not self._offline:
            self._records = await in_thread(self._read_all)
            for uid, record in self._records.items():
                stored = {(each.audience, each.expiration_seconds): each.text for each in record.tokens}
                self._tokens[uid] = stored | self._tokens.get(uid, {})
            if await clock.wait_for_event(self._listed, WAIT_FOR_SERVER_S):
                self._changed.update(self._records)
            elif self._records:
                self._start_offline()
        while True:
            self._wake.clear()
            failed = set()
            while self._changed:
                if not await self._update(uid := self._changed.pop()):
                    failed.add(uid)
            await clock.wait_for_event(self._wake, _RETRY_S if failed else None)
            self._changed |= failed
            self._unread |= failed

    def _start_offline(self) -> None:
        self._offline = True
        log.warning("the API server has not answered, so %d pod(s) run as last known", len(self._records))
        self._recall_labels(next(iter(self._records.values())).node_labels)
        for record in self._records.values():
            self._sink.put(_pod_of(record))

    # What the source of pods calls.

    def publish(self, source: str, pods: Sequence[Pod]) -> None:
        was_offline, self._offline = self._offline, False
        self._listed.set()
        self._sink.publish(source, pods)
        for uid in self._records.keys() | self._holders.keys():
            self._look_at(uid)
        if was_offline:
            for on_change in tuple(self._holders.values()):
                on_change()

    def put(self, pod: Pod) -> None:
        self._sink.put(pod)
        self._look_at(pod.uid)

    def remove(self, pod: Pod) -> None:
        self._sink.remove(pod)
        self._look_at(pod.uid)

    # What pods call.

    def hold(self, pod: Pod, on_change: Callable[[], None]) -> None:
        def changed() -> None:
            on_change()
            self._look_at(pod.uid, unread=True)

        self._live.hold(pod, changed)
        if pod.uid not in self._holders:
            self._look_at(pod.uid, unread=True)
        self._holders[pod.uid] = changed

    def release(self, uid: str) -> None:
        self._live.release(uid)
        self._holders.pop(uid, None)
        self._tokens.pop(uid, None)

    async def get(self, kind: str, namespace: str, name: str) -> Any:
        key = f"{kind}/{namespace}/{name}"
        stored = [record.objects[key] for record in self._records.values() if key in record.objects]
        if not self._offline:
            try:
                return await self._live.get(kind, namespace, name)
            except UnavailableError:
                if not stored:
                    raise
        if not stored:
            raise _not_remembered(f"{kind} {f'{namespace}/{name}'.lstrip('/')}")
        return stored[0]

    async def services(self, pod: Pod) -> Sequence[Service]:
        record = self._records.get(pod.uid)
        if not (record and self._offline):
            try:
                return await self._live.services(pod)
            except UnavailableError:
                if not record:
                    raise
        return cast(list[Service], record.services)

    async def token(self, pod: Pod, audience: str | None, expiration_s: int | None) -> Token:
        """A remembered token is given even if it has expired, since a pod cannot start without the file."""
        tokens, key = self._tokens.setdefault(pod.uid, {}), (audience, expiration_s)
        if not self._offline:
            try:
                token = await self._live.token(pod, audience, expiration_s)
            except UnavailableError:
                if key not in tokens:
                    raise
            else:
                if tokens.get(key) != token.text:
                    tokens[key] = token.text
                    self._look_at(pod.uid, unread=True)
                return token
        if key not in tokens:
            raise _not_remembered("the pod's token")
        return Token(tokens[key], refresh_at=clock.now())

    # The files.

    def _look_at(self, uid: str, *, unread: bool = False) -> None:
        self._changed.add(uid)
        if unread:
            self._unread.add(uid)
        self._wake.set()

    def _facts_changed(self) -> None:
        for uid, record in self._records.items():
            if self._listed.is_set() and record.node_labels != self._facts.labels:
                self._look_at(uid, unread=True)

    async def _update(self, uid: str) -> bool:
        """Write or remove the pod's record, as its state asks. False if that is worth another try."""
        state, old = self._pods.get(uid), self._records.get(uid)
        try:
            if state is None or not _is_to_run(state):
                self._unread.discard(uid)
                if old:
                    await in_thread(_remove, self._path(uid))
                    del self._records[uid]
            elif not self._offline and uid in self._holders and self._is_due(state, old):
                self._unread.discard(uid)
                async with asyncio.timeout(_READ_S):
                    record = await self._gather(state.pod)
                if record != old:
                    await in_thread(FORMAT.write, self._path(uid), record)
                    self._records[uid] = record
        except (UnavailableError, TimeoutError) as error:
            log.debug("pod %s cannot be remembered yet: %r", uid, error)
            return False
        except OSError as error:
            log.warning("what is remembered of pod %s is out of date: %s", uid, describe(error))
            return False
        return True

    def _is_due(self, state: PodState, old: _Record | None) -> bool:
        """A pod that never had a container gets no record: it would need admitting, with too little known."""
        if old is None:
            return bool(state.observed.attempts)
        return state.pod.uid in self._unread or old.pod != _lasting_part(state.pod)

    async def _gather(self, pod: Pod) -> _Record:
        keys = [(kind, pod.namespace, name) for kind, name in sorted(pod.references())]
        if runtime_class := pod.spec.get("runtimeClassName"):
            keys.append(("RuntimeClass", "", runtime_class))
        return _Record(
            pod=_lasting_part(pod),
            node_labels=dict(self._facts.labels),
            objects={"/".join(key): await self.get(*key) for key in keys},
            services=[dict(each) for each in await self.services(pod)],
            tokens=[_Token(*key, text) for key, text in self._tokens.get(pod.uid, {}).items()],
        )

    def _read_all(self) -> dict[str, _Record]:
        """Removes each file that is of no use, since it may hold Secrets."""
        records = {}
        for path in self._layout.remembered.glob("*"):
            # Another kubelet may have removed the pod since. A name that is no UID is that of an unfinished write.
            is_current = self._layout.pod_dir(path.stem).is_dir()
            record = is_current and FORMAT.read_or_warn(path, "the pod waits for the API server")
            if record and _pod_of(record).spec.get("nodeName") == self._facts.name:
                records[path.stem] = record
            else:
                path.unlink()
        return records

    def _path(self, uid: str) -> Path:
        return self._layout.remembered / f"{uid}.json"


def _is_to_run(state: PodState) -> bool:
    return state.pod.source == API and state.stage <= Stage.ACTIVE and not (state.absent or state.pod.deleting)


def _lasting_part(pod: Pod) -> Obj:
    """Without the resource version and the node's part of the status, so that a new status costs no write."""
    metadata = {key: value for key, value in pod.metadata.items() if key != "resourceVersion"}
    claims = {key: value for key, value in pod.api_status.items() if key in _CLAIM_FIELDS}
    return {**pod.raw, "metadata": metadata, "status": claims}


def _not_remembered(what: str) -> UnavailableError:
    return UnavailableError(f"cannot read {what}: the API server has not answered, and it is not remembered")


def _remove(path: Path) -> None:
    """For good, or a power cut could bring back a pod that has moved to another node."""
    path.unlink(missing_ok=True)
    sync_directory(path.parent)
