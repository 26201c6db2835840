"""The API server over HTTP/1.1, with deadlines and rate limits.

A request may wait a minute for admission webhooks, so its deadline cannot be what notices a dead connection,
and HTTP/1.1 has no ping. The kernel notices a peer that has gone, by TCP keep-alives. The Lease's renewals notice
one that is there but frozen: when a renewal runs out of time, every connection is replaced. Any other timeout
spares the watches, since opening them all again would add to the load that may have caused it.
"""

import asyncio
import contextlib
import json
import os
import platform
import socket
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping

import aiohttp
import msgspec
from prometheus_client import Counter, Histogram
from yarl import URL

from podwright import __version__
from podwright.aio.http_limits import REPLY_LIMITS
from podwright.aio.rate import RateLimit
from podwright.kube.api import REQUEST_TIMEOUT_S, ThrottledError, error_for
from podwright.kube.credentials import Access, Credentials
from podwright.model.errors import PodwrightError, UnavailableError
from podwright.model.objects import Obj, dig
from podwright.model.text import printable
from podwright.model.tracing import SpanKind, span, trace_headers

MAX_EVENT_BYTES = 16 * 1024**2
_IDLE_S = 75  # The API server closes an idle connection after 90 s.
_CONNECT_S = 10  # With the name look-up and the TLS handshake.
_KEEPALIVE_S = 10
_PEER_GONE_S = 30
_MOST_PAUSE_S = 10  # A longer Retry-After is left to the caller.
_SILENCE_S = 150  # A live watch gets a bookmark each minute.
_MOST_TRIES = 5
_ABOUT_THE_OBJECT = (404, 409, 410)  # Believed only from the API server: a proxy's 404 is not a deletion.
# The API server names a field's manager after the first word, and other programs look for "kubelet".
_USER_AGENT = f"kubelet/podwright-{__version__} (linux/{platform.machine()})"

_REQUESTS = Counter("rest_client_requests", "Requests to the API server.", ["code", "host", "method"])
_SECONDS = Histogram(
    "rest_client_request_duration_seconds",
    "How long the API server took to begin its answer.",
    ["host", "verb"],
    buckets=(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60),
)


def _socket_with_keepalive(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEPALIVE_S)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, _KEEPALIVE_S)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _PEER_GONE_S * 1000)
    return made


class _Pool:
    """Connections made with one set of certificates. Once retired, it closes when its last user leaves."""

    def __init__(self, access: Access) -> None:
        self.tls = access.tls
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                ssl=access.tls,
                limit=0,
                keepalive_timeout=_IDLE_S,
                use_dns_cache=False,
                socket_factory=_socket_with_keepalive,
            ),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_S),
            **REPLY_LIMITS,
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Accept": "application/json", "User-Agent": _USER_AGENT},
        )
        self.users = 0
        self.retired = False

    async def retire(self) -> None:
        self.retired = True
        if not self.users:
            await self.session.close()


