"""The Docker shim, wired together with its sockets. Stopping it stops no pod."""

import asyncio
import contextlib
import fcntl
import logging
import os
import socket
from collections.abc import Iterator
from pathlib import Path

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from podwright.app.process import on_termination, run_to_the_end
from podwright.dockershim import kubenet
from podwright.dockershim.engine import Engine
from podwright.dockershim.netns import Namespaces
from podwright.dockershim.processes import Processes
from podwright.dockershim.service import Shim, listening
from podwright.dockershim.settings import ShimSettings
from podwright.host.cgroups import CgroupTree
from podwright.host.service_manager import notify
from podwright.model.errors import ConfigError
from podwright.rpc.client import socket_path
from podwright.rpc.server import serving, serving_on

log = logging.getLogger(__name__)

_FIRST_PASSED_DESCRIPTOR = 3


def run_shim(settings: ShimSettings, endpoint: str, metrics_address: tuple[str, int] | None) -> None:
    """Returns once a signal has stopped it."""
    with _only_shim(settings.state):
        run_to_the_end(_serve(settings, endpoint, metrics_address))


@contextlib.contextmanager
def _only_shim(state: Path) -> Iterator[None]:
    """A second one would take the first one's socket, and copy every log line twice."""
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (state / "lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(f"another docker-shim is using {state}; stop it first") from None
        yield


async def _serve(settings: ShimSettings, endpoint: str, metrics_address: tuple[str, int] | None) -> None:
    stop = asyncio.Event()
    on_termination(stop.set)
    async with contextlib.AsyncExitStack() as stack:
        engine = Engine(settings.docker_endpoint, settings.request_timeout_s)
        stack.push_async_callback(engine.aclose)

        async def metrics(request: web.BaseRequest) -> web.Response:
            if request.path != "/metrics":
                raise web.HTTPNotFound
            return web.Response(
                body=generate_latest(engine.metrics.registry), headers={"Content-Type": CONTENT_TYPE_LATEST}
            )

        shim = Shim(settings, engine, Processes(CgroupTree.find()), Namespaces(), kubenet.free_host_ports)
        if endpoint.startswith("fd://"):
            server = serving_on(_passed_socket(), shim.handlers)
        else:
            server = serving(Path(socket_path(endpoint)), shim.handlers, mode=0o660)
        if metrics_address:
            await stack.enter_async_context(listening(metrics_address, metrics))
        await stack.enter_async_context(shim.running())
        await stack.enter_async_context(server)
        log.info("serving CRI at %s, on Docker at %s", endpoint, settings.docker_endpoint)
        notify("READY=1")
        await stop.wait()


def _passed_socket() -> socket.socket:
    if os.environ.get("LISTEN_PID") != str(os.getpid()) or os.environ.get("LISTEN_FDS") != "1":
        raise ConfigError("fd:// needs exactly one socket from systemd; start cri-docker.socket, or give unix:///PATH")
    os.set_inheritable(_FIRST_PASSED_DESCRIPTOR, False)
    return socket.socket(fileno=_FIRST_PASSED_DESCRIPTOR)
