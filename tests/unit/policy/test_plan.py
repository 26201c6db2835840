"""What `plan_pod` asks for, case by case. It is always t=100."""

import pytest

from podwright.model import actions as do
from podwright.model.observed import Attempt, Observed, Sandbox, State
from podwright.model.state import Stage, Stop, Wait
from podwright.model.work import Failure, Health, Intent, Progress, Work
from podwright.policy.plan import DEADLINE_EXCEEDED, next_change_at, plan_pod
from support.fakes import make_pod

NOW = 100
READY, DEAD = Sandbox("s", ips=("192.0.2.9",)), Sandbox("s", ready=False)
KILL = do.Kill("for the test")
HOOK = {"sleep": {"seconds": 1}}


def container(name, **fields):
    return {"name": name, "image": "image", **fields}


APP, OTHER, INIT = container("app"), container("other"), container("init")
SIDECAR, LATER_SIDECAR = container("side", restartPolicy="Always"), container("later", restartPolicy="Always")
POST_START, PRE_STOP = (container("app", lifecycle={kind: HOOK}) for kind in ("postStart", "preStop"))


def attempt(state, name="app", number=0, sandbox="s", **fields):
    return Attempt(f"{name}{number}", name, sandbox, state, number, **fields)


def created(name="app", **fields):
    return attempt(State.CREATED, name, **fields)


def running(name="app", **fields):
    return attempt(State.RUNNING, name, **fields)


def exited(code, name="app", **fields):
    return attempt(State.EXITED, name, exit_code=code, **{"started_at": 90, "finished_at": 95} | fields)


def launch(name="app", number=0):
    return do.Launch(name, number, "s", "image")


def stop(name="app"):
    return do.StopContainer(name, f"{name}0", KILL)


def remove(name="app", number=0):
    return do.RemoveContainer(name, f"{name}{number}")


def case(*attempts, sandboxes=(READY,), apps=(APP,), inits=(), policy="Always", jobs=(), done=(), work=(), **intent):
    """Unless the case says otherwise, the pod is active, its volumes are set up and its sandbox is ready."""
    pod = make_pod(containers=list(apps), initContainers=list(inits), restartPolicy=policy)
    work = {"running": dict.fromkeys(jobs, Progress(0)), "done": {do.Prepare(0), *done}} | dict(work)
    return Intent(pod, **intent), Observed(tuple(sandboxes), attempts), Work(**work)


def stopping(*attempts, **fields):
    return case(*attempts, stage=Stage.STOPPING, **fields)


def stopped(*attempts, sandboxes=(DEAD,), done=(), **fields):
    return case(*attempts, stage=Stage.STOPPED, sandboxes=sandboxes, done=(do.StopSandbox("s"), *done), **fields)


