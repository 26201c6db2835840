"""The node's listeners: the local socket, the health port, the HTTPS API and the read-only port."""

import asyncio
import contextlib
import errno
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from podwright.model.errors import ConfigError, PodwrightError
from podwright.server import routes
from podwright.server.auth import Gate
from podwright.server.served import Call, RefusedError, Route, Served, text_response
from podwright.server.tls import serving_context

__all__ = ["Served", "serve", "serving"]

log = logging.getLogger(__name__)

_IDLE_CONNECTION_S = 90.0


async def serve(node: Served) -> None:
    """Serve until cancelled. Raises ConfigError at once if a listener cannot be opened."""
    async with serving(node):
        await asyncio.Event().wait()


@contextlib.asynccontextmanager
async def serving(node: Served) -> AsyncIterator[None]:
    """Every listener is open while the block runs. The health port opens last."""
    settings = node.settings
    async with contextlib.AsyncExitStack() as stack:

        async def listen(
            listener: socket.socket,
            table: Sequence[Route],
            gate: Gate | None = None,
            tls: ssl.SSLContext | None = None,
        ) -> None:
            await stack.enter_async_context(_answering(node, listener, table, gate, tls))

        await listen(stack.enter_context(_local_socket(settings.local_socket)), routes.local(node))
        if not node.local_only:
            if settings.enable_server and settings.port:
                tls = await serving_context(settings)
                listener = _port(settings.address, settings.port, "port")
                await listen(listener, routes.secure(settings), Gate(settings, node.api), tls)
            if settings.read_only_port:
                await listen(_port(settings.address, settings.read_only_port, "readOnlyPort"), routes.READ_ONLY)
            if settings.healthz_port:
                listener = _port(settings.healthz_bind_address, settings.healthz_port, "healthzPort")
                await listen(listener, routes.HEALTH)
        yield


@contextlib.asynccontextmanager
async def _answering(
    node: Served, listener: socket.socket, table: Sequence[Route], gate: Gate | None, tls: ssl.SSLContext | None
) -> AsyncIterator[None]:
    busy: set[asyncio.Task[object]] = set()

    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task is not None
        busy.add(task)
        try:
            if gate:  # Before routing: no route can be left out, and a stranger learns of none.
                await gate.admit(request)
            return await _dispatch(node, table, request)
        except PodwrightError as error:
            return text_response(f"{error}\n", error.status if isinstance(error, RefusedError) else 500)
        finally:
            busy.discard(task)

    server = web.Server(
        answer,
        handler_cancellation=True,
        access_log=None,
        logger=_ProtocolLog(log),
        keepalive_timeout=_IDLE_CONNECTION_S,
        auto_decompress=False,
    )
    accepting = await asyncio.get_running_loop().create_server(server, sock=listener, ssl=tls, backlog=256)
    try:
        yield
    finally:
        accepting.close()
        for connection in server.connections:
            if connection.transport:
                connection.transport.abort()
        for task in busy:
            task.cancel()
        await asyncio.gather(*busy, return_exceptions=True)


class _ProtocolLog(logging.LoggerAdapter[logging.Logger]):
    """aiohttp's reports. That of a malformed request quotes it, token and all, so it is left out."""

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        if not isinstance(kwargs.get("exc_info"), HttpProcessingError | ConnectionError):
            super().log(level, msg, *args, **kwargs)


async def _dispatch(node: Served, table: Sequence[Route], request: web.BaseRequest) -> web.StreamResponse:
    for route in table:
        if (params := route.match(request.path)) is not None:
            if request.method not in route.methods:
                raise RefusedError(405, f"405: Method Not Allowed; use {' or '.join(route.methods)}")
            return await route.handle(Call(node, request, params))
    raise RefusedError(404, "404 page not found")


def _port(address: str, port: int, setting: str) -> socket.socket:
    """As in Go, the unspecified address of either family means both."""
    try:
        if address in ("", "0.0.0.0", "::") and socket.has_dualstack_ipv6():
            return socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True)
        return socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        in_use = error.errno == errno.EADDRINUSE
        remedy = "Stop the kubelet or other program that has it" if in_use else "Check the address"
        raise ConfigError(
            f"cannot listen on {address} port {port}: {os.strerror(error.errno or 0)}. {remedy}, or change `{setting}`."
        ) from error


@contextlib.contextmanager
def _local_socket(path: Path) -> Iterator[socket.socket]:
    """For our own user alone. A dead agent's socket is replaced; a live one's, or another file, is not."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_socket():
                with socket.socket(socket.AF_UNIX) as caller:
                    caller.setblocking(False)
                    if caller.connect_ex(os.fspath(path)) != errno.ECONNREFUSED:
                        raise ConfigError(
                            f"another podwright is listening on {path}. Stop it, or give this one another socket."
                        )
                path.unlink()
            listener.bind(os.fspath(path))
            path.chmod(0o600)  # Before listen, so nobody connects first.
        except OSError as error:
            raise ConfigError(
                f"cannot make the local socket {path}: {error.strerror or error}. Choose another path."
            ) from error
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)
