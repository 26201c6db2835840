"""The effects that bring a pod down, and remove what it leaves."""

import asyncio
import contextlib
import errno
import glob
import logging
import math
from collections.abc import Iterator

from podwright.aio.threads import in_thread
from podwright.cri import methods
from podwright.host.trees import remove_tree
from podwright.model import actions as do
from podwright.model.errors import describe
from podwright.model.observed import Attempt, State
from podwright.model.pod import Pod
from podwright.model.reasons import Reason
from podwright.pods.context import Context
from podwright.pods.hooks import target_of
from podwright.pods.jobs import Job
from podwright.pods.slot import Slot
from podwright.probes.hooks import run_hook
from podwright.rpc.calls import Code, RpcError
from podwright.runtime import files
from podwright.runtime.aborted_starts import remove_with_task
from podwright.runtime.observe import ChangedContainer, RemovedContainer
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

MIN_GRACE_S = 2  # Between TERM and KILL, even where a hook has used up the grace period.


@contextlib.contextmanager
def _already_gone_is_fine() -> Iterator[None]:
    try:
        yield
    except RpcError as error:
        if error.code is not Code.NOT_FOUND:
            raise


async def remove_attempt(context: Context, pod: Pod, job: Job, attempt: Attempt, *, keep_log: bool = False) -> None:
    """Remove a container and its files.

    The files go first, since nothing names them once the runtime has forgotten the container. But if the removal
    fails, a container that was only created may yet be started, and it then needs its termination log.
    """
    may_yet_start = attempt.state is State.CREATED
    with job.uninterrupted():
        await in_thread(files.remove_container_logs, context.layout, pod, attempt, keep_log=keep_log)
        if not may_yet_start:
            await in_thread(files.remove_message_file, attempt)
        with _already_gone_is_fine():
            await remove_with_task(context.runtime, attempt.id)
        if may_yet_start:
            await in_thread(files.remove_message_file, attempt)


class Stopping:
    def __init__(self, context: Context, slot: Slot) -> None:
        self._context, self._slot = context, slot
        self._due: dict[str, float] = {}  # By container ID: the end of its own grace period, on the loop's clock.

    def _begin(self, action: do.PreStop | do.StopContainer) -> float:
        """Start the container's grace period unless it has begun, and return its end."""
        slot = self._slot
        if action.id not in self._due:
            grace_s = slot.pod.grace_s if action.kill.grace_s is None else action.kill.grace_s
            self._due[action.id] = asyncio.get_running_loop().time() + grace_s
            slot.work.condemned.setdefault(action.id, action.kill)
            self._context.events.pod(
                slot.pod, "Normal", Reason.KILLING, action.kill.why, slot.pod.container(action.name)
            )
        return min(self._due[action.id], slot.inbox.deadline.at)

    async def pre_stop(self, job: Job, action: do.PreStop) -> None:
        context, slot = self._context, self._slot
        container = slot.pod.container(action.name)
        assert container is not None
        due = self._begin(action)
        if due <= asyncio.get_running_loop().time():
            return
        job.say(
            f"the preStop hook of container {action.name} has not returned",
            "It is cut off when the grace period ends. Delete the pod with a shorter one to hurry it.",
        )
        target = target_of(context, slot, container, action.id)
        loop = asyncio.get_running_loop()
        timer = loop.call_at(due, self._stop_waiting_for, action)
        try:
            result = await run_hook(
                context.handlers, context.events, slot.pod, target, container.raw["lifecycle"]["preStop"]
            )
        finally:
            timer.cancel()
        if not result.ok and loop.time() < self._begin(action):  # A late hook dies with its container.
            context.events.pod(slot.pod, "Warning", Reason.FAILED_PRE_STOP_HOOK, "PreStopHook failed", container)

    def _stop_waiting_for(self, action: do.PreStop) -> None:
        """The container gets TERM now. Its hook runs on for as long as the container does."""
        self._slot.work.done.add(action)
        self._slot.inbox.wake.set()

    async def stop_container(self, job: Job, action: do.StopContainer) -> None:
        slot, now = self._slot, asyncio.get_running_loop().time()
        left_s = self._begin(action) - now
        kill_at_once = slot.stop is not None and slot.stop.grace_s == 0
        if not kill_at_once:
            # CRI takes whole seconds. The moment that has passed since the period began does not add one.
            grace_s = max(math.ceil(left_s - 0.05), MIN_GRACE_S)
            job.say(
                f"container {action.name} has not exited after TERM, and gets KILL when its {grace_s} s are over",
                "Make its main process handle TERM, or delete the pod with a shorter grace period.",
            )
            async with slot.inbox.deadline.limit(None, earliest=now + MIN_GRACE_S):
                await self._signal(action.id, grace_s)
                if attempt := slot.observed.attempt(action.id):
                    job.touched = ChangedContainer(attempt.id, attempt.name, attempt.sandbox_id, running=False)
                return
        job.say(
            f"container {action.name} has not exited after KILL",
            "Look for a hung mount or device, and at the runtime's log.",
        )
        await self._signal(action.id, 0)

    async def _signal(self, container_id: str, grace_s: int) -> None:
        request = pb.StopContainerRequest(container_id=container_id, timeout=grace_s)
        timeout_s = self._context.settings.runtime_request_timeout_s + grace_s
        with _already_gone_is_fine():
            await self._context.runtime.call(methods.STOP_CONTAINER, request, timeout_s=timeout_s)

    async def stop_sandbox(self, job: Job, action: do.StopSandbox) -> None:
        job.say("waiting for the runtime to stop the sandbox and free its network", "Check the CNI plugins' logs.")
        with job.uninterrupted(), _already_gone_is_fine():
            await self._context.runtime.call(
                methods.STOP_POD_SANDBOX, pb.StopPodSandboxRequest(pod_sandbox_id=action.id)
            )

    async def remove_container(self, job: Job, action: do.RemoveContainer) -> None:
        self._due.pop(action.id, None)
        if attempt := self._slot.observed.attempt(action.id):
            await remove_attempt(self._context, self._slot.pod, job, attempt, keep_log=action.keep_log)
        job.touched = RemovedContainer(action.id)

    async def remove_sandbox(self, job: Job, action: do.RemoveSandbox) -> None:
        with job.uninterrupted(), _already_gone_is_fine():
            request = pb.RemovePodSandboxRequest(pod_sandbox_id=action.id)
            await self._context.runtime.call(methods.REMOVE_POD_SANDBOX, request)

    async def remove_logs(self) -> None:
        layout, slot = self._context.layout, self._slot

        def remove() -> None:
            by_uid = layout.pod_logs.glob(f"*_*_{glob.escape(slot.pod.uid)}")  # An orphan's name may be unknown.
            for directory in list(by_uid) if slot.orphan else [layout.log_dir(slot.pod)]:
                try:
                    remove_tree(directory)
                except OSError as error:
                    if error.errno != errno.EBUSY:
                        raise
                    log.warning("pod %s: %s", slot.pod, describe(error))  # A mount there is not the node's.

        await in_thread(remove)
