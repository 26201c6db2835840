"""Whether a runtime serves CRI yet. Its socket does not tell: containerd listens before it has loaded."""

import asyncio

from google.protobuf.empty_pb2 import Empty
from grpclib.client import Channel, UnaryUnaryMethod
from grpclib.exceptions import GRPCError, StreamTerminatedError


def answers(socket_path: str) -> bool:
    return asyncio.run(_ask_version(socket_path))


async def _ask_version(socket_path: str) -> bool:
    async with Channel(path=socket_path) as channel:
        version = UnaryUnaryMethod(channel, "/runtime.v1.RuntimeService/Version", Empty, Empty)
        try:
            await version(Empty(), timeout=10)
        except (OSError, GRPCError, StreamTerminatedError, AttributeError):  # The last: grpclib, on an early hang-up.
            return False
        return True
