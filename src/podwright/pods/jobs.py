"""Running a plan's actions as child tasks of the pod's owner."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace

from podwright.aio import clock
from podwright.model import actions as do
from podwright.model.errors import BlockedError, PodwrightError, UnavailableError, describe
from podwright.model.protocols import Events
from podwright.model.state import Step
from podwright.model.work import Failure, Progress
from podwright.pods.slot import Slot
from podwright.policy import resize
from podwright.policy.explain import job_wait
from podwright.runtime.observe import Touched

log = logging.getLogger(__name__)

FINISH_S = 20  # How long a stopping agent waits for a call that must not be cancelled.
SLOW_S = 10  # A job that takes this long says so in an Event.
_PULL_RETRY_S, _MOUNT_RETRY_S, _OTHER_RETRY_S = (10.0, 300), (0.5, 120), (0.5, 30)  # The first pause, and the longest.
_REASONS: dict[type[do.Action], str] = {
    do.Prepare: "FailedMount",
    do.RunSandbox: "FailedCreatePodSandBox",
    do.Launch: "CreateContainerError",
    do.Resize: "ResizeError",
    do.TearDown: "FailedUnMount",
}
_RUNTIME_AWAY = "Check that the runtime and, in a cluster, the API server are up."


class Job:
    """One action under way."""

    def __init__(self, action: do.Action, slot: Slot) -> None:
        self.action = action
        self.task: asyncio.Task[None] | None = None
        self.slow: asyncio.TimerHandle | None = None
        self.touched: Touched | None = None  # Set last, if it is all that the job has changed.
        self._slot = slot
        self._protected = False
        self._unwanted = False

    def say(self, doing: str, remedy: str = "", *, detail: str = "") -> None:
        """Tell what the job waits for now. A new `detail` alone is the same wait, further on."""
        running = self._slot.work.running
        since = running[self.action].since if detail else clock.now()
        running[self.action] = Progress(since, doing, remedy, detail)

    @contextlib.contextmanager
    def part(self, name: str) -> Iterator[None]:
        """Enter the block in the pod's timeline."""
        timeline, step, error = self._slot.timeline, Step(name, clock.now()), ""
        timeline.append(step)
        try:
            yield
        except BaseException as raised:
            error = "interrupted" if isinstance(raised, asyncio.CancelledError) else str(raised)
            raise
        finally:
            with contextlib.suppress(ValueError):
                timeline[timeline.index(step)] = replace(step, ended_at=clock.now(), error=error)

    @contextlib.contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """Put off an interruption, or the agent's stop, until the block ends.

        A runtime may finish a cancelled call anyway, or leave it half done. containerd fails the container for good.
        """
        self._protected = True
        try:
            yield
        finally:
            self._protected = False
        if self._unwanted:
            raise asyncio.CancelledError

    def interrupt(self) -> None:
        if self.task and not self._unwanted and not self._protected:
            self.task.cancel()
        self._unwanted = True


