"""The node's step in growing a claim: after the controller has grown the volume, its filesystem follows."""

from podwright.aio import clock
from podwright.kube.api import Api, path_of, replacing
from podwright.model.api_types.storage import PersistentVolumeClaim
from podwright.model.objects import Obj, dig
from podwright.model.protocols import Objects
from podwright.model.quantity import saturated, whole
from podwright.model.times import format_time
from podwright.rpc.calls import Code

_PENDING = ("NodeResizePending", "NodeResizeInProgress")
_INFEASIBLE = "NodeResizeInfeasible"
_CONDITIONS = ("Resizing", "FileSystemResizePending", "ControllerResizeError", "NodeResizeError")
_WRONG_REQUEST = (Code.INVALID_ARGUMENT, Code.OUT_OF_RANGE)
_NOT_RETRIED = (Code.FAILED_PRECONDITION, Code.UNIMPLEMENTED)  # CSI forbids a retry.


class Expansions:
    def __init__(self, objects: Objects, api: Api | None) -> None:
        self._objects = objects
        self._api = api
        self._refused: dict[str, str] = {}  # By PersistentVolume, a size that its driver will not grow it to.

    async def due(self, namespace: str, claim_name: str) -> tuple[PersistentVolumeClaim, str] | None:
        """The claim and the size to grow to, if the claim waits for a node."""
        claim = await self._objects.get("PersistentVolumeClaim", namespace, claim_name)
        conditions = dig(claim, "status", "conditions") or ()
        progress = _progress(claim)
        pending = progress in _PENDING or any(each["type"] == "FileSystemResizePending" for each in conditions)
        if claim is None or not pending or progress == _INFEASIBLE:
            return None
        volume = await self._objects.get("PersistentVolume", "", claim["spec"]["volumeName"])
        size = dig(volume, "spec", "capacity", "storage") or "0"
        if self._refused.get(claim["spec"]["volumeName"]) == size:
            return None
        has = dig(claim, "status", "capacity", "storage") or 0
        return (claim, size) if whole(saturated(size)) > whole(saturated(has)) else None

    async def finish(self, claim: PersistentVolumeClaim, size: str) -> None:
        """Fails if the claim has changed since it was read, as it may be growing again."""
        others = [each for each in dig(claim, "status", "conditions") or () if each["type"] not in _CONDITIONS]
        status = {
            "capacity": {"storage": size},
            "conditions": replacing(others),
            "allocatedResourceStatuses": {"storage": None},
        }
        await self._patch(claim, status)

    async def fail(self, claim: PersistentVolumeClaim, size: str, code: Code, message: str) -> None:
        """Note a driver's refusal, if asking again would not help. Its resizer may take up an infeasible claim anew."""
        if code not in (*_WRONG_REQUEST, *_NOT_RETRIED):
            return
        since = format_time(clock.now())
        error = {"type": "NodeResizeError", "status": "True", "lastTransitionTime": since, "message": message}
        status: Obj = {"conditions": [error]}
        if code in _WRONG_REQUEST and _progress(claim):  # An older resizer knows no such states.
            status["allocatedResourceStatuses"] = {"storage": _INFEASIBLE}
        else:
            self._refused[claim["spec"]["volumeName"]] = size
        await self._patch(claim, status)

    def forget(self, volume: str) -> None:
        """The PersistentVolume has left the node, and may be grown when it comes back."""
        self._refused.pop(volume, None)

    async def _patch(self, claim: PersistentVolumeClaim, status: Obj) -> None:
        if self._api is not None:
            metadata = claim["metadata"]
            path = path_of("PersistentVolumeClaim", metadata["namespace"], metadata["name"], "status")
            precondition = {"resourceVersion": metadata["resourceVersion"]}
            await self._api.request("PATCH", path, {"metadata": precondition, "status": status})


def _progress(claim: PersistentVolumeClaim | None) -> str | None:
    return dig(claim, "status", "allocatedResourceStatuses", "storage")
