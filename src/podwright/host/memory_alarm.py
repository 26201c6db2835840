"""Being told by the kernel that a cgroup is running out of memory, so that no timer has to be quick."""

import asyncio
import contextlib
import os
import select
from collections.abc import Callable

from podwright.aio.threads import in_thread
from podwright.host.cgroups import CgroupTree

_STALL_TRIGGER = b"some 50000 2000000\0"  # 50 ms of waiting for memory within 2 s.
_RESET_BEYOND_BYTES = 16 * 1024**2


class MemoryAlarm:
    """Under v1 it rings when usage crosses a mark. v2 has no marks, so there it rings when tasks stall for memory."""

    def __init__(self, tree: CgroupTree, cgroup: str, ring: Callable[[], None]) -> None:
        self._tree, self._directory, self._ring = tree, tree.directory("memory", cgroup), ring
        self._mark_bytes: int | None = None
        self._open = contextlib.ExitStack()

    async def set(self, mark_bytes: int) -> None:
        """Raises OSError where the kernel has no such notification."""
        if self._mark_bytes is not None and (
            self._tree.version == 2 or abs(mark_bytes - self._mark_bytes) < _RESET_BEYOND_BYTES
        ):
            return
        self.close()
        self._mark_bytes = mark_bytes
        if self._tree.version == 1:
            counter = self._keep(os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC))
            usage = self._keep(os.open(self._directory / "memory.usage_in_bytes", os.O_RDONLY))
            control = self._directory / "cgroup.event_control"
            await in_thread(control.write_text, f"{counter} {usage} {mark_bytes}")  # The kernel takes its time.
            self._listen(counter, lambda: os.eventfd_read(counter))
        else:
            stalls = self._keep(os.open(self._directory / "memory.pressure", os.O_RDWR | os.O_NONBLOCK))
            os.write(stalls, _STALL_TRIGGER)
            # The loop waits only for "readable", and this file signals "urgent". An epoll turns one into the other.
            relay = self._open.enter_context(select.epoll())
            relay.register(stalls, select.EPOLLPRI)
            self._listen(relay.fileno(), lambda: relay.poll(0))

    def close(self) -> None:
        self._open.close()
        self._mark_bytes = None

    def _keep(self, descriptor: int) -> int:
        self._open.callback(os.close, descriptor)
        return descriptor

    def _listen(self, descriptor: int, drain: Callable[[], object]) -> None:
        def rung() -> None:
            with contextlib.suppress(BlockingIOError):
                drain()
            self._ring()

        loop = asyncio.get_running_loop()
        loop.add_reader(descriptor, rung)
        self._open.callback(loop.remove_reader, descriptor)
