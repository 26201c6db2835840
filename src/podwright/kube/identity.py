"""Who the node is to the API server: its kubeconfig, the TLS bootstrap, and rotation of its certificate."""

import asyncio
import contextlib
import logging

from msgspec.structs import replace

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.config.settings import Settings
from podwright.kube.api import Api
from podwright.kube.client import ApiClient
from podwright.kube.credentials import Access, Credentials, open_access
from podwright.kube.issuing import LOOK_AGAIN_S, CertificateStore, renewal_time
from podwright.kube.kubeconfig import DataOrFile, Kubeconfig, load_kubeconfig, write_kubeconfig
from podwright.kube.pem import Certificate, read_certificate
from podwright.model.errors import ConfigError, PodwrightError
from podwright.model.times import format_time

log = logging.getLogger(__name__)


class Identity:
    def __init__(self, settings: Settings) -> None:
        """Raises ConfigError if neither kubeconfig can be read.

        An expired certificate is not fatal: static pods must run, and the clock may be what is wrong.
        """
        if settings.kubeconfig is None:
            raise ConfigError("a cluster's node needs --kubeconfig, also if a bootstrap is to write that file")
        self._path = settings.kubeconfig
        self._bootstrap_path = settings.bootstrap_kubeconfig
        self._rotates = settings.rotate_certificates
        self._store = CertificateStore(settings.cert_dir, "client", settings.node_name)
        self._adopted = False  # The stored certificate came from elsewhere, and is to be replaced at once.
        self._loading = asyncio.Lock()
        self.credentials = Credentials()
        try:
            self.credentials.use(self._load(checks_expiry=False)[0])
        except ConfigError as error:
            self._bootstrap_access(error)

    async def check_expiry(self) -> None:
        """Stop using an expired certificate. Reading its dates takes a process, so start-up does not wait for this."""
        async with self._loading:
            try:
                self.credentials.use((await in_thread(self._load))[0])
            except PodwrightError:  # `establish` tells of it.
                self.credentials.use(None)

    async def establish(self) -> Certificate | None:
        """Return once the node has credentials, by a bootstrap if need be. Worth trying again if it fails."""
        try:
            async with self._loading:
                access, certificate = await in_thread(self._load)
        except ConfigError as error:
            await self._bootstrap(await in_thread(self._bootstrap_access, error))
            access, certificate = await in_thread(self._load)
        self.credentials.use(access)
        self._store.in_use(certificate)
        return certificate

    async def rotate(self, api: Api) -> None:
        """Renew the certificate before each expiry, if rotation is on and there is one."""
        while self._rotates and (certificate := await self.establish()):
            if not await in_thread(self._store.read):
                # 'kubeadm init' looks for a stored certificate before any request can have been approved.
                await self._store.adopt((await self.credentials.current()).pem[1])
                self._adopted = True
            wait_s = 0 if self._adopted else renewal_time(certificate) - clock.now()
            await asyncio.sleep(min(max(wait_s, 0), LOOK_AGAIN_S))
            if wait_s <= LOOK_AGAIN_S:
                # Past its expiry the old certificate can fetch nothing, and only a bootstrap helps.
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(certificate.not_after - clock.now()):
                        await self._store.renew(api)
                self._adopted = False

    def _load(self, *, checks_expiry: bool = True) -> tuple[Access, Certificate | None]:
        choices = self._choices()
        while True:
            choice = choices.pop(0)
            try:
                access = self.credentials.open(choice)
                return access, _unexpired(choice.certificate) if choice.certificate and checks_expiry else None
            except ConfigError:
                if not choices:
                    raise

    def _choices(self) -> list[Kubeconfig]:
        """Best first. A kubeconfig may hold the first certificate inline; its successors are in the store."""
        config = load_kubeconfig(self._path)
        if self._rotates and config.certificate and self._store.current.exists():
            stored = DataOrFile.of_file(self._store.current)
            return [replace(config, certificate=stored, key=stored), config]
        return [config]

    def _bootstrap_access(self, why: ConfigError) -> Access:
        if self._bootstrap_path is None:
            raise why
        try:
            return open_access(load_kubeconfig(self._bootstrap_path))
        except ConfigError as error:
            raise ConfigError(f"{why} A bootstrap is not possible either: {error}") from None

    async def _bootstrap(self, access: Access) -> None:
        log.info("bootstrapping with %s", access.config.path)
        credentials = Credentials()
        credentials.use(access)
        api = ApiClient(credentials)
        try:
            await self._store.renew(api)
        finally:
            await api.disconnect()
        await in_thread(write_kubeconfig, self._path, access.config, self._store.current)


def _unexpired(material: DataOrFile) -> Certificate:
    certificate = read_certificate(material.read(), material.origin)
    if certificate.not_after <= clock.now():
        raise ConfigError(
            f"the client certificate {material.origin} expired at {format_time(certificate.not_after)}. "
            "Check this node's clock, then replace the certificate or supply a --bootstrap-kubeconfig."
        )
    return certificate
