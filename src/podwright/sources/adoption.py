"""Keeping the UID under which another kubelet started a static pod, for as long as its manifest stays the same.

The UID is a hash that differs between versions of the Go kubelet, and a pod with a new UID is a new pod.
"""

import contextlib
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import msgspec
from msgspec.structs import replace

from podwright.aio.backoff import Backoff
from podwright.aio.threads import in_thread
from podwright.cri import methods
from podwright.cri.listing import READ_TIMEOUT_S, list_containers, list_sandboxes
from podwright.host.store import Format
from podwright.manifests.manifest import Manifest
from podwright.manifests.other_uids import other_uids
from podwright.model import labels
from podwright.model.api_types.pods import RawPod
from podwright.model.errors import describe
from podwright.model.pod import FILE, HASH_ANNOTATION, SEEN_ANNOTATION, SOURCE_ANNOTATION, Pod
from podwright.model.times import parse_time
from podwright.policy.same_pod import Shown, agrees
from podwright.rpc.calls import Channel, RpcError
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)


class _Stored(msgspec.Struct):
    uids: dict[str, str]  # For each manifest's own UID, the one under which its pod runs. Most are the same.


def _is_hash(uid: str) -> bool:
    return len(uid) == 32 and set(uid) <= set("0123456789abcdef")


def _check(stored: _Stored) -> None:
    if not all(map(_is_hash, stored.uids.values())):
        raise ValueError("a UID is not a hash")


FORMAT = Format(_Stored, check=_check)


class _Process(msgspec.Struct):
    args: list[str] = msgspec.field(default_factory=list)
    env: list[str] = msgspec.field(default_factory=list)


class _OciSpec(msgspec.Struct):
    process: _Process = msgspec.field(default_factory=_Process)


class _Verbose(msgspec.Struct, rename="camel"):
    """The part of a container's verbose status that containerd and CRI-O have in common."""

    runtime_spec: _OciSpec = msgspec.field(default_factory=_OciSpec)


class Adoption:
    """The UIDs of one source's pods. Only the first set adopts: any pod that it leaves out is removed."""

    def __init__(self, source: str, runtime: Channel, state_file: Path) -> None:
        self._source = source
        self._runtime = runtime
        self._state_file = state_file
        self._uids: dict[str, str] | None = None
        self._saved: dict[str, str] = {}
        self._write_failed = False

    async def apply(self, manifests: Sequence[Manifest]) -> list[Manifest]:
        """The whole set, each pod with the UID under which it is to run. The first call waits for the runtime."""
        hashed = {_uid(each): each for each in manifests if each.identity}
        known = self._uids if self._uids is not None else await self._first_uids(list(hashed.values()))
        taken = {_uid(each) for each in manifests if each.kind == "Pod"}  # A manifest may name any UID as its own.
        self._uids = {own: known[own] if own in known and known[own] not in taken else own for own in hashed}
        return [_with_uid(each, self._uids[_uid(each)]) if each.identity else each for each in manifests]

    async def save(self) -> None:
        """Write the state file, if it is out of date. Each look at the source calls this, and so tries again."""
        if self._uids is not None and self._uids != self._saved:
            try:
                await in_thread(FORMAT.write, self._state_file, _Stored(self._uids))
            except OSError as error:
                if not self._write_failed:
                    log.warning("%s; a restart may replace static pods that another kubelet started", describe(error))
                self._write_failed = True
            else:
                self._saved, self._write_failed = self._uids, False

    async def _first_uids(self, manifests: Sequence[Manifest]) -> dict[str, str]:
        stored = await in_thread(FORMAT.read_or_warn, self._state_file, "static pods are recognised anew")
        self._saved = stored.uids if stored else {}
        backoff = Backoff(0.1, 5.0)
        while True:
            try:
                sandboxes = await list_sandboxes(self._runtime, {}) if manifests else []
                return {_uid(each): await self._uid_for(each, sandboxes) for each in manifests}
            except RpcError as error:
                log.warning("cannot yet tell which static pods are running: %s", error)
                await backoff.sleep()

    async def _uid_for(self, manifest: Manifest, sandboxes: Sequence[pb.PodSandbox]) -> str:
        pod = Pod(cast(RawPod, manifest.obj), self._source)
        recorded = self._saved.get(pod.uid, pod.uid)
        named = [
            each
            for each in sandboxes
            if (each.metadata.namespace, each.metadata.name) == (pod.namespace, pod.name)
            and each.annotations.get(SOURCE_ANNOTATION) == self._source
            and _is_hash(each.metadata.uid)
        ]
        if not named:
            return recorded
        sandbox = max(named, key=lambda each: (each.state == pb.SANDBOX_READY, each.created_at))
        found = sandbox.metadata.uid
        if found in (recorded, pod.uid):
            return found
        if reason := await self._reason_to_adopt(manifest, pod, sandbox):
            log.info("static pod %s keeps the UID %s: %s", pod, found, reason)
            return found
        log.info("static pod %s (%s) is replaced: nothing shows that it runs %s as it is", pod, found, manifest.source)
        return recorded

    async def _reason_to_adopt(self, manifest: Manifest, pod: Pod, sandbox: pb.PodSandbox) -> str:
        """Why the sandbox is known to come from this manifest as it is, or "" if that is not known."""
        found = sandbox.metadata.uid
        minors = await in_thread(lambda: [minor for minor, uid in other_uids(manifest.identity) if uid == found])
        if minors:
            return f"the Go kubelet 1.{minors[0]} gives that to its manifest"
        if found in self._saved.values():  # It is the pod of a manifest with other content or another path.
            return ""
        if self._source != FILE or not await in_thread(_is_older, manifest.source, _first_seen(sandbox)):
            return ""
        containers = await list_containers(self._runtime, {labels.POD_UID: found})
        if not agrees(pod, sandbox.labels, [await self._shown(each) for each in containers]):
            return ""
        return "its file has not changed since another kubelet read it"

    async def _shown(self, container: pb.Container) -> Shown:
        request, process = pb.ContainerStatusRequest(container_id=container.id, verbose=True), _Process()
        with contextlib.suppress(RpcError, msgspec.DecodeError):  # One bad container must not hold up every pod.
            reply = await self._runtime.call(methods.CONTAINER_STATUS, request, timeout_s=READ_TIMEOUT_S)
            process = msgspec.json.decode(reply.info.get("info") or "{}", type=_Verbose).runtime_spec.process
        return Shown(container.metadata.name, container.annotations.get(labels.HASH, ""), process.args, process.env)


def _uid(manifest: Manifest) -> str:
    return str(manifest.obj["metadata"]["uid"])


def _with_uid(manifest: Manifest, uid: str) -> Manifest:
    """The hash annotation ties a mirror pod to its static pod."""
    metadata = manifest.obj["metadata"]
    annotations = metadata["annotations"] | {HASH_ANNOTATION: uid}
    return replace(manifest, obj=manifest.obj | {"metadata": metadata | {"uid": uid, "annotations": annotations}})


def _first_seen(sandbox: pb.PodSandbox) -> float:
    """When the kubelet that made the sandbox read its manifest."""
    try:
        return parse_time(sandbox.annotations.get(SEEN_ANNOTATION, ""))
    except ValueError:
        return sandbox.created_at / 1e9


def _is_older(file: str, moment: float) -> bool:
    """By the time of the inode's last change, which a rename or a copy cannot carry over. Blocks."""
    try:
        return max(os.stat(file).st_ctime, os.lstat(file).st_ctime) < moment
    except OSError:
        return False
