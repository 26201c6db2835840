"""Serving the local socket, the health port, the HTTPS API, the read-only port and the Pods API."""

import asyncio
import contextlib
import functools
import itertools
import socket
import ssl
from collections.abc import AsyncIterator, Sequence

from aiohttp import web

from podwright.config.version import is_on
from podwright.model.errors import PodwrightError
from podwright.server import routes
from podwright.server.auth import Auth
from podwright.server.listeners import Listeners, listening
from podwright.server.metered import metered
from podwright.server.served import Call, RefusedError, Route, Served, text_response
from podwright.server.tls import serving_context
from podwright.streams.http_server import Handler, serving_http

__all__ = ["Served", "serve", "serving"]


async def serve(node: Served) -> None:
    """Serve until cancelled. Raises ConfigError at once if a listener cannot be opened."""
    async with serving(node):
        await asyncio.Event().wait()


@contextlib.asynccontextmanager
async def serving(node: Served, listeners: Listeners | None = None) -> AsyncIterator[None]:
    """Serve while the block runs, by default on listeners of its own. The health port answers last."""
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

        listeners = listeners or stack.enter_context(listening(settings, local_only=node.local_only))
        await listen(listeners.local, routes.local(node))
        if not node.local_only and is_on("PodsAPI", settings.feature_gates):
            from podwright.server.pods_api import serving_pods

            await stack.enter_async_context(serving_pods(settings.root_dir, node.pods))
        if listeners.secure:
            tls = await serving_context(settings)
            await listen(listeners.secure, routes.secure(settings), Auth(settings, node.api), tls, "readwrite")
        if listeners.read_only:
            await listen(listeners.read_only, routes.READ_ONLY, server_type="readonly")
        if listeners.health:
            await listen(listeners.health, routes.HEALTH)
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
