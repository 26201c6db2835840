"""Listing one pod. After a start or an outage every pod's owner asks at once, and one list serves them all."""

import asyncio

import msgspec

from podwright.aio.sharing import Shared
from podwright.rpc.calls import Channel
from podwright.runtime.observe import Listed, list_pods

MANY = 8  # A list of a full node costs about as much as so many lists of one pod.


class _Callers(msgspec.Struct, eq=False):
    """Those who asked in one turn of the event loop."""

    count: int = 0


class PodLister:
    def __init__(self, runtime: Channel) -> None:
        self._runtime = runtime
        self._callers = _Callers()
        self._whole: Shared[dict[str, Listed]] = Shared()

    async def of(self, uid: str) -> Listed:
        """The answer comes from a list that began after this call did."""
        callers = self._callers
        callers.count += 1
        try:
            await asyncio.sleep(0)
        finally:
            if self._callers is callers:
                self._callers = _Callers()
        if callers.count < MANY:
            pods = await list_pods(self._runtime, uid)
        else:
            pods = await self._whole.get(callers, lambda: list_pods(self._runtime))
        return pods.get(uid, Listed())
