"""The two sources, as a projected volume sees them."""

import asyncio
from pathlib import Path

from podwright.kube.api import Api
from podwright.model.api_types.volumes import ContentSource
from podwright.volumes.certificates.pod_certificates import PodCertificates
from podwright.volumes.certificates.trust_bundles import TrustBundles
from podwright.volumes.plugin import VolumeHost, VolumeSpec


class Certificates:
    def __init__(self, host: VolumeHost, api: Api) -> None:
        self._bundles = TrustBundles(api, host.owners.changed)
        self._certificates = PodCertificates(host, api)

    async def run(self) -> None:
        """The sources' tasks begin when a pod needs them, and end at the latest with this one."""
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.gather(self._bundles.close(), self._certificates.close())

    async def files(
        self, spec: VolumeSpec, volume: Path, kind: str, index: int, source: ContentSource
    ) -> dict[str, bytes]:
        if kind == "podCertificate":
            return await self._certificates.files(spec, index, source, volume)
        return {source.get("path", ""): await self._bundles.anchors(spec.pod.uid, source)}

    async def release(self, uid: str) -> None:
        await asyncio.gather(self._bundles.release(uid), self._certificates.release(uid))
