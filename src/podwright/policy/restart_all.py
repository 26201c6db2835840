"""The restart rule RestartAllContainers: the pod begins again, in the same sandbox and with the same volumes.

Every init container, sidecar and app container is stopped. Then the status marks each as reset, and only once that is
on disk are they removed, the ones that caused it last. So a restart that is cut short at any point is still due, also
for the Go kubelet. Afterwards the marks alone say that the containers are to run again, and with which restart count.
"""

from podwright.model.api_types.pod_status import ContainerStatus
from podwright.model.objects import dig
from podwright.model.observed import Attempt, Observed, State
from podwright.model.pod import Container, Pod
from podwright.model.reasons import Reason

CONDITION = "AllContainersRestarting"
LEAST_ROUND_S = 2  # There is no back-off, but a container that fails at once must not keep the runtime busy.
_ACTION = "RestartAllContainers"
_MESSAGE = "The container is removed because RestartAllContainers in place"


def action_for(container: Container, exit_code: int) -> str | None:
    """The action of the container's first restart rule that matches."""
    for rule in container.raw.get("restartPolicyRules") or ():
        codes = rule.get("exitCodes") or {}
        if (exit_code in codes.get("values", ())) == (codes.get("operator") == "In"):
            return rule.get("action", "Restart")
    return None


def is_possible(pod: Pod) -> bool:
    rules = (rule for each in pod.all_containers for rule in each.raw.get("restartPolicyRules") or ())
    return any(rule.get("action") == _ACTION for rule in rules)


def is_reset(attempt: Attempt) -> bool:
    """Whether it is only the memory of a run that such a restart has removed."""
    return attempt.reason == Reason.RESTARTING_ALL_CONTAINERS and not attempt.sandbox_id


def is_cause(container: Container, attempt: Attempt) -> bool:
    ended = attempt.state is State.EXITED and not is_reset(attempt)
    return ended and action_for(container, attempt.exit_code) == _ACTION


def concerned(pod: Pod, observed: Observed) -> list[Attempt]:
    """The attempts in the runtime that such a restart removes. Ephemeral containers run on."""
    names = {each.name for each in pod.init_containers + pod.containers}
    return [each for each in observed.attempts if each.name in names and each.sandbox_id]


def why(cause: Attempt) -> str:
    return f"container {cause.name} exited with code {cause.exit_code}, for which its rule restarts all containers"


def is_marked(entry: ContainerStatus) -> bool:
    reason = dig(entry, "lastState", "terminated", "reason")
    return reason == Reason.RESTARTING_ALL_CONTAINERS and not entry.get("containerID")


def mark(restart_count: int) -> ContainerStatus:
    """The part of a container's status that says that it is reset. Its next run has this restart count."""
    reason = Reason.RESTARTING_ALL_CONTAINERS
    return {
        "restartCount": restart_count,
        "state": {"waiting": {"reason": reason, "message": _MESSAGE}},
        "lastState": {
            "terminated": {
                "exitCode": 137,
                "reason": reason,
                "message": _MESSAGE,
                "startedAt": None,
                "finishedAt": None,
            }
        },
    }
