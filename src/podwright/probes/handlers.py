"""Reaching into a container by exec, HTTP, TCP or gRPC. Probes and hooks share these."""

import asyncio
import contextlib
from collections.abc import Callable

import msgspec

from podwright.config.skew import minor_in, version_text
from podwright.cri import methods
from podwright.model.api_types.probes import GRPCAction, HTTPGetAction, TCPSocketAction
from podwright.model.errors import PodwrightError, UnavailableError
from podwright.model.pod import Container
from podwright.probes.http import client
from podwright.probes.http.connection import HttpError, dial, tls_context
from podwright.probes.http.messages import Request
from podwright.probes.http.urls import Url, action_url
from podwright.rpc.calls import Channel, Code, Method, RpcError
from podwright.rpc.client import SocketChannel
from podwright.wire import cri_pb2 as pb

MAX_OUTPUT_BYTES = 10 * 1024
_BROKEN_BODY_TRIES = 3
_EXEC_SLACK_S = 120  # Beyond an exec's own timeout, which the runtime enforces.


class Target(msgspec.Struct, frozen=True):
    container: Container
    id: str
    ip: str


class Result(msgspec.Struct, frozen=True):
    ok: bool
    output: str = ""
    warning: bool = False  # A success that deserves an Event.


class NoVerdictError(PodwrightError):
    """A probe that neither succeeded nor failed. The container stays as it is."""


class Handlers:
    """Each handler returns a Result, or raises NoVerdictError or, in an outage of the runtime, UnavailableError."""

    def __init__(self, runtime: Channel, version: Callable[[], str] = version_text) -> None:
        self._runtime = runtime
        self._version = version

    def user_agent(self, product: str) -> str:
        return f"{product}/1.{minor_in(self._version())}"

    async def exec(self, target: Target, command: list[str], timeout_s: int) -> Result:
        """A timeout of 0 means none."""
        request = pb.ExecSyncRequest(container_id=target.id, cmd=command, timeout=timeout_s)
        try:
            async with asyncio.timeout(timeout_s + _EXEC_SLACK_S if timeout_s else None):
                reply = await self._runtime.call(methods.EXEC_SYNC, request, timeout_s=None)
        except TimeoutError:
            raise UnavailableError("the runtime did not answer an exec") from None
        except RpcError as error:
            if error.code in (Code.UNAVAILABLE, Code.CANCELLED):
                raise UnavailableError(str(error)) from None
            if error.code is Code.DEADLINE_EXCEEDED:
                return Result(False, f'command timed out: "{" ".join(command)}" timed out after {timeout_s}s')
            await self._confirm_runtime()
            return Result(False, str(error))
        return Result(reply.exit_code == 0, (reply.stdout + reply.stderr)[:MAX_OUTPUT_BYTES].decode(errors="replace"))

    async def _confirm_runtime(self) -> None:
        """A runtime that is going down fails an exec with the same code as for a missing program."""
        try:
            reply = await self._runtime.call(methods.STATUS, pb.StatusRequest())
        except RpcError as error:
            raise UnavailableError(str(error)) from None
        if any(each.type == "RuntimeReady" and not each.status for each in reply.status.conditions):
            raise UnavailableError("the runtime is not ready")

    async def tcp(self, target: Target, spec: TCPSocketAction, timeout_s: float) -> Result:
        host, port = spec.get("host") or target.ip, _port(target.container, spec["port"])
        try:
            async with asyncio.timeout(timeout_s):
                (await dial(host, port)).close()
        except TimeoutError:
            return Result(False, f"dial tcp {_authority(host, port)}: i/o timeout")
        except HttpError as error:
            return Result(False, str(error))
        return Result(True)

    async def http(self, target: Target, spec: HTTPGetAction, timeout_s: float) -> Result:
        """As in Go, a reply whose body breaks off is no verdict, whatever its status, and is asked for again."""
        try:
            request = http_request(target, spec, self.user_agent("kube-probe"))
        except ValueError as error:
            return Result(False, str(error))
        for _ in range(_BROKEN_BODY_TRIES - 1):
            with contextlib.suppress(NoVerdictError):
                return await _probe_http(request, timeout_s)
        return await _probe_http(request, timeout_s)

    async def grpc(self, target: Target, spec: GRPCAction, timeout_s: float) -> Result:
        from grpclib.health.v1 import health_pb2 as health

        check = Method("grpc.health.v1.Health", "Check", health.HealthCheckRequest, health.HealthCheckResponse)
        request = health.HealthCheckRequest(service=spec.get("service") or "")
        tls = tls_context(offer_http2=True) if spec.get("mode") == "TLS" else None
        with contextlib.closing(SocketChannel((target.ip, spec["port"]), timeout_s=timeout_s, tls=tls)) as channel:
            try:
                reply = await channel.call(check, request)
            except RpcError as error:
                return Result(False, f"health rpc probe of {_authority(target.ip, spec['port'])} failed: {error}")
        state = health.HealthCheckResponse.ServingStatus.Name(reply.status)
        return Result(True) if state == "SERVING" else Result(False, f'service unhealthy (responded with "{state}")')


def http_request(target: Target, spec: HTTPGetAction, user_agent: str) -> Request:
    """The request of an `httpGet`. Raises ValueError for a path that makes no URL."""
    host, port = spec.get("host") or target.ip, _port(target.container, spec["port"])
    url = action_url((spec.get("scheme") or "HTTP").lower(), host, port, spec.get("path") or "")
    headers = [(each["name"], each.get("value") or "") for each in spec.get("httpHeaders") or ()]
    return client.new_request(url, headers, user_agent)._replace(cleartext_http2=spec.get("protocol") == "HTTP2")


async def _probe_http(request: Request, timeout_s: float) -> Result:
    reply = None
    try:
        async with asyncio.timeout(timeout_s), client.get(request, hook=False) as reply:
            body = await reply.read_body(MAX_OUTPUT_BYTES)
    except (HttpError, TimeoutError) as error:
        late = isinstance(error, TimeoutError)
        if reply:
            raise NoVerdictError(f"cannot read the reply's body: {'it took too long' if late else error}") from None
        cause = "context deadline exceeded (Client.Timeout exceeded while awaiting headers)" if late else error
        return Result(False, f'Get "{request.url}": {cause}')
    if not 200 <= reply.status < 400:
        return Result(False, f"HTTP probe failed with statuscode: {reply.status}")
    if reply.status >= 300:
        return Result(True, f"Probe terminated redirects, Response body: {body.decode(errors='replace')}", warning=True)
    return Result(True)


def _port(container: Container, port: int | str) -> int:
    named: dict[object, int] = {each.get("name"): each["containerPort"] for each in container.raw.get("ports") or ()}
    number = str(named.get(port, port))
    if not number.isdecimal() or not 0 < int(number) < 65536:
        raise NoVerdictError(f'container {container.name} has no port "{port}"')
    return int(number)


def _authority(host: str, port: int) -> str:
    return Url(host=host, port=str(port)).authority
