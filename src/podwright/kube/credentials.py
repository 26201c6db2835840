"""From a kubeconfig to what a connection needs. Files are read again now and then, so they may be replaced."""

import asyncio
import base64
import ipaddress
import json
import logging
import math
import os
import ssl
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.host.commands import CommandError, run_command
from podwright.kube.kubeconfig import ExecPlugin, Kubeconfig
from podwright.kube.pem import load_pair, without_keys
from podwright.model.documents.reader import read_first_mapping
from podwright.model.errors import ConfigError, UnavailableError
from podwright.model.go_json import respelled, struct
from podwright.model.objects import Obj
from podwright.model.opaque import Opaque
from podwright.model.times import parse_time

log = logging.getLogger(__name__)

REREAD_S = 60
_PLUGIN_TIMEOUT_S = 30
_REPLY = struct(status=struct("token", "clientCertificateData", "clientKeyData", "expirationTimestamp"))


class Access(Opaque, msgspec.Struct, frozen=True):
    """All that a connection to the API server needs."""

    config: Kubeconfig
    tls: ssl.SSLContext  # A new object whenever a certificate changes.
    proxy: str | None
    token: str
    pem: tuple[bytes, bytes]  # The authority and the pair that `tls` was made from.
    http2_tls: ssl.SSLContext | None = None  # The same as `tls`, but it offers HTTP/2.


class _ExecCredential(Opaque, msgspec.Struct, frozen=True):
    token: str = ""
    pair: bytes = b""
    expires_at: float = 0


def open_access(config: Kubeconfig, previous: Access | None = None, issued: _ExecCredential | None = None) -> Access:
    """Read every file that `config` names. Blocks, and raises ConfigError."""
    issued = issued or _ExecCredential()
    authority = config.authority.read() if config.authority else b""
    pair, origin = issued.pair, f"the certificate from the exec plugin of {config.path}"
    if config.certificate and config.key:
        pair, origin = without_keys(config.certificate.read()) + config.key.read(), config.certificate.origin
    token = config.token.read().decode("latin-1").strip() if config.token else issued.token
    if not (token.isascii() and token.isprintable()):
        raise ConfigError(f"the token of {config.path} is not one line of ASCII. Replace it.")
    if previous and previous.config == config and previous.pem == (authority, pair):
        return replace(previous, token=token)
    tls, http2_tls = (_tls_context(config, authority, pair, origin) for _ in range(2))
    http2_tls.set_alpn_protocols(["h2", "http/1.1"])
    return Access(config, tls, config.proxy_url or proxy_for(config.server), token, (authority, pair), http2_tls)


def _tls_context(config: Kubeconfig, authority: bytes, pair: bytes, origin: str) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if config.insecure:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    elif config.authority:
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # A cluster's authority may be an intermediate.
        try:
            tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise ConfigError(
                f"{config.authority.origin} holds no PEM certificate. Replace it with the cluster's ca.crt."
            ) from None
    else:
        tls.load_default_certs()
    if pair:
        load_pair(tls, pair, origin)
    return tls


def proxy_for(server: str) -> str | None:
    """The proxy that HTTPS_PROXY and NO_PROXY choose. As in Go, NO_PROXY may hold networks."""

    def variable(name: str) -> str:
        return os.environ.get(name.upper()) or os.environ.get(name, "")

    parts = urlsplit(server)
    host, proxy = parts.hostname or "", variable(f"{parts.scheme}_proxy")
    if not proxy:
        return None
    for entry in ["localhost", "127.0.0.0/8", "::1", *variable("no_proxy").lower().split(",")]:
        entry = entry.strip().removesuffix(f":{parts.port}")
        try:
            direct = ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
        except ValueError:
            direct = entry == "*" or (bool(entry) and f".{host}".endswith("." + entry.lstrip("*.")))
        if direct:
            return None
    return proxy if "://" in proxy else f"http://{proxy}"


class Credentials:
    """Empty until `use`: a node that bootstraps has none at first."""

    def __init__(self) -> None:
        self._access: Access | None = None
        self._issued = _ExecCredential()
        self._fresh_until = -math.inf
        self._refreshing = asyncio.Lock()

    @property
    def is_empty(self) -> bool:
        return self._access is None

    def use(self, access: Access | None) -> None:
        self._access = access
        self.refused()

    def open(self, config: Kubeconfig) -> Access:
        """As `open_access`. With unchanged certificates the result keeps the connection that is in use."""
        return open_access(config, self._access)

    def refused(self) -> None:
        """The API server did not accept them: look for newer ones before the next request."""
        self._issued = _ExecCredential()
        self._fresh_until = -math.inf

    async def current(self) -> Access:
        async with self._refreshing:
            now = asyncio.get_running_loop().time()
            config = self._in_use().config
            if config.exec_plugin and not config.token and clock.now() >= self._issued.expires_at:
                self._issued = await _run_plugin(self._in_use(), config.exec_plugin)
                self._fresh_until = -math.inf
            if now >= self._fresh_until:
                previous = self._in_use()
                try:
                    access = await in_thread(open_access, previous.config, previous, self._issued)
                except ConfigError as error:
                    log.warning("keeping the credentials that were loaded earlier: %s", error)
                    access = previous
                if self._access is previous:
                    self._access, self._fresh_until = access, now + REREAD_S
        return self._in_use()

    def _in_use(self) -> Access:
        """They may be withdrawn during any wait."""
        if self._access is None:
            raise UnavailableError("the node has no credentials yet: its TLS bootstrap has not finished")
        return self._access


async def _run_plugin(access: Access, plugin: ExecPlugin) -> _ExecCredential:
    config = access.config
    spec: Obj = {"interactive": False}
    if plugin.provide_cluster_info:
        spec["cluster"] = {
            "server": config.server,
            "tls-server-name": config.server_name,
            "insecure-skip-tls-verify": config.insecure,
            "certificate-authority-data": base64.b64encode(access.pem[0]).decode(),
            "proxy-url": config.proxy_url,
        }
    info = json.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    command = config.path.parent / plugin.command if "/" in plugin.command else plugin.command
    env = {**os.environ, **plugin.env, "KUBERNETES_EXEC_INFO": info}
    try:
        output = await run_command(command, *plugin.args, env=env, timeout_s=_PLUGIN_TIMEOUT_S)
        reply = respelled(read_first_mapping(output).plain(), _REPLY)
        status = reply["status"]
        token = status.get("token") or ""
        pair = "\n".join(status.get(key) or "" for key in ("clientCertificateData", "clientKeyData")).strip()
        if reply["apiVersion"] != plugin.api_version or not isinstance(token, str) or not (token or pair):
            raise ValueError
        expiry = status.get("expirationTimestamp")
        return _ExecCredential(token, pair.encode(), parse_time(expiry) if expiry else math.inf)
    except CommandError as error:
        hint = plugin.install_hint or "Correct the plugin or its exec entry."
        raise UnavailableError(f"the exec plugin of {config.path} gave no credentials: {error}. {hint}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UnavailableError(
            f"the exec plugin of {config.path} must print an ExecCredential of {plugin.api_version} "
            "with a token or a certificate in its status"
        ) from None