FREED = (do.TearDown(), do.RemoveCgroup())
ACTIONS = {
    "volumes come before the sandbox": (case(sandboxes=(), work={"done": set()}), [do.Prepare(0)]),
    "the sandbox comes before containers": (case(sandboxes=()), [do.RunSandbox(0)]),
    "a held pod starts nothing": (case(sandboxes=(), hold=Wait("", "", "", 0)), []),
    "a refresh of volumes holds nothing up": (case(revision=1), [do.Prepare(1), launch()]),
    "app containers start together": (case(apps=(APP, OTHER)), [launch(), launch("other")]),
    "a postStart hook holds back the next": (case(apps=(POST_START, OTHER)), [launch()]),
    "a failing launch does not": (
        case(apps=(POST_START, OTHER), work={"failures": {launch(): Failure("", "")}}),
        [launch(), launch("other")],
    ),
    "a hook that was cut off is resumed": (
        case(running(), apps=(POST_START, OTHER), work={"awaiting_hook": {"app0"}}),
        [launch()],
    ),
    "a running container is left alone": (case(running(), apps=(POST_START,)), []),
    "a launch under way goes on": (case(running(), jobs=[launch()]), [launch()]),
    "a launch of another image is dropped": (case(jobs=[do.Launch("app", 0, "s", "old")]), []),
    "a created container is started": (case(created(), policy="Never"), [launch()]),
    "an aborted start keeps its number": (case(created(start_aborted=True), policy="Never"), [launch()]),
    "one created from an older spec goes": (case(created(spec_hash="old")), [remove()]),
    "an init container comes first": (case(inits=[INIT]), [launch("init")]),
    "a running init container is waited for": (case(running("init"), inits=[INIT]), []),
    "its success lets the app start": (case(exited(0, "init"), inits=[INIT]), [launch()]),
    "its failure is tried again": (case(exited(1, "init"), inits=[INIT]), [launch("init", 1)]),
    "a new sandbox runs it again": (case(exited(0, "init", sandbox="old"), inits=[INIT]), [launch("init", 1)]),
    "a sidecar's startup probe is waited for": (case(running("side"), inits=[SIDECAR]), []),
    "a started sidecar lets the app start": (
        case(running("side"), inits=[SIDECAR], work={"health": {"side0": Health(started=True)}}),
        [launch()],
    ),
    "the first exit restarts at once": (case(exited(0)), [launch(number=1)]),
    "the second waits out its back-off": (case(exited(1), work={"streaks": {"app0": 1}}), []),
    "and restarts when that is over": (
        case(exited(1, finished_at=90), work={"streaks": {"app0": 1}}),
        [launch(number=1)],
    ),
    "or when an operator skips it": (
        case(exited(1), work={"streaks": {"app0": 1}}, skip_back_off={"app0"}),
        [launch(number=1)],
    ),
    "a success is final under OnFailure": (
        case(exited(0), running("other"), apps=(APP, OTHER), policy="OnFailure"),
        [],
    ),
    "a changed image stops the container": (case(running(spec_hash="old")), [stop()]),
    "so does a failed probe": (case(running(), work={"condemned": {"app0": KILL}}), [stop()]),
    "one in an unknown state is stopped first": (case(attempt(State.UNKNOWN)), [stop()]),
    "older dead attempts are removed": (case(running(number=2), exited(1, number=1), exited(1)), [remove()]),
    "a dead sandbox's containers are stopped": (case(running(), sandboxes=[DEAD]), [stop()]),
    "then the sandbox is stopped": (case(exited(0), sandboxes=[DEAD]), [do.StopSandbox("s")]),
    "then it is replaced": (case(exited(0), sandboxes=[DEAD], done=[do.StopSandbox("s")]), [do.RunSandbox(1)]),
    "preStop comes before TERM": (stopping(running(), apps=[PRE_STOP]), [do.PreStop("app", "app0", KILL)]),
    "TERM follows it": (stopping(running(), apps=[PRE_STOP], done=[do.PreStop("app", "app0", KILL)]), [stop()]),
    "a launch ends before its container is stopped": (stopping(running(), jobs=[launch()]), []),
    "sidecars outlive the app": (stopping(running(), running("side"), inits=[SIDECAR]), [stop()]),
    "sidecars stop in reverse": (
        stopping(running("side"), running("later"), inits=[SIDECAR, LATER_SIDECAR]),
        [stop("later")],
    ),
    "all stop once the grace period is over": (
        stopping(running(), running("side"), inits=[SIDECAR], overdue=True),
        [stop(), stop("side")],
    ),
    "the sandbox stops last": (stopping(exited(0), remove=True), [do.StopSandbox("s")]),
    "a deleted pod's containers go meanwhile": (
        stopping(exited(0), remove=True, jobs=[do.StopSandbox("s")]),
        [do.StopSandbox("s"), remove()],
    ),
    "an ended pod keeps its containers": (stopped(exited(0)), list(FREED)),
    "an evicted pod does not": (stopped(exited(0), done=FREED, reclaim=True), [remove()]),
    "a start that landed late is stopped": (stopped(running()), [stop()]),
    "sandboxes and logs go after containers": (
        stopped(done=FREED, remove=True),
        [do.RemoveSandbox("s"), do.RemoveLogs()],
    ),
    "the directory goes last": (
        stopped(sandboxes=(), done=(*FREED, do.RemoveLogs()), remove=True),
        [do.RemoveDirectory()],
    ),
}


