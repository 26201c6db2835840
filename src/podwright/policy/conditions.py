"""The pod conditions that a kubelet owns."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from podwright.model.api_types.meta import Condition
from podwright.model.api_types.pod_status import ContainerStatus, PodStatus
from podwright.model.observed import Observed
from podwright.model.pod import Kind, Pod
from podwright.model.reasons import Reason
from podwright.model.state import Stage
from podwright.model.times import format_time
from podwright.model.work import Intent, Work
from podwright.policy import resize, restart_all
from podwright.policy.history import is_terminal
from podwright.policy.progress import restart_all_causes, usable_sandbox

OWNED_CONDITIONS = (
    *("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"),
    *(resize.PENDING, resize.IN_PROGRESS, restart_all.CONDITION),
)


class _Verdict(NamedTuple):
    holds: bool
    reason: str = ""
    message: str = ""


def pod_conditions(
    intent: Intent, observed: Observed, work: Work, status: PodStatus, previous: PodStatus, now: float
) -> list[Condition]:
    """`status` already has its phase and container statuses."""
    before = {each["type"]: each for each in previous.get("conditions") or ()}
    conditions = []
    for kind, verdict in _verdicts(intent, observed, work, status):
        old = before.get(kind, {})
        if kind == "Initialized" and old.get("status") == "True" and restart_all.is_possible(intent.pod):
            verdict = verdict if verdict.holds else _Verdict(True)  # Though its init containers run again.
        text = "True" if verdict.holds else "False"
        new_reason = kind in (resize.PENDING, resize.IN_PROGRESS) and old.get("reason", "") != verdict.reason
        since = old.get("lastTransitionTime") if old.get("status") == text and not new_reason else None
        # While a later resize is pending, the one in progress is still that of its own generation.
        source = old if old and kind == resize.IN_PROGRESS and intent.resize_pending else status
        condition: Condition = {
            "type": kind,
            "status": text,
            "lastProbeTime": None,
            "lastTransitionTime": since or format_time(now),
        }
        if verdict.reason:
            condition["reason"] = verdict.reason
        if verdict.message:
            condition["message"] = verdict.message
        if generation := source.get("observedGeneration"):
            condition["observedGeneration"] = generation
        conditions.append(condition)
    return conditions


def _verdicts(intent: Intent, observed: Observed, work: Work, status: PodStatus) -> Iterator[tuple[str, _Verdict]]:
    pod = intent.pod
    if is_terminal(status):
        if intent.stop and intent.stop.disruption:
            yield "DisruptionTarget", _Verdict(True, intent.stop.disruption, intent.stop.message)
    else:
        if intent.resize_pending:
            yield resize.PENDING, _Verdict(True, *intent.resize_pending)
        if resize.is_in_progress(pod, work, status):
            failure = resize.failure(work)
            yield resize.IN_PROGRESS, _Verdict(True, Reason.ERROR, failure.message) if failure else _Verdict(True)
    containers_ready = _containers_ready(pod, status)
    yield "PodReadyToStartContainers", _Verdict(usable_sandbox(pod, observed) is not None)
    yield "Initialized", _initialized(pod, status)
    yield "Ready", _gates(pod) if containers_ready.holds else containers_ready
    yield "ContainersReady", containers_ready
    yield "PodScheduled", _Verdict(True)
    if restart_all.is_possible(pod):
        yield restart_all.CONDITION, _restarting(intent, observed, work, status)


def _restarting(intent: Intent, observed: Observed, work: Work, status: PodStatus) -> _Verdict:
    if is_terminal(status):
        return _containers_ready(intent.pod, status)
    if intent.stage is Stage.ACTIVE and restart_all_causes(intent.pod, observed, work):
        return _Verdict(True, Reason.RESTART_ALL_CONTAINERS_STARTED, "container exited with restart policy rule")
    return _Verdict(False)


def _initialized(pod: Pod, status: PodStatus) -> _Verdict:
    if status["phase"] == "Succeeded":
        return _Verdict(True, Reason.POD_COMPLETED)
    entries = zip(pod.init_containers, status.get("initContainerStatuses", ()), strict=True)
    behind = [entry for container, entry in entries if not entry["ready" if container.kind is Kind.INIT else "started"]]
    if behind and not any("containerID" in entry for entry in status.get("containerStatuses", ())):
        return _Verdict(
            False, Reason.CONTAINERS_NOT_INITIALIZED, f"containers with incomplete status: {_names(behind)}"
        )
    return _Verdict(True)


def _containers_ready(pod: Pod, status: PodStatus) -> _Verdict:
    if is_terminal(status):
        return _Verdict(False, Reason.POD_COMPLETED if status["phase"] == "Succeeded" else Reason.POD_FAILED)
    inits = zip(pod.init_containers, status.get("initContainerStatuses", ()), strict=True)
    serving = [entry for container, entry in inits if container.kind is Kind.SIDECAR]
    if unready := [entry for entry in serving + status.get("containerStatuses", []) if not entry["ready"]]:
        return _Verdict(False, Reason.CONTAINERS_NOT_READY, f"containers with unready status: {_names(unready)}")
    return _Verdict(True)


def _gates(pod: Pod) -> _Verdict:
    written = {each["type"]: each.get("status") for each in pod.api_status.get("conditions") or ()}
    closed = []
    for gate in pod.spec.get("readinessGates") or ():
        kind = gate["conditionType"]
        if kind not in written:
            closed.append(f'corresponding condition of pod readiness gate "{kind}" does not exist.')
        elif written[kind] != "True":
            closed.append(f'the status of pod readiness gate "{kind}" is not "True", but {written[kind]}')
    return _Verdict(False, Reason.READINESS_GATES_NOT_READY, ", ".join(closed)) if closed else _Verdict(True)


def _names(entries: Iterable[ContainerStatus]) -> str:
    return "[" + " ".join(entry["name"] for entry in entries) + "]"
