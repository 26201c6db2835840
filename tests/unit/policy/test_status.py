"""`pod_status` as a table: a spec, what the runtime shows and what the owner knows go in, and a status comes out."""

import pytest
from msgspec.structs import replace

from podwright.model import actions as do
from podwright.model.observed import Attempt, Observed, Sandbox, State
from podwright.model.state import Stage, Stop
from podwright.model.work import Failure, Health, Intent, Size, Work
from podwright.policy.history import container_statuses
from podwright.policy.status import Place, pod_status
from support.fakes import make_pod

NOW = 200
SANDBOX = Sandbox("s", ips=("10.0.0.2",))
PLACE = Place("containerd", ["192.0.2.1"])
INIT = {"initContainers": [{"name": "init", "image": "i"}]}
SIDECAR = {"initContainers": [{"name": "side", "image": "i", "restartPolicy": "Always"}]}
STARTING, UNREADY = Health(), Health(started=True)
LAUNCH = do.Launch("app", 0, "s", "i")


def running(name="app", number=0, sandbox="s", **fields):
    return Attempt(f"{name}{number}", name, sandbox, State.RUNNING, number, started_at=100, **fields)


def exited(code, name="app", number=0, sandbox="s"):
    return replace(running(name, number, sandbox), state=State.EXITED, exit_code=code, finished_at=195)


def app(**fields):
    return {"containers": [{"name": "app", "image": "i", **fields}]}


def status_of(*attempts, spec=None, sandbox=SANDBOX, work=None, previous=None, written=None, now=NOW, **intent):
    """Running attempts are ready unless `work` says otherwise. `written` is the status that the API server has."""
    work = work or Work()
    work = replace(work, health={each.id: Health(True, True) for each in attempts if each.may_run} | work.health)
    pod = make_pod(metadata={"generation": 2}, status=written, **app() | (spec or {}))
    observed = Observed((sandbox,) if sandbox else (), attempts)
    return pod_status(Intent(pod, **intent), observed, work, previous or {}, PLACE, now)


def states(status):
    """For each container, its state's reason or else the state's name."""
    found = (next(iter(entry["state"].items())) for entry in container_statuses(status))
    return [details.get("reason", state) for state, details in found]


def conditions(status):
    return {each["type"]: each for each in status["conditions"]}


EVICTED = Stop("Evicted", "low on memory", disruption="TerminationByKubelet")
STOPPED = {"stage": Stage.STOPPED}
PHASES = {  # The attempts, newest first; other inputs; the phase; each container's state, init containers first.
    "nothing yet": ([], {"sandbox": None}, "Pending", ["ContainerCreating"]),
    "created is not started": ([replace(running(), state=State.CREATED)], {}, "Pending", ["ContainerCreating"]),
    "running": ([running()], {}, "Running", ["running"]),
    "in its postStart hook": (
        [running()],
        {"spec": app(lifecycle={"postStart": {"exec": {}}}), "work": Work(awaiting_hook={"app0"})},
        "Pending",
        ["ContainerCreating"],
    ),
    "a pull has just failed": (
        [], {"work": Work(failures={LAUNCH: Failure("ErrImagePull", "no", at=NOW)})}, "Pending", ["ErrImagePull"]
    ),
    "a pull failed a while ago": (
        [], {"work": Work(failures={LAUNCH: Failure("ErrImagePull", "no", at=190)})}, "Pending", ["ImagePullBackOff"]
    ),
    "a first crash": ([exited(1)], {}, "Running", ["Error"]),
    "a crash loop": ([exited(1, number=1)], {"work": Work(streaks={"app1": 1})}, "Running", ["CrashLoopBackOff"]),
    "initializing": ([running("init")], {"spec": INIT}, "Pending", ["running", "PodInitializing"]),
    "initialized": ([running(), exited(0, "init")], {"spec": INIT}, "Running", ["Completed", "running"]),
    "initializing again in a new sandbox": (
        [running("init", 1), exited(255, sandbox="old")],
        {"spec": INIT, "previous": {"phase": "Running"}},
        "Pending",
        ["running", "Error"],
    ),
    "a sidecar starts again in a new sandbox": (
        [running("side", 1), exited(255, sandbox="old")],
        {"spec": SIDECAR, "work": Work(health={"side1": STARTING})},
        "Pending",
        ["running", "Error"],
    ),
    "a sidecar restarts beside its app": (
        [running("side", 1), running()],
        {"spec": SIDECAR, "work": Work(health={"side1": STARTING})},
        "Running",
        ["running", "running"],
    ),
    "ended, but not yet stopped": ([exited(0)], {"stage": Stage.STOPPING}, "Running", ["Completed"]),
    "succeeded": ([exited(0)], STOPPED, "Succeeded", ["Completed"]),
    "failed": ([exited(2)], STOPPED, "Failed", ["Error"]),
    "a sidecar's exit code does not count": (
        [exited(0), exited(137, "side")], {"spec": SIDECAR, **STOPPED}, "Succeeded", ["Error", "Completed"]
    ),
    "a failed init": ([exited(1, "init")], {"spec": INIT, **STOPPED}, "Failed", ["Error", "PodInitializing"]),
    "deleted before it ran": ([], STOPPED, "Failed", ["ContainerStatusUnknown"]),
    "evicted, whatever the exit code": ([exited(0)], {"stop": EVICTED, **STOPPED}, "Failed", ["Completed"]),
}  # fmt: skip


