"""The patch that gives a pod our status and leaves what others wrote.

It states every field that a kubelet owns, so it is right even if our copy of the stored status is stale.
"""

from typing import Any, cast

from podwright.kube.api import replacing
from podwright.model.api_types.meta import Condition
from podwright.model.api_types.pod_status import PodStatus
from podwright.model.objects import Obj
from podwright.model.pod import TERMINAL_PHASES
from podwright.model.reasons import Reason

_FIELDS = (
    "phase",
    "reason",
    "message",
    "observedGeneration",
    "hostIP",
    "hostIPs",
    "podIP",
    "podIPs",
    "startTime",
    "qosClass",
    "initContainerStatuses",
    "containerStatuses",
    "ephemeralContainerStatuses",
)
_MERGED_LISTS = ("hostIPs", "podIPs")
_CLEARED_WHEN_ABSENT = ("reason", "message")
_CLEARED_WHILE_LIVE = ("podIP", "podIPs")
_CONDITION_FIELDS = ("status", "reason", "message", "lastTransitionTime", "observedGeneration")
_READINESS = ("Ready", "ContainersReady")
_RESIZE_CONDITIONS = ("PodResizePending", "PodResizeInProgress")  # Deleted once they stop holding.


def forward_only(ours: PodStatus, stored: PodStatus, now: str, *, mirror: bool) -> PodStatus:
    """Our status, except where it would undo the stored one. Only a static pod may leave a terminal phase."""
    status = ours.copy()
    for key in ("startTime", "qosClass"):
        if key in stored:
            status[key] = stored[key]
    if mirror:
        status.pop("observedGeneration", None)  # A static pod's generation is not its mirror's.
    elif stored.get("phase") in TERMINAL_PHASES and ours.get("phase") != stored["phase"]:
        status |= cast(PodStatus, {key: stored.get(key) for key in ("phase", "reason", "message")})
    elif stored.get("observedGeneration", 0) > ours.get("observedGeneration", 0):
        status["observedGeneration"] = stored["observedGeneration"]
    before, conditions = _by_type(stored), _by_type(ours)
    if status.get("phase") in TERMINAL_PHASES:
        reason = Reason.POD_COMPLETED if status["phase"] == "Succeeded" else Reason.POD_FAILED
        for kind in _READINESS:
            if (conditions.get(kind) or before.get(kind, {})).get("status") == "True":
                conditions[kind] = {"type": kind, "status": "False", "reason": reason}
    for kind, condition in conditions.items():
        old, own_time = before.get(kind, {}), condition.get("lastTransitionTime")
        stored_time = old.get("lastTransitionTime") if old.get("status") == condition["status"] else None
        # A static pod is adopted before its mirror is known, and so without the times that the mirror has.
        known_time = (stored_time or own_time) if mirror else (own_time or stored_time)
        conditions[kind] = condition | {"lastTransitionTime": known_time or now}
    return status | {"conditions": list(conditions.values())}


def status_patch(status: PodStatus, stored: PodStatus) -> Obj:
    cleared = _CLEARED_WHEN_ABSENT + (() if status.get("phase") in TERMINAL_PHASES else _CLEARED_WHILE_LIVE)
    patch: Obj = dict.fromkeys(cleared) | {key: value for key, value in status.items() if value}
    if "resources" in status:  # Even an empty one tells a client that the node reports the pod's size.
        patch["resources"] = status["resources"]
    for key in _MERGED_LISTS:
        if patch.get(key):
            patch[key] = replacing(patch[key])
    ours = _by_type(status)
    conditions = [dict.fromkeys(_CONDITION_FIELDS) | each for each in ours.values()]
    before = _by_type(stored)
    conditions += [
        {"type": kind, "$patch": "delete"} for kind in _RESIZE_CONDITIONS if kind in before and kind not in ours
    ]
    return patch | ({"conditions": conditions} if conditions else {})


def our_part(status: PodStatus, ours: PodStatus) -> Obj:
    """The fields of `status` that a patch of `ours` sets, in a form that compares equal across a round trip."""
    kinds = {*_by_type(ours), *_RESIZE_CONDITIONS}
    conditions = {
        kind: {key: each.get(key) for key in _CONDITION_FIELDS}
        for kind, each in _by_type(status).items()
        if kind in kinds
    }
    part: Obj = _pruned({key: status.get(key) for key in (*_FIELDS, *ours)} | {"conditions": conditions})
    return part


def _by_type(status: PodStatus) -> dict[str, Condition]:
    return {each["type"]: each for each in status.get("conditions") or ()}


def _pruned(value: Any) -> Any:
    """Without the fields that are null or empty. Zero and false stay."""
    if isinstance(value, list):
        return [_pruned(each) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, given in value.items():
        each = _pruned(given) if isinstance(given, (dict, list)) else given
        if each or each == 0:
            kept[key] = each
    return kept
