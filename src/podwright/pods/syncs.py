"""Timing and tracing what the Go kubelet calls a sync: from an owner's waking until none of its jobs runs."""

import contextlib
import time

from prometheus_client.metrics import Histogram

from podwright.model.buckets import DEFAULT_BUCKETS_S
from podwright.model.pod import Pod
from podwright.model.state import Stage
from podwright.model.tracing import span
from podwright.pods.slot import Slot

_SECONDS = Histogram(
    "kubelet_pod_worker_duration_seconds", "How long a pod's sync took.", ["operation_type"], buckets=DEFAULT_BUCKETS_S
)
_SPAN_NAMES = {"kill": "syncTerminatingPod", "terminated": "syncTerminatedPod"}


class Syncs:
    """Only the owner's own task calls it, so that the jobs which that task starts are inside the span."""

    def __init__(self, slot: Slot) -> None:
        self._slot = slot
        self._synced: Pod | None = None
        self._last_operation = ""
        self._open: contextlib.ExitStack | None = None

    def begin(self) -> None:
        pod, operation, began = self._slot.pod, self._operation(), time.monotonic()
        if operation in _SPAN_NAMES and operation != self._last_operation:
            self.close()  # Stopping and cleaning up are syncs of their own, even with no pause before them.
        if self._open:
            return
        self._last_operation = operation
        attributes = {"k8s.pod.uid": pod.uid, "k8s.pod": str(pod), "k8s.pod.name": pod.name}
        attributes |= {"k8s.namespace.name": pod.namespace, "k8s.pod.update_type": operation}
        self._synced, self._open = pod, contextlib.ExitStack()
        self._open.enter_context(span(_SPAN_NAMES.get(operation, "syncPod"), attributes))
        self._open.callback(lambda: _SECONDS.labels(operation).observe(time.monotonic() - began))

    def end_if_idle(self) -> None:
        """A job that has just ended wakes the owner to read its result, which belongs to the same sync."""
        if not (self._slot.work.running or self._slot.inbox.wake.is_set()):
            self.close()

    def close(self) -> None:
        if self._open:
            self._open.close()
        self._open = None

    def _operation(self) -> str:
        slot = self._slot
        if slot.stage >= Stage.STOPPED:
            return "terminated"
        if slot.leaving:
            return "kill"
        if self._synced is None:
            return "create"
        return "sync" if self._synced.spec == slot.pod.spec else "update"
