"""Counting and logging each run of a container that ends."""

import logging

from prometheus_client.metrics import Counter

from podwright.model.api_types.pod_status import ContainerStateTerminated, PodStatus
from podwright.model.objects import dig
from podwright.model.pod import Container, Kind, Pod
from podwright.model.reasons import Reason
from podwright.model.work import Work
from podwright.policy.explain import why_it_ended
from podwright.policy.history import container_statuses

log = logging.getLogger(__name__)

_ENDED = Counter(
    "kubelet_terminated_containers", "Runs of containers that have ended.", ["container_type", "exit_code", "reason"]
)
_CONTAINER_TYPES = {Kind.APP: "container", Kind.EPHEMERAL: "ephemeral_container"}


def container_type(container: Container) -> str:
    """The label of that name in the Go kubelet's metrics."""
    return _CONTAINER_TYPES.get(container.kind, "init_container")


def tell_endings(pod: Pod, previous: PodStatus, status: PodStatus, work: Work) -> None:
    told = endings(previous)
    for (name, reference), ended in endings(status).items():
        if (name, reference) in told or (container := pod.container(name)) is None:
            continue
        code, reason = ended.get("exitCode", 0), ended.get("reason", "")
        _ENDED.labels(container_type(container), code, reason).inc()
        kill = work.condemned.get(reference.rpartition("://")[2])
        message = ended.get("message", "") if reason == Reason.START_ERROR else ""  # Any other is the container's own.
        why = why_it_ended(pod, container, reason, message, kill)
        log.info("pod %s: container %s exited with code %d (%s)%s", pod, name, code, reason, why and f": {why}")


def endings(status: PodStatus) -> dict[tuple[str, str], ContainerStateTerminated]:
    """By the container's name and the run's ID. A container that restarts at once shows its end only in lastState."""
    return {
        (entry["name"], ended["containerID"]): ended
        for entry in container_statuses(status)
        for key in ("lastState", "state")
        if (ended := dig(entry, key, "terminated")) and ended.get("containerID")
    }
