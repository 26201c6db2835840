"""A pod directory that a test fills by hand."""

from podwright.model.observed import Attempt, Observed, Sandbox, State
from podwright.model.state import PodState, Stage


def running_state(pod, **attempt):
    """The pod with a sandbox, and each container running under the ID POD-CONTAINER."""
    sandbox = Sandbox(f"{pod.name}-sandbox", created_at=1000)
    attempt = {"state": State.RUNNING, "created_at": 1000, "started_at": 1001, **attempt}
    attempts = tuple(
        Attempt(f"{pod.name}-{each.name}", each.name, sandbox.id, image=each.image, **attempt)
        for each in pod.containers
    )
    statuses = [
        {
            "name": each.name,
            "containerID": f"containerd://{each.id}",
            "ready": each.may_run,
            "restartCount": each.number,
            "state": {"running": {}} if each.may_run else {"terminated": {"exitCode": each.exit_code}},
        }
        for each in attempts
    ]
    status = {"phase": "Running", "startTime": "1970-01-01T00:16:40Z", "containerStatuses": statuses}
    return PodState(pod, Stage.ACTIVE, status, Observed((sandbox,), attempts))


class FakeDirectory:
    def __init__(self, *states):
        self.by_uid = {state.pod.uid: state for state in states}
        self.listeners = []
        self.waiting = {}
        self.steps = {}
        self.retried = []

    def put(self, state):
        self.by_uid[state.pod.uid] = state
        for listener in tuple(self.listeners):
            listener(state)

    def states(self):
        return list(self.by_uid.values())

    def get(self, uid):
        return self.by_uid.get(uid)

    def find(self, namespace, name):
        return next((s for s in self.states() if (s.pod.namespace, s.pod.name) == (namespace, name)), None)

    def subscribe(self, listener):
        self.listeners.append(listener)
        return lambda: self.listeners.remove(listener)

    def waits(self, uid):
        return self.waiting.get(uid, ())

    def timeline(self, uid):
        return self.steps.get(uid, ())

    def wake(self, uid, *, retry=False):
        if retry:
            self.retried.append(uid)

    def retry(self, uid):
        self.retried.append(uid)
