"""The certificate of the node's HTTPS API: the operator's, the cluster's, or a self-signed one."""

import asyncio
import contextlib
import logging
import ssl
from pathlib import Path

from podwright.aio import clock
from podwright.aio.loops import supervise
from podwright.aio.threads import in_thread
from podwright.config.settings import Settings
from podwright.host.files import write_atomic
from podwright.kube.api import Api, path_of
from podwright.kube.issuing import CertificateStore, make_key, renewal_time
from podwright.kube.kubeconfig import read_limited
from podwright.kube.pem import Certificate, load_pair, read_certificate
from podwright.model.errors import ConfigError, PodwrightError
from podwright.model.node import NodeFacts
from podwright.model.objects import dig

log = logging.getLogger(__name__)

REREAD_S = 60
_LOOK_AGAIN_S = 3600


class ServingCertificate:
    """`context` stays one object for life. Each new connection gets the newest certificate."""

    def __init__(self, settings: Settings, facts: NodeFacts) -> None:
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._facts = facts
        self._store = CertificateStore(settings.cert_dir, "server", settings.node_name)
        self._from_cluster = settings.server_tls_bootstrap and settings.kubeconfig is not None
        self._given = settings.tls_cert_file is not None
        self._cert_file = settings.tls_cert_file or settings.cert_dir / "kubelet.crt"
        self._key_file = settings.tls_private_key_file or settings.cert_dir / "kubelet.key"
        self._pair = b""
        self._certificate: Certificate | None = None

    async def load(self) -> None:
        """Raises ConfigError. Until the cluster has issued its first certificate, handshakes fail."""
        if self._from_cluster:
            with contextlib.suppress(ConfigError):
                await self._use(self._store.current, self._store.current)
        elif self._given or (self._cert_file.exists() and self._key_file.exists()):
            await self._use(self._cert_file, self._key_file)
        else:
            await self._sign_own()

    async def run(self, api: Api | None) -> None:
        if self._from_cluster and api is not None:
            await supervise("serving certificate", lambda: self._rotate(api), first_s=1)
            return
        while True:
            await asyncio.sleep(REREAD_S)
            try:
                await self._use(self._cert_file, self._key_file)
            except ConfigError as error:
                log.warning("keeping the serving certificate that was loaded earlier: %s", error)

    async def _use(self, cert_file: Path, key_file: Path) -> None:
        pair = await in_thread(lambda: b"\n".join(read_limited(each, str(each)) for each in (cert_file, key_file)))
        if pair != self._pair:
            certificate = read_certificate(pair, str(cert_file))
            load_pair(self.context, pair, f"{cert_file} with {key_file}")
            self._pair, self._certificate = pair, certificate

    async def _sign_own(self) -> None:
        def store(key: bytes, certificate: bytes) -> None:
            self._cert_file.parent.mkdir(parents=True, exist_ok=True)
            self._cert_file.unlink(missing_ok=True)  # A crash must not leave it beside another's key.
            write_atomic(self._key_file, key)
            write_atomic(self._cert_file, certificate, mode=0o644)

        try:
            await in_thread(store, *await make_key(self._facts.name, [self._facts.name], self_signed=True))
        except (OSError, PodwrightError) as error:
            raise ConfigError(
                f"cannot make {self._cert_file}: {error}. Set a writable --cert-dir, or tlsCertFile."
            ) from None
        await self._use(self._cert_file, self._key_file)

    async def _rotate(self, api: Api) -> None:
        changed = asyncio.Event()
        self._facts.listeners.append(changed.set)
        try:
            while not self._facts.labels:  # The Node is not registered yet.
                await changed.wait()
                changed.clear()
            while True:
                ips = self._facts.ips
                node = await api.request("GET", path_of("Node", name=self._facts.name))
                names = {each["address"] for each in dig(node, "status", "addresses") or ()}
                held = self._certificate
                wait_s = renewal_time(held) - clock.now() if held and names <= held.names else 0
                if names and wait_s <= 0:
                    await self._store.renew(api, names)
                    await self._use(self._store.current, self._store.current)
                    await asyncio.sleep(1)  # A signer whose certificates are always due must not be flooded.
                    continue
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(wait_s, _LOOK_AGAIN_S) if names else REREAD_S):
                        while self._facts.ips == ips:
                            await changed.wait()
                            changed.clear()
        finally:
            self._facts.listeners.remove(changed.set)
