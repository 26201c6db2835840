"""One PodCertificateRequest, from a new key to the signer's answer."""

import asyncio
import contextlib

import msgspec

from podwright.aio.threads import in_thread
from podwright.kube.api import Api, InvalidError, NotFoundError, path_of
from podwright.kube.pem import run_certificate_tool
from podwright.kube.watch import Changed, Failed, Listed, follow
from podwright.model.api_types.volumes import ContentSource
from podwright.model.objects import Obj, dig
from podwright.model.opaque import Opaque
from podwright.model.pod import Pod
from podwright.model.reasons import Reason
from podwright.model.times import parse_time
from podwright.volumes.base import VolumeError, quoted
from podwright.volumes.certificates.served import GROUP, as_pem, certificates_in, served_version

_PLURAL = "podcertificaterequests"
_STUB, _PROOF = ("stubPKCS10Request",), ("pkixPublicKey", "proofOfPossession")
# The fields that show the key. The server's v1beta1 has the stub from Kubernetes 1.36 on.
_KEY_FIELDS: dict[str, list[tuple[str, ...]]] = {"v1": [_STUB], "v1beta1": [_STUB, _PROOF], "v1alpha1": [_PROOF]}


class Request(Opaque, msgspec.Struct, frozen=True):
    collection: str
    name: str
    key: bytes


class Issued(Opaque, msgspec.Struct, frozen=True):
    key: bytes
    chain: bytes
    refresh_at: float
    not_after: float


class Refused(msgspec.Struct, frozen=True):
    reason: Reason  # Denied or Failed.
    message: str


class Requests:
    def __init__(self, api: Api, node: str) -> None:
        self._api = api
        self._node = node
        self._key_turn = asyncio.Lock()  # An RSA key takes seconds of CPU, and holds one of the few threads.

    async def create(self, pod: Pod, source: ContentSource) -> Request:
        version = await served_version(self._api, "PodCertificateRequest", _PLURAL)
        collection = f"{GROUP}/{version}/namespaces/{pod.namespace}/{_PLURAL}"
        spec = await self._spec(pod, source)
        async with self._key_turn:
            made = await in_thread(run_certificate_tool, "pod_key", key_type=source.get("keyType"), pod_uid=pod.uid)
        owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}
        metadata = {"generateName": "req-", "ownerReferences": [owner]}

        async def post(key_fields: tuple[str, ...]) -> Request:
            body = {"metadata": metadata, "spec": spec | {name: made[name] for name in key_fields}}
            created = await self._api.request("POST", collection, body)
            return Request(collection, created["metadata"]["name"], made["key"].encode())

        *preferred, last = _KEY_FIELDS[version]
        for key_fields in preferred:
            with contextlib.suppress(InvalidError):
                return await post(key_fields)
        return await post(last)

    async def answer(self, request: Request, namespace: str) -> Issued | Refused:
        """Waits for the signer, through any outage. Raises if the request has gone, so that another is made."""
        # A node may list and watch requests only by its own name.
        selector = {"fieldSelector": f"spec.nodeName={self._node},metadata.name={request.name}"}
        async with contextlib.aclosing(follow(self._api, request.collection, selector, logs_outages=False)) as updates:
            async for update in updates:
                match update:
                    case Listed([item]) | Changed(item, deleted=False):
                        if answer := _answer_in(item, request.key):
                            return answer
                    case Listed() | Changed() | Failed(NotFoundError()):
                        break
        raise VolumeError(f"PodCertificateRequest {namespace}/{request.name} appears to have been deleted")

    async def _spec(self, pod: Pod, source: ContentSource) -> Obj:
        account_name = pod.spec.get("serviceAccountName") or "default"
        account = await self._api.request("GET", path_of("ServiceAccount", pod.namespace, account_name))
        node = await self._api.request("GET", path_of("Node", "", self._node))
        spec: Obj = {
            "signerName": source.get("signerName"),
            "podName": pod.name,
            "podUID": pod.uid,
            "serviceAccountName": account_name,
            "serviceAccountUID": account["metadata"]["uid"],
            "nodeName": self._node,
            "nodeUID": node["metadata"]["uid"],
            "maxExpirationSeconds": source.get("maxExpirationSeconds"),
            "unverifiedUserAnnotations": source.get("userAnnotations"),
        }
        return {name: value for name, value in spec.items() if value is not None}


def _answer_in(item: Obj, key: bytes) -> Issued | Refused | None:
    for condition in dig(item, "status", "conditions") or ():
        if condition["type"] == "Issued":
            status = item["status"]
            chain = as_pem(certificates_in(status["certificateChain"]))
            return Issued(key, chain, parse_time(status["beginRefreshAt"]), parse_time(status["notAfter"]))
        if condition["type"] in (Reason.DENIED, Reason.FAILED):
            name = f"{item['metadata']['namespace']}/{item['metadata']['name']}"
            outcome = "was denied" if condition["type"] == Reason.DENIED else "failed"
            why = f"reason={quoted(condition.get('reason', ''))}, message={quoted(condition.get('message', ''))}"
            return Refused(Reason(condition["type"]), f"PodCertificateRequest {name} {outcome}, {why}")
    return None
