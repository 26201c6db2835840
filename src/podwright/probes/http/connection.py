"""One connection to a container's server, with or without TLS. It is read only as far as the caller asks."""

import asyncio
import contextlib
import functools
import os
import socket
import ssl

import aiohappyeyeballs

_READ_BYTES = 64 * 1024
_NEXT_ADDRESS_DELAY_S = 0.3
# Go's suites for TLS 1.2. Level 0 keeps OpenSSL from refusing small keys and old signatures.
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES+SHA1:@SECLEVEL=0"
_OP_LEGACY_SERVER_CONNECT = 0x4  # Accept a server without RFC 5746. Python names it from 3.12.


class HttpError(Exception):
    """The request could not be sent, or the reply could not be read."""


class PlainServerError(HttpError):
    """The server answered a TLS handshake in plain HTTP."""


class RefusedStreamError(HttpError):
    """An HTTP/2 server has not acted on the request, which may be sent again."""


async def dial(host: str, port: int) -> socket.socket:
    """Connect to an address, or to whichever address of a name answers first."""
    if not host:  # The resolver would take that for the node itself.
        raise HttpError("the pod has no IP address")
    loop = asyncio.get_running_loop()
    try:
        try:
            addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
        except socket.gaierror:
            addresses = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        return await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_DELAY_S)
    except (socket.gaierror, ValueError):
        raise HttpError(f"dial tcp: lookup {host}: no such host") from None
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno else error
        raise HttpError(f"dial tcp {f'[{host}]' if ':' in host else host}:{port}: connect: {cause}") from None


@functools.cache
def tls_context(offer_http2: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # No certificate names a pod's address.
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(_CIPHERS)
    context.options |= _OP_LEGACY_SERVER_CONNECT | ssl.OP_NO_RENEGOTIATION
    if offer_http2:
        context.set_alpn_protocols(["h2", "http/1.1"])
    return context


class Connection:
    """TLS runs over memory buffers, since asyncio's would hide what a server without TLS has answered."""

    def __init__(self, peer: socket.socket) -> None:
        self._peer = peer
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray()
        self._tls: ssl.SSLObject | None = None
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        if self._tls:  # Some servers log an error for a client that leaves without TLS's closing alert.
            with contextlib.suppress(OSError):
                self._tls.unwrap()
            with contextlib.suppress(OSError):
                self._peer.send(self._outgoing.read())
        self._peer.close()

    async def start_tls(self, host: str, *, offer_http2: bool) -> str | None:
        """Returns the protocol that the server chose, if any."""
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = tls_context(offer_http2).wrap_bio(self._incoming, self._outgoing, server_hostname=host.rstrip("."))
        beginning = b""
        while True:
            try:
                tls.do_handshake()
            except ssl.SSLWantReadError:
                if not (received := await self._exchange_records()):
                    raise HttpError("the connection ended during the TLS handshake") from None
                beginning = (beginning + received)[:5]
                if beginning == b"HTTP/":
                    raise PlainServerError("http: server gave HTTP response to HTTPS client") from None
            else:
                self._tls = tls
                return tls.selected_alpn_protocol()

    async def write(self, data: bytes) -> None:
        if self._tls:
            self._tls.write(data)
            data = self._outgoing.read()
        await self._send(data)

    async def read(self, count: int) -> bytes:
        """Fewer bytes than `count` only if the connection has ended."""
        while len(self._buffer) < count and await self._fill():
            pass
        data = bytes(self._buffer[:count])
        del self._buffer[:count]
        return data

    async def read_exactly(self, count: int) -> bytes:
        if len(data := await self.read(count)) < count:
            raise HttpError("unexpected EOF")
        return data

    async def read_line(self, limit: int) -> bytes | None:
        """A line with its LF, or None if it has more than `limit` bytes."""
        searched = 0
        while (end := self._buffer.find(b"\n", searched, limit)) < 0:
            if (searched := len(self._buffer)) >= limit:
                return None
            if not await self._fill():
                raise HttpError("unexpected EOF")
        return await self.read(end + 1)

    async def _fill(self) -> bool:
        """Add to the buffer. False at the end of the connection, with or without TLS's closing alert."""
        data = await (self._decrypt(self._tls) if self._tls else self._loop.sock_recv(self._peer, _READ_BYTES))
        self._buffer += data
        return bool(data)

    async def _decrypt(self, tls: ssl.SSLObject) -> bytes:
        while True:
            try:
                return tls.read(_READ_BYTES)
            except ssl.SSLWantReadError:
                if not await self._exchange_records():
                    return b""

    async def _exchange_records(self) -> bytes:
        """Send what TLS has written, and give it what arrives next."""
        if self._outgoing.pending:
            await self._send(self._outgoing.read())
        received = await self._loop.sock_recv(self._peer, _READ_BYTES)
        self._incoming.write(received)
        return received

    async def _send(self, data: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # The server may have replied before it closed; reading will tell.
            await self._loop.sock_sendall(self._peer, data)
