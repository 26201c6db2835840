"""A peer that ends one call with RST_STREAM is there, and the call has gRPC's code for the reset."""

import asyncio
import contextlib
import tempfile
import time

import pytest
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.events import StreamEnded

from podwright.cri import methods
from podwright.model.errors import UnavailableError
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.client import MAX_MESSAGE_LENGTH, SocketChannel
from podwright.wire import cri_pb2 as pb


async def failure(answer, timeout_s=30):
    """The error of a call to a server that does `answer(connection, stream_id)`."""

    async def serve(reader, writer):
        connection = H2Connection(H2Configuration(client_side=False))
        connection.initiate_connection()
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(65536):
                for event in connection.receive_data(data):
                    if isinstance(event, StreamEnded):
                        answer(connection, event.stream_id)
                writer.write(connection.data_to_send())

    with tempfile.TemporaryDirectory() as directory:
        async with await asyncio.start_unix_server(serve, f"{directory}/s"):
            with contextlib.closing(SocketChannel(f"{directory}/s")) as channel, pytest.raises(RpcError) as caught:
                await channel.call(methods.VERSION, pb.VersionRequest(), timeout_s=timeout_s)
    assert not asyncio.current_task().cancelling()
    return caught.value


@pytest.mark.parametrize(
    "reset, code",
    [
        (ErrorCodes.NO_ERROR, Code.INTERNAL),
        (ErrorCodes.INTERNAL_ERROR, Code.INTERNAL),
        (ErrorCodes.REFUSED_STREAM, Code.UNAVAILABLE),
        (ErrorCodes.CANCEL, Code.CANCELLED),
        (ErrorCodes.ENHANCE_YOUR_CALM, Code.RESOURCE_EXHAUSTED),
        (ErrorCodes.INADEQUATE_SECURITY, Code.PERMISSION_DENIED),
    ],
    ids=lambda each: each.name,
)
async def test_each_reset_has_its_code(reset, code):
    error = await failure(lambda connection, stream: connection.reset_stream(stream, reset))
    assert error.code is code and isinstance(error, UnavailableError) == (code is Code.UNAVAILABLE)


async def test_a_long_message_keeps_its_beginning_and_its_end():
    message = "pull failed: " + "x" * 50_000 + ": denied"
    headers = {":status": "200", "content-type": "application/grpc", "grpc-status": "2", "grpc-message": message}
    error = await failure(lambda connection, stream: connection.send_headers(stream, headers.items(), True))
    assert error.message.startswith("pull failed") and error.message.endswith("denied")
    assert len(error.message) <= MAX_MESSAGE_LENGTH


@pytest.mark.parametrize("after_s", [0.2, 0.3], ids=["just before ours", "in the same turn of the loop as ours"])
async def test_a_server_that_cancels_at_the_deadline_has_timed_out(after_s):
    def cancel(connection, stream):
        time.sleep(after_s)
        connection.reset_stream(stream, ErrorCodes.CANCEL)

    assert (await failure(cancel, timeout_s=0.25)).code is Code.DEADLINE_EXCEEDED


async def test_a_caller_that_is_cancelled_as_its_call_is_reset_stays_cancelled():
    def reset_and_cancel(connection, stream):
        connection.reset_stream(stream, ErrorCodes.INTERNAL_ERROR)
        asyncio.get_running_loop().call_later(0, caller.cancel)  # Timers run just after the reads of their turn.

    caller = asyncio.create_task(failure(reset_and_cancel))
    await asyncio.wait([caller])
    assert caller.cancelled()
