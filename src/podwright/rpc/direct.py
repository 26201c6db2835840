"""Calls to a table of handlers in this process, for tests and simulation."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from typing import Any

from podwright.rpc.calls import Code, Handlers, Method, Reply, Request, RpcError, rpc_error


class DirectChannel:
    """Messages are copied both ways, as a socket would copy them."""

    def __init__(self, handlers: Handlers, *, timeout_s: float = 120) -> None:
        self._handlers = handlers
        self._timeout_s = timeout_s

    async def call(self, method: Method[Request, Reply], request: Request, *, timeout_s: float | None = 0) -> Reply:
        try:
            async with asyncio.timeout(self._timeout_s if timeout_s == 0 else timeout_s):
                await asyncio.sleep(0)
                reply = await self._begin(method, request)
        except TimeoutError:
            raise rpc_error(Code.DEADLINE_EXCEEDED, f"{method.name} got no answer in time") from None
        except RpcError as error:
            raise rpc_error(error.code, error.message) from None
        return method.reply.FromString(reply.SerializeToString())

    async def stream(self, method: Method[Request, Reply], request: Request) -> AsyncGenerator[Reply, None]:
        try:
            async with contextlib.aclosing(self._begin(method, request)) as replies:
                async for reply in replies:
                    yield method.reply.FromString(reply.SerializeToString())
        except RpcError as error:
            raise rpc_error(error.code, error.message) from None

    def _begin(self, method: Method[Request, Reply], request: Request) -> Any:
        if method not in self._handlers:
            raise RpcError(Code.UNIMPLEMENTED, f"unknown method {method.name}")
        return self._handlers[method](method.request.FromString(request.SerializeToString()))
