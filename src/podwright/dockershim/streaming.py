"""The streaming calls. Each answers with a URL that works once, for a minute, and that nobody can guess."""

import asyncio
import functools
import os
import secrets
import socket
from collections.abc import Awaitable, Callable

from aiohttp import web

from podwright.aio.threads import in_thread
from podwright.dockershim.execs import Execs
from podwright.dockershim.inventory import Inventory
from podwright.dockershim.netns import Namespaces
from podwright.dockershim.sandboxes import Sandboxes
from podwright.dockershim.security import invalid
from podwright.model.errors import PodwrightError
from podwright.rpc.calls import Code, RpcError
from podwright.streams.exec_server import serve_command
from podwright.streams.forward_server import serve_forwarding
from podwright.wire import cri_pb2 as pb

_URL_LIFE_S = 60
_MAX_UNUSED = 1000
_CONNECT_S = 30

_Serve = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class Streaming:
    def __init__(self, inventory: Inventory, sandboxes: Sandboxes, execs: Execs, namespaces: Namespaces) -> None:
        self._inventory = inventory
        self._sandboxes = sandboxes
        self._execs = execs
        self._namespaces = namespaces
        self._unused: dict[str, tuple[float, _Serve]] = {}
        self.base_url = ""

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        self._expire()
        if request.path not in self._unused:
            raise web.HTTPNotFound(text="this URL has been used, has expired, or never existed")
        return await self._unused.pop(request.path)[1](request)

    async def exec(self, request: pb.ExecRequest) -> pb.ExecResponse:
        streams = _streams_of(request)
        container = await self._inventory.container(request.container_id, running=True)
        command = functools.partial(self._execs.run, container.id, request.cmd, stdin=request.stdin, tty=request.tty)
        return pb.ExecResponse(url=self._offer("exec", lambda http: serve_command(http, streams, command)))

    async def attach(self, request: pb.AttachRequest) -> pb.AttachResponse:
        streams = _streams_of(request)
        container = await self._inventory.container(request.container_id, running=True)
        command = functools.partial(self._execs.attach, container.id, stdin=request.stdin, resize=request.tty)
        return pb.AttachResponse(url=self._offer("attach", lambda http: serve_command(http, streams, command)))

    async def port_forward(self, request: pb.PortForwardRequest) -> pb.PortForwardResponse:
        if not all(0 < port < 65536 for port in request.port):
            raise invalid("a port is a number from 1 to 65535")
        sandbox = await self._sandboxes.require(request.pod_sandbox_id, ready=True)
        connect = functools.partial(self._connect, sandbox.id)
        url = self._offer("portforward", lambda http: serve_forwarding(http, list(request.port), connect))
        return pb.PortForwardResponse(url=url)

    async def _connect(self, sandbox_id: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Connect to the pod's loopback. The PID is asked for each time, because a session may outlast the pod."""
        sandbox, failures = await self._sandboxes.require(sandbox_id, ready=True), []
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            try:
                with await in_thread(self._namespaces.socket_in, sandbox.pid, family) as connection:
                    connection.setblocking(False)
                    async with asyncio.timeout(_CONNECT_S):
                        await asyncio.get_running_loop().sock_connect(connection, (address, port))
                    return await asyncio.open_connection(sock=connection.dup())
            except OSError as error:
                failures.append(f"{address}: {os.strerror(error.errno) if error.errno else 'timed out'}")
        raise PodwrightError(f"failed to connect to localhost:{port} inside the pod ({'; '.join(failures)})")

    def _offer(self, kind: str, serve: _Serve) -> str:
        self._expire()
        if len(self._unused) >= _MAX_UNUSED:
            raise RpcError(Code.RESOURCE_EXHAUSTED, f"{_MAX_UNUSED} streaming URLs are waiting to be used")
        path = f"/{kind}/{secrets.token_urlsafe(24)}"
        self._unused[path] = asyncio.get_running_loop().time() + _URL_LIFE_S, serve
        return self.base_url + path

    def _expire(self) -> None:
        now = asyncio.get_running_loop().time()
        self._unused = {path: offer for path, offer in self._unused.items() if offer[0] > now}


def _streams_of(request: pb.ExecRequest | pb.AttachRequest) -> list[str]:
    streams = [name for name in ("stdin", "stdout", "stderr") if getattr(request, name)]
    if not streams:
        raise invalid("one of stdin, stdout and stderr must be set")
    if request.tty and request.stderr:
        raise invalid("tty and stderr cannot both be set")
    return [*streams, "resize"] if request.tty else streams
