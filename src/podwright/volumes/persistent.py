"""Volumes that come through a claim, whether the pod names it or it was made for the pod."""

import contextlib
from dataclasses import replace

from podwright.aio.threads import in_thread
from podwright.aio.together import run_all
from podwright.model.errors import UnavailableError
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj, dig
from podwright.model.pod import Pod
from podwright.model.protocols import Objects
from podwright.policy.placement import selects_node
from podwright.volumes.base import Claim, Locks, Ready, VolumeError, entries
from podwright.volumes.claims import ClaimRecords, resolve_claim
from podwright.volumes.csi.volumes import CsiVolumes
from podwright.volumes.failures import FAILURES, blocked
from podwright.volumes.host_path import set_up_host_path
from podwright.volumes.local import LocalVolumes
from podwright.volumes.mounter import Mounter

# The fields of a PersistentVolume's spec that are not its source.
_SETTINGS = {
    *("accessModes", "capacity", "claimRef", "mountOptions", "nodeAffinity", "volumeMode"),
    *("persistentVolumeReclaimPolicy", "storageClassName", "volumeAttributesClassName"),
}


class PersistentVolumes:
    def __init__(self, layout: Layout, objects: Objects, facts: NodeFacts, mounter: Mounter, csi: CsiVolumes) -> None:
        self._layout = layout
        self._objects = objects
        self._facts = facts
        self._mounter = mounter
        self._csi = csi
        self._local = LocalVolumes(layout, mounter)
        self._records = ClaimRecords(layout)
        self._locks = Locks()

    async def recover(self) -> None:
        await in_thread(self._records.drop_orphans)

    async def set_up(self, pod: Pod, volume: Obj, last: Ready | None) -> Ready:
        name = volume["name"]
        recorded = (await in_thread(self._records.read, pod.uid)).get(name)
        if recorded and (ready := await self._resume(pod, recorded, last)):
            return replace(ready, claim=recorded.name)
        try:
            claim = await resolve_claim(pod, volume, self._objects)
        except UnavailableError:
            if recorded is None:
                raise
            claim = recorded
        exclusive = claim.spec.get("accessModes") == ["ReadWriteOncePod"]
        try:
            _check_use(pod, name, claim)
            if recorded is None:
                self._check_node(claim)
            async with self._locks.hold(f"volume {claim.volume}") if exclusive else contextlib.nullcontext():
                if exclusive and recorded is None:
                    await in_thread(self._check_unused, pod, claim)
                ready = await self._mount(pod, claim)
        except FAILURES as error:
            raise blocked(claim.volume, error) from error
        async with self._locks.hold(f"pod {pod.uid}"):
            await in_thread(self._records.add, pod.uid, name, claim)
        return replace(ready, claim=claim.name)

    async def tear_down(self, uid: str) -> None:
        await in_thread(self._records.drop, uid)
        await run_all([self._local.tear_down(uid), self._csi.tear_down(uid)])

    async def _resume(self, pod: Pod, claim: Claim, last: Ready | None) -> Ready | None:
        """The volume as it stands, if the mount table shows that it still does."""
        if "csi" in claim.spec:
            return await self._csi.resume(pod, claim, last)
        if "local" in claim.spec:
            ready = self._local.describe(pod, claim)
            if ready.mount_point and await self._mounter.is_mounted(ready.mount_point):
                return ready
        return None

    async def _mount(self, pod: Pod, claim: Claim) -> Ready:
        if "csi" in claim.spec:
            return await self._csi.set_up_claim(pod, claim)
        if "local" in claim.spec:
            return await self._local.set_up(pod, claim)
        if "hostPath" in claim.spec and not claim.block:
            source = claim.spec["hostPath"]
            return await set_up_host_path(self._mounter, claim.volume, source, read_only=claim.read_only)
        kind = ", ".join(sorted(claim.spec.keys() - _SETTINGS))
        raise VolumeError(
            f"podwright does not support {'block ' if claim.block else ''}PersistentVolumes of type {kind}",
            "Use a CSI driver for that storage, or a local volume.",
        )

    def _check_node(self, claim: Claim) -> None:
        required = dig(claim.spec, "nodeAffinity", "required")
        if required and not selects_node(required, self._facts):
            raise VolumeError(
                "no matching NodeSelectorTerms",
                "The volume is on another node: let the scheduler place the pod.",
                step="MountVolume.NodeAffinity check",
            )

    def _check_unused(self, pod: Pod, claim: Claim) -> None:
        for pod_dir in entries(self._layout.pods):
            plugins = entries(pod_dir / "volumes") + entries(pod_dir / "volumeDevices")
            shared = (each for each in plugins if each.name.endswith(("~csi", "~local-volume")))
            if pod_dir.name != pod.uid and any(each / claim.volume in entries(each) for each in shared):
                raise VolumeError(
                    "volume uses the ReadWriteOncePod access mode and is already in use by another pod",
                    f"Delete the pod with UID {pod_dir.name} first.",
                )


def _check_use(pod: Pod, name: str, claim: Claim) -> None:
    wrong = "volumeMounts" if claim.block else "volumeDevices"
    if any(use["name"] == name for each in pod.all_containers for use in each.raw.get(wrong) or ()):
        mode = "Block" if claim.block else "Filesystem"
        raise VolumeError(f"volume {name} has volumeMode {mode}, but is specified in {wrong}")
