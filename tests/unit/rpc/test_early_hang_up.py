import asyncio
import socket
import tempfile

import pytest

from podwright.cri import methods
from podwright.rpc.calls import RpcUnavailableError
from podwright.rpc.client import SocketChannel
from podwright.wire import cri_pb2 as pb


async def test_a_peer_that_hangs_up_as_it_accepts_is_unavailable():
    with tempfile.TemporaryDirectory() as directory, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{directory}/s")
        listener.listen()
        listener.settimeout(5)
        loop, channel = asyncio.get_running_loop(), SocketChannel(f"{directory}/s", timeout_s=30)
        # The call connects in the next turn of the loop. This comes after that, and before the first write.
        loop.call_soon(loop.call_soon, lambda: listener.accept()[0].close())
        with pytest.raises(RpcUnavailableError, match="hung up at once"):
            await channel.call(methods.VERSION, pb.VersionRequest())
        channel.close()
