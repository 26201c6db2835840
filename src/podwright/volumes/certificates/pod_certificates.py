"""podCertificate. Each source of each pod has a task that asks for a certificate, and again whenever one is due.

Keys are only in memory and in the volume, which is in memory too. So after a restart the task asks anew, and the
volume keeps its files until the signer answers.
"""

import asyncio
import contextlib
import random
from collections import Counter
from pathlib import Path

from prometheus_client.metrics import Gauge

from podwright.aio import clock
from podwright.aio.loops import supervise
from podwright.aio.threads import in_thread
from podwright.kube.api import Api
from podwright.model.api_types.volumes import ContentSource
from podwright.model.errors import PodwrightError
from podwright.model.pod import Pod
from podwright.model.reasons import Reason
from podwright.volumes.atomic_writer import clean_path
from podwright.volumes.base import VolumeError
from podwright.volumes.certificates.requests import Issued, Refused, Requests
from podwright.volumes.failures import remedy
from podwright.volumes.plugin import VolumeHost, VolumeSpec

FIRST_ANSWER_S = 10.0  # Then the set-up fails, so that an Event names the request. An answer ends the back-off.
OVERDUE_AFTER_S = 600.0
_MOST_JITTER_S = 300.0
_LEAST_KEPT_S = 60.0  # With a clock that is far ahead, each certificate would be due as soon as it came.
_CLOCK_CHECK_S = 600.0  # The wall clock may jump, as after a suspension.
_STATES = Gauge("kubelet_podcertificate_states", "Sources of pod certificates in each state.", ["signer_name", "state"])
_COUNTS: Counter[tuple[str, str]] = Counter()


class _Source:
    """One podCertificate source of one pod."""

    def __init__(self, host: VolumeHost, requests: Requests, pod: Pod, source: ContentSource) -> None:
        self._host, self._requests, self._pod, self._source = host, requests, pod, source
        self._signer = source.get("signerName", "")
        self._state = ""
        self.issued: Issued | None = None
        self.answered = asyncio.Event()
        self.holdup = f"asking signer {self._signer} for a certificate", "Check the API server."
        self.task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        self._enter("not_yet_issued")
        try:
            while True:
                async with asyncio.TaskGroup() as group:
                    alarms = group.create_task(self._warn_of_age())
                    await supervise(f"the certificate of pod {self._pod}", self._obtain, first_s=0.2, most_s=60)
                    if self._state in ("denied", "failed"):  # The signer's last word. The alarms still ring.
                        await asyncio.Event().wait()
                    alarms.cancel()
                assert self.issued is not None
                # The jitter spreads the renewals of pods that started together.
                jitter_s = random.uniform(0, min((self.issued.refresh_at - clock.now()) / 60, _MOST_JITTER_S))
                await _sleep_until(max(self.issued.refresh_at + jitter_s, clock.now() + _LEAST_KEPT_S))
        finally:
            self._enter("")

    async def _obtain(self) -> None:
        pod = self._pod
        try:
            request = await self._requests.create(pod, self._source)
            self.holdup = (
                f"waiting for signer {self._signer} to answer PodCertificateRequest {pod.namespace}/{request.name}",
                "Check that a controller for that signer runs in the cluster.",
            )
            answer = await self._requests.answer(request, pod.namespace)
        except PodwrightError as error:
            self.holdup = f"cannot ask for a certificate: {error}", remedy(error) or "Check the API server."
            raise
        if isinstance(answer, Refused):
            self.holdup = answer.message, "Correct what the signer names, and create the pod again."
            self._host.events.pod(pod, "Warning", answer.reason, answer.message)
            self._enter(answer.reason.lower())
        else:
            self.issued = answer
            self._enter("fresh")
        self.answered.set()
        self._host.owners.changed(pod.uid)

    async def _warn_of_age(self) -> None:
        if self.issued is None:
            return
        overdue_at = self.issued.refresh_at + OVERDUE_AFTER_S
        for at, state, reason, message in (
            (overdue_at, "overdue_for_refresh", Reason.CERTIFICATE_OVERDUE_FOR_REFRESH, "refresh overdue"),
            (self.issued.not_after, "expired", Reason.CERTIFICATE_EXPIRED, "expired"),
        ):
            await _sleep_until(at)
            self._host.events.pod(self._pod, "Warning", reason, f"PodCertificate {message}: {self.holdup[0]}")
            if self._state not in ("denied", "failed"):
                self._enter(state)

    def _enter(self, state: str) -> None:
        for each, step in ((self._state, -1), (state, 1)):
            if each:
                labels = self._signer, each
                _COUNTS[labels] += step
                _STATES.labels(*labels).set(_COUNTS[labels])
                if not _COUNTS[labels]:
                    del _COUNTS[labels]
                    _STATES.remove(*labels)
        self._state = state


class PodCertificates:
    def __init__(self, host: VolumeHost, api: Api) -> None:
        self._host = host
        self._requests = Requests(api, host.facts.name)
        self._pods: dict[str, dict[tuple[str, int], _Source]] = {}  # By UID, and then by volume and place in it.

    async def files(self, spec: VolumeSpec, index: int, source: ContentSource, volume: Path) -> dict[str, bytes]:
        """The source's files by path. `volume` may have those that an earlier agent wrote."""
        sources = self._pods.setdefault(spec.pod.uid, {})
        if (spec.name, index) not in sources:
            sources[spec.name, index] = _Source(self._host, self._requests, spec.pod, source)
        state = sources[spec.name, index]
        if state.issued is None:
            with contextlib.suppress(FileNotFoundError):
                paths = _by_path(source, b"", b"")
                return await in_thread(lambda: {path: (volume / clean_path(path)).read_bytes() for path in paths})
            doing = f"waiting for signer {source.get('signerName')} to issue the certificate of volume {spec.name}"
            with self._host.owners.waiting(spec.pod.uid, doing, "See `kubectl get podcertificaterequests`."):
                await clock.wait_for_event(state.answered, FIRST_ANSWER_S)
        if state.issued is None:
            raise VolumeError(f"credential bundle is not issued yet: {state.holdup[0]}", state.holdup[1])
        return _by_path(source, state.issued.key, state.issued.chain)

    async def release(self, uid: str) -> None:
        if tasks := [source.task for source in self._pods.pop(uid, {}).values()]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def close(self) -> None:
        await asyncio.gather(*map(self.release, list(self._pods)))


def _by_path(source: ContentSource, key: bytes, chain: bytes) -> dict[str, bytes]:
    files = {
        source.get("credentialBundlePath", ""): key + chain,
        source.get("keyPath", ""): key,
        source.get("certificateChainPath", ""): chain,
    }
    return {path: data for path, data in files.items() if path}


async def _sleep_until(at: float) -> None:
    while (left_s := at - clock.now()) > 0:
        await asyncio.sleep(min(max(left_s, 0.01), _CLOCK_CHECK_S))