class ApiClient:
    def __init__(self, credentials: Credentials, per_s: float = 0, burst: int = 1) -> None:
        self._credentials = credentials
        self._rate = RateLimit(per_s, burst)
        self._pool: _Pool | None = None
        self._siblings = [self]
        self._probes = False
        self._watches: set[aiohttp.ClientResponse] = set()
        self._deadlines: set[asyncio.Timeout] = set()  # Of the requests in flight.
        self._paused_until: dict[str, float] = {}  # By path, on the loop's clock.

    def sibling(self, per_s: float = 0, burst: int = 1, *, probes: bool = False) -> "ApiClient":
        """A client with connections and a rate budget of its own. With `probes`, its timeouts disconnect them all."""
        other = ApiClient(self._credentials, per_s, burst)
        other._siblings, other._probes = self._siblings, probes
        self._siblings.append(other)
        return other

    async def disconnect(self) -> None:
        """End the requests and watches of this client and its siblings. Later calls make new connections."""
        for client in self._siblings:
            for deadline in client._deadlines:
                if not deadline.expired():
                    deadline.reschedule(0)
            while client._watches:
                client._watches.pop().close()
            await client._retire_pool()

    async def _retire_pool(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            await pool.retire()

    async def request(
        self,
        method: str,
        path: str,
        body: Obj | None = None,
        params: Mapping[str, str] | None = None,
        timeout_s: float = REQUEST_TIMEOUT_S,
    ) -> Obj:
        tries, most_pause_s = 0, min(timeout_s, _MOST_PAUSE_S)
        while True:
            if path in self._paused_until:
                await self._wait_for_retry_after(path, most_pause_s)
            await self._rate.wait()
            try:
                async with self._connections() as (pool, access), self._deadline(timeout_s):
                    with await self._send(pool, access, method, path, body, params) as response:
                        return _decode(await response.read())
            except ThrottledError as error:
                tries += 1
                now = asyncio.get_running_loop().time()
                self._paused_until = {key: at for key, at in self._paused_until.items() if at > now}
                self._paused_until[path] = now + error.retry_after_s
                if tries == _MOST_TRIES or error.retry_after_s > most_pause_s:
                    raise

    @contextlib.asynccontextmanager
    async def _deadline(self, timeout_s: float) -> AsyncIterator[None]:
        """A timeout that `disconnect` can bring forward."""
        async with asyncio.timeout(timeout_s) as deadline:
            self._deadlines.add(deadline)
            try:
                yield
            finally:
                self._deadlines.remove(deadline)

    async def _wait_for_retry_after(self, path: str, most_s: float) -> None:
        """Retry-After holds for later calls too, so no caller's own back-off can undercut it."""
        left_s = self._paused_until[path] - asyncio.get_running_loop().time()
        if left_s > most_s:
            raise ThrottledError("the API server is busy, and has asked for a pause", left_s)
        await asyncio.sleep(left_s)

    async def watch(self, path: str, params: Mapping[str, str]) -> AsyncGenerator[Obj, None]:
        async with self._connections() as (pool, access):
            async with self._deadline(REQUEST_TIMEOUT_S):
                opened = await self._send(pool, access, "GET", path, None, {**params, "watch": "true"})
            with opened as response:
                self._watches.add(response)
                try:
                    rest = bytearray()
                    while response in self._watches:
                        async with asyncio.timeout(_SILENCE_S):
                            chunk = await response.content.readany()
                        if not chunk:
                            return
                        rest += chunk
                        *lines, rest = rest.split(b"\n") if b"\n" in chunk else [rest]
                        if len(rest) > MAX_EVENT_BYTES:
                            raise UnavailableError(f"an event of {path} exceeds {MAX_EVENT_BYTES} bytes")
                        for line in filter(None, lines):
                            yield _decode(line)
                except TimeoutError:
                    return  # The caller resumes on another connection.
                except aiohttp.ClientError:
                    if response in self._watches:
                        raise
                finally:
                    self._watches.discard(response)

    @contextlib.asynccontextmanager
    async def _connections(self) -> AsyncIterator[tuple[_Pool, Access]]:
        access = await self._credentials.current()
        server = access.config.server
        old = pool = self._pool
        if pool is None or pool.tls is not access.tls:
            pool = self._pool = _Pool(access)
        pool.users += 1
        try:
            if old and old is not pool:
                await old.retire()
            yield pool, access
        except TimeoutError:
            if not pool.retired:
                await (self.disconnect() if self._probes else self._retire_pool())
            raise UnavailableError(f"the API server at {server} did not answer in time") from None
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", error.certificate_error)
            raise UnavailableError(
                f"cannot trust the API server at {server}: {cause}. "
                f"Check the server and certificate-authority of {access.config.path}, and this node's clock."
            ) from None
        except aiohttp.ClientResponseError as error:  # Its own text may hold a proxy's password.
            raise UnavailableError(f"no proper answer from {server}: status {error.status}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise UnavailableError(f"cannot reach the API server at {server}: {connection_failure(error)}") from None
        finally:
            pool.users -= 1
            if pool.retired and not pool.users:
                await pool.session.close()

    async def _send(
        self,
        pool: _Pool,
        access: Access,
        method: str,
        path: str,
        body: Obj | None,
        params: Mapping[str, str] | None,
    ) -> contextlib.AbstractContextManager[aiohttp.ClientResponse]:
        """The response, if it is a success, for a `with` block that gives its connection back."""
        headers = {"Authorization": f"Bearer {access.token}"} if access.token else {}
        if body is not None:
            kind = "strategic-merge-patch+json" if method == "PATCH" else "json"
            headers["Content-Type"] = f"application/{kind}"
        url, code = URL(access.config.server + path, encoded=True), "<error>"
        try:
            with (
                _SECONDS.labels(url.raw_authority, method).time(),
                span(f"HTTP {method}", {"http.request.method": method, "url.path": path}, SpanKind.CLIENT) as current,
            ):
                response = await pool.session.request(
                    method,
                    url.with_query(params),
                    data=None if body is None else _encode(body),
                    headers=headers | trace_headers(current),
                    proxy=access.proxy,
                    server_hostname=access.config.server_name or None,
                    allow_redirects=False,
                )
                code = str(response.status)
                if current:
                    current.attributes["http.response.status_code"] = response.status
        finally:
            _REQUESTS.labels(code, url.raw_authority, method).inc()
        if not 200 <= response.status < 300:
            with _released(response):
                raise self._refusal(access, response, await response.read())
        return _released(response)

    def _refusal(self, access: Access, response: aiohttp.ClientResponse, body: bytes) -> PodwrightError:
        status: Obj = {}
        with contextlib.suppress(UnavailableError):
            status = _decode(body)
        message = status.get("message") or body[:200].decode(errors="replace").strip() or response.reason
        message = printable(str(message)[:2000])
        if response.status in _ABOUT_THE_OBJECT and status.get("kind") != "Status":
            return UnavailableError(
                f"{access.config.server} answered {response.status}, but not as an API server does: {message}. "
                "Check any proxy or load balancer on the way."
            )
        if response.status == 401:
            self._credentials.refused()
            message += f". The credentials of {access.config.path} have expired or are unknown; renew them."
        retry_after = response.headers.get("Retry-After") or dig(status, "details", "retryAfterSeconds")
        return error_for(response.status, message, retry_after)


@contextlib.contextmanager
def _released(response: aiohttp.ClientResponse) -> Iterator[aiohttp.ClientResponse]:
    try:
        yield response
    finally:
        response.release()


def connection_failure(error: BaseException) -> str:
    error = getattr(error, "os_error", error)
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {getattr(error, 'reason', None) or error}"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    return "the connection was closed"


def _encode(body: Obj) -> bytes:
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError:  # A file name or a container's message that was not UTF-8.
        return json.dumps(body).encode()


def _decode(data: bytes | bytearray) -> Obj:
    try:
        return msgspec.json.decode(data, type=dict)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise UnavailableError("the API server's answer is not a JSON object") from None
