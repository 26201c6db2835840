"""One pod object as the API server stores it, and the two writes that a node makes to it.

Only the watch can say that it is gone: an API server that has just started answers 404 from an empty cache.
"""

import math
from typing import cast

from podwright.aio import clock
from podwright.kube.api import Api, ConflictError, NotFoundError, is_older, path_of
from podwright.kube.watch import slim
from podwright.model.api_types.pod_status import PodStatus
from podwright.model.api_types.pods import RawPod
from podwright.model.objects import Obj
from podwright.model.pod import MIRROR_ANNOTATION, Pod
from podwright.model.times import format_time
from podwright.status.batching import allowed_delay_s
from podwright.status.patch import forward_only, our_part, status_patch
from podwright.status.workers import AwaitWatchError


class StoredPod:
    def __init__(self, api: Api, pod: Pod) -> None:
        self._api = api
        self.pod = pod
        self.deleted = False  # By us. The watch will say so too.
        self._listed = False
        # An older API server drops fields that it does not know, so what we sent and what it kept may differ.
        self._sent: PodStatus | None = None
        self._kept: Obj | None = None

    def observe(self, pod: Pod) -> None:
        if not is_older(pod.raw, self.pod.raw):
            self.pod = pod

    def relisted(self, pod: Pod) -> None:
        """Take even an older version, or one that we deleted: etcd may have been restored."""
        self.pod, self.deleted, self._listed = pod, False, True

    async def send(self, ours: PodStatus, waited_s: float = math.inf) -> float:
        """Patch the status, unless the stored one says the same. Returns the seconds that it may still wait, or 0."""
        pod, stored = self.pod, self.pod.api_status
        status = forward_only(ours, stored, format_time(clock.now()), mirror=MIRROR_ANNOTATION in pod.annotations)
        wanted, found = our_part(status, status), our_part(stored, status)
        sent_already = ours == self._sent and found == self._kept
        if self.deleted or wanted == found or sent_already:
            return 0
        if (left_s := allowed_delay_s(wanted, found, deleting=pod.deleting) - waited_s) > 0:
            return left_s
        patch: Obj = {"metadata": {"uid": pod.uid}, "status": status_patch(status, stored)}
        if self._listed and "startTime" in status and "startTime" not in stored:
            # The previous agent's last patch may still arrive, and its start time must then stand.
            patch["metadata"]["resourceVersion"] = pod.metadata["resourceVersion"]
        try:
            reply = await self._api.request("PATCH", path_of("Pod", pod.namespace, pod.name, "status"), patch)
        except (NotFoundError, ConflictError):
            raise AwaitWatchError from None
        answer = Pod(cast(RawPod, slim(reply)))
        self._sent, self._kept = ours, our_part(answer.api_status, status)
        if self._kept.get("conditions", {}).keys() - wanted.get("conditions", {}).keys():
            # A patch whose answer was lost has left a condition behind. Another patch will delete it.
            self._sent = None
        self.observe(answer)
        return 0

    async def delete(self) -> None:
        """Remove this very object, never a newer one of its name."""
        if self.deleted:
            return
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self.pod.uid}}
        try:
            await self._api.request("DELETE", path_of("Pod", self.pod.namespace, self.pod.name), options)
        except (NotFoundError, ConflictError):
            raise AwaitWatchError from None
        self.deleted = True
