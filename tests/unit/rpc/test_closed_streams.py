"""What a long-lived gRPC connection keeps of its calls."""

import contextlib
import gc
import sys

from podwright.cri import methods
from podwright.rpc.client import SocketChannel
from podwright.rpc.closed_streams import MOST_CLOSED_STREAMS
from podwright.rpc.server import serving
from podwright.wire import cri_pb2 as pb


async def test_neither_end_of_a_connection_grows_with_its_calls(tmp_path):
    async def version(_):
        return pb.VersionResponse()

    async def blocks_after(calls):
        for _ in range(calls):
            await channel.call(methods.VERSION, pb.VersionRequest())
        gc.collect()
        return sys.getallocatedblocks()

    async with serving(tmp_path / "s", {methods.VERSION: version}):
        with contextlib.closing(SocketChannel(str(tmp_path / "s"))) as channel:
            warm = await blocks_after(MOST_CLOSED_STREAMS + 200)
            assert await blocks_after(500) - warm < 500
