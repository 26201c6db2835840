"""The loop of one machine: look at the pods, plan, store the plan, and carry it out.

It is the only writer of the state. A pod is stored before it starts, so that a restart makes no second one, and it
leaves the Services before it is stopped.
"""

import asyncio
from collections.abc import Callable
from pathlib import Path

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.app.agent import Agent
from podwright.host.commands import CommandError
from podwright.host.store import Format
from podwright.machine.ended_logs import EndedLogs
from podwright.machine.network import RENEW_S, ServiceNetwork
from podwright.machine.objects import MachineObjects
from podwright.machine.pulls import Pulls
from podwright.model.errors import PodwrightError, describe
from podwright.model.pod import FILE, Pod
from podwright.model.reasons import Reason
from podwright.model.state import PodState, Stage
from podwright.model.times import parse_time
from podwright.policy.history import container_statuses
from podwright.workloads.draft import Report
from podwright.workloads.plan import as_pod, plan, wanted_members
from podwright.workloads.state import Seen, State

FORMAT = Format(State)
_RETRY_S = 5


class Controller:
    def __init__(
        self,
        agent: Agent,
        objects: MachineObjects,
        network: ServiceNetwork | None,
        group: asyncio.TaskGroup,
        state: State,
        state_file: Path | None,
    ) -> None:
        """Without a `state_file` nothing is stored."""
        self.state = state
        self.reports: dict[str, Report] = {}
        self.troubles: list[str] = []  # Those of the machine as a whole.
        self.listeners: list[Callable[[], None]] = []  # Called after each step.
        self.network = network
        self.ended_logs = EndedLogs(agent.layout.pod_logs.with_name("ended"))
        self._agent, self._objects, self._state_file = agent, objects, state_file
        self._stored: State | None = state
        self._reported: State | None = None  # What `reports` are about.
        self._published: dict[str, Pod] | None = None
        self._wake, self._stepped, self._turn = asyncio.Event(), asyncio.Event(), asyncio.Lock()
        self._pulls = Pulls(agent.images, group, self._wake.set)
        agent.pods.subscribe(lambda _: self._wake.set())

    @property
    def is_current(self) -> bool:
        """Whether the reports are about the present state, and its pods have been handed to the node."""
        return self._reported is self.state

    async def run(self) -> None:
        await self._publish()  # The pods that were here have no status until the node knows that they are wanted.
        while True:
            self._wake.clear()
            async with self._turn:
                wake_at = await self._step()
            self._stepped.set()
            self._stepped = asyncio.Event()
            for listener in self.listeners:
                listener()
            # At most RENEW_S, which also bounds the harm when the wall clock is set.
            pause_s = min(wake_at - clock.now(), _RETRY_S if self.troubles else RENEW_S)
            await clock.wait_for_event(self._wake, max(pause_s, 0.01))

    async def change(self, change: Callable[[State], State]) -> None:
        """Returns once the new state is stored. Raises PodwrightError, and then nothing has changed."""
        async with self._turn:
            self._wake.set()
            before = self.state
            await self._store(change(before))
            if before.objects != self.state.objects:
                self.retry()

    def retry(self) -> None:
        """What has failed for want of an image or an object is tried again now."""
        self._objects.follow(self.state)
        self._pulls.retry()
        self._reported = None
        self._wake.set()
        pods = self._agent.pods
        for state in pods.states():
            if state.status.get("phase") == "Pending":
                pods.retry(state.pod.uid)

    async def current_reports(self) -> dict[str, Report]:
        while not (self.is_current or self.troubles):
            await self._stepped.wait()
        return self.reports

    def seen(self) -> dict[str, Seen]:
        return {state.pod.uid: _seen(state) for state in self._agent.pods.states()}

    async def _step(self) -> float:
        troubles = []
        planned = plan(self.state, self.seen(), self._pulls.results, self._agent.facts, clock.now())
        self._pulls.follow(planned.pulls)
        is_final = planned.state == self.state
        try:
            await self._store(self.state if is_final else planned.state)
        except PodwrightError as error:
            troubles.append(f"no pod is started or replaced: {error}")
        else:
            if not is_final:
                self._wake.set()
        try:
            if self.network:
                await self.network.follow(self.state, self.seen())
        except (CommandError, OSError) as error:
            troubles.append(f"cannot write the rules for Services and DNS: {describe(error)}")
        await self._publish()
        self.reports, self.troubles, self._reported = planned.reports, troubles, self.state if is_final else None
        return planned.wake_at

    async def _store(self, state: State) -> None:
        if self._state_file and state is not self._stored:
            self._stored = None  # If the write is cut short or cancelled, the next step repeats it.
            try:
                await in_thread(FORMAT.write, self._state_file, state)
            except OSError as error:
                raise PodwrightError(f"cannot write {describe(error)}") from None
        self.state = self._stored = state

    async def _publish(self) -> None:
        before, table = self._published or {}, self._agent.pods
        wanted = {each.uid: before.get(each.uid) or as_pod(each.pod) for each in wanted_members(self.state)}
        self._objects.follow(self.state)
        for state in filter(None, map(table.get, before.keys() - wanted.keys())):
            if state.status.get("phase") != "Succeeded":  # Or a CronJob would soon push out all others.
                try:
                    await in_thread(self.ended_logs.keep, state)
                except OSError as error:
                    self._agent.events.pod(
                        state.pod, "Warning", Reason.FAILED, f"cannot keep its log: {describe(error)}"
                    )
        if wanted != self._published:
            self._published = wanted
            table.publish(FILE, list(wanted.values()))


def _seen(state: PodState) -> Seen:
    """After a reboot the status is at first the one from before it, which the sandbox's state gives away."""
    status, sandbox = state.status, state.observed.sandbox
    is_up = bool(sandbox and sandbox.ready) and state.stage <= Stage.ACTIVE
    ready = [each for each in status.get("conditions") or () if (each["type"], each["status"]) == ("Ready", "True")]
    return Seen(
        phase=status.get("phase", "Pending"),
        ready_since=parse_time(ready[0]["lastTransitionTime"]) if ready and is_up else None,
        ip=status.get("podIP", "") if is_up else "",
        restarts=sum(entry.get("restartCount", 0) for entry in container_statuses(status)),
        message=status.get("message", ""),
    )
