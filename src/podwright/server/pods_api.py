"""The Pods API, from which programs on the node learn of its pods without asking the API server."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from pathlib import Path

from podwright.aio.rate import RateLimit
from podwright.model.errors import ConfigError
from podwright.model.objects import Obj
from podwright.model.protocols import PodDirectory
from podwright.model.state import PodState, Stage
from podwright.rpc.calls import Code, Handlers, Method, RpcError
from podwright.rpc.server import serving
from podwright.server.reports import pod_object
from podwright.wire import pods_api_pb2 as pb

LIST = Method("v1alpha1.Pods", "ListPods", pb.ListPodsRequest, pb.ListPodsResponse)
GET = Method("v1alpha1.Pods", "GetPod", pb.GetPodRequest, pb.GetPodResponse)
WATCH = Method("v1alpha1.Pods", "WatchPods", pb.WatchPodsRequest, pb.WatchPodsEvent, streams=True)

CALLS_PER_S = 100
BURST = 10
MAX_UNSENT_EVENTS = 1000

_Event = tuple[pb.EventType, Obj]


@contextlib.asynccontextmanager
async def serving_pods(root: Path, pods: PodDirectory) -> AsyncIterator[None]:
    path = root / "pods-api" / "pods-api.sock"
    async with contextlib.AsyncExitStack() as stack:
        try:
            path.parent.mkdir(mode=0o750, exist_ok=True)
            await stack.enter_async_context(serving(path, _PodsApi(pods).handlers))
        except OSError as error:
            raise ConfigError(
                f"cannot make the Pods API's socket {path}: {error.strerror or error}. "
                "Correct that, or turn the feature gate PodsAPI off."
            ) from error
        yield


def _encoded(pod: Obj) -> bytes:
    from podwright.server.pod_protobuf import encode_pod  # Few nodes have a caller, and the messages take memory.

    return encode_pod(pod)


class _PodsApi:
    def __init__(self, pods: PodDirectory) -> None:
        self._pods = pods
        self._rate = RateLimit(CALLS_PER_S, BURST)
        self.handlers: Handlers = {LIST: self._list, GET: self._get, WATCH: self._watch}

    async def _list(self, _: pb.ListPodsRequest) -> pb.ListPodsResponse:
        self._count_call()
        return pb.ListPodsResponse(pods=[_encoded(pod_object(state)) for state in self._states()])

    async def _get(self, request: pb.GetPodRequest) -> pb.GetPodResponse:
        self._count_call()
        state = self._pods.get(request.podUID)
        if state is None or state.stage is Stage.RELEASED:
            raise RpcError(Code.NOT_FOUND, f"pod with UID {request.podUID} not found")
        return pb.GetPodResponse(pod=_encoded(pod_object(state)))

    async def _watch(self, _: pb.WatchPodsRequest) -> AsyncGenerator[pb.WatchPodsEvent, None]:
        watch = _Watch(self._states())
        unsubscribe = self._pods.subscribe(watch.note)
        try:
            for pod in list(watch.known.values()):
                yield pb.WatchPodsEvent(type=pb.ADDED, pod=_encoded(pod))
            yield pb.WatchPodsEvent(type=pb.INITIAL_SYNC_COMPLETE)
            while not watch.overflowed:
                kind, pod = await watch.unsent.get()
                yield pb.WatchPodsEvent(type=kind, pod=_encoded(pod))
        finally:
            unsubscribe()
        raise RpcError(Code.RESOURCE_EXHAUSTED, f"this watch fell {MAX_UNSENT_EVENTS} events behind; start another")

    def _states(self) -> list[PodState]:
        present = (state for state in self._pods.states() if state.stage is not Stage.RELEASED)
        return sorted(present, key=lambda state: state.pod.uid)

    def _count_call(self) -> None:
        if not self._rate.allow():
            raise RpcError(Code.RESOURCE_EXHAUSTED, f"rejected by rate limit of {CALLS_PER_S} calls a second")


class _Watch:
    """What one watcher has been told, or is about to be."""

    def __init__(self, states: list[PodState]) -> None:
        self.known = {state.pod.uid: pod_object(state) for state in states}
        self.unsent = asyncio.Queue[_Event](MAX_UNSENT_EVENTS)
        self.overflowed = False
        self._deleted: set[str] = set()  # Until they are released. A static pod may then come back with its UID.

    def note(self, state: PodState) -> None:
        try:
            for event in () if self.overflowed else self._events(state):
                self.unsent.put_nowait(event)
        except asyncio.QueueFull:
            self.overflowed = True

    def _events(self, state: PodState) -> Iterator[_Event]:
        """As with the Go kubelet, a pod is DELETED once it has ended for good, even if its object stays."""
        uid, released = state.pod.uid, state.stage is Stage.RELEASED
        if uid not in self._deleted:
            before, pod = self.known.get(uid), pod_object(state)
            self.known[uid] = pod
            if pod != before:
                yield pb.ADDED if before is None else pb.MODIFIED, pod
            if released or (state.stage is Stage.STOPPED and pod["status"]["phase"] in ("Succeeded", "Failed")):
                del self.known[uid]
                self._deleted.add(uid)
                yield pb.DELETED, {"metadata": {"name": state.pod.name, "namespace": state.pod.namespace, "uid": uid}}
        if released:
            self._deleted.discard(uid)
