"""Why a pod is not running, not ready or not gone."""

from collections.abc import Iterator

from podwright.model.actions import Action
from podwright.model.api_types.pod_status import PodStatus
from podwright.model.observed import Attempt, Observed, State
from podwright.model.pod import Container, Kind
from podwright.model.reasons import Reason
from podwright.model.state import Stage, Wait
from podwright.model.times import parse_time
from podwright.model.work import Intent, Progress, Work
from podwright.policy import restart, restart_all
from podwright.policy.progress import last_run, launch_of

_REMEDIES: dict[str, str] = {
    Reason.NODE_PORTS: "Choose another hostPort, or remove the pod that holds it. Then create this pod again.",
    Reason.NODE_AFFINITY: "Label the node, or change the pod's selector. Then create this pod again.",
    Reason.TAINT_TOLERATION: "Add a toleration, or remove the taint. Then create this pod again.",
    Reason.SYSCTL_FORBIDDEN: "Remove the sysctl, or list it in the node's allowedUnsafeSysctls.",
    Reason.APP_ARMOR: "Remove the pod's AppArmor profile, or boot the node with AppArmor.",
    Reason.EVICTED: "Free the resource on the node, or raise the pod's requests. Then create this pod again.",
    Reason.DEADLINE_EXCEEDED: "Raise activeDeadlineSeconds.",
}


def waits(intent: Intent, observed: Observed, work: Work, status: PodStatus) -> list[Wait]:
    """The most telling first: failures, then jobs under way, then containers."""
    found = [
        Wait(action.title, each.reason, each.message, each.since, each.remedy, each.retry_at, action.container)
        for action, each in work.failures.items()
    ]
    if intent.hold and intent.stage <= Stage.ACTIVE:
        found.append(intent.hold)
    if intent.stage is Stage.ACTIVE:
        found += map(_restart_all_wait, restart_all.causes(intent.pod, observed)[:1])
    found += [job_wait(action, progress) for action, progress in work.running.items() if action not in work.failures]
    if intent.stage is Stage.ACTIVE:
        for container in intent.pod.init_containers + intent.pod.containers:
            if not launch_of(work, container.name):
                found += _container_waits(intent, container, last_run(observed, container.name), work)
        found += _condition_waits(status)
    elif intent.stage is Stage.STOPPED and not intent.remove and status.get("phase") == "Failed":
        found += _endings(intent, observed, status)
    return found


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
            reason, message, remedy = _exit(run, work)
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
            "Check that the probe's port, path or command is right, and read the container's log.",
            container=name,
        )


def _exit(run: Attempt, work: Work) -> tuple[str, str, str]:
    message = f"container {run.name} exited with code {run.exit_code} ({run.reason or 'no reason given'})"
    kill = work.condemned.get(run.id)
    if detail := (kill.why if kill else run.message.strip()[-500:]):
        message += f": {detail}"
    if run.reason == Reason.OOM_KILLED:
        return run.reason, message, "Raise the container's memory limit, or make it use less."
    if run.reason == Reason.START_ERROR:
        return run.reason, message, "It never ran, so it has no log. Check its command, working directory and mounts."
    return run.reason or Reason.ERROR, message, "Read its last log with `podwright logs`, and correct the cause."


def _condition_waits(status: PodStatus) -> Iterator[Wait]:
    for each in status.get("conditions") or ():
        since = parse_time(each["lastTransitionTime"]) if each.get("lastTransitionTime") else 0
        if each.get("reason") == Reason.READINESS_GATES_NOT_READY:
            yield Wait("pass readiness gates", each["reason"], each["message"], since, "Check the gate's controller.")
        elif each["type"] == "PodResizePending":
            yield Wait("resize", each["reason"], each["message"], since, "Ask for less, or free room on the node.")


def _endings(intent: Intent, observed: Observed, status: PodStatus) -> Iterator[Wait]:
    if reason := status.get("reason"):
        remedy = _REMEDIES.get(reason, "Correct the cause, and create the pod again.")
        if reason.startswith("OutOf"):
            remedy = "Lower the pod's requests, or free room on the node. Then create this pod again."
        since = max((each.finished_at for each in observed.attempts), default=0) or parse_time(status["startTime"])
        yield Wait("run" if observed.attempts else "be admitted", reason, status.get("message", ""), since, remedy)
        return
    for container in intent.pod.init_containers + intent.pod.containers:
        if (run := last_run(observed, container.name)) and run.exit_code and container.kind is not Kind.SIDECAR:
            reason, message, remedy = _exit(run, Work())
            yield Wait(f"run container {run.name}", reason, message, run.finished_at, remedy, container=run.name)
