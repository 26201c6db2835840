"""Listing volumes in the Node's volumesInUse, and waiting for the controller manager to attach them."""

import asyncio

from podwright.aio import clock
from podwright.model.errors import PodwrightError
from podwright.model.node import NodeFacts
from podwright.model.objects import dig
from podwright.model.protocols import Objects
from podwright.volumes.base import VolumeError
from podwright.volumes.csi.publication import Publication

_WAIT_S = 20.0  # After this the set-up fails, so that an Event says what it waits for, and is tried again.
_STEP = "MountVolume.WaitForAttach"


class Attachments:
    def __init__(self, objects: Objects, facts: NodeFacts) -> None:
        self._objects = objects
        self._facts = facts
        self._uses: set[tuple[str, str]] = set()  # (pod UID, unique name)

    def use(self, volume: Publication) -> None:
        self._report(self._uses | {(volume.uid, volume.unique_name)})

    def is_used(self, volume: Publication) -> bool:
        return (volume.uid, volume.unique_name) in self._uses

    def release(self, uid: str, unique_name: str | None = None) -> None:
        """Stop counting the pod as a user of that volume, or of all volumes."""
        self._report({use for use in self._uses if use[0] != uid or unique_name not in (None, use[1])})

    async def wait(self, volume: Publication) -> dict[str, str]:
        """The attachment's publish context, once the controller knows that it may not detach the volume."""
        self.use(volume)
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _WAIT_S
        changed = asyncio.Event()
        self._facts.listeners.append(changed.set)
        try:
            delay_s = 0.1
            while True:
                changed.clear()
                try:
                    return await self._context(volume)
                except PodwrightError as error:  # Also Forbidden, which a node gets until the attachment exists.
                    if loop.time() >= deadline:
                        remedy = "See `kubectl get volumeattachment`, and the driver's controller."
                        raise VolumeError(str(error), remedy, step=_STEP) from error
                await clock.wait_for_event(changed, delay_s)  # A node may not watch attachments.
                delay_s = min(delay_s * 1.5, 1.0)
        finally:
            self._facts.listeners.remove(changed.set)

    async def _context(self, volume: Publication) -> dict[str, str]:
        if volume.unique_name not in self._facts.volumes_reported:
            raise VolumeError("the API server has not yet accepted the volume in the node's volumesInUse")
        name = volume.attachment_name(self._facts.name)
        attachment = await self._objects.get("VolumeAttachment", "", name)
        if dig(attachment, "metadata", "deletionTimestamp"):
            raise VolumeError(f"VolumeAttachment {name} is being deleted")
        if not dig(attachment, "status", "attached"):
            why = dig(attachment, "status", "attachError", "message") or f"waiting for VolumeAttachment {name}"
            raise VolumeError(f"CSI driver {volume.driver} has not attached the volume: {why}")
        # The controller takes a volume off this list before it detaches it, while the VolumeAttachment looks unchanged.
        if volume.unique_name not in self._facts.volumes_attached:
            raise VolumeError("Volume not attached according to node status: it is not in the Node's volumesAttached")
        return dig(attachment, "status", "attachmentMetadata") or {}

    def _report(self, uses: set[tuple[str, str]]) -> None:
        self._uses = uses
        names = frozenset(name for _, name in uses)
        if names != self._facts.volumes_in_use:
            self._facts.volumes_in_use = names
            self._facts.changed()
