"""The connections to the API server that were made with one set of certificates.

Requests share an HTTP/2 connection, and another is opened when those that exist are full or closing. If the server, or
a load balancer before it, does not choose HTTP/2, the pool speaks HTTP/1.1 from then on, where a watch takes a whole
connection. That has no ping, so only the kernel's keep-alives notice a peer that has gone.
"""

import asyncio
import base64
import copy
import os
import re
import socket
from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

import aiohappyeyeballs
from yarl import URL

from podwright.kube import http2
from podwright.kube.credentials import Access

if TYPE_CHECKING:
    from podwright.kube import http1

_CONNECT_S = 10  # With the name look-up and the TLS handshake.
_NEXT_ADDRESS_DELAY_S = 0.25
_KEEPALIVE_S = 10
_PEER_GONE_S = 30
_MOST_SENDS = 5  # Of a request that the server leaves unprocessed.
_MAX_PROXY_REPLY_BYTES = 64 * 1024


class ProxyError(ConnectionError):
    """The proxy opened no tunnel. The text is the cause, in words."""


class Reply(Protocol):
    """Its reader must `close` it."""

    @property
    def status(self) -> int: ...

    @property
    def headers(self) -> Mapping[str, str]:
        """By their names in lower case."""

    async def read_some(self) -> bytes:
        """What has arrived of the body. It is empty only at the end."""

    def close(self) -> None: ...


class Pool:
    """Once retired, it closes when its last user leaves."""

    def __init__(self, access: Access, pings: http2.Pings) -> None:
        self.access = access
        self.users = 0
        self.retired = self.closed = False
        self._pings = pings
        plain = access.config.server.startswith("http://")
        behind_tls_proxy = access.proxy is not None and not access.proxy.startswith("http://")
        self._http2_tls = None if plain or behind_tls_proxy or os.environ.get("DISABLE_HTTP2") else access.http2_tls
        self._connections: list[http2.Connection] = []
        self._connecting = asyncio.Lock()
        self._connect_failure: OSError | None = None
        self._session: http1.Session | None = None

    @property
    def multiplexes(self) -> bool:
        """False once it is known that each request takes a connection."""
        return self._http2_tls is not None

    async def close(self) -> None:
        """Ends the replies that are being read, too."""
        self.retired = self.closed = True
        while self._connections:
            self._connections.pop().close()
        if self._session:
            await self._session.close()

    async def send(self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None) -> Reply:
        """Raises OSError. A compressed body stays so."""
        fields = [(":method", method), (":scheme", "https"), (":authority", url.raw_authority)]
        fields += [(":path", url.raw_path_qs), *headers.items()]
        if body is not None:
            fields.append(("content-length", str(len(body))))
        sends = 0
        while connection := await self._connection_with_room():
            stream = connection.start(fields, body)
            sends += 1
            try:
                await stream.wait_for_headers()
                return stream
            except BaseException as error:
                stream.close()
                if not isinstance(error, http2.UnprocessedError) or sends == _MOST_SENDS:
                    raise
        return await self._http1_session().send(method, url, headers, body)

    async def _connection_with_room(self) -> http2.Connection | None:
        """None if HTTP/1.1 is to be used. Callers who come during an attempt to connect share its outcome."""
        if found := self._oldest_with_room():
            return found
        earlier_failure = self._connect_failure
        async with self._connecting:
            if found := self._oldest_with_room():
                return found
            if self._connect_failure and self._connect_failure is not earlier_failure:
                raise copy.copy(self._connect_failure)
            try:
                return await self._connect()
            except OSError as error:
                self._connect_failure = copy.copy(error)  # Without the traceback, and all that it refers to.
                raise

    def _oldest_with_room(self) -> http2.Connection | None:
        """So the newer ones fall idle and close when there are fewer watches."""
        return next((each for each in self._connections if each.has_room), None)

    async def _connect(self) -> http2.Connection | None:
        if self._http2_tls is None:
            return None
        config, connection = self.access.config, http2.Connection(self._pings)
        server = URL(config.server)
        try:
            async with asyncio.timeout(_CONNECT_S):
                peer = await (_tunnel(URL(self.access.proxy), server) if self.access.proxy else _dial(server))
                await asyncio.get_running_loop().create_connection(
                    lambda: connection,
                    sock=peer,
                    ssl=self._http2_tls,
                    server_hostname=(config.server_name or server.raw_host or "").rstrip("."),
                )
                agreed = await connection.agreed()
        except BaseException:
            connection.close()
            raise
        if not agreed:
            self._http2_tls = None
            return None
        self._connections = [*(each for each in self._connections if not each.closed), connection]
        return connection

    def _http1_session(self) -> "http1.Session":
        from podwright.kube import http1

        if self._session is None:
            self._session = http1.Session(self.access, _CONNECT_S, _socket_with_keepalive)
        return self._session


def _socket_with_keepalive(address: aiohappyeyeballs.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEPALIVE_S)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, _KEEPALIVE_S)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _PEER_GONE_S * 1000)
    return made


async def _dial(url: URL) -> socket.socket:
    """Connect to whichever address of the host answers first."""
    addresses = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    return await aiohappyeyeballs.start_connection(
        addresses, happy_eyeballs_delay=_NEXT_ADDRESS_DELAY_S, socket_factory=_socket_with_keepalive
    )


async def _tunnel(proxy: URL, server: URL) -> socket.socket:
    """Have an HTTP proxy connect us to `server`."""
    loop, target = asyncio.get_running_loop(), f"{server.host_subcomponent}:{server.port}"
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
    if proxy.user or proxy.password:
        login = base64.b64encode(f"{proxy.user or ''}:{proxy.password or ''}".encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {login}")
    peer = await _dial(proxy)
    try:
        await loop.sock_sendall(peer, "\r\n".join([*lines, "", ""]).encode())
        head = b""  # Nothing follows it, since in TLS the client speaks first.
        while not re.search(rb"\n\r?\n", head) and len(head) < _MAX_PROXY_REPLY_BYTES:
            if not (part := await loop.sock_recv(peer, _MAX_PROXY_REPLY_BYTES)):
                break
            head += part
        if not (status := re.match(rb"HTTP/1\.[01] (\d{3})", head)):
            raise ProxyError("the proxy did not answer in HTTP")
        if status[1] != b"200":
            raise ProxyError(f"the proxy answered with status {status[1].decode()}")
    except BaseException:
        peer.close()
        raise
    return peer
