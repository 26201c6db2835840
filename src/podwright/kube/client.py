"""The API server, with deadlines and rate limits.

A request may wait a minute for admission webhooks, so its deadline cannot be what notices a dead connection. Pings and
TCP keep-alives notice a peer that has gone. The Lease's renewals notice one that is there but does no work: when a
renewal runs out of time, every connection is replaced. Any other timeout spares the watches, since opening them all
again would add to the load that may have caused it.
"""

import asyncio
import contextlib
import gzip
import http.client
import json
import logging
import os
import platform
import ssl
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping

import msgspec
from prometheus_client.metrics import Counter, Histogram
from yarl import URL

from podwright import __version__
from podwright.aio.rate import RateLimit
from podwright.kube.api import REQUEST_TIMEOUT_S, Api, ImproperReplyError, NoMoreWatchesError, ThrottledError, error_for
from podwright.kube.credentials import Access, Credentials
from podwright.kube.http2 import Http2Error, Pings
from podwright.kube.lanes import Turns
from podwright.kube.pool import Pool, ProxyError, Reply
from podwright.model.errors import PodwrightError, UnavailableError
from podwright.model.objects import Obj, dig
from podwright.model.text import printable
from podwright.model.tracing import SpanKind, span, trace_headers

log = logging.getLogger(__name__)

MAX_EVENT_BYTES = 16 * 1024**2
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


class _Pools:
    """The pool that takes new requests, and the retired ones that still carry a watch."""

    def __init__(self, pings: Pings) -> None:
        self.pings = pings
        self._current: Pool | None = None
        self._open: set[Pool] = set()

    def join(self, access: Access) -> Pool:
        if self._current is None or self._current.retired or self._current.access.tls is not access.tls:
            if self._current:
                self._current.retired = True
            self._current = Pool(access, self.pings)
            self._open.add(self._current)
        self._current.users += 1
        return self._current

    async def leave(self, pool: Pool) -> None:
        pool.users -= 1
        for unused in [each for each in {pool, *self._open} if each.retired and not each.users]:
            self._open.discard(unused)
            await unused.close()

    async def close(self) -> None:
        for pool in list(self._open):
            self._open.discard(pool)
            await pool.close()


class ApiClient:
    def __init__(self, credentials: Credentials, per_s: float = 0, burst: int = 1, pings: Pings | None = None) -> None:
        self._credentials = credentials
        self._rate = RateLimit(per_s, burst)
        self._pools = _Pools(pings or Pings.from_environment())
        self._probes = False
        self._deadlines: set[asyncio.Timeout] = set()  # Of the requests in flight, also those of its siblings.
        self._paused_until: dict[str, float] = {}  # By path, on the loop's clock.

    def sibling(self, per_s: float = 0, burst: int = 1, *, probes: bool = False) -> "ApiClient":
        """A client on the same connections, with a rate budget of its own. With `probes`, its timeouts end them all."""
        other = ApiClient(self._credentials, per_s, burst, self._pools.pings)
        other._pools, other._deadlines, other._probes = self._pools, self._deadlines, probes
        return other

    def lane(self, most_watch_connections: int) -> Api:
        """This client, for calls that come by the hundred and must delay no others. See `Turns`.

        If each watch takes a connection, one past `most_watch_connections` raises NoMoreWatchesError.
        """
        return _Lane(self, most_watch_connections)

    async def disconnect(self) -> None:
        """End the requests and watches of this client and its siblings. Later calls make new connections."""
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(0)
        await self._pools.close()

    async def request(
        self,
        method: str,
        path: str,
        body: Obj | None = None,
        params: Mapping[str, str] | None = None,
        timeout_s: float = REQUEST_TIMEOUT_S,
        *,
        turns: Turns | None = None,
    ) -> Obj:
        tries, most_pause_s = 0, min(timeout_s, _MOST_PAUSE_S)
        while True:
            if path in self._paused_until:
                await self._wait_for_retry_after(path, most_pause_s)
            if turns is None:
                await self._rate.wait()
            try:
                async with (
                    turns.take(self._rate) if turns else contextlib.nullcontext(),
                    self._connections() as (pool, access),
                    self._deadline(timeout_s),
                ):
                    with contextlib.closing(await self._send(pool, access, method, path, body, params)) as reply:
                        return _decode(await _whole_body(reply))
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

    async def watch(
        self, path: str, params: Mapping[str, str], *, lane: "_Lane | None" = None
    ) -> AsyncGenerator[Obj, None]:
        async with contextlib.AsyncExitStack() as until_the_end:
            async with lane.turns.take() if lane else contextlib.nullcontext():
                pool, access = await until_the_end.enter_async_context(self._connections())
                if lane:
                    lane.count_watch(pool)
                    until_the_end.callback(lane.forget_watch)
                async with self._deadline(REQUEST_TIMEOUT_S):
                    reply = await self._send(pool, access, "GET", path, None, {**params, "watch": "true"})
                until_the_end.callback(reply.close)
            rest = bytearray()
            try:
                while (lines := await _next_lines(reply, rest, path)) is not None:
                    while lines:
                        yield _decode(lines.pop())
            except TimeoutError:
                return  # The caller resumes it.
            except OSError:
                if not pool.closed:
                    raise

    @contextlib.asynccontextmanager
    async def _connections(self) -> AsyncIterator[tuple[Pool, Access]]:
        access = await self._credentials.current()
        server, pool = access.config.server, self._pools.join(access)
        try:
            yield pool, access
        except TimeoutError:
            if self._probes and not pool.closed:
                await self.disconnect()
            pool.retired = True
            raise UnavailableError(f"the API server at {server} did not answer in time") from None
        except ssl.SSLCertVerificationError as error:
            refusal = getattr(error, "certificate_error", error)  # aiohttp's error holds the original.
            raise UnavailableError(
                f"cannot trust the API server at {server}: {getattr(refusal, 'verify_message', refusal)}. "
                f"Check the server and certificate-authority of {access.config.path}, and this node's clock."
            ) from None
        except ImproperReplyError as error:
            raise UnavailableError(f"no proper answer from {server}: {error}") from None
        except OSError as error:
            raise UnavailableError(f"cannot reach the API server at {server}: {connection_failure(error)}") from None
        finally:
            await self._pools.leave(pool)

    async def _send(
        self,
        pool: Pool,
        access: Access,
        method: str,
        path: str,
        body: Obj | None,
        params: Mapping[str, str] | None,
    ) -> Reply:
        """The reply, if it is a success."""
        headers = {"accept": "application/json", "user-agent": _USER_AGENT}
        if access.token:
            headers["authorization"] = f"Bearer {access.token}"
        if body is not None:
            kind = "strategic-merge-patch+json" if method == "PATCH" else "json"
            headers["content-type"] = f"application/{kind}"
        if not (params and "watch" in params):
            headers["accept-encoding"] = "gzip"
        url, code = URL(access.config.server + path, encoded=True), "<error>"
        try:
            with (
                _SECONDS.labels(url.raw_authority, method).time(),
                span(f"HTTP {method}", {"http.request.method": method, "url.path": path}, SpanKind.CLIENT) as current,
            ):
                data = None if body is None else _encode(body)
                reply = await pool.send(method, url.with_query(params), headers | trace_headers(current), data)
                code = str(reply.status)
                if current:
                    current.attributes["http.response.status_code"] = reply.status
        finally:
            _REQUESTS.labels(code, url.raw_authority, method).inc()
        if not 200 <= reply.status < 300:
            with contextlib.closing(reply):
                raise self._refusal(access, reply, await _whole_body(reply))
        return reply

    def _refusal(self, access: Access, response: Reply, body: bytes) -> PodwrightError:
        status: Obj = {}
        with contextlib.suppress(UnavailableError):
            status = _decode(body)
        message = status.get("message") or body[:200].decode(errors="replace").strip()
        message = printable(str(message or http.client.responses.get(response.status, ""))[:2000])
        if response.status in _ABOUT_THE_OBJECT and status.get("kind") != "Status":
            return UnavailableError(
                f"{access.config.server} answered {response.status}, but not as an API server does: {message}. "
                "Check any proxy or load balancer on the way."
            )
        if response.status == 401:
            self._credentials.refused()
            message += f". The credentials of {access.config.path} have expired or are unknown; renew them."
        retry_after = response.headers.get("retry-after") or dig(status, "details", "retryAfterSeconds")
        return error_for(response.status, message, retry_after)