@pytest.mark.parametrize(("attempts", "inputs", "phase", "expected"), PHASES.values(), ids=list(PHASES))
def test_phase_and_states(attempts, inputs, phase, expected):
    status = status_of(*attempts, **inputs)
    assert (status["phase"], states(status)) == (phase, expected)


GATED = {"readinessGates": [{"conditionType": "gate"}]}
REFUSED = {do.Resize(2): Failure("ResizeError", "no")}
CONDITIONS = {  # The attempts; other inputs; a condition; its status and reason, or None if it is absent.
    "no sandbox": ([], {"sandbox": None}, "PodReadyToStartContainers", ("False", None)),
    "a sandbox with no address": ([], {"sandbox": Sandbox("s")}, "PodReadyToStartContainers", ("False", None)),
    "a sandbox": ([], {}, "PodReadyToStartContainers", ("True", None)),
    "initializing": ([running("init")], {"spec": INIT}, "Initialized", ("False", "ContainersNotInitialized")),
    "initializing again": (
        [running("init", 1), exited(255, sandbox="old")], {"spec": INIT}, "Initialized", ("True", None)
    ),
    "a started sidecar": ([running("side")], {"spec": SIDECAR}, "Initialized", ("True", None)),
    "ready": ([running()], {}, "Ready", ("True", None)),
    "unready": ([running()], {"work": Work(health={"app0": UNREADY})}, "Ready", ("False", "ContainersNotReady")),
    "an unready sidecar": (
        [running(), running("side")],
        {"spec": SIDECAR, "work": Work(health={"side0": UNREADY})},
        "ContainersReady",
        ("False", "ContainersNotReady"),
    ),
    "a closed gate": ([running()], {"spec": GATED}, "Ready", ("False", "ReadinessGatesNotReady")),
    "a closed gate spares the containers": ([running()], {"spec": GATED}, "ContainersReady", ("True", None)),
    "an open gate": (
        [running()],
        {"spec": GATED, "written": {"conditions": [{"type": "gate", "status": "True"}]}},
        "Ready",
        ("True", None),
    ),
    "succeeded": ([exited(0)], STOPPED, "Ready", ("False", "PodCompleted")),
    "failed": ([exited(1)], STOPPED, "Ready", ("False", "PodFailed")),
    "evicted": ([exited(1)], {"stop": EVICTED, **STOPPED}, "DisruptionTarget", ("True", "TerminationByKubelet")),
    "still being evicted": ([running()], {"stop": EVICTED, "stage": Stage.STOPPING}, "DisruptionTarget", None),
    "no resize": ([running()], {}, "PodResizeInProgress", None),
    "a resize": ([running()], {"work": Work(sized_as=make_pod())}, "PodResizeInProgress", ("True", None)),
    "a failing resize": (
        [running()], {"work": Work(sized_as=make_pod(), failures=REFUSED)}, "PodResizeInProgress", ("True", "Error")
    ),
    "no room": ([running()], {"resize_pending": ("Deferred", "full")}, "PodResizePending", ("True", "Deferred")),
    "ended": ([exited(0)], {"resize_pending": ("Deferred", "full"), **STOPPED}, "PodResizePending", None),
}  # fmt: skip


