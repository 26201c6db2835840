"""Why a pod is not running, not ready or not gone."""

from collections.abc import Iterator

from podwright.model.actions import Action, Kill
from podwright.model.api_types.pod_status import PodStatus
from podwright.model.observed import Attempt, Observed, State
from podwright.model.pod import Container, Kind, Pod
from podwright.model.reasons import Reason
from podwright.model.state import Stage, Wait
from podwright.model.times import parse_time
from podwright.model.work import Failure, Intent, Progress, Work
from podwright.policy import remedies, restart, restart_all
from podwright.policy.progress import last_run, launch_of, restart_all_causes

_MESSAGE_CHARS = 1000
_KILLED = "The node stopped it for that reason. Read its last log with `podwright logs`."


def waits(intent: Intent, observed: Observed, work: Work, status: PodStatus) -> list[Wait]:
    """The most telling first: failures, then jobs under way, then containers."""
    found = [_failure_wait(action, failure) for action, failure in work.failures.items()]
    if intent.hold and intent.stage <= Stage.ACTIVE:
        found.append(intent.hold)
    if intent.stage is Stage.ACTIVE:
        found += map(_restart_all_wait, restart_all_causes(intent.pod, observed, work)[:1])
    if intent.stage is Stage.ACTIVE:
        found += _liveness_waits(observed, work)
    found += [job_wait(action, progress) for action, progress in work.running.items() if action not in work.failures]
    if intent.stage is Stage.ACTIVE:
        for container in intent.pod.init_containers + intent.pod.containers:
            if not launch_of(work, container.name):
                found += _container_waits(intent, container, last_run(observed, container.name), work)
        found += _condition_waits(status)
    elif intent.stage is Stage.STOPPED and not intent.remove and status.get("phase") == "Failed":
        found += _endings(intent, observed, work, status)
    return found


def _failure_wait(action: Action, failure: Failure) -> Wait:
    message = remedies.root_cause(failure.message)
    remedy = remedies.for_step(failure.reason, message, failure.remedy)
    return Wait(action.title, failure.reason, message, failure.since, remedy, failure.retry_at, action.container)


def job_wait(action: Action, progress: Progress) -> Wait:
    message = ": ".join(filter(None, (progress.doing or f"waiting to {action.title}", progress.detail)))
    return Wait(action.title, Reason.IN_PROGRESS, message, progress.since, progress.remedy, container=action.container)


def _restart_all_wait(cause: Attempt) -> Wait:
    reason, remedy = Reason.RESTARTING_ALL_CONTAINERS, "If this repeats, read that container's log under /var/log/pods."
    return Wait("restart all containers", reason, restart_all.why(cause), cause.finished_at, remedy, None, cause.name)


def _container_waits(intent: Intent, container: Container, run: Attempt | None, work: Work) -> Iterator[Wait]:
    name = container.name
    if run is None:
        return
    if run.state is State.EXITED and restart.restarts(intent.pod, container, run, work):
        if at := restart.restart_at(intent, container, run, work):
            reason, message, remedy = _exit(intent.pod, container, run, work)
            reason = reason if reason == Reason.OOM_KILLED else Reason.CRASH_LOOP_BACK_OFF
            yield Wait(f"restart container {name}", reason, message, run.finished_at, remedy, at, name)
    elif run.state is State.RUNNING and container.kind is Kind.INIT:
        message, remedy = f"init container {name} has not finished", "Read its log to see what it waits for."
        yield Wait(
            f"run init container {name}", Reason.POD_INITIALIZING, message, run.started_at, remedy, container=name
        )
    elif run.state is State.RUNNING and (health := work.health.get(run.id)) and not (health.started and health.ready):
        kind = "readiness" if health.started else "startup"
        yield Wait(
            f"pass the {kind} probe of {name}",
            Reason.UNHEALTHY if health.complaint else Reason.IN_PROGRESS,
            health.complaint or f"the {kind} probe has not succeeded yet",
            health.complaint_since or run.started_at,
            remedies.for_probe(health.complaint),
            container=name,
        )


def _exit(pod: Pod, container: Container, run: Attempt, work: Work) -> tuple[str, str, str]:
    message = f"container {run.name} exited with code {run.exit_code} ({run.reason or 'no reason given'})"
    kill = work.condemned.get(run.id)
    if detail := why_it_ended(pod, container, run.reason, run.message, kill):
        message += f": {detail}"
    killed = kill and run.reason != Reason.OOM_KILLED and (kill.remedy or _KILLED)
    return run.reason or Reason.ERROR, message, killed or remedies.for_exit(run)


def why_it_ended(pod: Pod, container: Container, reason: str, message: str, kill: Kill | None) -> str:
    """What is known beyond a run's exit code, from the `reason` and `message` that it ended with."""
    if reason == Reason.OOM_KILLED:
        return remedies.memory_limit_of(pod, container)
    if kill:
        return ": ".join(filter(None, (kill.why, kill.detail)))
    return (
        remedies.root_cause(message)[:_MESSAGE_CHARS]
        if reason == Reason.START_ERROR
        else message.strip()[-_MESSAGE_CHARS:]
    )


def _liveness_waits(observed: Observed, work: Work) -> Iterator[Wait]:
    """A container that fails its liveness probe is about to be stopped, or is being stopped."""
    for run in observed.attempts:
        if run.state is State.RUNNING and (health := work.health.get(run.id)) and health.liveness_complaint:
            complaint, step = health.liveness_complaint, f"pass the liveness probe of {run.name}"
            yield Wait(step, Reason.UNHEALTHY, complaint, run.started_at, remedies.for_probe(complaint), None, run.name)


def _condition_waits(status: PodStatus) -> Iterator[Wait]:
    for each in status.get("conditions") or ():
        since = parse_time(each["lastTransitionTime"]) if each.get("lastTransitionTime") else 0
        if each.get("reason") == Reason.READINESS_GATES_NOT_READY:
            yield Wait("pass readiness gates", each["reason"], each["message"], since, "Check the gate's controller.")
        elif each["type"] == "PodResizePending":
            yield Wait("resize", each["reason"], each["message"], since, "Ask for less, or free room on the node.")


def _endings(intent: Intent, observed: Observed, work: Work, status: PodStatus) -> Iterator[Wait]:
    if reason := status.get("reason"):
        remedy = remedies.for_ending(reason, status.get("message", ""))
        since = max((each.finished_at for each in observed.attempts), default=0) or parse_time(status["startTime"])
        yield Wait("run" if observed.attempts else "be admitted", reason, status.get("message", ""), since, remedy)
        return
    for container in intent.pod.init_containers + intent.pod.containers:
        if (run := last_run(observed, container.name)) and run.exit_code and container.kind is not Kind.SIDECAR:
            reason, message, remedy = _exit(intent.pod, container, run, work)
            yield Wait(f"run container {run.name}", reason, message, run.finished_at, remedy, container=run.name)
