"""The plan for one pod: every action that should be under way now.

The owner starts those that are not, and interrupts any job that the plan no longer names.
"""

import msgspec

from podwright.model import actions as do
from podwright.model.api_types.pod_status import PodStatus
from podwright.model.observed import Attempt, Observed, Sandbox, State
from podwright.model.pod import Container, Kind, Pod
from podwright.model.reasons import Reason
from podwright.model.state import Stage, Stop
from podwright.model.times import parse_time
from podwright.model.work import Intent, Work
from podwright.policy import resize, restart, restart_all
from podwright.policy.container_status import PULL_ERROR_SHOWN_S
from podwright.policy.progress import (
    has_finished,
    is_ending,
    is_over,
    last_run,
    launch_of,
    next_init,
    restart_all_causes,
    usable_sandbox,
)

DEADLINE_EXCEEDED = Stop(Reason.DEADLINE_EXCEEDED, "Pod was active on the node longer than the specified deadline")


class Plan(msgspec.Struct):
    stage: Stage
    actions: list[do.Action] = msgspec.field(default_factory=list)
    wake_at: float | None = None  # Unix seconds.
    removes_early: bool = False  # Containers go before the stage STOPPED, so how they ended must be on disk.
    stop: Stop | None = None  # Why the pod fails, if that is the plan's own decision.

    @property
    def removes(self) -> bool:
        """Whether the pod's outcome must be on disk before these actions begin, since a crash could then lose it."""
        return self.stage >= Stage.STOPPED or self.removes_early


def active_until(pod: Pod, status: PodStatus) -> float | None:
    limit_s, began = pod.spec.get("activeDeadlineSeconds"), status.get("startTime")
    return parse_time(began) + limit_s if limit_s and began else None


def next_change_at(intent: Intent, plan: Plan, work: Work, now: float) -> float | None:
    """When the plan or the status changes by the passing of time alone."""
    failed_pulls = (each.at for each in work.failures.values() if each.reason == Reason.ERR_IMAGE_PULL)
    times = [at + PULL_ERROR_SHOWN_S for at in failed_pulls if at + PULL_ERROR_SHOWN_S > now]
    if plan.wake_at:
        times.append(plan.wake_at)
    if intent.stage is Stage.ACTIVE and intent.active_until is not None:
        times.append(intent.active_until)
    return min(times, default=None)


def plan_pod(intent: Intent, observed: Observed, work: Work, now: float) -> Plan:
    """`observed` comes from a read begun after the last mutation ended. A new stage calls for another plan."""
    planner = _Planner(intent, observed, work, now)
    ending = intent.remove or intent.stop is not None
    match intent.stage:
        case Stage.WAITING if ending or intent.refused:
            return Plan(Stage.STOPPING)
        case Stage.WAITING if intent.admitted:
            return Plan(Stage.ACTIVE)
        case Stage.ACTIVE if intent.stop is None and intent.active_until is not None and intent.active_until <= now:
            return Plan(Stage.STOPPING, stop=DEADLINE_EXCEEDED)
        case Stage.ACTIVE if ending or has_finished(intent.pod, observed, work):
            return Plan(Stage.STOPPING)
        case Stage.ACTIVE:
            planner.run()
        case Stage.STOPPING:
            if not planner.halt():
                planner.remove_early()
            elif intent.must_unprepare:
                if not any(isinstance(action, do.Prepare | do.RunSandbox) for action in work.running):
                    planner.add(do.Unprepare())
            elif all(isinstance(action, do.RemoveContainer) for action in work.running):
                return Plan(Stage.STOPPED)
        case Stage.STOPPED:
            # A call that timed out may have taken effect since, so halting is checked again.
            if planner.halt() and planner.clean_up():
                return Plan(Stage.RELEASED)
    return planner.plan