@pytest.mark.parametrize("inputs, actions", ACTIONS.values(), ids=list(ACTIONS))
def test_actions(inputs, actions):
    plan = plan_pod(*inputs, NOW)
    assert (plan.stage, plan.actions) == (inputs[0].stage, actions)


ALL_GONE = (*FREED, do.RemoveLogs(), do.RemoveDirectory())
STAGES = {
    "not admitted yet": (case(stage=Stage.WAITING, admitted=False), Stage.WAITING),
    "admitted": (case(stage=Stage.WAITING), Stage.ACTIVE),
    "rejected": (case(stage=Stage.WAITING, admitted=False, refused=True), Stage.STOPPING),
    "deleted before it began": (case(stage=Stage.WAITING, remove=True), Stage.STOPPING),
    "deleted": (case(running(), remove=True), Stage.STOPPING),
    "evicted": (case(running(), stop=Stop("Evicted", "")), Stage.STOPPING),
    "its last container has ended": (case(exited(1), policy="Never"), Stage.STOPPING),
    "only a sidecar is left": (case(exited(0), running("side"), inits=[SIDECAR], policy="Never"), Stage.STOPPING),
    "its init container has failed": (case(exited(1, "init"), inits=[INIT], policy="Never"), Stage.STOPPING),
    "a Never pod has lost its sandbox": (case(running(), sandboxes=[DEAD], policy="Never"), Stage.STOPPING),
    "before anything of it ran": (case(created(), sandboxes=[DEAD], policy="Never"), Stage.ACTIVE),
    "nothing runs any more": (stopping(exited(0), sandboxes=[DEAD], done=[do.StopSandbox("s")]), Stage.STOPPED),
    "a sandbox is still being made": (stopping(sandboxes=(), jobs=[do.RunSandbox(0)]), Stage.STOPPING),
    "all is gone, and the object stays": (stopped(sandboxes=(), done=ALL_GONE, reclaim=True), Stage.STOPPED),
    "all is gone, and it is deleted": (stopped(sandboxes=(), done=ALL_GONE, remove=True), Stage.RELEASED),
}


@pytest.mark.parametrize("inputs, stage", STAGES.values(), ids=list(STAGES))
def test_stages(inputs, stage):
    assert plan_pod(*inputs, NOW).stage is stage


@pytest.mark.parametrize(
    "until, earlier, reason", [(101, None, None), (100, None, DEADLINE_EXCEEDED), (100, Stop("Evicted", ""), None)]
)
def test_the_active_deadline_fails_a_pod_that_has_no_other_reason_to_stop(until, earlier, reason):
    assert plan_pod(*case(running(), active_until=until, stop=earlier), NOW).stop == reason


def failed_pull(at):
    return case(work={"failures": {launch(): Failure("ErrImagePull", "", at=at)}})


CHANGES = {
    "nothing is due": (case(running()), None),
    "a back-off ends": (case(exited(1), work={"streaks": {"app0": 2}}), 115),
    "at its maximum": (case(exited(1), work={"streaks": {"app0": 9}}, max_back_off_s=30), 125),
    "the active deadline comes first": (case(exited(1), work={"streaks": {"app0": 2}}, active_until=110), 110),
    "a dead attempt comes of age": (case(running(number=2), exited(1, number=1), exited(1), keep_dead_s=600), 600),
    "a failed pull turns into a back-off": (failed_pull(NOW), 101),
    "it has done so": (failed_pull(NOW - 5), None),
}


@pytest.mark.parametrize("inputs, at", CHANGES.values(), ids=list(CHANGES))
def test_the_next_change_by_time_alone(inputs, at):
    intent, _, work = inputs
    assert next_change_at(intent, plan_pod(*inputs, NOW), work, NOW) == at
