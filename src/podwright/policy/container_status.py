"""One entry of a pod's container statuses."""

from typing import cast

from msgspec.structs import replace

from podwright.model.actions import Launch
from podwright.model.api_types.containers import ResourceRequirements
from podwright.model.api_types.pod_status import (
    ContainerState,
    ContainerStateTerminated,
    ContainerStateWaiting,
    ContainerStatus,
    LinuxContainerUser,
)
from podwright.model.objects import dig
from podwright.model.observed import Attempt, Observed, State
from podwright.model.pod import Container, Kind
from podwright.model.reasons import Reason
from podwright.model.state import Stage
from podwright.model.times import format_duration, format_time
from podwright.model.work import Failure, Intent, Work
from podwright.policy import restart, restart_all
from podwright.policy.progress import has_started, restart_all_causes, runs_of, succeeded
from podwright.policy.resize import size_of

PULL_ERROR_SHOWN_S = 1  # How long a failed pull reads ErrImagePull before it reads ImagePullBackOff.
_POD_MESSAGE_BYTES = 12 * 1024
_FORGOTTEN_INIT = "Unable to get init container status from the runtime, which has removed it. This is its last status."


def container_status(
    intent: Intent,
    container: Container,
    observed: Observed,
    work: Work,
    previous: ContainerStatus,
    runtime: str,
    now: float,
) -> ContainerStatus:
    pod = intent.pod
    runs = runs_of(observed, container.name)
    if runs and runs[0].state is State.RUNNING and runs[0].id in work.awaiting_hook:
        runs = runs[1:]  # It has not started until its hook is through.
        if not runs and (previous.get("containerID") or restart_all.is_marked(previous)):
            return previous  # The run before it has been removed.
    status: ContainerStatus = {
        "name": container.name,
        "image": container.image,
        "imageID": "",
        "ready": False,
        "started": False,
        "restartCount": 0,
        "lastState": {},
        "state": {"waiting": {"reason": Reason.POD_INITIALIZING if pod.init_containers else Reason.CONTAINER_CREATING}},
    }
    last = runs[0] if runs else None
    if restart_count := _reset_to(intent, container, observed, work, last, previous):
        status |= restart_all.mark(restart_count)
        if launch_failure(work, container.name) and (waiting := _waiting(intent, container, None, work, now)):
            status["state"] = {"waiting": waiting}
        return status
    if runs:
        status |= _of_run(intent, container, runs, work, previous, runtime)
    should_run = intent.stage is Stage.ACTIVE and not (last and last.may_run)
    if should_run and (waiting := _waiting(intent, container, last, work, now)):
        if last:
            status["lastState"] = status["state"]
        status["state"] = {"waiting": waiting}
    if container.kind is Kind.EPHEMERAL:
        del status["started"]
        status["ready"] = False
    return status


def _reset_to(
    intent: Intent,
    container: Container,
    observed: Observed,
    work: Work,
    last: Attempt | None,
    previous: ContainerStatus,
) -> int:
    """The restart count of the container's next run if a restart of all containers has reset it, and else 0."""
    if restart_all.is_marked(previous) and (last is None or last.number < previous.get("restartCount", 0)):
        return previous.get("restartCount", 0)
    if last is None or container.kind is Kind.EPHEMERAL or intent.stage is not Stage.ACTIVE:
        return 0
    if restart_all_causes(intent.pod, observed, work):
        return 0 if any(each.may_run for each in restart_all.concerned(intent.pod, observed)) else last.number + 1
    return 0


