"""Sending the request of a probe or a hook, and following its redirects."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Iterable

from podwright.probes.http import http1
from podwright.probes.http.connection import Connection, HttpError, RefusedStreamError, dial
from podwright.probes.http.messages import Headers, Reply, Request
from podwright.probes.http.urls import Url, parse_url, resolve

_PORTS = {"http": 80, "https": 443}
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_MAX_REQUESTS = 10
_MAX_REDIRECT_BODY_BYTES = 2048
_REFUSED_STREAM_PAUSES_S = (0, 1, 2, 4, 8, 16, 32)


def new_request(url: Url, given: Iterable[tuple[str, str]], user_agent: str) -> Request:
    """A header that is given replaces the usual one. An empty Accept or User-Agent removes it."""
    headers: Headers = {}
    for name, value in given:
        headers.setdefault("-".join(word.capitalize() for word in name.split("-")), []).append(value)
    request = Request(url, {"User-Agent": [user_agent], "Accept": ["*/*"]} | headers)
    return request if request.header("Accept") else request.with_header("Accept", None)


@contextlib.asynccontextmanager
async def get(request: Request, *, hook: bool) -> AsyncIterator[Reply]:
    """The first reply that is no redirect within the host. Every failure, in the block too, is an HttpError."""
    first = request
    try:
        for _ in range(_MAX_REQUESTS):
            connection, reply = await _send(request, hook)
            with contextlib.closing(connection):
                onward = _redirected(first, request, reply)
                if onward is None:
                    yield reply
                    return
                await skip_body(reply, _MAX_REDIRECT_BODY_BYTES)
            request = onward
    except ssl.SSLError as error:
        raise HttpError(f"tls: {(error.reason or str(error)).lower().replace('_', ' ')}") from None
    except (OSError, ValueError) as error:  # The second is for a name that cannot be encoded.
        raise HttpError(str(getattr(error, "strerror", None) or error)) from None
    raise HttpError(f"stopped after {_MAX_REQUESTS} redirects")


async def skip_body(reply: Reply, limit: int) -> None:
    """Wait for the body, up to `limit` bytes, unless it is known to be longer. It may be broken."""
    if (reply.length or 0) <= limit:
        with contextlib.suppress(HttpError, OSError):
            await reply.read_body(limit)


def _redirected(first: Request, last: Request, reply: Reply) -> Request | None:
    if reply.status not in _REDIRECT_STATUSES or not reply.location:
        return None
    location = reply.location.decode(errors="surrogateescape")
    try:
        reference = parse_url(location)
    except ValueError as error:
        raise HttpError(f"failed to parse Location header {location[:200]!r}: {error}") from None
    url = resolve(last.url, reference)
    if url.host != first.url.host:
        return None
    request = first._replace(url=url).with_header("Host", "" if reference.scheme else last.header("Host"))
    if first.header("Referer") or (last.url.scheme, url.scheme) == ("https", "http"):
        return request
    return request.with_header("Referer", str(last.url))


async def _send(request: Request, hook: bool) -> tuple[Connection, Reply]:
    for pause_s in _REFUSED_STREAM_PAUSES_S:
        try:
            return await _send_once(request, hook)
        except RefusedStreamError:
            await asyncio.sleep(pause_s)
    return await _send_once(request, hook)


async def _send_once(request: Request, hook: bool) -> tuple[Connection, Reply]:
    """Each request has a connection of its own, and goes through no proxy. Only a probe offers HTTP/2."""
    url = request.url
    if url.scheme not in _PORTS:
        raise HttpError(f'unsupported protocol scheme "{url.scheme}"')
    if not 0 < (port := int(url.port or _PORTS[url.scheme])) < 65536:
        raise HttpError(f"dial tcp: address {port}: invalid port")
    connection = Connection(await dial(url.host, port))
    try:
        is_http2 = request.cleartext_http2
        if url.scheme == "https":
            offer_http2 = not hook and request.upgrade != "websocket"
            is_http2 = await connection.start_tls(url.host, offer_http2=offer_http2) == "h2"
        if is_http2:
            from podwright.probes.http import http2

            return connection, await http2.exchange(connection, request)
        return connection, await http1.exchange(connection, request, _transport_fields(request, hook))
    except BaseException:
        connection.close()
        raise


def _transport_fields(request: Request, hook: bool) -> list[tuple[str, str]]:
    """What Go adds last. Its client for hooks accepts compression, and its client for probes keeps no connection."""
    if hook:
        return [] if request.header("Accept-Encoding") or request.header("Range") else [("Accept-Encoding", "gzip")]
    return [] if request.has_connection_option("close") or request.upgrade else [("Connection", "close")]
