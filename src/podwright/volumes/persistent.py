"""Volumes that come through a claim, whether the pod names it or it was made for the pod."""

import contextlib
from collections.abc import Mapping
from typing import Literal

from podwright.aio.threads import in_thread
from podwright.model.api_types.volumes import Volume
from podwright.model.errors import UnavailableError
from podwright.model.objects import dig
from podwright.model.pod import Pod
from podwright.policy.placement import selects_node
from podwright.volumes.base import Claim, Locks, VolumeError, entries
from podwright.volumes.claims import ClaimRecords, resolve_claim
from podwright.volumes.failures import FAILURES, blocked
from podwright.volumes.kinds import KINDS
from podwright.volumes.plugin import Kind, MountedVolume, Plugin, VolumeHost, VolumeSpec

# The fields of a PersistentVolume's spec that are not its source.
_SETTINGS = {
    *("accessModes", "capacity", "claimRef", "mountOptions", "nodeAffinity", "volumeMode"),
    *("persistentVolumeReclaimPolicy", "storageClassName", "volumeAttributesClassName"),
}


class PersistentVolumes:
    def __init__(self, host: VolumeHost, plugins: Mapping[Kind, Plugin]) -> None:
        self._host = host
        self._plugins = plugins
        self._records = ClaimRecords(host.layout)
        self._locks = Locks()

    async def recover(self) -> None:
        await in_thread(self._records.drop_orphans)

    async def set_up(self, pod: Pod, volume: Volume, last: MountedVolume | None) -> MountedVolume:
        name = volume["name"]
        if recorded := (await in_thread(self._records.read, pod.uid)).get(name):
            spec = _spec_of(pod, name, recorded)
            if mounted := await self._plugins[spec.kind].resume(spec, last):
                return mounted
        try:
            claim = await resolve_claim(pod, volume, self._host.objects)
        except UnavailableError:
            if recorded is None:
                raise
            claim = recorded
        exclusive = claim.settings.get("accessModes") == ["ReadWriteOncePod"]
        try:
            _check_use(pod, name, claim)
            if recorded is None:
                self._check_node(claim)
            spec = _spec_of(pod, name, claim)
            async with self._locks.hold(f"volume {claim.volume}") if exclusive else contextlib.nullcontext():
                if exclusive and recorded is None:
                    await self._check_unused(spec)
                mounted = await self._plugins[spec.kind].set_up(spec, None)
        except FAILURES as error:
            raise blocked(claim.volume, error) from error
        async with self._locks.hold(f"pod {pod.uid}"):
            await in_thread(self._records.add, pod.uid, name, claim)
        return mounted

    async def forget(self, uid: str) -> None:
        await in_thread(self._records.drop, uid)

    def _check_node(self, claim: Claim) -> None:
        required = dig(claim.settings, "nodeAffinity", "required")
        if required and not selects_node(required, self._host.facts):
            raise VolumeError(
                "no matching NodeSelectorTerms",
                "The volume is on another node: let the scheduler place the pod.",
                step="MountVolume.NodeAffinity check",
            )

    async def _check_unused(self, spec: VolumeSpec) -> None:
        """A pod's record of the claim counts too, since nothing is mounted just after a reboot."""
        for uid in (each.name for each in await in_thread(entries, self._host.layout.pods)):
            if uid != spec.pod.uid and (
                any(claim.volume == spec.name for claim in (await in_thread(self._records.read, uid)).values())
                or await self._plugins[spec.kind].is_in_pod(uid, spec.name)
            ):
                raise VolumeError(
                    "volume uses the ReadWriteOncePod access mode and is already in use by another pod",
                    f"Delete the pod with UID {uid} first.",
                )


def _spec_of(pod: Pod, name: str, claim: Claim) -> VolumeSpec:
    for kind in KINDS.values():
        if kind.field in claim.spec and ("Block" if claim.block else "Filesystem") in kind.volume_modes:
            return VolumeSpec(pod, kind, claim.volume, claim.spec[kind.field], claim, name)
    fields = ", ".join(sorted(claim.spec.keys() - _SETTINGS))
    raise VolumeError(
        f"podwright does not support {'block ' if claim.block else ''}PersistentVolumes of type {fields}",
        "Use a CSI driver for that storage.",
    )


def _check_use(pod: Pod, name: str, claim: Claim) -> None:
    wrong: Literal["volumeMounts", "volumeDevices"] = "volumeMounts" if claim.block else "volumeDevices"
    if any(use["name"] == name for each in pod.all_containers for use in each.raw.get(wrong) or ()):
        mode = "Block" if claim.block else "Filesystem"
        raise VolumeError(f"volume {name} has volumeMode {mode}, but is specified in {wrong}")
