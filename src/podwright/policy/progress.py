"""How far a pod has come: questions that both its plan and its status ask."""

from podwright.model.actions import Launch
from podwright.model.observed import Attempt, Observed, Sandbox, State
from podwright.model.pod import Container, Kind, Pod
from podwright.model.work import Work
from podwright.policy.restart import restart_policy, restarts
from podwright.policy.restart_all import is_cause, is_reset


def usable_sandbox(pod: Pod, observed: Observed) -> Sandbox | None:
    """The newest sandbox, if containers can run in it."""
    sandbox = observed.sandbox
    if sandbox and sandbox.ready and sandbox.host_network == pod.host_network and (sandbox.ips or pod.host_network):
        return sandbox
    return None


def runs_of(observed: Observed, name: str) -> list[Attempt]:
    """A container's attempts that have been started, newest first."""
    return [attempt for attempt in observed.attempts_of(name) if attempt.state is not State.CREATED]


def last_run(observed: Observed, name: str) -> Attempt | None:
    return next((each for each in observed.attempts if each.name == name and each.state is not State.CREATED), None)


def launch_of(work: Work, name: str) -> Launch | None:
    return next((action for action in work.running if isinstance(action, Launch) and action.name == name), None)


def has_started(attempt: Attempt | None, work: Work) -> bool:
    """Running, and past its postStart hook and startup probe."""
    if attempt is None or attempt.state is not State.RUNNING:
        return False
    health = work.health.get(attempt.id)
    return health is not None and health.started


def next_init(pod: Pod, observed: Observed, sandbox_id: str, work: Work) -> int | None:
    """The index of the init container that the pod waits for in this sandbox, or None once all are through."""
    here = {attempt.name for attempt in observed.attempts if attempt.sandbox_id == sandbox_id}
    here |= {each.name for each in work.running if isinstance(each, Launch) and each.sandbox_id == sandbox_id}
    if any(container.name in here for container in pod.containers):
        return None
    # One that has begun shows that those before it were through, whatever has become of them since.
    first = max((index for index, each in enumerate(pod.init_containers) if each.name in here), default=0)
    for index, container in enumerate(pod.init_containers[first:], start=first):
        attempt = last_run(observed, container.name)
        if container.kind is Kind.SIDECAR:
            through = attempt is not None and attempt.sandbox_id == sandbox_id and has_started(attempt, work)
        else:
            counts = attempt is not None and (
                attempt.sandbox_id == sandbox_id or restart_policy(pod, container) == "Never"
            )
            through = counts and succeeded(attempt) and is_over(pod, container, observed, work)
        if not through:
            return index
    return None


def succeeded(attempt: Attempt | None) -> bool:
    return attempt is not None and attempt.state is State.EXITED and attempt.exit_code == 0


def is_over(pod: Pod, container: Container, observed: Observed, work: Work) -> bool:
    """The container has exited, and will not run again."""
    attempt = observed.latest(container.name)
    return attempt is not None and attempt.state is State.EXITED and not restarts(pod, container, attempt, work)


def is_ending(pod: Pod, observed: Observed, work: Work) -> bool:
    """Each app container has ended or, having failed a probe, is being stopped for good."""

    def is_condemned(container: Container) -> bool:
        attempt = observed.latest(container.name)
        kill = work.condemned.get(attempt.id) if attempt and attempt.may_run else None
        is_last_run = restart_policy(pod, container) == "Never" and not container.raw.get("restartPolicyRules")
        return kill is not None and not kill.restart and is_last_run

    return all(is_condemned(each) or is_over(pod, each, observed, work) for each in pod.containers)


def restart_all_causes(pod: Pod, observed: Observed, work: Work) -> list[Attempt]:
    """The exits for which all containers are to restart, the earliest first. Empty once all are removed.

    A sidecar's exit after the pod's own end is none: the node stopped it, and an earlier agent may have done so.
    """
    ruled = (each for each in pod.init_containers + pod.containers if each.raw.get("restartPolicyRules"))
    found = [last for each in ruled if (last := observed.latest(each.name)) and is_cause(each, last)]
    if found and (last_exit := _last_exit(pod, observed, work)):
        sidecars = {each.name for each in pod.init_containers if each.kind is Kind.SIDECAR}
        found = [each for each in found if each.name not in sidecars or each.finished_at <= last_exit.finished_at]
    return sorted(found, key=lambda each: each.finished_at)


def _last_exit(pod: Pod, observed: Observed, work: Work) -> Attempt | None:
    """The exit that ended the pod: its last app container's, or that of an init container that failed for good."""
    if all(is_over(pod, container, observed, work) for container in pod.containers):
        exits = (observed.latest(container.name) for container in pod.containers)
        return max(filter(None, exits), key=lambda each: each.finished_at, default=None)
    over = (observed.latest(each.name) for each in pod.init_containers if is_over(pod, each, observed, work))
    return next((each for each in over if not succeeded(each)), None)


def has_finished(pod: Pod, observed: Observed, work: Work) -> bool:
    """Whether the pod has reached its own end, so that what still runs of it should stop."""
    if restart_all_causes(pod, observed, work):
        return False
    if _last_exit(pod, observed, work):
        return True
    # A run-once pod gets no second sandbox: its init containers would have to run twice.
    run_once = all(restart_policy(pod, container) == "Never" for container in pod.containers)
    began = any(attempt.state is not State.CREATED and not is_reset(attempt) for attempt in observed.attempts)
    return run_once and began and usable_sandbox(pod, observed) is None
