"""Exec, attach and port-forward. The runtime speaks the protocol; we check the request and carry the bytes."""

from aiohttp import web

from podwright.cri import methods
from podwright.server.lookup import named_pod, running_container_id
from podwright.server.relay import relay
from podwright.server.served import Call, RefusedError
from podwright.wire import cri_pb2 as pb


async def execute(call: Call) -> web.StreamResponse:
    command = call.request.query.getall("command", [])
    streams = _streams(call.request)
    if not command:
        raise RefusedError(400, "you must specify a command")
    request = pb.ExecRequest(container_id=running_container_id(call), cmd=command)
    request.stdin, request.stdout, request.stderr, request.tty = streams
    _require_upgrade(call.request)
    return await _relay(call, (await call.node.runtime.call(methods.EXEC, request)).url)


async def attach(call: Call) -> web.StreamResponse:
    stdin, stdout, stderr, _ = _streams(call.request)
    container = named_pod(call).pod.container(call.params["container"])
    tty = bool(container and container.raw.get("tty"))  # The container's spec decides this, not the request.
    request = pb.AttachRequest(
        container_id=running_container_id(call), stdin=stdin, stdout=stdout, stderr=stderr and not tty, tty=tty
    )
    _require_upgrade(call.request)
    return await _relay(call, (await call.node.runtime.call(methods.ATTACH, request)).url)


async def port_forward(call: Call) -> web.StreamResponse:
    """A WebSocket client names its ports in the query; a SPDY client names one with each stream."""
    ports = [port for listed in call.request.query.getall("port", ()) for port in listed.split(",")]
    if not all(port.isdecimal() and len(port) < 6 and 0 < int(port) < 65536 for port in ports):
        raise RefusedError(400, 'query parameter "port" must hold numbers from 1 to 65535')
    if not ports and call.request.headers.get("Upgrade", "").lower() == "websocket":
        raise RefusedError(400, 'query parameter "port" is required')
    state = named_pod(call)
    sandbox = state.observed.sandbox
    if sandbox is None or not sandbox.ready:
        raise RefusedError(500, f'pod "{state.pod.name}" has no running sandbox')
    _require_upgrade(call.request)
    request = pb.PortForwardRequest(pod_sandbox_id=sandbox.id, port=map(int, ports))
    return await _relay(call, (await call.node.runtime.call(methods.PORT_FORWARD, request)).url)


async def run(call: Call) -> web.Response:
    """The older way to run a command: no input, and all the output at the end."""
    command = call.request.query.get("cmd", "").split()
    if not command:
        raise RefusedError(400, 'query parameter "cmd" is required')
    request = pb.ExecSyncRequest(container_id=running_container_id(call), cmd=command)
    done = await call.node.runtime.call(methods.EXEC_SYNC, request)
    if done.exit_code:
        said = done.stderr.decode(errors="replace")
        raise RefusedError(500, f"command '{' '.join(command)}' exited with {done.exit_code}: {said}")
    return web.Response(body=done.stdout + done.stderr, content_type="text/plain")


def _streams(request: web.BaseRequest) -> tuple[bool, bool, bool, bool]:
    stdin, stdout, stderr, tty = (request.query.get(name) == "1" for name in ("input", "output", "error", "tty"))
    stderr = stderr and not tty  # A terminal has one output.
    if not (stdin or stdout or stderr):
        raise RefusedError(400, "you must specify at least 1 of stdin, stdout, stderr")
    return stdin, stdout, stderr, tty


def _require_upgrade(request: web.BaseRequest) -> None:
    if "upgrade" not in request.headers.get("Connection", "").lower() or "Upgrade" not in request.headers:
        raise RefusedError(400, "Upgrade request required: connect with SPDY/3.1 or WebSocket")


async def _relay(call: Call, url: str) -> web.StreamResponse:
    return await relay(call.request, url, call.node.settings.streaming_connection_idle_timeout_s)
