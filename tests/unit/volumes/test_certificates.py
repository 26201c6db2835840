"""podCertificate and clusterTrustBundle over hours, outages and versions of the API, on virtual time."""

import asyncio

import pytest

from podwright.aio import clock
from podwright.host import mounts
from podwright.kube.api import InvalidError, NotFoundError
from podwright.model.errors import BlockedError
from podwright.testing.virtual_time import run_on_virtual_time
from support.certificates import Authority
from support.memory_api import MemoryApi
from support.pod_signer import SIGNER, answered, issued, serial_of
from support.volumes import VolumeRig, pod_with

GROUP = "/apis/certificates.k8s.io"
REQUESTS = "podcertificaterequests"
CERTIFICATE = {"podCertificate": {"signerName": SIGNER, "keyType": "ED25519", "credentialBundlePath": "file"}}


class Rig(VolumeRig):
    """Also the pod's owner, and an API server whose v1beta1 is that of Kubernetes 1.35."""

    def __init__(self, root, source):
        self.api = MemoryApi()
        super().__init__(root, api=self.api)
        self.pod = pod_with({"projected": {"sources": [source]}})
        self.file = self.layout.volume_dir(self.pod.uid, "kubernetes.io/projected", "v") / "file"
        self.version, self.changes = "v1beta1", 0
        self.api.put("nodes", {"metadata": {"name": "lab"}})
        self.api.put("serviceaccounts", {"metadata": {"name": "default", "namespace": "default"}})
        self.api.intercept = self._intercept

    def _intercept(self, method, path, body):
        if path.startswith(GROUP) and path.split("/")[3] != self.version:
            raise NotFoundError(404, "the server could not find the requested resource")
        if path == f"{GROUP}/{self.version}":
            return {"resources": [{"name": REQUESTS}, {"name": "clustertrustbundles"}]}
        if method == "POST":
            if "pkixPublicKey" not in body["spec"]:
                raise InvalidError(422, "spec.pkixPublicKey: Invalid value")
            body["metadata"]["name"] = f"req-{len(self.api.requests)}"
        return None

    async def set_up(self):
        def count():
            self.changes += 1

        await self.volumes.set_up(self.pod, on_change=count)
        return self.file.read_bytes()

    def pending(self):
        return [each for key, each in self.api.objects.items() if key[0] == REQUESTS and "status" not in each]

    async def answer(self, outcome="Issued"):
        [request] = self.pending()
        status = issued(request, Authority(), clock.now()) if outcome == "Issued" else answered(outcome, clock.now())
        self.api.put(REQUESTS, request | {"status": status})
        await asyncio.sleep(1)


@pytest.fixture
def play(tmp_path, monkeypatch):
    monkeypatch.setattr(mounts, "mount_memory", lambda *_: None)

    async def run(source, story):
        rig = Rig(tmp_path, source)
        await story(rig)
        await rig.volumes.tear_down(rig.pod.uid)
        assert asyncio.all_tasks() == {asyncio.current_task()} and not rig.api.watches

    return lambda source, story: run_on_virtual_time(run(source, story))


def test_a_certificate_is_renewed_through_an_outage_and_a_lost_request_and_kept_after_a_denial(play):
    async def story(rig):
        with pytest.raises(BlockedError, match=f"waiting for signer {SIGNER} to answer PodCertificateRequest default/"):
            await rig.set_up()
        await rig.answer()
        first = serial_of(await rig.set_up())
        await asyncio.sleep(1790)
        assert (rig.changes, rig.pending(), rig.api.watches) == (1, [], [])

        rig.api.set_down(True)
        await asyncio.sleep(700)
        assert rig.events.reasons() == ["CertificateOverdueForRefresh"] and serial_of(await rig.set_up()) == first
        rig.api.set_down(False)
        await asyncio.sleep(61)
        rig.api.remove(REQUESTS, rig.pending()[0]["metadata"]["name"])
        await asyncio.sleep(61)
        await rig.answer()
        second = serial_of(await rig.set_up())
        assert (rig.changes, second != first) == (2, True)

        await asyncio.sleep(1840)
        await rig.answer("Denied")
        await asyncio.sleep(7200)
        assert rig.events.reasons()[1:] == ["Denied", "CertificateOverdueForRefresh", "CertificateExpired"]
        assert not rig.pending() and serial_of(await rig.set_up()) == second

    play(CERTIFICATE, story)


def test_trust_bundles_are_found_again_when_the_server_moves_them_to_another_version(play):
    async def story(rig):
        def put(pem):
            rig.api.put("clustertrustbundles", {"metadata": {"name": "ca"}, "spec": {"trustBundle": pem.decode()}})

        rig.version = "none"
        with pytest.raises(BlockedError, match="does not serve clustertrustbundles") as caught:
            await rig.set_up()
        assert "feature gate ClusterTrustBundle" in caught.value.remedy
        rig.version = "v1alpha1"
        put(old := Authority().pem)
        await asyncio.sleep(5)
        assert (rig.changes, await rig.set_up()) == (1, old)

        rig.api.set_down(True)
        await asyncio.sleep(60)
        rig.version = "v1"
        put(new := Authority().pem)
        assert await rig.set_up() == old
        rig.api.set_down(False)
        await asyncio.sleep(60)
        assert (rig.changes, await rig.set_up()) == (2, new)

    play({"clusterTrustBundle": {"name": "ca", "path": "file"}}, story)


def test_a_signer_with_no_label_selector_selects_nothing(play):
    async def story(rig):
        spec = {"signerName": SIGNER, "trustBundle": Authority().pem.decode()}
        rig.api.put("clustertrustbundles", {"metadata": {"name": "ca"}, "spec": spec})
        with pytest.raises(BlockedError, match="matched zero ClusterTrustBundles"):
            await rig.set_up()

    play({"clusterTrustBundle": {"signerName": SIGNER, "path": "file"}}, story)
