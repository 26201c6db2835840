"""Getting a certificate from the cluster, and keeping it in the files that the Go kubelet uses."""

import asyncio
import base64
import contextlib
import hashlib
import logging
import math
import random
import ssl
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from prometheus_client.metrics import Counter, Gauge

from podwright.aio import clock
from podwright.aio.backoff import Backoff
from podwright.aio.threads import in_thread
from podwright.host.files import sync_directory, write_atomic
from podwright.kube.api import Api, ConflictError, path_of, selecting
from podwright.kube.pem import Certificate, load_pair, read_certificate, run_certificate_tool
from podwright.kube.watch import Changed, Listed, follow
from podwright.model.errors import ConfigError, PodwrightError
from podwright.model.objects import Obj, dig

log = logging.getLogger(__name__)

APPROVAL_TIMEOUT_S = 15 * 60
LOOK_AGAIN_S = 3600  # The wall clock may jump, or an operator may replace the files.
_KIND = "CertificateSigningRequest"
_SIGNERS = {"client": "kubernetes.io/kube-apiserver-client-kubelet", "server": "kubernetes.io/kubelet-serving"}


_SECONDS_LEFT = {
    role: Gauge(f"kubelet_certificate_manager_{role}_ttl_seconds", f"Until the {role} certificate expires.")
    for role in _SIGNERS
}
for _gauge in _SECONDS_LEFT.values():
    _gauge.set(math.inf)  # Upstream's value while there is no certificate.
_FAILED_RENEWALS = {
    "client": Counter("kubelet_certificate_manager_client_expiration_renew_errors", "Renewals that failed."),
    "server": Counter("kubelet_server_expiration_renew_errors", "Renewals that failed."),
}


class NotIssuedError(PodwrightError):
    """A request was denied, failed or was deleted."""


def renewal_time(certificate: Certificate) -> float:
    """Between 70% and 90% of its life, so that nodes made together do not ask together."""
    return certificate.not_before + (certificate.not_after - certificate.not_before) * random.uniform(0.7, 0.9)


async def _make_request(node: str, names: Collection[str], key: bytes) -> tuple[bytes, bytes]:
    """A key, which is `key` if that is usable, and its signing request."""
    order = {"node": node, "names": sorted(names), "key_pem": key.decode(errors="replace")}
    made = await in_thread(run_certificate_tool, "signing_request", **order)
    return made["key"].encode(), made["request"].encode()


class CertificateStore:
    """kubelet-ROLE-current.pem is a link to the newest dated file, which holds a certificate and its key."""

    def __init__(self, directory: Path, role: Literal["client", "server"], node: str) -> None:
        self._role = role
        self._node = node
        self.current = directory / f"kubelet-{role}-current.pem"
        self._pending_key = directory / f"kubelet-{role}.key.tmp"
        self._renewed_at = -math.inf
        self._gaps = Backoff(1, APPROVAL_TIMEOUT_S)

    def read(self) -> Certificate | None:
        """The current certificate, if there is a usable one. Blocks."""
        try:
            return read_certificate(self.current.read_bytes(), str(self.current))
        except (OSError, ConfigError):
            return None

    def in_use(self, certificate: Certificate | None) -> None:
        """Say which certificate the metrics are to count down for."""
        expires_at = certificate.not_after if certificate else math.inf
        _SECONDS_LEFT[self._role].set_function(lambda: expires_at - clock.now())

    async def adopt(self, pair: bytes) -> None:
        """Make a certificate and key that were issued elsewhere the current ones."""
        await in_thread(self._install, pair, clock.now())

    async def renew(self, api: Api, names: Collection[str] = ()) -> None:
        """Ask for a certificate, wait for it and make it the current one."""
        await self._space_out_renewals()
        with _FAILED_RENEWALS[self._role].count_exceptions():
            await self._obtain(api, names)

    async def _obtain(self, api: Api, names: Collection[str]) -> None:
        key, request = await _make_request(self._node, names, await in_thread(self._read_pending_key))
        await in_thread(self._write, self._pending_key, key)
        # The same key and names give the same request, so a retry or a restart adds none for an approver.
        name = "node-csr-" + hashlib.sha256(key + " ".join(sorted(names)).encode()).hexdigest()[:24]
        spec = {
            "request": base64.b64encode(request).decode(),
            "signerName": _SIGNERS[self._role],
            "usages": ["digital signature", f"{self._role} auth"],
        }
        with contextlib.suppress(ConflictError):
            await api.request("POST", path_of(_KIND), {"metadata": {"name": name}, "spec": spec})
        log.info("waiting for the %s certificate of request %s", self._role, name)
        try:
            pair = await _certificate_of(api, name) + key
            load_pair(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), pair, f"the certificate of request {name}")
        except PodwrightError:
            await in_thread(self._pending_key.unlink, missing_ok=True)
            raise
        except TimeoutError:
            raise NotIssuedError(
                f"request {name} for a {self._role} certificate still waits. "
                f"Approve it with 'kubectl certificate approve {name}'."
            ) from None
        await in_thread(self._install, pair, clock.now())
        self._renewed_at = asyncio.get_running_loop().time()
        log.info("stored a new %s certificate in %s", self._role, self.current)

    async def _space_out_renewals(self) -> None:
        """With a wrong clock each new certificate is due at once, and the signer must not be flooded."""
        since_s = asyncio.get_running_loop().time() - self._renewed_at
        if since_s > LOOK_AGAIN_S:
            self._gaps.reset()
        elif since_s < self._gaps.after(self._gaps.failures + 1):
            await asyncio.sleep(self._gaps.next_s() - since_s)

    def _read_pending_key(self) -> bytes:
        try:
            return self._pending_key.read_bytes()
        except FileNotFoundError:
            return b""

    def _write(self, file: Path, data: bytes) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(file, data)

    def _install(self, pair: bytes, now: float) -> None:
        stamp = datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%d-%H-%M-%S")
        dated = self.current.with_name(f"kubelet-{self._role}-{stamp}.pem")
        self._write(dated, pair)
        # Before the link moves: a key that stayed would fetch this same certificate at the next renewal.
        self._pending_key.unlink(missing_ok=True)
        link = self.current.with_name(f"kubelet-{self._role}-updated.pem")
        link.unlink(missing_ok=True)
        link.symlink_to(dated.absolute())
        link.replace(self.current)
        sync_directory(self.current.parent)


async def _certificate_of(api: Api, name: str) -> bytes:
    updates = follow(api, path_of(_KIND), selecting("metadata.name", name))
    async with asyncio.timeout(APPROVAL_TIMEOUT_S), contextlib.aclosing(updates):
        async for update in updates:
            match update:
                case Listed([request]) | Changed(request, deleted=False):
                    if certificate := _outcome(name, request):
                        return certificate
                case Listed() | Changed():
                    break
    raise NotIssuedError(f"certificate request {name} was deleted; a new one follows")


def _outcome(name: str, request: Obj) -> bytes:
    for condition in dig(request, "status", "conditions") or ():
        if condition["type"] in ("Denied", "Failed"):
            why = condition.get("message") or condition.get("reason", "")
            raise NotIssuedError(f"certificate request {name}: {condition['type']}: {why}; a new one follows")
    return base64.b64decode(dig(request, "status", "certificate") or "")
