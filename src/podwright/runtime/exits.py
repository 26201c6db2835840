"""Noticing at once that a container's or sandbox's process has ended, whatever the runtime."""

import asyncio
import contextlib
import os
from collections.abc import Callable

from podwright.host.cgroups import read_kernel_file
from podwright.model.observed import Attempt, Observed, Sandbox, State
from podwright.rpc.calls import Channel, RpcError
from podwright.runtime.observe import is_listed_alive
from podwright.runtime.task_exit import read_task_exit

# The runtime shows an exit only when it has cleaned up after it, so it is asked until it does.
_FIRST_PAUSE_S, _LAST_PAUSE_S, _PAUSE_GROWTH = 0.01, 2.0, 1.12
# A pause is also several times as long as the last call, so that on a slow node polling leaves CPU for the clean-up.
_PAUSE_PER_CALL_TIME, _MOST_STRETCHED_PAUSE_S = 4, 0.2


class ExitWatch:
    """Holds a pidfd for each running process of one pod. An exit is only a hint to look again.

    `expected(id)` says that a call to stop it is under way, whose return will tell as much. `on_exit` gets an
    attempt whose end is known before the runtime lists it as exited.
    """

    def __init__(
        self,
        group: asyncio.TaskGroup,
        runtime: Channel,
        hint: Callable[[], None],
        expected: Callable[[str], bool],
        on_exit: Callable[[Attempt], None] | None = None,
    ) -> None:
        self._group, self._runtime = group, runtime
        self._hint, self._expected, self._on_exit = hint, expected, on_exit
        self._descriptors: dict[str, int | None] = {}  # None: that process cannot be watched.
        self._pollers: dict[str, asyncio.Task[None]] = {}

    @property
    def complete(self) -> bool:
        return None not in self._descriptors.values()

    def follow(self, observed: Observed) -> None:
        alive: dict[str, Sandbox | Attempt] = {each.id: each for each in observed.sandboxes if _can_exit(each)}
        alive |= {each.id: each for each in observed.attempts if each.state is State.RUNNING}
        for id in self._descriptors.keys() - alive.keys():
            self._forget(id)
        for id in alive.keys() - self._descriptors.keys():
            self._watch(alive[id])

    def close(self) -> None:
        self.follow(Observed())

    def _watch(self, thing: Sandbox | Attempt) -> None:
        self._descriptors[thing.id] = None
        if not thing.pid:
            return
        try:
            descriptor = os.pidfd_open(thing.pid)
        except ProcessLookupError:
            self._ended(thing)
            return
        except OSError:  # An old kernel, or no descriptor left.
            return
        if _belongs(thing.pid, thing.id):
            self._descriptors[thing.id] = descriptor
            asyncio.get_running_loop().add_reader(descriptor, self._ended, thing)
        else:
            os.close(descriptor)
            self._ended(thing)  # Already dying, or a number from another PID namespace.

    def _ended(self, thing: Sandbox | Attempt) -> None:
        if (descriptor := self._descriptors[thing.id]) is not None:
            asyncio.get_running_loop().remove_reader(descriptor)
        self._pollers[thing.id] = self._group.create_task(self._poll_until_listed_as_ended(thing))

    async def _poll_until_listed_as_ended(self, thing: Sandbox | Attempt) -> None:
        if self._expected(thing.id):
            return
        loop, pause_s = asyncio.get_running_loop(), _FIRST_PAUSE_S
        asked_at = loop.time()
        if self._on_exit and isinstance(thing, Attempt) and (ended := await read_task_exit(self._runtime, thing)):
            self._on_exit(ended)
        while pause_s < _LAST_PAUSE_S:
            stretched_s = min((loop.time() - asked_at) * _PAUSE_PER_CALL_TIME, _MOST_STRETCHED_PAUSE_S)
            await asyncio.sleep(max(pause_s, stretched_s))
            pause_s, asked_at = pause_s * _PAUSE_GROWTH, loop.time()
            with contextlib.suppress(RpcError):
                if not await is_listed_alive(self._runtime, thing):
                    break
        self._hint()

    def _forget(self, id: str) -> None:
        if (descriptor := self._descriptors.pop(id)) is not None:
            asyncio.get_running_loop().remove_reader(descriptor)
            os.close(descriptor)
        if poller := self._pollers.pop(id, None):
            poller.cancel()


def _can_exit(sandbox: Sandbox) -> bool:
    return sandbox.ready and sandbox.has_process


def _belongs(pid: int, id: str) -> bool:
    try:
        return id in (read_kernel_file(f"/proc/{pid}/cgroup") or "")
    except OSError:
        return False