@pytest.mark.parametrize(("attempts", "inputs", "kind", "expected"), CONDITIONS.values(), ids=list(CONDITIONS))
def test_conditions(attempts, inputs, kind, expected):
    found = conditions(status_of(*attempts, **inputs)).get(kind)
    assert (found and (found["status"], found.get("reason"))) == expected


OLD, NEW = ({"requests": {"memory": size}} for size in ("1Mi", "2Mi"))
RESIZING = {"spec": app(resources=NEW), "work": Work(sizes={"app0": Size(OLD, {})})}
ENTRIES = {  # The attempts; other inputs; some fields of the app container's status.
    "the runtime's ID and count": ([running(number=3)], {}, {"containerID": "containerd://app3", "restartCount": 3}),
    "the image that runs, not the spec's": (
        [running(image="old", image_ref="sha256:1")], {}, {"image": "old", "imageID": "sha256:1"}
    ),
    "the spec's image before any run": ([], {}, {"image": "i", "imageID": ""}),
    "starting": ([running()], {"work": Work(health={"app0": STARTING})}, {"started": False, "ready": False}),
    "the size that runs": ([running()], RESIZING, {"resources": OLD, "allocatedResources": NEW["requests"]}),
    "the allocated size once nothing runs": ([exited(0)], RESIZING, {"resources": NEW}),
}  # fmt: skip


@pytest.mark.parametrize(("attempts", "inputs", "expected"), ENTRIES.values(), ids=list(ENTRIES))
def test_container_status(attempts, inputs, expected):
    [entry] = status_of(*attempts, **inputs)["containerStatuses"]
    assert {key: entry[key] for key in expected} == expected


ADDRESSES = {
    "the sandbox's": ({}, ["10.0.0.2"]),
    "the node's, on the host's network": ({"spec": {"hostNetwork": True}}, ["192.0.2.1"]),
    "one of each family, the node's first": (
        {"sandbox": Sandbox("s", ips=("fd00::2", "10.0.0.2", "10.0.0.3"))}, ["10.0.0.2", "fd00::2"]
    ),
    "the last known, once the sandbox has gone": (
        {"sandbox": None, "previous": {"podIPs": [{"ip": "10.0.0.9"}]}}, ["10.0.0.9"]
    ),
}  # fmt: skip


@pytest.mark.parametrize(("inputs", "expected"), ADDRESSES.values(), ids=list(ADDRESSES))
def test_addresses(inputs, expected):
    status = status_of(**inputs)
    assert ([each["ip"] for each in status["podIPs"]], status["podIP"]) == (expected, expected[0])


@pytest.mark.parametrize("kept", [[exited(1)], []], ids=["from the runtime", "from the last status"])
def test_the_run_before_is_the_last_state(kept):
    before = status_of(exited(1))
    [entry] = status_of(running(number=1), *kept, previous=before)["containerStatuses"]
    assert entry["lastState"] == before["containerStatuses"][0]["state"]


def test_a_time_changes_only_with_what_it_dates():
    first = status_of(now=0)
    assert status_of(previous=first, now=60) == first
    later = status_of(running(), previous=first, now=60)
    since = {kind: each["lastTransitionTime"] for kind, each in conditions(later).items()}
    assert (later["startTime"], since["Initialized"]) == ("1970-01-01T00:00:00Z",) * 2
    assert since["Ready"] == "1970-01-01T00:01:00Z"


def test_a_terminal_status_is_final():
    ended = status_of(exited(0), **STOPPED)
    assert status_of(running(number=1), previous=ended) is ended
