"""Running a container's postStart hook to its end, whatever becomes of the agent.

The runtime knows nothing of hooks. So a file names the container from before its start until its hook has
succeeded. A container that no file names, such as one that another kubelet started, has no hook to finish.
"""

import logging
from pathlib import Path

import msgspec
from msgspec.structs import replace

from podwright.aio.threads import in_thread
from podwright.host.store import Format
from podwright.model import actions as do
from podwright.model.objects import dig
from podwright.model.pod import Container
from podwright.model.reasons import Reason
from podwright.pods.context import Context
from podwright.pods.jobs import Job
from podwright.pods.slot import Slot
from podwright.policy.history import container_statuses
from podwright.policy.status import pod_ips
from podwright.probes.handlers import Target
from podwright.probes.hooks import run_hook

log = logging.getLogger(__name__)

_FAILED = do.Kill(Reason.FAILED_POST_START_HOOK, remedy="Correct its postStart hook.")


class _Unfinished(msgspec.Struct):
    container_id: str = msgspec.field(name="containerID")
    failed: bool = False  # The hook is not to run again, and the container is to be stopped.


FORMAT = Format(_Unfinished, directory_mode=None)  # Never forced to disk: a power cut ends the container too.


def target_of(context: Context, slot: Slot, container: Container, container_id: str) -> Target:
    ips = pod_ips(slot.pod, slot.observed, context.facts.ips)
    return Target(container, container_id, ips[0] if ips else slot.status.get("podIP", ""))


class PostStartHooks:
    """Keeps `work.awaiting_hook` and the files alike."""

    def __init__(self, context: Context, slot: Slot) -> None:
        self._context, self._slot = context, slot

    async def recover(self) -> None:
        """Take over the hooks that an earlier agent did not finish."""
        slot = self._slot
        # Another kubelet may have had the node since, and a container that it has reported running stays so.
        reported_running = {
            entry.get("containerID", "").rpartition("://")[2]
            for entry in container_statuses(slot.status)
            if dig(entry, "state", "running") is not None
        }
        for container in slot.pod.all_containers:
            if container.lifecycle.get("postStart"):
                found = await in_thread(FORMAT.read_or_warn, self._path(container), "the hook counts as finished")
                if found and found.container_id not in reported_running:
                    slot.work.awaiting_hook.add(found.container_id)
                    if found.failed:
                        slot.work.condemned[found.container_id] = _FAILED

    async def expect(self, container: Container, container_id: str) -> None:
        """Call this before the container is started."""
        await in_thread(FORMAT.write, self._path(container), _Unfinished(container_id), sync=False)
        self._slot.work.awaiting_hook.add(container_id)

    async def run(self, job: Job, container: Container, container_id: str) -> None:
        context, slot, path = self._context, self._slot, self._path(container)
        job.say(f"the postStart hook of container {container.name} has not returned", "Make the hook return.")
        with job.part(f"run postStart hook of {container.name}"):
            target = target_of(context, slot, container, container_id)
            result = await run_hook(
                context.handlers, context.events, slot.pod, target, container.lifecycle["postStart"]
            )
        with job.uninterrupted():
            try:
                if result.ok:
                    await in_thread(path.unlink, missing_ok=True)
                else:
                    await in_thread(FORMAT.write, path, _Unfinished(container_id, failed=True), sync=False)
            except OSError as error:
                log.warning("pod %s: cannot record the end of a postStart hook: %s", slot.pod, error)
            if result.ok:
                slot.work.awaiting_hook.discard(container_id)
            else:
                # The hook's output may hold secrets, so it stays out of the Event.
                context.events.pod(
                    slot.pod, "Warning", Reason.FAILED_POST_START_HOOK, "PostStartHook failed", container
                )
                remedy = f"Correct its postStart hook, which ended with: {result.output.strip()[-500:]}"
                slot.work.condemned[container_id] = replace(_FAILED, remedy=remedy)

    def _path(self, container: Container) -> Path:
        return self._context.layout.pod_dir(self._slot.pod.uid) / f"podwright-post-start-{container.name}.json"
