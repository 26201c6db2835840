"""Serving a table of handlers on a Unix socket."""

import asyncio
import contextlib
import logging
import os
import socket
import weakref
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import grpclib.server
from grpclib.const import Cardinality, Handler
from grpclib.exceptions import GRPCError
from grpclib.protocol import H2Protocol

from podwright.model.errors import PodwrightError
from podwright.rpc.calls import Code, Handlers, Method, RpcError
from podwright.rpc.closed_streams import limit_closed_streams

log = logging.getLogger(__name__)


class _Service:
    def __init__(self, handlers: Handlers) -> None:
        self._handlers = handlers

    def __mapping__(self) -> dict[str, Handler]:
        return {method.path: _adapt(method, handle) for method, handle in self._handlers.items()}


class _Server(grpclib.server.Server):
    """grpclib's own `close` leaves connections open, on which a peer would wait for ever."""

    def __init__(self, handlers: Handlers) -> None:
        limit_closed_streams()
        super().__init__([_Service(handlers)])
        self._peers: weakref.WeakSet[H2Protocol] = weakref.WeakSet()

    def _protocol_factory(self) -> H2Protocol:
        peer = super()._protocol_factory()
        self._peers.add(peer)
        return peer

    def close(self) -> None:
        super().close()
        for peer in self._peers:
            if hasattr(peer, "processor"):  # It has one once the connection is made.
                peer.processor.close()


def _adapt(method: Method[Any, Any], handle: Callable[[Any], Any]) -> Handler:
    async def answer(stream: grpclib.server.Stream[Any, Any]) -> None:
        request = await stream.recv_message()
        try:
            if method.streams:
                await stream.send_initial_metadata()
                async with contextlib.aclosing(handle(request)) as replies:
                    async for reply in replies:
                        await stream.send_message(reply)
            else:
                await stream.send_message(await handle(request))
        except RpcError as error:
            raise GRPCError(error.code, error.message) from None
        except (PodwrightError, OSError) as error:
            raise GRPCError(Code.UNKNOWN, str(error)) from None

    cardinality = Cardinality.UNARY_STREAM if method.streams else Cardinality.UNARY_UNARY
    return Handler(answer, cardinality, method.request, method.reply)


@contextlib.asynccontextmanager
async def serving(path: Path, handlers: Handlers, *, mode: int = 0o600) -> AsyncIterator[None]:
    """Serve while the block runs. An old socket file is replaced; at the end, open calls are cancelled."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(os.fspath(path))
    path.chmod(mode)  # Before listen, so nobody connects first.
    async with serving_on(listener, handlers):
        yield


@contextlib.asynccontextmanager
async def serving_on(listener: socket.socket, handlers: Handlers) -> AsyncIterator[None]:
    """As `serving`, on a socket that is already bound."""
    server = _Server(handlers)
    await server.start(sock=listener, backlog=256)
    try:
        yield
    finally:
        server.close()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1):
                await server.wait_closed()
