"""The HTTPS API's TLS. The certificate and the client CA are read again whenever their files change."""

import contextlib
import logging
import re
import ssl
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.config.settings import Settings
from podwright.config.values import TLS_CURVES
from podwright.host.commands import CommandError
from podwright.host.files import write_atomic
from podwright.kube.pem import run_certificate_tool
from podwright.model.errors import ConfigError
from podwright.server.cipher_order import lacks_aes_instructions, prefer_chacha20

log = logging.getLogger(__name__)

_ISSUED_FILE = "kubelet-server-current.pem"  # Kept up to date by certificate rotation.

_Pair = tuple[Path, Path]  # A certificate and its key.


async def serving_context(settings: Settings) -> ssl.SSLContext:
    """Raises ConfigError. While the cluster has yet to issue the first certificate, handshakes fail."""
    issued = settings.cert_dir / _ISSUED_FILE if settings.server_tls_bootstrap and settings.kubeconfig else None
    own = None
    if settings.tls_cert_file:
        own = settings.tls_cert_file, settings.tls_private_key_file or settings.tls_cert_file
    elif issued is None:
        own = await in_thread(_self_signed, settings)
    return (await in_thread(_Reloader, settings, own, issued)).first


class _Reloader:
    """OpenSSL cannot take a CA out of a context, so each handshake is handed to the newest context."""

    def __init__(self, settings: Settings, own: _Pair | None, issued: Path | None) -> None:
        self._settings = settings
        self._own = own
        self._issued = issued
        self._loaded = self._stamp()
        try:
            self.first = _context(settings, self._pair())
        except ConfigError as error:  # A damaged issued certificate is replaced by the next one.
            self.first = _context(settings, own)
            log.warning("%s", error)
        self._newest = self.first
        self.first.sni_callback = self._choose  # Called at every handshake, with a server name or without.

    def _pair(self) -> _Pair | None:
        return (self._issued, self._issued) if self._issued and self._issued.exists() else self._own

    def _stamp(self) -> list[tuple[int, ...]]:
        stamp: list[tuple[int, ...]] = []
        for path in filter(None, (*(self._pair() or ()), self._settings.client_ca_file)):
            with contextlib.suppress(OSError):
                status = path.stat()
                stamp.append((status.st_ino, status.st_mtime_ns, status.st_size))
        return stamp

    def _choose(self, connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> int | None:
        if (stamp := self._stamp()) != self._loaded:
            self._loaded = stamp
            try:
                self._newest = _context(self._settings, self._pair())
            except ConfigError as error:
                log.warning("%s The HTTPS API keeps what it had.", error)
        if self._pair() is None:
            log.warning("the HTTPS API has no certificate yet: approve this node's request (kubectl get csr)")
            return ssl.ALERT_DESCRIPTION_INTERNAL_ERROR
        connection.context = self._newest
        return None


def _context(settings: Settings, pair: _Pair | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    newest = settings.tls_min_version == "VersionTLS13"
    context.minimum_version = ssl.TLSVersion.TLSv1_3 if newest else ssl.TLSVersion.TLSv1_2
    context.num_tickets = 0  # A resumed session would outlive a change of the client CA.
    context.options |= ssl.OP_NO_TICKET
    _set_ciphers(context, settings.tls_cipher_suites)
    if lacks_aes_instructions():
        prefer_chacha20(context)
    _set_curve(context, settings.tls_curves)
    if pair:
        try:
            context.load_cert_chain(*pair, password="")
        except OSError as error:
            raise ConfigError(
                f"cannot load the serving certificate {pair[0]} with the key {pair[1]}: {error.strerror}. "
                "They must be PEM files that belong together, the key without a password."
            ) from error
    if settings.client_ca_file:
        try:
            context.load_verify_locations(settings.client_ca_file)
        except OSError as error:
            raise ConfigError(
                f"cannot load authentication.x509.clientCAFile {settings.client_ca_file}: {error.strerror}. "
                "Point it at the cluster's CA certificate, in PEM."
            ) from error
        context.verify_mode = ssl.CERT_OPTIONAL
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The CA may be an intermediate one.
    return context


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


def _set_curve(context: ssl.SSLContext, allowed: tuple[int, ...]) -> None:
    """Python can limit the key exchange only to a single curve, and never to a hybrid with ML-KEM."""
    if name := next((name for number, name in TLS_CURVES.items() if number in allowed), None):
        try:
            context.set_ecdh_curve(name)
        except (ssl.SSLError, ValueError) as error:
            raise ConfigError(f"this machine's Python cannot choose {name}; add 23 to tlsCurvePreferences.") from error


def _self_signed(settings: Settings) -> _Pair:
    certificate, key = settings.cert_dir / "kubelet.crt", settings.cert_dir / "kubelet.key"
    if not (certificate.exists() and key.exists()):
        try:
            made = run_certificate_tool("self_signed", node=settings.node_name)
            certificate.parent.mkdir(parents=True, exist_ok=True)
            certificate.unlink(missing_ok=True)  # It is written last, so a crash leaves no mismatched pair.
            write_atomic(key, made["key"].encode())
            write_atomic(certificate, made["certificate"].encode(), mode=0o644)
        except (CommandError, OSError) as error:
            remedy = "Set a writable --cert-dir, or tlsCertFile."
            raise ConfigError(f"cannot make {certificate}: {error}. {remedy}") from error
    return certificate, key
