"""The node's listeners: the local socket, the health port, the HTTPS API, the read-only port and the Pods API."""

import asyncio
import contextlib
import errno
import functools
import itertools
import os
import socket
import ssl
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

from aiohttp import web

from podwright.config.version import is_on
from podwright.model.errors import ConfigError, PodwrightError
from podwright.server import routes
from podwright.server.auth import Auth
from podwright.server.metered import metered
from podwright.server.served import Call, RefusedError, Route, Served, text_response
from podwright.server.tls import serving_context
from podwright.streams.http_server import Handler, open_port, serving_http

__all__ = ["Served", "serve", "serving"]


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
            auth: Auth | None = None,
            tls: ssl.SSLContext | None = None,
            server_type: str = "",
        ) -> None:
            app = _application(node, table, auth)
            if server_type:  # As with the Go kubelet, only these two count in the metrics.
                app.middlewares.insert(0, web.middleware(functools.partial(metered, server_type)))
            await stack.enter_async_context(serving_http(app, listener, tls))

        await listen(stack.enter_context(_local_socket(settings.local_socket)), routes.local(node))
        if not node.local_only:
            if is_on("PodsAPI", settings.feature_gates):
                from podwright.server.pods_api import serving_pods

                await stack.enter_async_context(serving_pods(settings.root_dir, node.pods))
            if settings.enable_server and settings.port:
                tls = await serving_context(settings)
                listener = _port(settings.address, settings.port, "port")
                await listen(listener, routes.secure(settings), Auth(settings, node.api), tls, "readwrite")
            if settings.read_only_port:
                listener = _port(settings.address, settings.read_only_port, "readOnlyPort")
                await listen(listener, routes.READ_ONLY, server_type="readonly")
            if settings.healthz_port:
                listener = _port(settings.healthz_bind_address, settings.healthz_port, "healthzPort")
                await listen(listener, routes.HEALTH)
        yield


def _application(node: Served, table: Sequence[Route], auth: Auth | None) -> web.Application:
    @web.middleware
    async def answer(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if auth:  # For unknown paths too, so that a stranger learns of no route.
                await auth.admit(request)
            return await handler(request)
        except PodwrightError as error:
            return text_response(f"{error}\n", error.status if isinstance(error, RefusedError) else 500)
        except web.HTTPNotFound:
            return text_response("404 page not found\n", 404)
        except web.HTTPMethodNotAllowed as error:
            return text_response(f"405: Method Not Allowed; use {' or '.join(sorted(error.allowed_methods))}\n", 405)

    async def call(route: Route, request: web.Request) -> web.StreamResponse:
        return await route.handle(Call(node, request, request.match_info))

    app = web.Application(middlewares=[answer])
    for route in table:
        for method, ending in itertools.product(route.methods, ("", "/")):
            app.router.add_route(method, route.path.removesuffix("/") + ending, functools.partial(call, route))
    return app


def _port(address: str, port: int, setting: str) -> socket.socket:
    try:
        return open_port(address, port)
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