def _of_run(
    intent: Intent, container: Container, runs: list[Attempt], work: Work, previous: ContainerStatus, runtime: str
) -> ContainerStatus:
    run = runs[0]
    limit = _POD_MESSAGE_BYTES // len(intent.pod.all_containers)
    started = has_started(run, work)
    status: ContainerStatus = {
        "containerID": f"{runtime}://{run.id}",
        "image": run.image or container.image,
        "imageID": run.image_ref,
        "restartCount": run.number,
        "started": started,
        "ready": succeeded(run) if container.kind is Kind.INIT else started and bool(work.health[run.id].ready),
        "resources": {},
    }
    if run.state is State.EXITED:
        is_forgotten = not run.sandbox_id and intent.stage is Stage.ACTIVE
        if is_forgotten and intent.pod.origin.has_mirror and container.kind is Kind.INIT and not run.message:
            run = replace(run, message=_FORGOTTEN_INIT)
        status["state"] = _terminated(run, runtime, limit)
    elif run.state is State.RUNNING:
        status["state"] = {"running": {"startedAt": format_time(run.started_at)}}
    else:  # Unknown: it is being stopped, and until then nothing new can be said.
        status["state"] = previous.get("state") or {"waiting": {"reason": Reason.CONTAINER_CREATING}}

    if len(runs) > 1 and runs[1].state is State.EXITED:
        status["lastState"] = _terminated(runs[1], runtime, limit)
    elif run.number > previous.get("restartCount", 0) and dig(previous, "state", "terminated"):
        status["lastState"] = previous["state"]
    elif dig(previous, "lastState", "terminated", "containerID") != status["containerID"]:
        status["lastState"] = previous.get("lastState") or {}

    if container.kind is not Kind.EPHEMERAL:
        allocated = size_of(intent.pod, container)
        size = work.sizes.get(run.id, allocated) if run.may_run else allocated
        status["resources"] = cast(ResourceRequirements, {key: value for key, value in size.resources.items() if value})
        if requests := container.resources.get("requests"):
            status["allocatedResources"] = requests
    if run.user is not None:
        linux: LinuxContainerUser = {"uid": run.user.uid, "gid": run.user.gid}
        if run.user.supplemental_groups:
            linux["supplementalGroups"] = list(run.user.supplemental_groups)
        status["user"] = {"linux": linux}
    return status


def _terminated(run: Attempt, runtime: str, message_bytes: int) -> ContainerState:
    state: ContainerStateTerminated = {
        "exitCode": run.exit_code,
        "reason": run.reason or (Reason.ERROR if run.exit_code else Reason.COMPLETED),
        "startedAt": format_time(run.started_at) if run.started_at or run.finished_at else None,
        "finishedAt": format_time(run.finished_at) if run.finished_at else None,
        "containerID": f"{runtime}://{run.id}",
    }
    if run.message:
        state["message"] = run.message.encode()[:message_bytes].decode(errors="ignore")
    return {"terminated": state}


def launch_failure(work: Work, name: str) -> Failure | None:
    failures = (
        failure for action, failure in work.failures.items() if isinstance(action, Launch) and action.name == name
    )
    return next(failures, None)


def _waiting(
    intent: Intent, container: Container, last: Attempt | None, work: Work, now: float
) -> ContainerStateWaiting | None:
    """Why a container that should run does not, if something has gone wrong."""
    pod = intent.pod
    if failure := launch_failure(work, container.name):
        if failure.reason == Reason.ERR_IMAGE_PULL and now >= failure.at + PULL_ERROR_SHOWN_S:
            message = f'Back-off pulling image "{failure.image or container.image}": ErrImagePull: {failure.message}'
            return {"reason": Reason.IMAGE_PULL_BACK_OFF, "message": message}
        return {"reason": failure.reason, "message": failure.message}
    if last is None or not restart.restarts(pod, container, last, work):
        return None
    if pause_s := restart.back_off_s(intent, container, last, work):
        message = (
            f"back-off {format_duration(pause_s)} restarting failed container={container.name} pod={pod.long_name}"
        )
        return {"reason": Reason.CRASH_LOOP_BACK_OFF, "message": message}
    if not restart.restarts(pod, container, last, Work()):
        # It runs again only because the node stopped it. The API server would take that exit for its last.
        return {"reason": Reason.CONTAINER_CREATING}
    return None
