"""Exec, attach and port-forward. We check the request, and join the caller to the runtime's streaming server."""

from aiohttp import web
from prometheus_client.metrics import Counter

from podwright.config.version import is_on
from podwright.cri import methods
from podwright.server import websockets
from podwright.server.lookup import named_pod, running_container_id
from podwright.server.relay import relay
from podwright.server.served import Call, RefusedError
from podwright.streams.accepting import wants_websocket
from podwright.wire import cri_pb2 as pb

_WEBSOCKETS = Counter(
    "kubelet_websocket_streaming_requests", "WebSocket streams that the node turns into SPDY.", ["subresource"]
)


async def execute(call: Call) -> web.StreamResponse:
    command = call.request.query.getall("command", [])
    streams = _streams(call.request)
    if not command:
        raise RefusedError(400, "you must specify a command")
    request = pb.ExecRequest(container_id=running_container_id(call), cmd=command)
    request.stdin, request.stdout, request.stderr, request.tty = streams
    _require_upgrade(call.request)
    return await _command(call, "exec", request, (await call.node.runtime.call(methods.EXEC, request)).url)


async def attach(call: Call) -> web.StreamResponse:
    stdin, stdout, stderr, _ = _streams(call.request)
    container = named_pod(call).pod.container(call.params["container"])
    tty = bool(container and container.raw.get("tty"))  # The container's spec decides this, not the request.
    request = pb.AttachRequest(
        container_id=running_container_id(call), stdin=stdin, stdout=stdout, stderr=stderr and not tty, tty=tty
    )
    _require_upgrade(call.request)
    return await _command(call, "attach", request, (await call.node.runtime.call(methods.ATTACH, request)).url)


async def port_forward(call: Call) -> web.StreamResponse:
    """A SPDY client, inside a WebSocket or not, names a port with each stream. Others name theirs in the query."""
    tunnelled = websockets.tunnelled_protocols(call.request) if _speaks_websockets(call) else []
    ports = [] if tunnelled else _ports(call.request)
    state = named_pod(call)
    sandbox = state.observed.sandbox
    if sandbox is None or not sandbox.ready:
        raise RefusedError(500, f'pod "{state.pod.name}" has no running sandbox')
    _require_upgrade(call.request)
    request = pb.PortForwardRequest(pod_sandbox_id=sandbox.id, port=ports)
    url = (await call.node.runtime.call(methods.PORT_FORWARD, request)).url
    idle_timeout_s = call.node.settings.streaming_connection_idle_timeout_s
    if not tunnelled:
        return await relay(call.request, url, idle_timeout_s)
    _WEBSOCKETS.labels("portforward").inc()
    return await websockets.tunnel(call.request, url, tunnelled, idle_timeout_s)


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


def _ports(request: web.BaseRequest) -> list[int]:
    ports = [port for listed in request.query.getall("port", ()) for port in listed.split(",")]
    if not all(port.isdecimal() and len(port) < 6 and 0 < int(port) < 65536 for port in ports):
        raise RefusedError(400, 'query parameter "port" must hold numbers from 1 to 65535')
    if not ports and wants_websocket(request):
        raise RefusedError(400, 'query parameter "port" is required')
    return [int(port) for port in ports]


def _require_upgrade(request: web.BaseRequest) -> None:
    if "upgrade" not in request.headers.get("Connection", "").lower() or "Upgrade" not in request.headers:
        raise RefusedError(400, "Upgrade request required: connect with SPDY/3.1 or WebSocket")


def _speaks_websockets(call: Call) -> bool:
    return is_on("ExtendWebSocketsToKubelet", call.node.settings.feature_gates)


async def _command(
    call: Call, subresource: str, asked: pb.ExecRequest | pb.AttachRequest, url: str
) -> web.StreamResponse:
    idle_timeout_s = call.node.settings.streaming_connection_idle_timeout_s
    if not (_speaks_websockets(call) and websockets.wants_version_5(call.request)):
        return await relay(call.request, url, idle_timeout_s)
    _WEBSOCKETS.labels(subresource).inc()
    wanted = {"stdin": asked.stdin, "stdout": asked.stdout, "stderr": asked.stderr, "resize": asked.tty}
    return await websockets.translate(call.request, url, [name for name in wanted if wanted[name]], idle_timeout_s)
