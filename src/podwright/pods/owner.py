"""The task that owns one pod: observe, plan, act, report, until nothing of the pod is left."""

import asyncio
import contextlib
import math
from collections.abc import Callable
from dataclasses import replace

from podwright.aio import clock
from podwright.aio.clock import wait_for_event
from podwright.model import actions as do
from podwright.model.hashing import container_hash
from podwright.model.image_names import full_image_name
from podwright.model.observed import Attempt, Observed, State
from podwright.model.state import Stage, Stop, Wait
from podwright.model.times import parse_time
from podwright.model.work import Intent
from podwright.pods.context import Context
from podwright.pods.hooks import PostStartHooks
from podwright.pods.jobs import Job, Jobs
from podwright.pods.probing import Probing
from podwright.pods.reporting import Reporting
from podwright.pods.slot import Slot
from podwright.pods.starting import Starting
from podwright.pods.stopping import Stopping
from podwright.policy import resize
from podwright.policy.container_status import PULL_ERROR_SHOWN_S
from podwright.policy.history import with_forgotten
from podwright.policy.plan import Plan, plan_pod
from podwright.policy.progress import usable_sandbox
from podwright.rpc.calls import RpcError, RpcUnavailableError
from podwright.runtime.exits import ExitWatch
from podwright.runtime.observe import observe, observe_part

_REREAD_S = 1
_RESAVE_S = 5
_DEADLINE_EXCEEDED = Stop("DeadlineExceeded", "Pod was active on the node longer than the specified deadline")


