"""From the names in a request to a pod and its containers, with the Go kubelet's words for a miss."""

from podwright.model.api_types.pod_status import ContainerStatus
from podwright.model.observed import State
from podwright.model.state import PodState
from podwright.policy import history
from podwright.server.served import Call, RefusedError


def named_pod(call: Call) -> PodState:
    namespace, name, uid = call.params["namespace"], call.params["pod"], call.params.get("uid")
    state = call.node.pods.get(uid) if uid else None
    if state is None or (state.pod.namespace, state.pod.name) != (namespace, name):
        state = call.node.pods.find(namespace, name)
        if state and uid and not state.pod.origin.has_mirror:  # A static pod may be named by its mirror's UID.
            state = None
    if state is None:
        raise RefusedError(404, f'pod "{name}" does not exist')
    return state


def running_container_id(call: Call) -> str:
    name = call.params["container"]
    for attempt in named_pod(call).observed.attempts_of(name):
        if attempt.state is State.RUNNING:
            return attempt.id
    raise RefusedError(500, f'container not found ("{name}")')


def container_statuses(state: PodState) -> dict[str, ContainerStatus]:
    return {status["name"]: status for status in history.container_statuses(state.status)}
