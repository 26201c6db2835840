"""Which pods use which CSI volumes, and the wait for a volume's VolumeAttachment."""

from podwright.model.node import NodeFacts
from podwright.model.objects import dig
from podwright.model.protocols import Objects
from podwright.rpc.calls import Code
from podwright.volumes.base import VolumeError
from podwright.volumes.csi.publication import Publication
from podwright.volumes.in_use import VolumesInUse


class NodeFullError(VolumeError):
    """The driver says that the node has as many volumes as it can take."""


class Attachments:
    def __init__(self, objects: Objects, facts: NodeFacts) -> None:
        self._objects = objects
        self._facts = facts
        self._in_use = VolumesInUse(facts)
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
        remedy = "See `kubectl get volumeattachment`, and the driver's controller."
        return await self._in_use.wait(lambda: self._context(volume), remedy)

    async def _context(self, volume: Publication) -> dict[str, str]:
        self._in_use.check_reported(volume.unique_name)
        name = volume.attachment_name(self._facts.name)
        attachment = await self._objects.get("VolumeAttachment", "", name)
        if dig(attachment, "metadata", "deletionTimestamp"):
            raise VolumeError(f"VolumeAttachment {name} is being deleted")
        if not dig(attachment, "status", "attached"):
            why = dig(attachment, "status", "attachError", "message") or f"waiting for VolumeAttachment {name}"
            is_full = dig(attachment, "status", "attachError", "errorCode") == Code.RESOURCE_EXHAUSTED.value
            failure = NodeFullError if is_full else VolumeError
            raise failure(f"CSI driver {volume.driver} has not attached the volume: {why}")
        # The controller takes a volume off this list before it detaches it, while the VolumeAttachment looks unchanged.
        self._in_use.check_attached(volume.unique_name)
        return dig(attachment, "status", "attachmentMetadata") or {}

    def _report(self, uses: set[tuple[str, str]]) -> None:
        self._uses = uses
        self._in_use.report(name for _, name in uses)
