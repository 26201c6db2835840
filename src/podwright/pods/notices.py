"""Telling a pod's author what the node will not do, so that nothing is ignored in silence."""

from podwright.manifests.support import unsupported
from podwright.model.pod import Pod
from podwright.model.protocols import Events
from podwright.model.reasons import Reason
from podwright.model.times import parse_duration
from podwright.policy.restart import MAX_BACK_OFF_ANNOTATION


def warn_of_unsupported(pod: Pod, events: Events) -> None:
    for warning in () if pod.origin.checked_by_source else unsupported(pod.raw):
        events.pod(pod, "Warning", Reason.UNSUPPORTED_FIELD, warning)
    try:
        parse_duration(pod.annotations.get(MAX_BACK_OFF_ANNOTATION, "0"))
    except ValueError as error:
        events.pod(
            pod, "Warning", Reason.UNSUPPORTED_FIELD, f"the annotation {MAX_BACK_OFF_ANNOTATION} is ignored: {error}"
        )
