"""The task that owns one pod: observe, plan, act, report, until nothing of the pod is left."""

import asyncio
import contextlib
import math
from collections.abc import Callable

from podwright.aio import clock
from podwright.aio.clock import wait_for_event
from podwright.model import actions as do
from podwright.model.observed import Attempt
from podwright.model.reasons import Reason
from podwright.model.state import Stage, Wait
from podwright.model.work import Intent
from podwright.pods.context import Context
from podwright.pods.hooks import PostStartHooks
from podwright.pods.jobs import Job, Jobs
from podwright.pods.oom_kills import OomKills
from podwright.pods.probing import Probing
from podwright.pods.reporting import Reporting
from podwright.pods.slot import Slot
from podwright.pods.starting import Starting
from podwright.pods.stopping import Stopping
from podwright.pods.syncs import Syncs
from podwright.policy import resize, restart
from podwright.policy.history import with_forgotten
from podwright.policy.holds import hold_of
from podwright.policy.plan import Plan, active_until, next_change_at, plan_pod
from podwright.rpc.calls import RpcError, RpcUnavailableError
from podwright.runtime.exits import ExitWatch
from podwright.runtime.observe import inspect, observe_part

_REREAD_S = 1
_RESAVE_S = 5.0


def intent_of(context: Context, slot: Slot) -> Intent:
    settings = context.settings
    return Intent(
        pod=slot.pod,
        stage=slot.stage,
        admitted=slot.admitted,
        refused=slot.final_status is not None,
        stop=slot.stop,
        reclaim=slot.reclaim,
        remove=slot.remove,
        overdue=asyncio.get_running_loop().time() >= slot.inbox.deadline.at,
        active_until=active_until(slot.pod, slot.status),
        revision=slot.inbox.revision,
        hold=slot.admission_wait or slot.hold,
        must_unprepare=context.resources.must_unprepare(slot.pod.uid),
        resize_pending=slot.resize_pending,
        max_back_off_s=settings.max_container_restart_period_s,
        skip_back_off=slot.skip_back_off,
        keep_dead=slot.keep_dead,
        keep_dead_s=settings.minimum_container_ttl_s,
    )


