"""The node's step in growing a claim: after the controller has grown the volume, its filesystem follows."""

from podwright.kube.api import Api, path_of, replacing
from podwright.model.objects import Obj, dig
from podwright.model.protocols import Objects
from podwright.model.quantity import whole

_PENDING = ("NodeResizePending", "NodeResizeInProgress")
_CONDITIONS = ("Resizing", "FileSystemResizePending", "ControllerResizeError", "NodeResizeError")


class Expansions:
    def __init__(self, objects: Objects, api: Api | None) -> None:
        self._objects = objects
        self._api = api

    async def due(self, namespace: str, claim_name: str) -> tuple[Obj, str] | None:
        """The claim and the size to grow to, if the claim waits for a node."""
        claim = await self._objects.get("PersistentVolumeClaim", namespace, claim_name)
        conditions = dig(claim, "status", "conditions") or ()
        pending = dig(claim, "status", "allocatedResourceStatuses", "storage") in _PENDING
        if claim is None or not (pending or any(each["type"] == "FileSystemResizePending" for each in conditions)):
            return None
        volume = await self._objects.get("PersistentVolume", "", claim["spec"]["volumeName"])
        size = dig(volume, "spec", "capacity", "storage") or "0"
        return (claim, size) if whole(size) > whole(dig(claim, "status", "capacity", "storage") or 0) else None

    async def finish(self, claim: Obj, size: str) -> None:
        """Fails if the claim has changed since it was read, as it may be growing again."""
        metadata = claim["metadata"]
        others = [each for each in dig(claim, "status", "conditions") or () if each["type"] not in _CONDITIONS]
        status = {
            "capacity": {"storage": size},
            "conditions": replacing(others),
            "allocatedResourceStatuses": {"storage": None},
        }
        if self._api is not None:
            path = path_of("PersistentVolumeClaim", metadata["namespace"], metadata["name"], "status")
            precondition = {"resourceVersion": metadata["resourceVersion"]}
            await self._api.request("PATCH", path, {"metadata": precondition, "status": status})
