"""Reading certificates, and loading them for TLS.

A node needs only a certificate's dates and names. Reading those here keeps a cryptography library out of
the agent's memory; signatures and keys are checked by OpenSSL.
"""

import base64
import ipaddress
import os
import re
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime

from podwright.model.errors import ConfigError

_BLOCK = re.compile(rb"-----BEGIN CERTIFICATE-----([^-]+)-----END CERTIFICATE-----")
_ALT_NAMES_OID = bytes([0x55, 0x1D, 0x11])
_VERSION, _EXTENSIONS, _UTC_TIME, _DNS_NAME, _IP_ADDRESS = 0xA0, 0xA3, 0x17, 0x82, 0x87


@dataclass(frozen=True)
class Certificate:
    not_before: float
    not_after: float
    names: frozenset[str]  # DNS names and IP addresses.


def read_certificate(pem: bytes, origin: str) -> Certificate:
    """The first certificate in `pem`."""
    try:
        der = base64.b64decode(_BLOCK.findall(pem)[0])
        signed = _elements(_elements(der)[0][1])[0][1]
        fields = [each for each in _elements(signed) if each[0] != _VERSION]
        not_before, not_after = (_time(*each) for each in _elements(fields[3][1]))
        return Certificate(not_before, not_after, _alt_names(dict(fields).get(_EXTENSIONS)))
    except (ValueError, IndexError):
        raise ConfigError(f"{origin} holds no PEM certificate. Replace it with one.") from None


def without_keys(pem: bytes) -> bytes:
    """The certificates alone. One file often holds a certificate and a key, and the key may be another's."""
    return b"".join(block[0] + b"\n" for block in _BLOCK.finditer(pem))


def _elements(der: bytes) -> list[tuple[int, bytes]]:
    """The tags and contents of consecutive DER values."""
    found, at = [], 0
    while at < len(der):
        tag, size = der[at], der[at + 1]
        at += 2
        if size & 0x80:
            width = size & 0x7F
            size = int.from_bytes(der[at : at + width])
            at += width
        if at + size > len(der):
            raise ValueError("cut short")
        found.append((tag, der[at : at + size]))
        at += size
    return found


def _time(tag: int, content: bytes) -> float:
    text = content.decode()
    if tag == _UTC_TIME:
        text = ("19" if text >= "50" else "20") + text
    return datetime.strptime(text, "%Y%m%d%H%M%SZ").replace(tzinfo=UTC).timestamp()


def _alt_names(extensions: bytes | None) -> frozenset[str]:
    for _, extension in _elements(_elements(extensions)[0][1]) if extensions else ():
        parts = _elements(extension)
        if parts[0][1] == _ALT_NAMES_OID:
            return frozenset(
                name.decode() if tag == _DNS_NAME else str(ipaddress.ip_address(name))
                for tag, name in _elements(_elements(parts[-1][1])[0][1])
                if tag in (_DNS_NAME, _IP_ADDRESS)
            )
    return frozenset()


def load_pair(context: ssl.SSLContext, pair: bytes, origin: str) -> None:
    """Give `context` a certificate and its key, or leave it as it was. The key never touches a disk."""
    with open(os.memfd_create("pair"), "wb") as file:
        file.write(pair)
        file.flush()
        for target in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), context):
            try:
                target.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")
            except ssl.SSLError as error:
                raise ConfigError(
                    f"cannot use {origin}: {error.reason or 'not PEM'}. "
                    "Supply a PEM certificate and the unencrypted key that belongs to it."
                ) from None
