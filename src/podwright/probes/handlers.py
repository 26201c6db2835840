"""Reaching into a container by exec, HTTP, TCP or gRPC. Probes and hooks share these."""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

from podwright.config.version import KUBELET_VERSION
from podwright.cri import methods
from podwright.model.errors import UnavailableError
from podwright.model.objects import Obj
from podwright.model.pod import Container
from podwright.rpc.calls import Channel, Code, Method, RpcError
from podwright.rpc.client import SocketChannel
from podwright.wire import cri_pb2 as pb

if TYPE_CHECKING:
    import aiohttp

MAX_OUTPUT_BYTES = 10 * 1024
_MAX_REDIRECTS = 10
_RUNTIME_PATIENCE_S = 120  # Beyond an exec's own timeout, which the runtime enforces.
_RELEASE = ".".join(KUBELET_VERSION.removeprefix("v").split(".")[:2])


@dataclass(frozen=True)
class Target:
    container: Container
    id: str
    ip: str


@dataclass(frozen=True)
class Result:
    ok: bool
    output: str = ""
    warning: bool = False  # A success that deserves an Event.
    answered: bool = False  # An HTTP server replied, whatever it said.


class Handlers:
    """Whatever is the container's own fault is a failed Result. An outage of the runtime is an UnavailableError."""

    def __init__(self, runtime: Channel) -> None:
        self._runtime = runtime
        self._session: aiohttp.ClientSession | None = None

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    async def exec(self, target: Target, command: list[str], timeout_s: int) -> Result:
        """A timeout of 0 means none."""
        request = pb.ExecSyncRequest(container_id=target.id, cmd=command, timeout=timeout_s)
        try:
            async with asyncio.timeout(timeout_s + _RUNTIME_PATIENCE_S if timeout_s else None):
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

    async def tcp(self, target: Target, spec: Obj, timeout_s: float) -> Result:
        try:
            host, port = spec.get("host") or target.ip, _port(target.container, spec["port"])
        except ValueError as error:
            return Result(False, str(error))
        try:
            async with asyncio.timeout(timeout_s):
                transport, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, host, port)
        except (OSError, UnicodeError) as error:
            return Result(False, f"dial tcp {_authority(host, port)}: {_cause(error)}")
        transport.close()
        return Result(True)

    async def http(self, target: Target, spec: Obj, timeout_s: float | None, agent: str = "kube-probe") -> Result:
        import aiohttp
        from yarl import URL

        if self._session is None:
            # A new connection each time, no proxy, and no check of a certificate that names no pod's address.
            connector = aiohttp.TCPConnector(force_close=True, limit=0, ssl=False, use_dns_cache=False)
            self._session = aiohttp.ClientSession(
                connector=connector,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent"),
            )
        given = [(each["name"], each["value"]) for each in spec.get("httpHeaders") or ()]
        named = {name.lower() for name, _ in given}
        usual = [("User-Agent", f"{agent}/{_RELEASE}"), ("Accept", "*/*")]
        headers = [each for each in given if each[1]] + [each for each in usual if each[0].lower() not in named]
        authority = address = ""
        try:
            authority = _authority(spec.get("host") or target.ip, _port(target.container, spec["port"]))
            address = f"{(spec.get('scheme') or 'HTTP').lower()}://{authority}/{spec.get('path', '').removeprefix('/')}"
            url = URL(address)
            async with asyncio.timeout(timeout_s):
                for _ in range(_MAX_REDIRECTS):
                    async with self._session.get(url, headers=headers, allow_redirects=False) as response:
                        body = b""
                        while chunk := await response.content.read(MAX_OUTPUT_BYTES - len(body)):
                            body += chunk
                    status, location = response.status, response.headers.get("Location")
                    onward = url.join(URL(location)) if status in (301, 302, 303, 307, 308) and location else None
                    if onward is None or onward.host != url.host:  # Never to another host.
                        return _http_result(status, body)
                    url = onward
            cause = f"stopped after {_MAX_REDIRECTS} redirects"
        except TimeoutError:
            cause = "context deadline exceeded (Client.Timeout exceeded while awaiting headers)"
        except aiohttp.ClientConnectorError as error:
            cause = f"dial tcp {authority}: {_cause(error.os_error)}"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            cause = str(error) or type(error).__name__
        return Result(False, f'Get "{address}": {cause}' if address else cause)

    async def grpc(self, target: Target, spec: Obj, timeout_s: float) -> Result:
        from grpclib.health.v1 import health_pb2 as health

        check = Method("grpc.health.v1.Health", "Check", health.HealthCheckRequest, health.HealthCheckResponse)
        request = health.HealthCheckRequest(service=spec.get("service") or "")
        with contextlib.closing(SocketChannel((target.ip, spec["port"]), timeout_s=timeout_s)) as channel:
            try:
                reply = await channel.call(check, request)
            except RpcError as error:
                return Result(False, f"health rpc probe of {_authority(target.ip, spec['port'])} failed: {error}")
        state = health.HealthCheckResponse.ServingStatus.Name(reply.status)
        return Result(True) if state == "SERVING" else Result(False, f'service unhealthy (responded with "{state}")')


def _http_result(status: int, body: bytes) -> Result:
    if not 200 <= status < 400:
        return Result(False, f"HTTP probe failed with statuscode: {status}", answered=True)
    if status < 300:
        return Result(True, answered=True)
    output = f"Probe terminated redirects, Response body: {body.decode(errors='replace')}"
    return Result(True, output, warning=True, answered=True)


def _port(container: Container, port: int | str) -> int:
    named = {each.get("name"): each["containerPort"] for each in container.raw.get("ports") or ()}
    number = str(named.get(port, port))
    if not number.isdecimal() or not 0 < int(number) < 65536:
        raise ValueError(f'container {container.name} has no port "{port}"')
    return int(number)


def _authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _cause(error: Exception) -> str:
    if isinstance(error, ConnectionRefusedError):
        return "connect: connection refused"
    return "i/o timeout" if isinstance(error, TimeoutError) else str(error)
