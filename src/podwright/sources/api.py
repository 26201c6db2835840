"""The pods that the API server has bound to this node."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, cast

from podwright.aio import clock
from podwright.kube.api import Api, path_of, selecting
from podwright.kube.watch import Changed, Listed, follow, list_all
from podwright.model.api_types.pods import RawPod
from podwright.model.objects import Obj
from podwright.model.pod import API, MIRROR_ANNOTATION, SEEN_ANNOTATION, SOURCE_ANNOTATION, Pod
from podwright.model.protocols import PodSink
from podwright.model.times import format_time


class PodObserver(Protocol):
    """Sees every pod of the node as the API server has it, mirror pods too."""

    def listed(self, pods: list[Pod]) -> None: ...

    def changed(self, pod: Pod, *, deleted: bool) -> None: ...


class ApiPods:
    def __init__(
        self, api: Api, node: str, observer: PodObserver, before_new: Callable[[Sequence[Pod]], Awaitable[None]]
    ) -> None:
        """Pods that are seen for the first time are passed on when `before_new` has returned."""
        self._before_new = before_new
        self._api = api
        self._node = node
        self._observer = observer
        self._first_seen: dict[str, str] = {}
        self.published = asyncio.Event()

    async def run(self, sink: PodSink) -> None:
        """The observer hears first, so that it knows a pod before any status for it can come."""
        updates = follow(self._api, path_of("Pod"), selecting("spec.nodeName", self._node), await self._version_now())
        async with contextlib.aclosing(updates):
            async for update in updates:
                match update:
                    case Listed(items):
                        self._publish(sink, await self._pods(items))
                        items.clear()  # The loop's variables would keep these versions alive.
                    case Changed(item, deleted):
                        self._pass_on(sink, (await self._pods([item]))[0], deleted)

    async def _version_now(self) -> str:
        """The pods' current resource version, from a consistent list that selects one name and so reads one key.

        The real list comes from the API server's cache once that has got this far. An older cache could leave
        out a pod that runs here, or bring back one that has finished.
        """
        one_name = {"fieldSelector": f"spec.nodeName={self._node},metadata.name={self._node}"}
        return (await list_all(self._api, path_of("Pod", "default"), one_name))[1]

    async def _pods(self, items: list[Obj]) -> list[Pod]:
        new = {uid for item in items if (uid := item["metadata"]["uid"]) not in self._first_seen}
        pods = [self._pod(item) for item in items]
        await self._before_new([pod for pod in pods if pod.uid in new and MIRROR_ANNOTATION not in pod.annotations])
        return pods

    def _publish(self, sink: PodSink, pods: list[Pod]) -> None:
        real = [pod for pod in pods if MIRROR_ANNOTATION not in pod.annotations]
        self._first_seen = {pod.uid: self._first_seen[pod.uid] for pod in real}
        self._observer.listed(pods)
        sink.publish(API, real)
        self.published.set()

    def _pass_on(self, sink: PodSink, pod: Pod, deleted: bool) -> None:
        self._observer.changed(pod, deleted=deleted)
        if MIRROR_ANNOTATION in pod.annotations:
            return
        if deleted:
            del self._first_seen[pod.uid]
            sink.remove(pod)
        else:
            sink.put(pod)

    def _pod(self, item: Obj) -> Pod:
        item |= {"apiVersion": "v1", "kind": "Pod"}  # A list's items come without them.
        raw = cast(RawPod, item)
        metadata = raw["metadata"]
        annotations = metadata.setdefault("annotations", {})
        if MIRROR_ANNOTATION not in annotations:
            if metadata["uid"] not in self._first_seen:
                self._first_seen[metadata["uid"]] = format_time(clock.now(), micro=True)[:-1] + "000Z"
            annotations |= {SOURCE_ANNOTATION: API, SEEN_ANNOTATION: self._first_seen[metadata["uid"]]}
        return Pod(raw)
