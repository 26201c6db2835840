"""Deriving a pod's status, and sending it to the API server and to disk."""

import logging

from prometheus_client.metrics import Histogram

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.config.skew import server_minor
from podwright.model.api_types.pod_status import ContainerStatus, PodStatus
from podwright.model.objects import dig
from podwright.model.pod import Pod
from podwright.model.reasons import Reason
from podwright.model.state import Stage
from podwright.model.work import Intent
from podwright.pods.context import Context
from podwright.pods.endings import tell_endings
from podwright.pods.record import write_record
from podwright.pods.slot import Slot
from podwright.policy import explain
from podwright.policy.container_status import launch_failure
from podwright.policy.history import container_statuses, is_terminal, reported_ends
from podwright.policy.status import Place, pod_status

log = logging.getLogger(__name__)

_POD_SIZES_FROM = 36  # An older API server drops them, so each restart of the agent would send them again.
_SHORT_STARTS_S = (0.5, 1, 2, 3, 4, 5, 6, 8, 10, 20, 30, 45)
_LONG_STARTS_S = (60, 120, 180, 240, 300, 360, 480, 600, 900, 1200, 1800, 2700, 3600)
_START_SECONDS = Histogram(
    "kubelet_pod_start_duration_seconds",
    "From the first sight of a pod until it runs.",
    buckets=(*_SHORT_STARTS_S, *_LONG_STARTS_S),
)


class Reporting:
    def __init__(self, context: Context, slot: Slot) -> None:
        self._context, self._slot = context, slot
        self._seen_at = None if slot.adopted else clock.now()  # None once its start has been timed.
        self._sent: tuple[Pod, PodStatus] | None = None
        self._on_disk: PodStatus | None = slot.status
        self._durable = False

    def update(self, intent: Intent) -> None:
        context, slot = self._context, self._slot
        if slot.orphan or self._too_early():
            return
        previous = slot.status
        if self._sent is None:  # An earlier agent may have known more than the runtime shows yet.
            slot.ended_early |= {each.id: each for each in reported_ends(slot.observed, previous)}
        status = slot.final_status or pod_status(
            intent, slot.as_reported(), slot.work, previous, self._place(), clock.now()
        )
        if status != previous:
            slot.status = status
            self._tell_changes(intent, previous, status)
        # A new version of the pod is a reason too: someone else may have written over our part.
        if self._sent is None or self._sent[0] is not slot.wanted or self._sent[1] is not slot.status:
            self._sent = slot.wanted, slot.status
            context.reporter.status(slot.wanted, slot.status)
        if slot.stage is Stage.RELEASED:
            context.reporter.released(slot.wanted)

    def make_durable(self) -> None:
        """From the next `save` on, the record survives a power cut even if its phase is not terminal."""
        if not self._durable:
            self._durable, self._on_disk = True, None

    @property
    def unsaved(self) -> bool:
        """Whether the record lacks something that the next agent must know."""
        slot = self._slot
        if slot.status is self._on_disk or slot.stage is Stage.RELEASED:
            return False
        if slot.pod.origin.keeps_status_on_disk and (slot.stop or slot.remove):
            return False  # A static pod that the node has stopped, as for a shutdown, runs again under the next agent.
        return slot.status.get("phase") != "Pending" or bool(slot.observed.attempts)

    async def save(self) -> None:
        slot, status = self._slot, self._slot.status
        if self.unsaved:
            try:
                await in_thread(write_record, self._context.layout, slot.pod.uid, status, self._durable)
                self._on_disk = status
            except OSError as error:  # A full disk must not keep an eviction from freeing it.
                log.warning("pod %s: cannot record its status: %s", slot.pod, error)

    def _too_early(self) -> bool:
        """Whether a report could be wrong, or could overwrite a better one."""
        slot, origin = self._slot, self._slot.pod.origin
        admission_is_over = slot.admitted or slot.final_status is not None or (slot.adopted and slot.stop)
        if origin.replaced_when_edited and not admission_is_over:
            return True  # The mirror of that name may still be its predecessor's.
        if origin.has_mirror and slot.stage is Stage.STOPPING and self._sent is None:
            # If it was found with nothing running, its mirror may have an outcome that the last agent did not record.
            return not any(attempt.may_run for attempt in slot.observed.attempts)
        return any(health.ready is None for health in slot.work.health.values())  # Adopted, and not probed yet.

    def _place(self) -> Place:
        context, pod = self._context, self._slot.pod
        mounts = {each.name: context.volumes.mount_statuses(pod, each) for each in pod.all_containers}
        keeps_pod_sizes = (server_minor(context.facts.server_version) or 0) >= _POD_SIZES_FROM
        health = {each.name: context.resources.health(pod, each) for each in pod.containers}
        return Place(context.facts.runtime_name, context.facts.ips, mounts, health, keeps_pod_sizes)

    def _tell_changes(self, intent: Intent, previous: PodStatus, status: PodStatus) -> None:
        events, pod = self._context.events, self._slot.pod
        tell_endings(pod, previous, status, self._slot.work)
        if status["phase"] != previous.get("phase"):
            log.info("pod %s is %s", pod, " ".join(filter(None, (status["phase"], status.get("reason")))))
            if status["phase"] == "Running" and self._seen_at is not None:
                _START_SECONDS.observe(clock.now() - self._seen_at)
                self._seen_at = None
        if is_terminal(status):
            return
        before = {entry["name"]: _waiting(entry) for entry in container_statuses(previous)}
        for entry in container_statuses(status):
            container = pod.container(entry["name"])
            if container is None or (waiting := _waiting(entry)) == before.get(container.name):
                continue
            if waiting[0] == Reason.CRASH_LOOP_BACK_OFF:
                message = f"Back-off restarting failed container {container.name} in pod {pod.long_name}"
                events.pod(pod, "Warning", Reason.BACK_OFF, message, container)
                for wait in explain.waits(intent, self._slot.as_reported(), self._slot.work, status):
                    if wait.container == container.name and wait.reason != Reason.IN_PROGRESS:
                        killed = wait.reason == Reason.OOM_KILLED
                        events.pod(
                            pod, "Warning" if killed else "Normal", Reason.STILL_WAITING, wait.message, container
                        )
            elif waiting[0] == Reason.IMAGE_PULL_BACK_OFF:
                failure = launch_failure(self._slot.work, container.name)
                image = (failure and failure.image) or container.image
                events.pod(pod, "Normal", Reason.BACK_OFF, f'Back-off pulling image "{image}"', container)
                events.pod(pod, "Warning", Reason.FAILED, "Error: ImagePullBackOff", container)


def _waiting(entry: ContainerStatus) -> tuple[str | None, int]:
    return dig(entry, "state", "waiting", "reason"), entry.get("restartCount", 0)
