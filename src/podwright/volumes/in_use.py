"""Listing volumes in the Node's volumesInUse, and waiting for the controller manager to attach them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from podwright.aio import clock
from podwright.model.errors import PodwrightError
from podwright.model.node import NodeFacts
from podwright.volumes.base import VolumeError

T = TypeVar("T")

_WAIT_S = 20.0  # After this the set-up fails, so that an Event says what it waits for, and is tried again.
_STEP = "MountVolume.WaitForAttach"


class VolumesInUse:
    """One kind's part of the list. Its unique names begin with its plugin's name, so no two parts overlap."""

    def __init__(self, facts: NodeFacts) -> None:
        self._facts = facts
        self._names: frozenset[str] = frozenset()

    def report(self, unique_names: Iterable[str]) -> None:
        """Replace this part of the list."""
        before, self._names = self._names, frozenset(unique_names)
        if self._names != before:
            self._facts.volumes_in_use = (self._facts.volumes_in_use - before) | self._names
            self._facts.changed()

    def check_reported(self, unique_name: str) -> None:
        if unique_name not in self._facts.volumes_reported:
            raise VolumeError("the API server has not yet accepted the volume in the node's volumesInUse")

    def check_attached(self, unique_name: str) -> None:
        if unique_name not in self._facts.volumes_attached:
            raise VolumeError("Volume not attached according to node status: it is not in the Node's volumesAttached")

    async def wait_until_attached(self, unique_name: str) -> None:
        """For a kind that has no VolumeAttachments. This is what keeps a ReadWriteOnce disk to one node."""

        async def check() -> None:
            self.check_reported(unique_name)
            self.check_attached(unique_name)

        await self.wait(check, "See the pod's Events from the controller manager: another node may have the volume.")

    async def wait(self, check: Callable[[], Awaitable[T]], remedy: str) -> T:
        """The result of `check`, once it raises nothing. A last VolumeError keeps its type."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _WAIT_S
        changed = asyncio.Event()
        self._facts.listeners.append(changed.set)
        try:
            delay_s = 0.1
            while True:
                changed.clear()
                try:
                    return await check()
                except PodwrightError as error:  # Also Forbidden, which a node gets until an attachment exists.
                    if loop.time() >= deadline:
                        failure = type(error) if isinstance(error, VolumeError) else VolumeError
                        raise failure(str(error), remedy, step=_STEP) from error
                await clock.wait_for_event(changed, delay_s)  # A node may not watch attachments.
                delay_s = min(delay_s * 1.5, 1.0)
        finally:
            self._facts.listeners.remove(changed.set)
