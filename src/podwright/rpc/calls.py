"""What a gRPC call is, whatever carries it."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import msgspec
from google.protobuf.message import Message
from grpclib.const import Status as Code

from podwright.model.errors import PodwrightError, UnavailableError

__all__ = ["Channel", "Code", "Handlers", "Method", "RpcError", "RpcUnavailableError", "rpc_error"]

Request = TypeVar("Request", bound=Message)
Reply = TypeVar("Reply", bound=Message)

_CONTAINERD_IS_STARTING = "server is not initialized yet"  # It gives this the code UNKNOWN.


class Method(msgspec.Struct, Generic[Request, Reply], frozen=True):
    service: str  # With its package, such as runtime.v1.RuntimeService.
    name: str
    request: type[Request]
    reply: type[Reply]
    streams: bool = False  # Whether there are many replies.
    metadata: tuple[tuple[str, str], ...] = ()  # Headers of every call.

    @property
    def path(self) -> str:
        return f"/{self.service}/{self.name}"


# A server is a table. A handler is `async def (request) -> reply`, or an async generator where the method streams.
Handlers: TypeAlias = Mapping[Method[Any, Any], Callable[[Any], Awaitable[Any] | AsyncGenerator[Any, None]]]


class RpcError(PodwrightError):
    """Raised by a call, and by a handler to choose its code. After DEADLINE_EXCEEDED the outcome is unknown."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(f"rpc error: code = {code.name.title().replace('_', '')} desc = {message}")
        self.code = code
        self.message = message


class RpcUnavailableError(RpcError, UnavailableError):
    """The peer is not there, or went away in mid-call."""


def rpc_error(code: Code, message: str) -> RpcError:
    if message == _CONTAINERD_IS_STARTING:
        code = Code.UNAVAILABLE
    return (RpcUnavailableError if code is Code.UNAVAILABLE else RpcError)(code, message)


class Channel(Protocol):
    async def call(self, method: Method[Request, Reply], request: Request, *, timeout_s: float | None = ...) -> Reply:
        """Leave `timeout_s` out for the channel's own deadline; None means no deadline."""

    def stream(self, method: Method[Request, Reply], request: Request) -> AsyncGenerator[Reply, None]:
        """The replies, until the peer ends them. Use `contextlib.aclosing` to leave early."""
