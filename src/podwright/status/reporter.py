"""The outbox for pod status, and the last step of a pod's deletion."""

import asyncio
import logging
import math

from podwright.aio.clock import TICK_S
from podwright.kube.api import Api, ApiError
from podwright.model.api_types.pod_status import PodStatus
from podwright.model.pod import MIRROR_ANNOTATION, Pod
from podwright.status.mirrors import Mirrors
from podwright.status.stored import StoredPod
from podwright.status.workers import Workers

log = logging.getLogger(__name__)


class ApiReporter:
    """Also told of every version that the API server stores, so it puts right what another overwrote."""

    def __init__(self, api: Api, mirrors: Mirrors) -> None:
        self._api = api
        self._mirrors = mirrors
        self._stored: dict[str, StoredPod] = {}
        # Both have only UIDs that `_stored` has: a pod that is gone from the API has nobody to report to.
        self._latest: dict[str, PodStatus] = {}
        self._released: set[str] = set()
        self._waiting: dict[str, tuple[float, asyncio.TimerHandle]] = {}  # Delayed statuses: since when, and until.
        self._flushing = False
        self._workers = Workers("pod status", self._step)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._workers.run())
            group.create_task(self._mirrors.workers.run())

    async def flush(self) -> None:
        """Return once nothing is left to send. For a node's last moments; the caller sets the deadline."""
        self._flushing = True
        try:
            for uid in self._waiting:
                self._workers.wake(uid)
            while not (self._workers.idle and self._mirrors.workers.idle):
                await asyncio.sleep(0.02)
        finally:
            self._flushing = False

    def status(self, pod: Pod, status: PodStatus) -> None:
        if pod.origin.has_mirror:
            self._mirrors.status(pod, status)
        elif pod.uid in self._stored:
            self._latest[pod.uid] = status
            self._workers.wake(pod.uid)

    def released(self, pod: Pod) -> None:
        self._mirrors.released(pod)  # An orphan, known only from the runtime, may not know that it was static.
        if pod.uid in self._stored:
            self._released.add(pod.uid)
            self._workers.wake(pod.uid)

    def mirror_status(self, pod: Pod) -> PodStatus | None:
        return self._mirrors.mirror_status(pod)

    def listed(self, pods: list[Pod]) -> None:
        real = {pod.uid: pod for pod in pods if MIRROR_ANNOTATION not in pod.annotations}
        self._mirrors.listed([pod for pod in pods if pod.uid not in real])
        for uid in self._stored.keys() - real:
            self._forget(uid)
        for pod in real.values():
            self.changed(pod, deleted=False)
            self._stored[pod.uid].relisted(pod)

    def changed(self, pod: Pod, *, deleted: bool) -> None:
        if MIRROR_ANNOTATION in pod.annotations:
            self._mirrors.changed(pod, deleted=deleted)
        elif deleted:
            self._forget(pod.uid)
        elif pod.uid in self._stored:
            self._stored[pod.uid].observe(pod)
            self._workers.wake(pod.uid)
        else:
            self._stored[pod.uid] = StoredPod(self._api, pod)

    def _forget(self, uid: str) -> None:
        self._stored.pop(uid, None)
        self._workers.wake(uid)  # A write that got a 404 waits for the watch to confirm it.
        self._latest.pop(uid, None)
        self._released.discard(uid)
        self._stop_waiting(uid)

    def _stop_waiting(self, uid: str) -> None:
        if uid in self._waiting:
            self._waiting.pop(uid)[1].cancel()

    async def _send(self, uid: str, stored: StoredPod, *, at_once: bool) -> None:
        loop = asyncio.get_running_loop()
        since = self._waiting[uid][0] if uid in self._waiting else loop.time()
        left_s = await stored.send(self._latest[uid], math.inf if at_once else loop.time() - since)
        self._stop_waiting(uid)
        if left_s:
            self._waiting[uid] = since, loop.call_later(left_s + TICK_S, self._workers.wake, uid)

    async def _step(self, uid: str) -> None:
        stored = self._stored.get(uid)
        if stored is None:
            return
        # Read together with the status, so that a release during the patch cannot overtake a last status.
        ends = uid in self._released and stored.pod.deleting
        try:
            if uid in self._latest:
                await self._send(uid, stored, at_once=ends or self._flushing)
        except ApiError as error:
            if not ends:
                raise
            log.warning("deleting pod %s, though its last status was refused: %s", stored.pod, error)
        if ends:
            await stored.delete()
