"""clusterTrustBundle. One watch follows all of the cluster's bundles, for as long as a pod here uses any."""

import asyncio
import contextlib
from collections.abc import Callable

import msgspec

from podwright.aio import clock
from podwright.aio.loops import supervise
from podwright.kube.api import Api, NotFoundError
from podwright.kube.watch import Changed, Failed, Listed, follow
from podwright.model.api_types.volumes import ContentSource
from podwright.model.errors import PodwrightError, UnavailableError
from podwright.model.objects import Obj
from podwright.policy.placement import selects_labels
from podwright.volumes.base import VolumeError, quoted
from podwright.volumes.certificates.served import GROUP, as_pem, certificates_in, served_version

FIRST_READ_S = 10.0
_PLURAL = "clustertrustbundles"


class _Bundle(msgspec.Struct, frozen=True):
    signer: str
    labels: dict[str, str]
    pem: str


class TrustBundles:
    def __init__(self, api: Api, on_change: Callable[[str], None]) -> None:
        """`on_change` is called with the UID of each pod that has asked for a bundle."""
        self._api = api
        self._on_change = on_change
        self._pods: set[str] = set()
        self._bundles: dict[str, _Bundle] | None = None
        self._answered = asyncio.Event()
        self._error: PodwrightError | None = None
        self._task: asyncio.Task[None] | None = None

    async def anchors(self, uid: str, source: ContentSource) -> bytes:
        """The certificates of the bundles that the source selects, each once and in a fixed order."""
        self._pods.add(uid)
        self._task = self._task or asyncio.create_task(supervise("ClusterTrustBundles", self._follow))
        await clock.wait_for_event(self._answered, FIRST_READ_S)
        if self._bundles is None:
            if isinstance(self._error, VolumeError):
                raise VolumeError(str(self._error), self._error.remedy)
            raise UnavailableError(f"cannot list ClusterTrustBundles: {self._error or 'there is no answer yet'}")
        chosen = _select(self._bundles, source)
        return as_pem(sorted({certificate for bundle in chosen for certificate in certificates_in(bundle.pem)}))

    async def release(self, uid: str) -> None:
        self._pods.discard(uid)
        if not self._pods:
            await self.close()

    async def close(self) -> None:
        if task := self._task:
            self._task, self._bundles, self._error, self._answered = None, None, None, asyncio.Event()
            task.cancel()
            await asyncio.wait([task])

    async def _follow(self) -> None:
        try:
            version = await served_version(self._api, "ClusterTrustBundle", _PLURAL)
        except PodwrightError as error:
            self._fail(error)
            raise
        async with contextlib.aclosing(follow(self._api, f"{GROUP}/{version}/{_PLURAL}", {})) as updates:
            async for update in updates:
                match update:
                    case Failed(NotFoundError() as gone):  # The server was upgraded, and has another version.
                        raise gone
                    case Failed(failure):
                        self._fail(failure)
                    case Listed(items):
                        self._store({item["metadata"]["name"]: _bundle(item) for item in items})
                    case Changed(item, deleted):
                        name = item["metadata"]["name"]
                        others = {key: bundle for key, bundle in (self._bundles or {}).items() if key != name}
                        self._store(others if deleted else others | {name: _bundle(item)})

    def _fail(self, error: PodwrightError) -> None:
        self._error = error
        self._answered.set()

    def _store(self, bundles: dict[str, _Bundle]) -> None:
        changed, self._bundles = bundles != self._bundles, bundles
        self._answered.set()
        for uid in tuple(self._pods) if changed else ():
            self._on_change(uid)


def _bundle(item: Obj) -> _Bundle:
    spec = item["spec"]
    return _Bundle(spec.get("signerName", ""), item["metadata"].get("labels") or {}, spec.get("trustBundle", ""))


def _select(bundles: dict[str, _Bundle], source: ContentSource) -> list[_Bundle]:
    if name := source.get("name"):
        chosen = [bundles[name]] if name in bundles else []
        failure = f"ClusterTrustBundle {quoted(name)} not found", "Create it, or mark the source optional."
    else:
        signer, selector = source.get("signerName"), source.get("labelSelector")
        of_signer = (bundle for bundle in bundles.values() if bundle.signer == signer)
        chosen = [bundle for bundle in of_signer if selector is not None and selects_labels(selector, bundle.labels)]
        failure = (
            "combination of signerName and labelSelector matched zero ClusterTrustBundles",
            f"Create a bundle of {signer}, or mark the source optional. To select them all, set labelSelector: {{}}.",
        )
    if not chosen and not source.get("optional"):
        raise VolumeError(*failure)
    return chosen
