"""How far a pull has come. CRI does not say, but containerd does, on the same socket."""

import asyncio
from collections.abc import Callable

from podwright.aio import clock
from podwright.cri.containerd import LIST_DOWNLOADS
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.wire import containerd_pb2 as pb

_EVERY_S = 2
_STALLED_S = 6


class Downloads:
    def __init__(self, service: Channel) -> None:
        self._service = service
        self._offered = True

    async def follow(self, tell: Callable[[str], None]) -> None:
        """Tell the progress of the downloads that move from now on, until cancelled. They name no image."""
        began = moved_at = clock.now()
        layers: dict[str, tuple[int, int]] = {}  # Bytes that have come, and bytes in all.
        while self._offered:
            await asyncio.sleep(_EVERY_S)
            try:
                reply = await self._service.call(LIST_DOWNLOADS, pb.ListStatusesRequest(), timeout_s=10)
            except RpcError as error:
                self._offered = error.code is not Code.UNIMPLEMENTED
                continue
            before, layers = layers, {ref: (total, total) for ref, (_, total) in layers.items()}
            # An interrupted pull leaves its downloads listed.
            layers |= {
                each.ref: (each.offset, each.total) for each in reply.statuses if each.updated_at.seconds >= began - 1
            }
            if layers != before:
                moved_at = clock.now()
            if layers:
                tell(_words(*map(sum, zip(*layers.values(), strict=True)), still_s=clock.now() - moved_at))


def _words(come_bytes: int, total_bytes: int, *, still_s: float) -> str:
    amounts = f"{come_bytes / 2**20:.1f} of {total_bytes / 2**20:.1f} MiB downloaded"
    stalled = come_bytes < total_bytes and still_s >= _STALLED_S
    return f"{amounts}, and no more for {still_s:.0f} s" if stalled else amounts
