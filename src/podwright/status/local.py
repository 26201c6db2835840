"""Where Events and status go on a node with no API server."""

import logging

from podwright.model.api_types.pod_status import PodStatus
from podwright.model.pod import Container, Pod
from podwright.model.protocols import Events, EventType
from podwright.model.reasons import OutOfResource, Reason

log = logging.getLogger("podwright.events")


class LoggedEvents:
    """Writes each Event to the log, and hands it on if there is someone to take it."""

    def __init__(self, onward: Events | None = None) -> None:
        self._onward = onward

    def pod(
        self,
        pod: Pod,
        type: EventType,
        reason: Reason | OutOfResource,
        message: str,
        container: Container | None = None,
    ) -> None:
        # In the API, these two name their container only in a field of their own.
        which = f": {container.name}" if container and reason in (Reason.CREATED, Reason.STARTED) else ""
        log.log(self._level(type), "pod %s: %s: %s%s", pod, reason, message, which)
        if self._onward:
            self._onward.pod(pod, type, reason, message, container)

    def node(self, type: EventType, reason: Reason, message: str) -> None:
        log.log(self._level(type), "node: %s: %s", reason, message)
        if self._onward:
            self._onward.node(type, reason, message)

    def _level(self, type: EventType) -> int:
        return logging.WARNING if type == "Warning" else logging.DEBUG if self._onward else logging.INFO


class NoReporter:
    """Status is read from the pod table, and has nowhere else to go."""

    def status(self, pod: Pod, status: PodStatus) -> None:
        pass

    def released(self, pod: Pod) -> None:
        pass

    def mirror_status(self, pod: Pod) -> PodStatus | None:
        return None
