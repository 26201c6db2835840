"""Ending a stopping pod's pause process as soon as its last container's process is dead.

containerd cleans up after the containers first, and only then kills the pause process and cleans up after that. This
sends it the same signal sooner, so that the two run side by side. StopPodSandbox follows, and frees the network.
"""

import asyncio
import contextlib
import signal

from podwright.cri.containerd import KILL_TASK
from podwright.model import actions as do
from podwright.model.state import Stage
from podwright.pods.slot import Slot
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.runtime.observe import is_listed_alive
from podwright.wire import containerd_tasks_pb2 as tasks

_PATIENCE_S = 2
_PAUSE_S = 0.005


class HeadStart:
    def __init__(self, runtime: Channel, slot: Slot) -> None:
        self._runtime, self._slot = runtime, slot
        self._dead: set[str] = set()
        self.given: set[str] = set()  # IDs of sandboxes.

    def died(self, container_id: str, group: asyncio.TaskGroup) -> None:
        """The kernel says so. A pod with a RuntimeClass is left alone: its sandbox may be a virtual machine."""
        slot = self._slot
        alive = {each.id for each in slot.observed.attempts if each.may_run}
        self._dead = (self._dead | {container_id}) & alive
        only_stops = all(isinstance(each, do.StopContainer) for each in slot.work.running)
        due = slot.stage is Stage.STOPPING and only_stops and alive and self._dead == alive
        sandbox = slot.observed.sandbox
        if due and sandbox and sandbox.ready and not slot.pod.spec.get("runtimeClassName"):
            self.given.add(sandbox.id)
            group.create_task(self._kill(sandbox.id))

    async def _kill(self, sandbox_id: str) -> None:
        request = tasks.KillRequest(container_id=sandbox_id, signal=signal.SIGKILL)
        try:
            await self._runtime.call(KILL_TASK, request, timeout_s=_PATIENCE_S)
        except RpcError as error:
            if error.code is not Code.DEADLINE_EXCEEDED:  # Else the signal may have been sent.
                self.given.discard(sandbox_id)

    async def let_finish(self, sandbox_id: str) -> None:
        """A stop that meets containerd in the middle of this clean-up may fail."""
        loop = asyncio.get_running_loop()
        sandbox, asked_at = self._slot.observed.sandbox, loop.time()
        with contextlib.suppress(TimeoutError, RpcError):
            async with asyncio.timeout(_PATIENCE_S):
                while sandbox and sandbox_id in self.given and await is_listed_alive(self._runtime, sandbox):
                    await asyncio.sleep(max(_PAUSE_S, 2 * (loop.time() - asked_at)))
                    asked_at = loop.time()
