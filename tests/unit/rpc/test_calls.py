"""Errors of a real gRPC connection, by type."""

import asyncio
import contextlib

import pytest

from podwright.cri import methods
from podwright.model.errors import UnavailableError
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.client import SocketChannel
from podwright.rpc.server import serving
from podwright.wire import cri_pb2 as pb


async def test_each_failure_has_its_type_and_the_channel_recovers(tmp_path):
    socket, arrived = tmp_path / "s", asyncio.Event()

    async def version(request):
        if request.version == "be cut off":
            arrived.set()
        if request.version in ("hang", "be cut off"):
            await asyncio.Event().wait()
        if request.version == "absent":
            raise RpcError(Code.NOT_FOUND, "no such thing")
        return pb.VersionResponse(runtime_name="x" * 5_000_000)

    with contextlib.closing(SocketChannel(str(socket))) as channel:

        def ask(text, **options):
            return channel.call(methods.VERSION, pb.VersionRequest(version=text), **options)

        with pytest.raises(UnavailableError, match=f"cannot reach {socket}"):
            await ask("")
        async with serving(socket, {methods.VERSION: version}):
            with pytest.raises(RpcError, match="code = NotFound desc = no such thing"):
                await ask("absent")
            with pytest.raises(RpcError) as caught:
                await ask("hang", timeout_s=0.05)
            assert caught.value.code is Code.DEADLINE_EXCEEDED
            assert asyncio.current_task().cancelling() == 0  # Else a later timeout in this task would misfire.
            cut_off = asyncio.create_task(ask("be cut off"))
            await arrived.wait()
        with pytest.raises(UnavailableError):
            await cut_off
        async with serving(socket, {methods.VERSION: version}):
            assert len((await ask("")).runtime_name) == 5_000_000