class _Planner:
    def __init__(self, intent: Intent, observed: Observed, work: Work, now: float) -> None:
        self.intent, self.observed, self.work, self.now = intent, observed, work, now
        self.pod = intent.pod
        self.plan = Plan(intent.stage)
        self.add = self.plan.actions.append

    def run(self) -> None:
        prepared = self._prepare()
        may_start = prepared and self.intent.hold is None
        sandbox = usable_sandbox(self.pod, self.observed)
        if creating := self._running(do.RunSandbox):
            self.plan.actions += creating
        elif causes := restart_all_causes(self.pod, self.observed, self.work):
            self._restart_all(causes)
        elif sandbox is None:
            if self.halt() and may_start and not self._running(do.Launch):
                self.add(do.RunSandbox(max((each.number + 1 for each in self.observed.sandboxes), default=0)))
        else:
            if self.halt(sparing=sandbox):
                # A new container has the new size, for which the pod's cgroup must make room first.
                resizing = self.work.sized_as is not None and not resize.failure(self.work)
                self._run_containers(sandbox, may_start and not resizing)
            self._collect()
        if self.work.sized_as is not None and prepared:
            self._resize()

    def _restart_all(self, causes: list[Attempt]) -> None:
        """As in Go, containers get neither their preStop hooks nor their grace period."""
        attempts, launching = restart_all.concerned(self.pod, self.observed), self._running(do.Launch)
        alive = [each for each in attempts if each.may_run]
        for attempt in alive:
            if not launch_of(self.work, attempt.name):
                kill = do.Kill(f"Stopping container {attempt.name}: {restart_all.why(causes[0])}", grace_s=0)
                self.add(do.StopContainer(attempt.name, attempt.id, kill))
        if alive or launching:
            return
        others = [each for each in attempts if each not in causes]
        if not others and (at := causes[0].created_at + restart_all.LEAST_ROUND_S) > self.now:
            self._wake_at(min(at, self.now + restart_all.LEAST_ROUND_S))
            return
        for attempt in others or attempts:
            self.add(do.RemoveContainer(attempt.name, attempt.id, attempt is last_run(self.observed, attempt.name)))
        self.plan.removes_early = True
        if not attempts:  # Another kubelet has removed them all, and the next status marks them.
            self._wake_at(self.now)

    def _resize(self) -> None:
        """Containers that restart for their new size stop first, so that no limit shrinks around them."""
        if running := self._running(do.Resize):
            self.plan.actions += running
        elif not any(resize.needs_restart(self.pod, each, self.work) for each in self.observed.attempts):
            self.add(do.Resize(self.pod.metadata.get("generation", 0)))

    def _prepare(self) -> bool:
        """Keep the volumes up to date, one job at a time. A failed refresh does not undo a good set-up."""
        wanted = do.Prepare(self.intent.revision)
        if running := self._running(do.Prepare):
            self.plan.actions += running
        elif wanted not in self.work.done and self.intent.hold is None:  # A held pod would only earn a back-off.
            self.add(wanted)
        return any(isinstance(action, do.Prepare) for action in self.work.done)

    def _run_containers(self, sandbox: Sandbox, may_start: bool) -> None:
        waiting_for = next_init(self.pod, self.observed, sandbox.id, self.work)
        ending = is_ending(self.pod, self.observed, self.work)  # Then its sidecars are not restarted.
        for index, container in enumerate(self.pod.init_containers):
            reached = index <= waiting_for if waiting_for is not None else not ending
            due = index == waiting_for or (reached and container.kind is Kind.SIDECAR)
            self._run_container(container, sandbox, may_start and due)
        due = may_start and waiting_for is None
        for container in self.pod.containers:
            launch = self._run_container(container, sandbox, due)
            # Those after a container with a postStart hook wait for the hook, unless that container is failing.
            if launch and container.lifecycle.get("postStart") and launch not in self.work.failures:
                due = False
        for container in self.pod.ephemeral_containers:
            self._run_container(container, sandbox, may_start)

    def _run_container(self, container: Container, sandbox: Sandbox, due: bool) -> do.Launch | None:
        if launch := launch_of(self.work, container.name):
            if (launch.sandbox_id, launch.image) == (sandbox.id, container.image):
                self.add(launch)
            return launch
        attempts = self.observed.attempts_of(container.name)
        if alive := [attempt for attempt in attempts if attempt.may_run]:
            for attempt in alive:
                if kill := self._reason_to_kill(container, attempt, newest=attempt is attempts[0]):
                    self._stop(attempt, kill)
                elif attempt.id in self.work.awaiting_hook:  # Its launch was cut off, so the hook is still to do.
                    launch = do.Launch(container.name, attempt.number, sandbox.id, container.image)
                    self.add(launch)
            return launch
        last = last_run(self.observed, container.name)
        number = last.number + 1 if last else self.work.earlier_runs.get(container.name, 0)
        created = [attempt for attempt in attempts if attempt.state is State.CREATED]
        useless = [
            attempt
            for attempt in created
            if (attempt.sandbox_id, attempt.number) != (sandbox.id, number)
            or restart.outdated(self.pod, container, attempt)
        ]
        if useless:
            self.plan.actions += [do.RemoveContainer(container.name, attempt.id) for attempt in useless]
            return None
        # A new sandbox runs its init containers again, though they have succeeded.
        if not due or (container.kind is not Kind.INIT and is_over(self.pod, container, self.observed, self.work)):
            return None
        if last and not created and (at := restart.restart_at(self.intent, container, last, self.work)) > self.now:
            self._wake_at(at)
            return None
        streak = (
            restart.streak(self.pod, container, last, self.work) + 1 if last and not restart_all.is_reset(last) else 0
        )
        launch = do.Launch(container.name, number, sandbox.id, container.image, streak)
        self.add(launch)
        return launch

    def _reason_to_kill(self, container: Container, attempt: Attempt, *, newest: bool) -> do.Kill | None:
        if kill := self.work.condemned.get(attempt.id):
            return kill
        if attempt.state is State.UNKNOWN or not newest:  # It may be alive, so a replacement could run twice.
            return do.Kill(f"Stopping container {container.name}")
        if container.kind is not Kind.EPHEMERAL and restart.outdated(self.pod, container, attempt):
            why = f"Container {container.name} definition changed, will be restarted"
            return do.Kill(why, restart=True, at_once=True)
        if resize.needs_restart(self.pod, attempt, self.work):
            return do.Kill(f"Container {container.name} resize requires restart", restart=True, at_once=True)
        return None

    def halt(self, sparing: Sandbox | None = None) -> bool:
        """Stop containers, sidecars last and in reverse, and then sandboxes. Say whether that is done."""
        spared = sparing.id if sparing else None
        alive = [each for each in self.observed.attempts if each.may_run and each.sandbox_id != spared]
        sidecars = [each.name for each in self.pod.init_containers if each.kind is Kind.SIDECAR]

        def rank(attempt: Attempt) -> int:
            return sidecars.index(attempt.name) if attempt.name in sidecars else len(sidecars)

        for attempt in alive:
            if not launch_of(self.work, attempt.name):
                its_turn = self.intent.overdue or rank(attempt) == max(map(rank, alive))
                self._stop(attempt, do.Kill(f"Stopping container {attempt.name}"), its_turn=its_turn)
        if alive or (sparing is None and self._running(do.Launch)):
            return False
        holding = [
            do.StopSandbox(each.id)
            for each in self.observed.sandboxes
            if each.id != spared and (each.ready or do.StopSandbox(each.id) not in self.work.done)
        ]
        self.plan.actions += holding
        return sparing is not None or not holding

    def remove_early(self) -> None:
        """A deleted pod's containers go while its sandbox stops. That call goes first, not waiting for the disk."""
        stops = self.plan.actions
        present = [attempt for attempt in self.observed.attempts if attempt.sandbox_id]
        if not (self.intent.remove and present and stops and all(isinstance(each, do.StopSandbox) for each in stops)):
            return
        if self._running(do.StopSandbox) and not self.work.failures:
            self.plan.actions += [do.RemoveContainer(attempt.name, attempt.id) for attempt in present]
            self.plan.removes_early = True
        elif not self.work.failures:
            self._wake_at(self.now)

    def _stop(self, attempt: Attempt, kill: do.Kill, *, its_turn: bool = True) -> None:
        container = self.pod.container(attempt.name)
        hook = do.PreStop(attempt.name, attempt.id, kill)
        stop = do.StopContainer(attempt.name, attempt.id, kill)
        has_hook = container is not None and container.lifecycle.get("preStop")
        awaited = has_hook and attempt.state is State.RUNNING and hook not in self.work.done
        if hook in self.work.running:  # Once it has outlasted the grace period, it runs on beside the stop.
            self.add(hook)
            awaited = awaited and not self.intent.overdue
        elif awaited:
            self.add(hook)
        if not awaited and (its_turn or stop in self.work.running):
            self.add(stop)

    def _collect(self) -> None:
        """Remove dead attempts past the number kept, and old sandboxes with nothing in them."""
        seen: dict[str, int] = {}
        for attempt in self.observed.attempts:
            if attempt.state is State.EXITED and attempt.sandbox_id:
                seen[attempt.name] = seen.get(attempt.name, 0) + 1
                if seen[attempt.name] > self.intent.keep_dead:
                    if (at := attempt.created_at + self.intent.keep_dead_s) > self.now and self.intent.keep_dead_s:
                        self._wake_at(at)
                    else:
                        self.add(do.RemoveContainer(attempt.name, attempt.id))
        used = {attempt.sandbox_id for attempt in self.observed.attempts}
        for sandbox in self.observed.sandboxes[1:]:
            if sandbox.id not in used and do.StopSandbox(sandbox.id) in self.work.done:
                self.add(do.RemoveSandbox(sandbox.id))

    def clean_up(self) -> bool:
        """Free what a stopped pod does not need, which is everything once it is deleted. Say if all is gone."""
        self._once(do.TearDown())
        if self.intent.remove or self.intent.reclaim:
            present = [attempt for attempt in self.observed.attempts if attempt.sandbox_id]
            self.plan.actions += [do.RemoveContainer(attempt.name, attempt.id) for attempt in present]
            if not present:
                self.plan.actions += [do.RemoveSandbox(sandbox.id) for sandbox in self.observed.sandboxes]
                self._once(do.RemoveLogs())
        else:
            self._collect()
        self._once(do.RemoveCgroup())
        if self.plan.actions or not self.intent.remove:
            return False
        self._once(do.RemoveDirectory())
        return not self.plan.actions and not self.work.running

    def _once(self, action: do.Action) -> None:
        if action not in self.work.done:
            self.add(action)

    def _running(self, kind: type[do.Action]) -> list[do.Action]:
        return [action for action in self.work.running if isinstance(action, kind)]

    def _wake_at(self, at: float) -> None:
        self.plan.wake_at = min(at, self.plan.wake_at or at)
