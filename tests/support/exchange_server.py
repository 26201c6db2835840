"""A server that sends exactly the bytes that a test gives it, with or without TLS, and notes each request."""

import contextlib
import functools
import itertools
import socket
import ssl
import struct
import tempfile
import threading
import time
import warnings
from dataclasses import dataclass, field
from datetime import UTC, datetime

import hpack
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from hyperframe.frame import ContinuationFrame, Frame, HeadersFrame

from support.old_tls import serve_old_tls

# A reply is bytes, or a list of bytes and these steps. The connection is closed after it.
HOLD = "keep the connection open"
RESET = "reset the connection"
PAUSE = "let what was sent arrive on its own"
REPEAT = "send the last bytes for ever"
CLOSE_TLS = "end TLS with its closing alert"

HERE = b"{here}"  # In a reply, this stands for the server's address and port.
_KEYS = {
    "P-256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "P-384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "P-521": lambda: ec.generate_private_key(ec.SECP521R1()),
    "Ed25519": ed25519.Ed25519PrivateKey.generate,
    "RSA-1024": lambda: rsa.generate_private_key(65537, 1024),
    "RSA-2048": lambda: rsa.generate_private_key(65537, 2048),
}


@dataclass(frozen=True)
class Tls:
    """A TLS server. Its certificate is self-signed, names another host and expired long ago."""

    version: str = "TLSv1_3"
    key: str = "P-256"
    ciphers: str = "ALL"
    curve: str = ""
    protocols: tuple = ()
    client_certificate: ssl.VerifyMode = ssl.CERT_NONE
    names: int = 1  # How many the certificate has.
    critical_extension: bool = False  # One that no client knows.
    secure_renegotiation: bool = True


@dataclass(frozen=True)
class Exchange:
    """The `httpGet` of a probe or a hook, and what its server does."""

    replies: tuple  # For one request after another. The last is repeated.
    spec: dict = field(default_factory=dict)
    tls: Tls | None = None
    reply_to_tls: bytes = b"HTTP/1.1 400 Bad Request\r\n\r\n"  # From a server without TLS.
    cleartext_http2: bool = False
    hook: bool = False
    stalls: bool = False  # The client has to give up.


@functools.cache
def _key(kind):
    return _KEYS[kind]()


def _certificate(tls):
    key, name = _key(tls.key), x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "elsewhere")])
    dates = datetime(2001, 1, 1, tzinfo=UTC), datetime(2002, 1, 1, tzinfo=UTC)
    hosts = x509.SubjectAlternativeName([x509.DNSName(f"host-{n:05}.example") for n in range(tls.names)])
    unsigned = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates).add_extension(hosts, critical=False)
    if tls.critical_extension:
        unknown = x509.UnrecognizedExtension(x509.ObjectIdentifier("2.999.1"), b"\5\0")
        unsigned = unsigned.add_extension(unknown, critical=True)
    return unsigned.sign(key, None if tls.key == "Ed25519" else hashes.SHA256())


@functools.cache
def server_context(tls):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of TLS 1.1.
        context.minimum_version = context.maximum_version = ssl.TLSVersion[tls.version]
    context.set_ciphers(f"{tls.ciphers}:@SECLEVEL=0")
    context.verify_mode = tls.client_certificate
    context.sni_callback = lambda connection, name, _: setattr(connection, "asked_name", name)
    if tls.curve:
        context.set_ecdh_curve(tls.curve)
    if tls.protocols:
        context.set_alpn_protocols(tls.protocols)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(_certificate(tls).public_bytes(pem))
        file.write(_key(tls.key).private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
        context.load_cert_chain(file.name)
    return context


class ExchangeServer:
    """For each connection, `current()` gives the exchange to play and the list that its requests are added to."""

    def __init__(self, address, current):
        self._listener = socket.create_server((address, 0))
        self._current = current
        self.port = self._listener.getsockname()[1]
        self.here = f"{address}:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                peer, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[peer, *self._current()], daemon=True).start()

    def _serve(self, peer, exchange, requests):
        def reply_to(lines):
            reply = exchange.replies[min(len(requests), len(exchange.replies) - 1)]
            requests.append("\n".join(lines).replace(self.here, HERE.decode()).replace(f":{self.port}", ":{port}"))
            steps = reply if isinstance(reply, list) else [reply]
            return [step.replace(HERE, self.here.encode()) if isinstance(step, bytes) else step for step in steps]

        with contextlib.ExitStack() as stack, contextlib.suppress(OSError, EOFError):
            stack.enter_context(peer).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            read_request, about_tls, tls = _http1_request, [], exchange.tls
            first = peer.recv(1, socket.MSG_PEEK)
            if first == b"P" and exchange.cleartext_http2:
                read_request = _http2_request
            elif first == b"\x16":  # A TLS handshake.
                if tls is None:
                    return _play(peer, [exchange.reply_to_tls])
                if not tls.secure_renegotiation:
                    pair = _certificate(tls).public_bytes(serialization.Encoding.DER), _key(tls.key)
                    return serve_old_tls(peer, *pair, lambda stream: b"".join(reply_to(_http1_request(stream))))
                peer = stack.enter_context(server_context(tls).wrap_socket(peer, server_side=True))
                protocol = peer.selected_alpn_protocol()
                about_tls = [f"(TLS, server name {peer.asked_name}, protocol {protocol})"]
                read_request = _http2_request if protocol == "h2" else _http1_request
            _play(peer, reply_to(about_tls + read_request(stack.enter_context(peer.makefile("rb")))))


def _play(peer, steps):
    for last, step in itertools.pairwise([b"", *steps]):
        if step is RESET:
            return peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if step is HOLD:
            break
        if step is PAUSE:
            time.sleep(0.02)
        elif step is CLOSE_TLS:
            peer.unwrap()
        elif step is REPEAT:
            while True:
                peer.sendall(last)
        else:
            peer.sendall(step)
    else:
        peer.shutdown(socket.SHUT_WR)
    while peer.recv(65536):  # To close with bytes unread would reset the connection.
        pass


def _http1_request(stream):
    lines = []
    while (line := stream.readline()) != b"\r\n":
        if not line:
            raise EOFError
        lines.append(line.removesuffix(b"\r\n").decode(errors="backslashreplace"))
    return lines


def _http2_request(stream):
    """The headers are sorted by name, as Go sends them in no fixed order."""
    stream.read(24)  # The client's preface.
    block = b""
    while len(head := stream.read(9)) == 9:
        frame, length = Frame.parse_frame_header(memoryview(head))
        frame.parse_body(memoryview(stream.read(length)))
        if isinstance(frame, HeadersFrame | ContinuationFrame):
            block += frame.data
            if "END_HEADERS" in frame.flags:
                fields = sorted(hpack.Decoder(1 << 20).decode(block), key=lambda each: each[0])
                return [f"{name}: {value}" for name, value in fields]
    raise EOFError
