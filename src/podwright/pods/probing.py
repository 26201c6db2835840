"""Keeping one prober at work for each running container of a pod."""

import asyncio
from functools import partial

from podwright.aio.loops import supervise
from podwright.model import actions as do
from podwright.model.api_types.probes import Probe
from podwright.model.observed import Attempt, State
from podwright.model.pod import Container, Kind
from podwright.model.times import LONGEST_GRACE_S
from podwright.model.work import Health
from podwright.pods.context import Context
from podwright.pods.hooks import target_of
from podwright.pods.slot import Slot
from podwright.policy.history import container_statuses
from podwright.policy.progress import launch_of
from podwright.policy.remedies import for_probe
from podwright.policy.restart import restart_policy
from podwright.probes.prober import PROBE_KINDS, Prober, probe_of


class Probing:
    def __init__(self, group: asyncio.TaskGroup, context: Context, slot: Slot) -> None:
        self._group, self._context, self._slot = group, context, slot
        self._tasks: dict[str, asyncio.Task[None] | None] = {}  # By container ID; None if it has no probe.
        self._first_look = True

    def follow(self) -> None:
        """Give each container that has newly come up its `Health`, and drop that of those that are gone."""
        slot, work = self._slot, self._slot.work
        running = {each.id: each for each in slot.observed.attempts if each.state is State.RUNNING}
        for id in self._tasks.keys() - running.keys():
            if task := self._tasks.pop(id):
                task.cancel()
        for id in work.health.keys() - running.keys():
            del work.health[id]
        for id, attempt in running.items():
            container = slot.pod.container(attempt.name)
            starting = id in work.awaiting_hook or launch_of(work, attempt.name)
            if container and not (starting or id in self._tasks or id in work.condemned):
                self._begin(container, attempt)
        self._first_look = False

    def close(self) -> None:
        for task in filter(None, self._tasks.values()):
            task.cancel()

    def _begin(self, container: Container, attempt: Attempt) -> None:
        context, slot = self._context, self._slot
        health = slot.work.health.setdefault(attempt.id, self._first_health(container, attempt))
        kills = (slot.work.condemned.get(each.id) for each in slot.observed.attempts_of(container.name)[1:2])
        if earlier := next((kill.detail for kill in kills if kill and kill.detail.startswith("Liveness")), ""):
            health.liveness_complaint = f"it was restarted, and has not passed since: {earlier}"
        self._tasks[attempt.id] = None
        if any(probe_of(container, kind) for kind in PROBE_KINDS):
            prober = Prober(
                context.handlers,
                context.events,
                slot.pod,
                target_of(context, slot, container, attempt.id),
                attempt.started_at,
                health,
                changed=slot.inbox.wake.set,
                failed=partial(self._condemn, container, attempt),
                ending=lambda: slot.leaving or attempt.id in slot.work.condemned,
            )
            self._tasks[attempt.id] = self._group.create_task(supervise(f"probing pod {slot.pod}", prober.run))

    def _first_health(self, container: Container, attempt: Attempt) -> Health:
        """An adopted container is as healthy as it was last reported, so that a restart of ours flips nothing."""
        startup, readiness = probe_of(container, "Startup"), probe_of(container, "Readiness")
        for entry in container_statuses(self._slot.status):
            if entry.get("containerID", "").endswith(f"//{attempt.id}") and (entry.get("started") or entry["ready"]):
                return Health(started=True, ready=entry["ready"] or not readiness)
        if self._first_look and readiness and not startup and not self._slot.status:
            # Found running, with no status to go by. Its pod is not reported until the probe has answered.
            return Health(started=True, ready=None)
        return Health(started=not startup, ready=not startup and not readiness)

    def _condemn(self, container: Container, attempt: Attempt, kind: str, probe: Probe) -> None:
        grace_s = probe.get("terminationGracePeriodSeconds")
        again = restart_policy(self._slot.pod, container) != "Never"
        if container.kind is Kind.SIDECAR:
            why = f"Init container {container.name} failed {kind.lower()} probe"
        else:
            why = f"Container {container.name} failed {kind.lower()} probe" + (", will be restarted" if again else "")
        health = self._slot.work.health.get(attempt.id, Health())
        detail = health.liveness_complaint if kind == "Liveness" else health.complaint
        kill = do.Kill(why, grace_s and min(grace_s, LONGEST_GRACE_S), again, detail=detail, remedy=for_probe(detail))
        self._slot.work.condemned.setdefault(attempt.id, kill)
        self._slot.inbox.wake.set()
