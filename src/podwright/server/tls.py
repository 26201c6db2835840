"""The HTTPS API's TLS settings: versions, cipher suites and the client CA."""

import contextlib
import re
import ssl
from pathlib import Path

from podwright.config.settings import Settings
from podwright.model.errors import ConfigError


def configure_tls(context: ssl.SSLContext, settings: Settings) -> None:
    newest = settings.tls_min_version == "VersionTLS13"
    context.minimum_version = ssl.TLSVersion.TLSv1_3 if newest else ssl.TLSVersion.TLSv1_2
    _set_ciphers(context, settings.tls_cipher_suites)
    if settings.client_ca_file:
        _trust(context, settings.client_ca_file)


def _trust(context: ssl.SSLContext, ca_file: Path) -> None:
    """Ask for client certificates. A CA added to the file counts at once; OpenSSL cannot forget one."""
    loaded = None

    def load() -> None:
        nonlocal loaded
        status = ca_file.stat()
        if loaded != (stamp := (status.st_ino, status.st_mtime_ns, status.st_size)):
            context.load_verify_locations(ca_file)
            loaded = stamp

    def at_handshake(*_: object) -> None:
        with contextlib.suppress(OSError):  # In the middle of being replaced: the CAs so far still hold.
            load()

    try:
        load()
    except OSError as error:
        raise ConfigError(
            f"cannot load authentication.x509.clientCAFile {ca_file}: {error.strerror}. "
            "Point it at the cluster's CA certificate, in PEM."
        ) from error
    context.sni_callback = at_handshake  # Called with a server name or without.
    context.verify_mode = ssl.CERT_OPTIONAL
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The CA may be an intermediate one.


def _set_ciphers(context: ssl.SSLContext, go_names: tuple[str, ...]) -> None:
    """As in Go, the suites of TLS 1.3, which have no "WITH" in their names, cannot be chosen."""
    if not go_names:
        return
    names = []
    for go_name in go_names:
        if parts := re.fullmatch(r"TLS_(\w+)_WITH_(\w+)", go_name):
            exchange = "" if parts[1] == "RSA" else parts[1] + "_"
            cipher = parts[2].replace("AES_", "AES").replace("_CBC", "").replace("POLY1305_SHA256", "POLY1305")
            names.append((exchange + cipher).replace("_", "-"))
    if not names:
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        return
    try:
        context.set_ciphers(":".join(names))
    except ssl.SSLError as error:
        raise ConfigError(
            "this machine's OpenSSL has none of the tlsCipherSuites; "
            "add one such as TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256."
        ) from error