class _Lane:
    def __init__(self, client: ApiClient, most_watch_connections: int) -> None:
        self.turns = Turns()
        self._client = client
        self._most_watch_connections = most_watch_connections
        self._watches = 0
        self._warned = False

    async def request(
        self,
        method: str,
        path: str,
        body: Obj | None = None,
        params: Mapping[str, str] | None = None,
        timeout_s: float = REQUEST_TIMEOUT_S,
    ) -> Obj:
        return await self._client.request(method, path, body, params, timeout_s, turns=self.turns)

    def watch(self, path: str, params: Mapping[str, str]) -> AsyncGenerator[Obj, None]:
        return self._client.watch(path, params, lane=self)

    def count_watch(self, pool: Pool) -> None:
        if not pool.multiplexes and self._watches >= self._most_watch_connections:
            cause = f"the API server is reached over HTTP/1.1, and {self._watches} watches have a connection each"
            if not self._warned:
                self._warned = True
                log.warning("%s, so further objects are polled. Let the node reach it over HTTP/2.", cause)
            raise NoMoreWatchesError(cause)
        self._watches += 1

    def forget_watch(self) -> None:
        self._watches -= 1


async def _whole_body(reply: Reply) -> bytes:
    parts = []
    while part := await reply.read_some():
        parts.append(part)
    body = b"".join(parts)
    try:
        return gzip.decompress(body) if reply.headers.get("content-encoding") == "gzip" else body
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UnavailableError("the API server's compressed answer is damaged") from None


async def _next_lines(reply: Reply, rest: bytearray, path: str) -> list[bytearray] | None:
    """The whole lines that the next data completes, last first, or None at the end. `rest` keeps an unfinished line."""
    async with asyncio.timeout(_SILENCE_S):
        chunk = await reply.read_some()
    if not chunk:
        return None
    rest += chunk
    lines: list[bytearray] = []
    if b"\n" in chunk:
        *lines, rest[:] = rest.split(b"\n")
    if len(rest) > MAX_EVENT_BYTES:
        raise UnavailableError(f"an event of {path} exceeds {MAX_EVENT_BYTES} bytes")
    return [line for line in reversed(lines) if line]


def connection_failure(error: BaseException) -> str:
    error = getattr(error, "os_error", error)
    if isinstance(error, Http2Error | ProxyError):
        return str(error)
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
