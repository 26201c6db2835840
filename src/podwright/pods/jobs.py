"""Running a plan's actions as child tasks of the pod's owner."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence

from msgspec.structs import replace

from podwright.aio import clock
from podwright.aio.backoff import Backoff
from podwright.model import actions as do
from podwright.model.errors import BlockedError, PodwrightError, UnavailableError, describe
from podwright.model.protocols import Events
from podwright.model.reasons import Reason
from podwright.model.state import Step
from podwright.model.work import Failure, Progress
from podwright.pods.slot import Slot
from podwright.policy import resize
from podwright.policy.explain import job_wait
from podwright.runtime.observe import Touched

log = logging.getLogger(__name__)

FINISH_S = 20  # How long a stopping agent waits for a call that must not be cancelled.
SLOW_S = 10  # A job that takes this long says so in an Event.
_PULL_BACKOFF, _MOUNT_BACKOFF, _OTHER_BACKOFF = Backoff(10, 300), Backoff(0.5, 120), Backoff(0.5, 30)
_REPEAT_BACKOFF = Backoff(0.1, 10)  # For an action that succeeds, and that the plan names again all the same.
_PULL_REASONS = (Reason.ERR_IMAGE_PULL, Reason.INVALID_IMAGE_NAME, Reason.ERR_IMAGE_NEVER_PULL)
_REASONS: dict[type[do.Action], Reason] = {
    do.Prepare: Reason.FAILED_MOUNT,
    do.RunSandbox: Reason.FAILED_CREATE_POD_SANDBOX,
    do.Launch: Reason.CREATE_CONTAINER_ERROR,
    do.Resize: Reason.RESIZE_ERROR,
    do.TearDown: Reason.FAILED_UNMOUNT,
}
_RUNTIME_AWAY = "Check that the runtime and, in a cluster, the API server are up."


class Job:
    """One action under way."""

    def __init__(self, action: do.Action, slot: Slot) -> None:
        self.action = action
        self.task: asyncio.Task[None] | None = None
        self.slow: asyncio.TimerHandle | None = None
        self.touched: Touched | None = None  # A job that has changed one thing names it, which spares a whole read.
        self._slot = slot
        self._protected = False
        self._unwanted = False

    def say(self, doing: str, remedy: str = "", *, detail: str = "") -> None:
        """Record what the job waits for. With a `detail`, such as a pull's progress, the wait keeps its start time."""
        running = self._slot.work.running
        since = running[self.action].since if detail else clock.now()
        running[self.action] = Progress(since, doing, remedy, detail)

    @contextlib.contextmanager
    def part(self, name: str) -> Iterator[None]:
        """Record the block as a step of the pod's timeline."""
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
        self.mutations = 0  # How many jobs that change the runtime have ended.
        self._slot, self._events, self._perform = slot, events, perform
        self._work = slot.work
        self._jobs: dict[do.Action, Job] = {}
        self._backing_off: dict[do.Action, asyncio.TimerHandle] = {}
        self._repeats: dict[do.Action, int] = {}

    def apply(self, actions: Sequence[do.Action]) -> None:
        """Interrupt the jobs that `actions` does not name, and start those that are neither running nor backing off."""
        wanted = set(actions)
        for action, job in self._jobs.items():
            if action not in wanted:
                job.interrupt()
        for action in self._work.failures.keys() - wanted:
            del self._work.failures[action]
        self._repeats = {action: count for action, count in self._repeats.items() if action in wanted}
        retry_now = self._slot.inbox.take_retry()
        for action in list(self._backing_off):
            if retry_now or action not in wanted:
                self._backing_off.pop(action).cancel()
        for action in actions:
            if action not in self._jobs and action not in self._backing_off:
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
            for timer in self._backing_off.values():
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
                    self._slot.inbox.reread()
                else:
                    self._slot.touched.append(job.touched)
            self._slot.inbox.wake.set()

        job.task.add_done_callback(ended)

    async def _run(self, job: Job) -> None:
        action = job.action
        if repeats := self._repeats.get(action):
            await asyncio.sleep(_REPEAT_BACKOFF.after(repeats))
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
            self._fail(
                action, BlockedError(_REASONS.get(type(action), Reason.FAILED_KILL_POD), describe(error), remedy)
            )
        else:
            self._work.failures.pop(action, None)
            self._repeats[action] = self._repeats.get(action, 0) + 1
            if isinstance(action, do.Prepare):  # Only the newest revision need be remembered.
                self._work.done = {each for each in self._work.done if not isinstance(each, do.Prepare)}
            if action.once:
                self._work.done.add(action)

    def _fail(self, action: do.Action, error: BlockedError) -> None:
        now, before = clock.now(), self._work.failures.get(action)
        count = before.count + 1 if before and before.reason == error.reason else 1
        if error.reason in _PULL_REASONS:
            backoff = _PULL_BACKOFF
        else:
            backoff = _MOUNT_BACKOFF if isinstance(action, do.Prepare) else _OTHER_BACKOFF
        pause_s = backoff.after(count)
        since = before.since if before else now
        self._work.failures[action] = Failure(
            error.reason, error.message, error.remedy, since, now, now + pause_s, count, error.image
        )
        self._backing_off[action] = asyncio.get_running_loop().call_later(pause_s, self._end_back_off, action)

        pod = self._slot.pod
        if isinstance(action, do.Launch):
            # A pull has sent its message in an Event of its own.
            told = error.reason if error.reason in _PULL_REASONS else error.message
            self._events.pod(pod, "Warning", Reason.FAILED, f"Error: {told}", pod.container(action.name))
        elif isinstance(action, do.Resize):
            self._events.pod(pod, "Warning", error.reason, resize.event_message("error", pod, error.message))
        else:
            self._events.pod(pod, "Warning", error.reason, error.message)

    def _end_back_off(self, action: do.Action) -> None:
        del self._backing_off[action]
        self._slot.inbox.wake.set()

    def _tell_slow(self, job: Job, told: Progress | None = None, tell_progress_at: float = 0) -> None:
        """Send an Event for each new wait, and ever more rarely for its progress: a pod may send only so many."""
        pod, progress, now = self._slot.pod, self._work.running[job.action], clock.now()
        new_wait = told is None or told.doing != progress.doing
        if new_wait or (told != progress and now >= tell_progress_at):
            told, tell_progress_at = progress, now + 2 * (now - progress.since)
            message = job_wait(job.action, progress).message
            self._events.pod(pod, "Normal", Reason.STILL_WAITING, message, pod.container(job.action.container))
        job.slow = asyncio.get_running_loop().call_later(SLOW_S, self._tell_slow, job, told, tell_progress_at)
