"""A TLS 1.2 server from before secure renegotiation (RFC 5746), which OpenSSL's server cannot be made to leave out.

It speaks one suite, ECDHE-ECDSA-AES128-GCM-SHA256 over X25519, and answers one request.
"""

import hashlib
import hmac
import io
import os

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, x25519
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_VERSION = b"\3\3"
_CHANGE_CIPHER, _HANDSHAKE, _DATA = b"\x14", b"\x16", b"\x17"


def _sized(width, content):
    return len(content).to_bytes(width) + content


def _expand(secret, seed, size):
    chain, output = seed, b""
    while len(output) < size:
        chain = hmac.digest(secret, chain, "sha256")
        output += hmac.digest(secret, chain + seed, "sha256")
    return output[:size]


def serve_old_tls(peer, certificate, key, reply_to):
    """`certificate` is in DER, and `reply_to` is given the request as a stream."""

    def receive():
        head = stream.read(5)
        if len(head) < 5 or head[0] == 0x15:  # An alert.
            raise EOFError
        return stream.read(int.from_bytes(head[3:]))

    def decrypt(number, kind):
        record = receive()
        about = number.to_bytes(8) + kind + _VERSION + (len(record) - 24).to_bytes(2)
        return AESGCM(keys[:16]).decrypt(keys[32:36] + record[:8], record[8:], about)

    def encrypt(number, kind, content):
        nonce = number.to_bytes(8)
        sealed = AESGCM(keys[16:32]).encrypt(
            keys[36:] + nonce, content, nonce + kind + _VERSION + len(content).to_bytes(2)
        )
        return kind + _VERSION + _sized(2, nonce + sealed)

    with peer.makefile("rb") as stream:
        hello = receive()
        theirs, ours, share = hello[6:38], os.urandom(32), x25519.X25519PrivateKey.generate()
        parameters = b"\3\0\x1d" + _sized(1, share.public_key().public_bytes_raw())
        signature = key.sign(theirs + ours + parameters, ec.ECDSA(hashes.SHA256()))
        messages = {
            b"\x02": _VERSION + ours + b"\0\xc0\x2b\0",  # ServerHello, with no extension at all.
            b"\x0b": _sized(3, _sized(3, certificate)),
            b"\x0c": parameters + b"\4\3" + _sized(2, signature),
            b"\x0e": b"",
        }
        flight = b"".join(kind + _sized(3, body) for kind, body in messages.items())
        peer.sendall(_HANDSHAKE + _VERSION + _sized(2, flight))
        key_exchange, _change_cipher = receive(), receive()
        shared = share.exchange(x25519.X25519PublicKey.from_public_bytes(key_exchange[5:]))
        master = _expand(shared, b"master secret" + theirs + ours, 48)
        keys = _expand(master, b"key expansion" + ours + theirs, 40)
        digest = hashlib.sha256(hello + flight + key_exchange + decrypt(0, _HANDSHAKE)).digest()
        finished = b"\x14" + _sized(3, _expand(master, b"server finished" + digest, 12))
        peer.sendall(_CHANGE_CIPHER + _VERSION + _sized(2, b"\1") + encrypt(0, _HANDSHAKE, finished))
        peer.sendall(encrypt(1, _DATA, reply_to(io.BytesIO(decrypt(1, _DATA)))))
        stream.read()