class Jobs:
    """A failure becomes an entry of `work.failures` and a pause before the next try, never an exception."""

    def __init__(self, slot: Slot, events: Events, perform: Callable[[Job], Awaitable[None]]) -> None:
        self.mutations = 0  # How many have ended.
        self._slot, self._events, self._perform = slot, events, perform
        self._work = slot.work
        self._jobs: dict[do.Action, Job] = {}
        self._resting: dict[do.Action, asyncio.TimerHandle] = {}
        self._repeats: dict[do.Action, int] = {}

    def apply(self, actions: Sequence[do.Action]) -> None:
        wanted = set(actions)
        for action, job in self._jobs.items():
            if action not in wanted:
                job.interrupt()
        for action in self._work.failures.keys() - wanted:
            del self._work.failures[action]
        self._repeats = {action: count for action, count in self._repeats.items() if action in wanted}
        for action in list(self._resting):
            if action not in wanted or self._slot.impatient:
                self._resting.pop(action).cancel()
        self._slot.impatient = False
        for action in actions:
            if action not in self._jobs and action not in self._resting:
                self._start(action)

    async def aclose(self) -> None:
        """End every job. One that is `uninterrupted` gets `FINISH_S`, which a task group would not give it."""
        tasks = [job.task for job in self._jobs.values() if job.task]
        for job in self._jobs.values():
            job.interrupt()
        try:
            if tasks:
                await asyncio.wait(tasks, timeout=FINISH_S)
        finally:
            for action in self._jobs:
                log.warning("pod %s: no longer waiting for the step '%s'", self._slot.pod, action.title)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            for timer in self._resting.values():
                timer.cancel()

    def _start(self, action: do.Action) -> None:
        job = self._jobs[action] = Job(action, self._slot)
        job.say("")
        job.slow = asyncio.get_running_loop().call_later(SLOW_S, self._tell_slow, job)
        job.task = asyncio.create_task(self._run(job))

        def ended(_: object) -> None:  # A callback, since a task cancelled before it begins runs no `finally`.
            if job.slow:
                job.slow.cancel()
            del self._jobs[action], self._work.running[action]
            if action.mutates:
                self.mutations += 1
                if job.touched is None:
                    self._slot.stale = True
                else:
                    self._slot.touched.append(job.touched)
            self._slot.wake.set()

        job.task.add_done_callback(ended)

    async def _run(self, job: Job) -> None:
        action = job.action
        if repeats := self._repeats.get(action):  # It succeeded, and yet the runtime does not show that.
            await asyncio.sleep(min(0.05 * 2 ** min(repeats, 10), 10))
        try:
            with job.part(action.title):
                await self._perform(job)
        except BlockedError as error:
            self._fail(action, error)
        except Exception as error:
            if not isinstance(error, PodwrightError | OSError):
                log.exception("pod %s: the step '%s' crashed", self._slot.pod, action.title)
            remedy = (
                _RUNTIME_AWAY if isinstance(error, UnavailableError) else "Read the agent's and the runtime's logs."
            )
            self._fail(action, BlockedError(_REASONS.get(type(action), "FailedKillPod"), describe(error), remedy))
        else:
            self._work.failures.pop(action, None)
            self._repeats[action] = self._repeats.get(action, 0) + 1
            if action.once:
                self._work.done.add(action)

    def _fail(self, action: do.Action, error: BlockedError) -> None:
        now, before = clock.now(), self._work.failures.get(action)
        count = before.count + 1 if before and before.reason == error.reason else 1
        if error.reason in ("ErrImagePull", "InvalidImageName", "ErrImageNeverPull"):
            first_s, most_s = _PULL_RETRY_S
        else:
            first_s, most_s = _MOUNT_RETRY_S if isinstance(action, do.Prepare) else _OTHER_RETRY_S
        pause_s = min(first_s * 2 ** min(count - 1, 16), most_s)
        since = before.since if before else now
        self._work.failures[action] = Failure(
            error.reason, error.message, error.remedy, since, now, now + pause_s, count
        )
        self._resting[action] = asyncio.get_running_loop().call_later(pause_s, self._rested, action)

        pod = self._slot.pod
        if isinstance(action, do.Launch):
            told = error.reason if (first_s, most_s) == _PULL_RETRY_S else error.message  # The pull told the rest.
            self._events.pod(pod, "Warning", "Failed", f"Error: {told}", pod.container(action.name))
        elif isinstance(action, do.Resize):
            self._events.pod(pod, "Warning", error.reason, resize.event_message("error", pod, error.message))
        else:
            self._events.pod(pod, "Warning", error.reason, error.message)

    def _rested(self, action: do.Action) -> None:
        del self._resting[action]
        self._slot.wake.set()

    def _tell_slow(self, job: Job, told: Progress | None = None, due: float = 0) -> None:
        """Each new wait is told, and progress ever more rarely: a pod may send only so many Events."""
        pod, progress, now = self._slot.pod, self._work.running[job.action], clock.now()
        if told is None or told.doing != progress.doing or (told != progress and now >= due):
            told, due = progress, now + 2 * (now - progress.since)
            message = job_wait(job.action, progress).message
            self._events.pod(pod, "Normal", "StillWaiting", message, pod.container(job.action.container))
        job.slow = asyncio.get_running_loop().call_later(SLOW_S, self._tell_slow, job, told, due)
