"""Calls over a socket."""

import asyncio
import contextlib
import math
import re
import ssl
import time
from collections.abc import AsyncGenerator, Awaitable, Iterator
from typing import TypeVar

import grpclib.client
from google.protobuf.message import DecodeError
from grpclib.const import Cardinality
from grpclib.exceptions import GRPCError, ProtocolError, StreamTerminatedError
from h2.errors import ErrorCodes
from h2.exceptions import H2Error

from podwright.model.errors import ConfigError
from podwright.rpc.calls import Code, Method, Reply, Request, rpc_error
from podwright.rpc.closed_streams import limit_closed_streams

T = TypeVar("T")

MAX_MESSAGE_LENGTH = 4096  # A peer's error goes into a pod's status, once for each container.
_LONGEST_DEADLINE_S = 99_999_999  # gRPC's header has eight digits, and a Go server refuses a call with more.
_DEADLINE_SLACK_S = 0.1  # The peer has the deadline rounded down, and may be the first to act on it.
_RESET = re.compile(r"reset by remote party, error_code: (\d+)")  # grpclib keeps the code nowhere else.
_RESET_CODES: dict[int, Code] = {
    ErrorCodes.REFUSED_STREAM: Code.UNAVAILABLE,
    ErrorCodes.CANCEL: Code.CANCELLED,
    ErrorCodes.ENHANCE_YOUR_CALM: Code.RESOURCE_EXHAUSTED,
    ErrorCodes.INADEQUATE_SECURITY: Code.PERMISSION_DENIED,
}


def socket_path(endpoint: str) -> str:
    """The path in `unix:///path`, or in a bare path."""
    path = endpoint.removeprefix("unix://")
    if not path.startswith("/"):
        raise ConfigError(f"{endpoint!r} is not a socket's address; write it as unix:///path/to/socket")
    return path


class SocketChannel:
    """Connects at the first call, and again after a loss. `endpoint` is a Unix socket or (host, port)."""

    def __init__(
        self, endpoint: str | tuple[str, int], *, timeout_s: float = 120, tls: ssl.SSLContext | None = None
    ) -> None:
        limit_closed_streams()
        self._timeout_s = timeout_s
        if isinstance(endpoint, str):
            self._name = socket_path(endpoint)
            self._channel = grpclib.client.Channel(path=self._name)
        else:
            self._name = f"{endpoint[0]}:{endpoint[1]}"
            self._channel = grpclib.client.Channel(*endpoint, ssl=tls)

    async def call(self, method: Method[Request, Reply], request: Request, *, timeout_s: float | None = 0) -> Reply:
        reply = await _in_own_task(self._call(method, request, self._timeout_s if timeout_s == 0 else timeout_s))
        if reply is None:
            raise rpc_error(Code.INTERNAL, f"{self._name} sent no reply to {method.name}")
        return reply

    async def stream(self, method: Method[Request, Reply], request: Request) -> AsyncGenerator[Reply, None]:
        async with contextlib.aclosing(self._stream(method, request)) as replies:
            while (reply := await _in_own_task(anext(replies, None))) is not None:
                yield reply

    def close(self) -> None:
        self._channel.close()

    async def _call(self, method: Method[Request, Reply], request: Request, timeout_s: float | None) -> Reply | None:
        if timeout_s is not None and timeout_s > _LONGEST_DEADLINE_S:
            timeout_s = None
        with self._typed_errors(method, math.inf if timeout_s is None else time.monotonic() + timeout_s):
            async with self._channel.request(
                method.path,
                Cardinality.UNARY_UNARY,
                method.request,
                method.reply,
                timeout=timeout_s,
                metadata=method.metadata,
            ) as stream:
                await stream.send_message(request, end=True)
                return await stream.recv_message()

    async def _stream(self, method: Method[Request, Reply], request: Request) -> AsyncGenerator[Reply, None]:
        with self._typed_errors(method):
            async with self._channel.request(
                method.path, Cardinality.UNARY_STREAM, method.request, method.reply, metadata=method.metadata
            ) as stream:
                await stream.send_message(request, end=True)
                async for reply in stream:
                    yield reply

    @contextlib.contextmanager
    def _typed_errors(self, method: Method[Request, Reply], deadline: float = math.inf) -> Iterator[None]:
        try:
            yield
        except GRPCError as error:
            raise rpc_error(error.status, _shortened(error.message or "")) from None
        except DecodeError:
            raise rpc_error(Code.INTERNAL, f"{self._name} sent a malformed reply to {method.name}") from None
        except AttributeError as error:
            if error.name != "_transport":  # How grpclib fails if the peer hangs up as soon as it has accepted.
                raise
            raise rpc_error(Code.UNAVAILABLE, f"cannot reach {self._name}: it hung up at once") from None
        except (OSError, StreamTerminatedError, ProtocolError, H2Error) as error:
            reset = _RESET.search(str(error))
            code = _RESET_CODES.get(int(reset[1]), Code.INTERNAL) if reset else None
            late = time.monotonic() > deadline - _DEADLINE_SLACK_S
            if isinstance(error, TimeoutError) or (code is Code.CANCELLED and late):
                raise rpc_error(Code.DEADLINE_EXCEEDED, f"{method.name} got no answer in time") from None
            if code is not None:
                raise rpc_error(code, f"{self._name} broke off {method.name}: {error}") from None
            cause = getattr(error, "strerror", None) or error
            raise rpc_error(Code.UNAVAILABLE, f"cannot reach {self._name}: {cause}") from None


async def _in_own_task(step: Awaitable[T]) -> T:
    """Keep grpclib's cancellations apart from the caller's.

    grpclib ends a call by cancelling its task, once for each of a deadline, a reset and a lost connection, and then
    turns any cancellation into its own error. Only with a task of its own can the caller tell that it was cancelled.
    """
    caller = asyncio.current_task()
    assert caller is not None
    cancellations = caller.cancelling()
    try:
        return await asyncio.ensure_future(step)
    finally:
        if caller.cancelling() > cancellations:
            raise asyncio.CancelledError


def _shortened(message: str) -> str:
    """The middle goes: a Go error names the operation first, and the cause last."""
    half = MAX_MESSAGE_LENGTH // 2 - 3
    return message if len(message) <= MAX_MESSAGE_LENGTH else f"{message[:half]} ... {message[-half:]}"