def intent_of(context: Context, slot: Slot) -> Intent:
    settings = context.settings
    return Intent(
        pod=slot.pod,
        stage=slot.stage,
        stop=slot.stop,
        remove=slot.remove,
        overdue=asyncio.get_running_loop().time() >= slot.deadline.at,
        revision=slot.revision,
        hold=slot.hold,
        resize_pending=slot.resize_pending,
        max_back_off_s=settings.max_container_restart_period_s,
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
        self._reporting = Reporting(context, slot)
        self._read = slot.observed  # As the runtime gave it, with nothing remembered added.
        self._measured: set[str] = set()  # IDs of the running attempts whose size has been checked.

    async def run(self) -> None:
        context, slot = self._context, self._slot
        if slot.adopted:
            await self._hooks.recover()
        with contextlib.closing(self._starting):
            async with (
                contextlib.aclosing(Jobs(slot, context.events, self._perform)) as jobs,
                asyncio.TaskGroup() as group,
            ):
                probing = Probing(group, context, slot)
                exits = self._watch_exits(group)
                with contextlib.closing(probing), contextlib.closing(exits):
                    while slot.stage is not Stage.RELEASED:
                        slot.wake.clear()
                        if not await self._look(jobs):
                            await wait_for_event(slot.wake, _REREAD_S)
                            continue
                        if context.settings.runtime_events:
                            exits.follow(self._read)
                        slot.unwatched = not exits.complete
                        probing.follow()
                        await self._step(jobs)

    def _watch_exits(self, group: asyncio.TaskGroup) -> ExitWatch:
        context = self._context
        told = self._ended_early if context.facts.runtime_name == "containerd" else None
        return ExitWatch(group, context.runtime, self._slot.hint, self._is_being_stopped, told)

    def _is_being_stopped(self, id: str) -> bool:
        running = self._slot.work.running
        return any(isinstance(each, do.StopContainer | do.StopSandbox) and each.id == id for each in running)

    def _ended_early(self, attempt: Attempt) -> None:
        self._slot.ended_early[attempt.id] = attempt
        self._slot.wake.set()

    async def _step(self, jobs: Jobs) -> None:
        slot = self._slot
        before = (slot.stage, slot.status, slot.settled)
        plan = self._plan()
        # Nothing of a pod is removed until its outcome is on disk, or a crash could lose it.
        removes = plan.stage >= Stage.STOPPED or plan.removes_early
        if not removes:
            jobs.apply(plan.actions)
        self._reporting.update(intent_of(self._context, slot))
        if removes:
            await self._reporting.save(force=plan.removes_early)
            jobs.apply(plan.actions)
        slot.settled = plan.stage >= Stage.STOPPED and not plan.actions and not slot.work.running
        saw_more = self._reporting.saw_more()
        if saw_more or before != (slot.stage, slot.status, slot.settled):
            self._on_change(slot)
        if slot.stage is not Stage.RELEASED:
            await self._reporting.save()
            await wait_for_event(slot.wake, self._patience_s(plan))

    async def _look(self, jobs: Jobs) -> bool:
        """Read the runtime if it may have changed, until no mutation has ended during a read."""
        context, slot = self._context, self._slot
        while slot.stale or slot.touched:
            whole, touched, mutations = slot.stale, slot.touched, jobs.mutations
            slot.stale, slot.touched = False, []
            pod_dir = context.layout.pod_dir(slot.pod.uid)
            try:
                if whole:
                    read = await observe(context.runtime, slot.pod.uid, pod_dir, self._read)
                else:
                    read = await observe_part(context.runtime, touched, pod_dir, self._read)
            except RpcError as error:
                slot.stale = True
                since = slot.unreadable.since if slot.unreadable else clock.now()
                remedy = "Check the runtime, and read its log."
                slot.unreadable = Wait("read the pod from the runtime", "FailedSync", str(error), since, remedy)
                if not isinstance(error, RpcUnavailableError):  # That is the whole node's trouble, told once.
                    context.events.pod(slot.pod, "Warning", "FailedSync", f"error determining status: {error}")
                return False
            self._read, slot.unreadable = read, None
            if jobs.mutations == mutations:
                break
        if slot.stage is Stage.WAITING:
            self._read = self._vouched_for(self._read)
        slot.observed = with_forgotten(self._read, slot.status) if slot.stage < Stage.STOPPED else self._read
        self._forget_the_removed()
        return True

    def _vouched_for(self, found: Observed) -> Observed:
        """Kubelet versions hash containers differently. One found running the spec's image is not outdated."""
        attempts = []
        for attempt in found.attempts:
            container = self._slot.pod.container(attempt.name)
            if container and attempt.image and full_image_name(attempt.image) == full_image_name(container.image):
                attempt = replace(attempt, spec_hash=container_hash(container.raw))
            attempts.append(attempt)
        return replace(found, attempts=tuple(attempts))

    def _forget_the_removed(self) -> None:
        work, observed = self._slot.work, self._slot.observed
        known = {each.id for each in observed.attempts} | {each.id for each in observed.sandboxes}
        work.done = {action for action in work.done if getattr(action, "id", None) in (None, *known)}
        work.excused &= known
        self._measured &= known
        for id in self._slot.ended_early.keys() - {each.id for each in observed.attempts if each.may_run}:
            del self._slot.ended_early[id]
        if not work.running:  # A job may know of a container that has not been observed yet.
            work.streaks = {id: count for id, count in work.streaks.items() if id in known}
            work.sizes = {id: size for id, size in work.sizes.items() if id in known}
            work.awaiting_hook &= known
            work.condemned = {id: kill for id, kill in work.condemned.items() if id in known}

    def _plan(self) -> Plan:
        context, slot = self._context, self._slot
        if slot.stage is Stage.WAITING:
            if slot.verdict is not None:
                slot.stage = Stage.STOPPING
            elif slot.admitted and not slot.leaving:
                slot.stage = Stage.ACTIVE
                context.objects.hold(slot.pod, slot.object_changed)
        if slot.stage is Stage.ACTIVE:
            self._check_hold()
            self._check_sizes()
            if (due := self._active_until()) is not None and due <= clock.now() and slot.stop is None:
                context.events.pod(slot.pod, "Normal", _DEADLINE_EXCEEDED.reason, _DEADLINE_EXCEEDED.message)
                slot.ask_to_stop(_DEADLINE_EXCEEDED)
        while (plan := plan_pod(intent_of(context, slot), slot.observed, slot.work, clock.now())).stage > slot.stage:
            slot.stage = plan.stage
            if plan.stage is Stage.STOPPING:
                slot.end_within(slot.pod.grace_s)
            elif plan.stage is Stage.STOPPED:
                context.objects.release(slot.pod.uid)
                self._on_stopped(slot)  # Before the terminal phase, on which a scheduler refills the node.
        return plan

    def _check_hold(self) -> None:
        context, slot, pod = self._context, self._slot, self._slot.pod
        hold = None
        if context.facts.network_error and not pod.host_network and not usable_sandbox(pod, slot.observed):
            message = f"network is not ready: {context.facts.network_error}"
            remedy = "Install a network add-on, or put a CNI configuration where the runtime looks for one."
            hold = Wait("wait for the node's network", "NetworkNotReady", message, clock.now(), remedy)
        elif resource := context.resources.awaited(pod):
            message = f"the device plugin for {resource} has not registered yet"
            hold = Wait("wait for a device plugin", "DevicePluginNotReady", message, clock.now(), "Start the plugin.")
        if hold is None or slot.hold is None or hold.message != slot.hold.message:
            slot.hold = hold
            if hold:
                context.events.pod(pod, "Warning", hold.reason, hold.message)

    def _check_sizes(self) -> None:
        """A resize misses a container that was being made just then, and an earlier agent may have left one undone."""
        pod, work = self._slot.pod, self._slot.work
        for attempt in self._slot.observed.attempts:
            container = pod.container(attempt.name)
            if container is None or attempt.state is not State.RUNNING or attempt.id in work.condemned:
                continue
            missized = False
            if attempt.id not in self._measured:
                self._measured.add(attempt.id)
                missized = pod.metadata.get("generation", 0) > 1 and self._context.resources.is_missized(pod, attempt)
                had = work.sized_as if missized and work.sized_as else pod
                work.sizes.setdefault(attempt.id, resize.size_of(had, had.container(attempt.name) or container))
            if work.sized_as is None and (missized or resize.lagging_resources(pod, attempt, work)):
                work.sized_as = pod

    def _active_until(self) -> float | None:
        limit_s, began = self._slot.pod.spec.get("activeDeadlineSeconds"), self._slot.status.get("startTime")
        return parse_time(began) + limit_s if limit_s and began else None

    def _patience_s(self, plan: Plan) -> float | None:
        """How long until the plan or the status changes by the passing of time alone."""
        slot, now = self._slot, clock.now()
        times = [each.at + PULL_ERROR_SHOWN_S for each in slot.work.failures.values() if each.reason == "ErrImagePull"]
        times = [at for at in times if at > now] + ([plan.wake_at] if plan.wake_at else [])
        if slot.stage is Stage.ACTIVE and slot.stop is None and (due := self._active_until()) is not None:
            times.append(due)
        pauses = [at - now for at in times] + ([_RESAVE_S] if self._reporting.save_failed else [])
        if (
            slot.stage <= Stage.STOPPING
            and 0 < (left_s := slot.deadline.at - asyncio.get_running_loop().time()) < math.inf
        ):
            pauses.append(left_s)
        return max(min(pauses), 0) + 0.001 if pauses else None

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
            case do.TearDown():
                await context.volumes.tear_down(uid)
            case do.RemoveCgroup():
                await context.resources.remove(uid)
            case do.RemoveDirectory():
                await context.volumes.remove(uid)
            case action:
                raise AssertionError(f"no effect for {action}")
