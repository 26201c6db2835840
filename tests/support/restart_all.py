"""A pod whose containers all restart when its `app` is told to exit."""

from podwright.policy.history import container_statuses
from support.cluster import FOREVER, container, holds

_SHARED = [{"name": "shared", "mountPath": "/shared"}]
_RULES = [{"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [42]}}]
_UNTIL_TOLD = "cat /shared/rounds; until rm /shared/exit 2>/dev/null; do sleep 0.2; done; exit 42"
TELL_TO_EXIT = ("touch", "/shared/exit")
SPEC = {
    "restartPolicy": "Never",
    "volumes": [{"name": "shared", "emptyDir": {}}],
    "initContainers": [container("echo round >> /shared/rounds", "init", volumeMounts=_SHARED)],
    "containers": [
        container(_UNTIL_TOLD, restartPolicy="Never", restartPolicyRules=_RULES, volumeMounts=_SHARED),
        container(FOREVER, "other", volumeMounts=_SHARED),
    ],
}


def is_ready_after(restarts):
    def check(pod):
        entries = list(container_statuses(pod["status"]))
        running = all("running" in each["state"] for each in pod["status"]["containerStatuses"])
        return holds(pod, "Ready") and running and [each["restartCount"] for each in entries] == [restarts] * 3

    return check