class Owner:
    """Cancelling its task leaves the pod's containers running, and lets a create or start under way finish."""

    def __init__(
        self, context: Context, slot: Slot, *, on_stopped: Callable[[Slot], None], on_change: Callable[[Slot], None]
    ) -> None:
        self._context, self._slot = context, slot
        self._on_stopped, self._on_change = on_stopped, on_change
        self._hooks = PostStartHooks(context, slot)
        self._starting, self._stopping = Starting(context, slot, self._hooks), Stopping(context, slot)
        self._reporting, self._syncs = Reporting(context, slot), Syncs(slot)
        self._read = slot.observed  # As the runtime gave it, with nothing remembered added.
        self._oom_kills = OomKills(slot, lambda: context.resources.oom_kills(slot.pod))
        self._announced = self._visible_state()
        self._measured: set[str] = set()  # IDs of the running attempts whose size has been checked.

    async def run(self) -> None:
        context, slot = self._context, self._slot
        if slot.adopted:
            await self._hooks.recover()
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(self._syncs.close)
            stack.callback(self._starting.close)
            jobs = await stack.enter_async_context(contextlib.aclosing(Jobs(slot, context.events, self._perform)))
            group = await stack.enter_async_context(asyncio.TaskGroup())
            probing = stack.enter_context(contextlib.closing(Probing(group, context, slot)))
            exits = stack.enter_context(contextlib.closing(self._watch_exits(group)))
            if self._is_taking_over():
                stack.callback(group.create_task(self._wake_once_taken_over()).cancel)
            while slot.stage is not Stage.RELEASED:
                slot.inbox.wake.clear()
                self._syncs.begin()
                if not await self._observe(jobs):
                    await wait_for_event(slot.inbox.wake, _REREAD_S)
                    slot.inbox.reread()
                    continue
                if context.settings.runtime_events and not self._is_taking_over():
                    exits.follow(self._read)
                slot.unwatched = not exits.complete
                probing.follow()
                await self._step(jobs)

    def _is_taking_over(self) -> bool:
        """Statuses go first. An exit that comes meanwhile is found when the processes are watched."""
        taken_over = self._context.taken_over
        return self._slot.adopted and taken_over is not None and not taken_over.is_set()

    async def _wake_once_taken_over(self) -> None:
        assert self._context.taken_over
        await self._context.taken_over.wait()
        self._slot.inbox.wake.set()

    def _watch_exits(self, group: asyncio.TaskGroup) -> ExitWatch:
        context = self._context
        told = self._ended_early if context.facts.runtime_name == "containerd" else None
        return ExitWatch(group, context.runtime, self._slot.inbox.reread, self._is_being_stopped, told)

    def _is_being_stopped(self, id: str) -> bool:
        running = self._slot.work.running
        return any(isinstance(each, do.StopContainer | do.StopSandbox) and each.id == id for each in running)

    def _ended_early(self, attempt: Attempt) -> None:
        self._slot.ended_early[attempt.id] = attempt
        self._slot.inbox.wake.set()

    async def _step(self, jobs: Jobs) -> None:
        """Plan, act and report, and then wait for a reason to do so again."""
        context, slot, reporting = self._context, self._slot, self._reporting
        plan, reclaiming = self._plan(), slot.reclaim or slot.remove
        if not plan.removes:
            jobs.apply(plan.actions)
        reporting.update(intent_of(context, slot))
        if plan.removes_early:
            reporting.make_durable()
        if plan.removes:
            await reporting.save()
            jobs.apply(plan.actions)
        slot.settled = plan.stage >= Stage.STOPPED and not plan.actions and not slot.work.running
        slot.reclaimed = slot.settled and reclaiming
        if (shown := self._visible_state()) != self._announced:
            self._announced = shown
            self._on_change(slot)
        if slot.stage is not Stage.RELEASED:
            await reporting.save()
            self._syncs.end_if_idle()
            await wait_for_event(slot.inbox.wake, self._idle_s(plan))

    def _visible_state(self) -> tuple[object, ...]:
        slot = self._slot
        return slot.stage, slot.status, slot.observed, slot.settled, slot.reclaimed, slot.unwatched

    async def _observe(self, jobs: Jobs) -> bool:
        """Read what may have changed in the runtime, and say whether that succeeded.

        A read during which a job changed the runtime may not show that change, so it is followed by another.
        """
        context, slot = self._context, self._slot
        while slot.inbox.stale or slot.touched:
            whole, mutations = slot.inbox.take_reread(), jobs.mutations
            touched, slot.touched = slot.touched, []
            pod_dir = context.layout.pod_dir(slot.pod.uid)
            try:
                if whole:
                    listed = await context.lister.of(slot.pod.uid)
                    self._read = await inspect(context.runtime, listed, pod_dir, self._read)
                else:
                    self._read = await observe_part(context.runtime, touched, pod_dir, self._read)
            except RpcError as error:
                self._tell_unreadable(error)
                return False
            slot.unreadable = None
            if jobs.mutations == mutations:
                break
        self._read = self._oom_kills.added_to(self._read)
        if slot.stage is Stage.WAITING:
            self._read = restart.with_our_hashes(slot.pod, self._read)
        slot.observed = with_forgotten(self._read, slot.status) if slot.stage < Stage.STOPPED else self._read
        slot.work.forget_the_removed(slot.observed)
        alive = {each.id for each in slot.observed.attempts if each.may_run}
        slot.ended_early = {id: attempt for id, attempt in slot.ended_early.items() if id in alive}
        self._measured &= alive
        return True

    def _tell_unreadable(self, error: RpcError) -> None:
        slot = self._slot
        since = slot.unreadable.since if slot.unreadable else clock.now()
        remedy = "Check the runtime, and read its log."
        slot.unreadable = Wait("read the pod from the runtime", Reason.FAILED_SYNC, str(error), since, remedy)
        if not isinstance(error, RpcUnavailableError):  # An outage of the runtime is reported once, for the node.
            self._context.events.pod(slot.pod, "Warning", Reason.FAILED_SYNC, f"error determining status: {error}")

    def _plan(self) -> Plan:
        """Move the pod to the stage in which it belongs, and return the plan for that stage."""
        context, slot = self._context, self._slot
        resized_from = slot.inbox.take_resize()
        slot.work.sized_as = slot.work.sized_as or resized_from
        while True:
            if slot.stage is Stage.ACTIVE:
                self._check_hold()
                self._check_sizes()
            plan = plan_pod(intent_of(context, slot), slot.observed, slot.work, clock.now())
            if plan.stage is slot.stage:
                return plan
            self._enter(plan)

    def _enter(self, plan: Plan) -> None:
        context, slot = self._context, self._slot
        slot.stage = plan.stage
        if plan.stop:
            slot.own_stop = plan.stop
            context.events.pod(slot.pod, "Normal", plan.stop.reason, plan.stop.message)
        match plan.stage:
            case Stage.ACTIVE:
                context.objects.hold(slot.pod, slot.inbox.object_changed)
            case Stage.STOPPING:
                slot.inbox.end_within(slot.pod.grace_s)
            case Stage.STOPPED:
                context.objects.release(slot.pod.uid)
                self._on_stopped(slot)  # Before the terminal phase is reported, on which a scheduler refills the node.

    def _check_hold(self) -> None:
        context, slot, pod = self._context, self._slot, self._slot.pod
        hold = hold_of(pod, slot.observed, context.facts.network_error, context.resources.awaited(pod), clock.now())
        if hold is None:
            slot.hold = None
        elif slot.hold is None or hold.message != slot.hold.message:
            slot.hold = hold
            context.events.pod(pod, "Warning", Reason(hold.reason), hold.message)

    def _check_sizes(self) -> None:
        """Compare each attempt, once, with the size that is allocated to it."""
        pod, work, observed = self._slot.pod, self._slot.work, self._slot.observed
        new = [each for each in resize.staying(pod, observed, work) if each.id not in self._measured]
        edited = pod.metadata.get("generation", 0) > 1
        missized = {each.id for each in new if edited and self._context.resources.is_missized(pod, each)}
        for attempt in new:
            self._measured.add(attempt.id)
            work.sizes.setdefault(attempt.id, resize.presumed_size(pod, attempt, work, missized))
        if work.sized_as is None and resize.is_due(pod, observed, work, missized):
            work.sized_as = pod

    def _idle_s(self, plan: Plan) -> float | None:
        """How long the owner may sleep if nothing wakes it."""
        slot, now = self._slot, clock.now()
        pauses = [_RESAVE_S] if self._reporting.unsaved else []
        if (at := next_change_at(intent_of(self._context, slot), plan, slot.work, now)) is not None:
            pauses.append(max(at - now, 0))
        grace_left_s = slot.inbox.deadline.at - asyncio.get_running_loop().time()
        if slot.stage <= Stage.STOPPING and 0 < grace_left_s < math.inf:
            pauses.append(grace_left_s)
        return min(pauses) + clock.TICK_S if pauses else None

    async def _perform(self, job: Job) -> None:
        context, uid = self._context, self._slot.pod.uid
        match job.action:
            case do.Prepare():
                await self._starting.prepare(job)
            case do.RunSandbox() as action:
                await self._starting.run_sandbox(job, action)
            case do.Launch() as action:
                await self._starting.launch(job, action)
            case do.Resize():
                await self._starting.resize()
            case do.PreStop() as action:
                await self._stopping.pre_stop(job, action)
            case do.StopContainer() as action:
                await self._stopping.stop_container(job, action)
            case do.StopSandbox() as action:
                await self._stopping.stop_sandbox(job, action)
            case do.RemoveContainer() as action:
                await self._stopping.remove_container(job, action)
            case do.RemoveSandbox() as action:
                await self._stopping.remove_sandbox(job, action)
            case do.RemoveLogs():
                await self._stopping.remove_logs()
            case do.Unprepare():
                await context.resources.unprepare(uid)
            case do.TearDown():
                await context.user_namespaces.release(self._slot.pod)
                await context.volumes.tear_down(uid)
            case do.RemoveCgroup():
                await context.resources.remove(uid)
            case do.RemoveDirectory():
                await context.volumes.remove(uid)
            case action:
                raise AssertionError(f"no effect for {action}")
