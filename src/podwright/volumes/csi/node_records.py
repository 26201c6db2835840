"""What the cluster knows of this node's drivers: the CSINode, and the Node's annotation and topology labels.

They follow in the background, so a driver is usable while the API server is away.
"""

import asyncio
import contextlib
import json

from podwright.aio import clock
from podwright.aio.loops import supervise
from podwright.kube.api import Api, ApiError, ForbiddenError, InvalidError, NotFoundError, path_of
from podwright.model.api_types.meta import ObjectMeta
from podwright.model.api_types.storage import CSINodeDriver
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj, dig
from podwright.model.protocols import Events
from podwright.model.reasons import Reason
from podwright.volumes.csi.drivers import Driver
from podwright.volumes.csi.migration import MIGRATED

NODE_ID_ANNOTATION = "csi.volume.kubernetes.io/nodeid"
_RECHECK_S = 600.0  # A deleted Node takes its CSINode with it.
_MOST_VOLUMES = 2**31 - 1


class NodeRecords:
    def __init__(self, api: Api | None, facts: NodeFacts, events: Events) -> None:
        self._api = api
        self._facts = facts
        self._events = events
        # None for a driver that has gone. One that has not registered since a restart is absent, and stays listed.
        self._drivers: dict[str, Driver | None] = {}
        self._changed = asyncio.Event()

    def announce(self, name: str, driver: Driver | None) -> None:
        self._drivers[name] = driver
        self._changed.set()

    async def run(self) -> None:
        await supervise("recording the node's CSI drivers", self._follow)

    async def _follow(self) -> None:
        while True:
            self._changed.clear()
            if self._api is not None:
                try:
                    await self._record(self._api, dict(self._drivers))
                except (ForbiddenError, InvalidError):
                    if not self._drivers:
                        raise
                    await self._record_one_by_one(self._api)
            await clock.wait_for_event(self._changed, _RECHECK_S if self._drivers else None)

    async def _record_one_by_one(self, api: Api) -> None:
        """A driver whose topology the API server refuses must not keep the others out. Raises the last refusal."""
        refusal: ApiError | None = None
        for name, driver in list(self._drivers.items()):
            try:
                await self._record(api, {name: driver})
            except (ForbiddenError, InvalidError) as error:
                refusal = error
                message = f"CSI driver {name} cannot be recorded in the cluster: {error}. Correct the driver."
                self._events.node("Warning", Reason.CSI_DRIVER_REFUSED, message)
        if refusal:
            raise refusal

    async def _record(self, api: Api, drivers: dict[str, Driver | None]) -> None:
        node_path = path_of("Node", "", self._facts.name)
        try:
            node: ObjectMeta = (await api.request("GET", node_path))["metadata"]
        except NotFoundError:  # The Node is not registered yet.
            await clock.wait_for_event(self._changed, 1)
            self._changed.set()
            return
        for name, driver in drivers.items():
            if driver and (clash := _topology_clash(node.get("labels") or {}, driver)):
                self._events.node("Warning", Reason.CSI_DRIVER_TOPOLOGY_CONFLICT, clash)
                drivers[name] = None
        if patch := _node_patch(node, drivers):
            await api.request("PATCH", node_path, {"metadata": patch})
        csi_node = await self._csi_node(api, node["uid"])
        listed: list[CSINodeDriver] = dig(csi_node, "spec", "drivers") or []
        wanted = {name: _entry(driver) for name, driver in drivers.items() if driver}
        path = path_of("CSINode", "", self._facts.name)
        if (resized := [_with_limit(each, wanted.get(each["name"])) for each in listed]) != listed:
            # In place where the API server allows it, so that the scheduler never sees the node without a limit.
            with contextlib.suppress(InvalidError):
                csi_node, listed = await api.request("PUT", path, csi_node | {"spec": {"drivers": resized}}), resized
        kept = [each for each in listed if each["name"] not in drivers or _same(each, wanted.get(each["name"]))]
        added = [entry for name, entry in wanted.items() if all(each["name"] != name for each in kept)]
        if kept != listed:  # The API server refuses to change an entry, so it is removed and added again.
            csi_node = await api.request("PUT", path, csi_node | {"spec": {"drivers": kept}})
        if added:
            await api.request("PUT", path, csi_node | {"spec": {"drivers": kept + added}})

    async def _csi_node(self, api: Api, node_uid: str) -> Obj:
        name = self._facts.name
        try:
            found = await api.request("GET", path_of("CSINode", "", name))
            if any(owner.get("uid") == node_uid for owner in dig(found, "metadata", "ownerReferences") or ()):
                if MIGRATED.items() <= (dig(found, "metadata", "annotations") or {}).items():
                    return found
                return await api.request("PATCH", path_of("CSINode", "", name), {"metadata": {"annotations": MIGRATED}})
            await api.request("DELETE", path_of("CSINode", "", name))  # The garbage collector would delete it anyway.
        except NotFoundError:
            pass
        owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node_uid}
        fresh = {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSINode",
            "metadata": {"name": name, "ownerReferences": [owner], "annotations": MIGRATED},
            "spec": {"drivers": []},
        }
        return await api.request("POST", path_of("CSINode", "", ""), fresh)


def _entry(driver: Driver) -> CSINodeDriver:
    entry: CSINodeDriver = {"name": driver.name, "nodeID": driver.node_id, "topologyKeys": sorted(driver.topology)}
    if driver.max_volumes > 0:
        entry["allocatable"] = {"count": min(driver.max_volumes, _MOST_VOLUMES)}
    return entry


def _with_limit(listed: CSINodeDriver, wanted: CSINodeDriver | None) -> CSINodeDriver:
    return listed | {"allocatable": wanted["allocatable"]} if wanted and "allocatable" in wanted else listed


def _same(listed: CSINodeDriver, wanted: CSINodeDriver | None) -> bool:
    return listed | {"topologyKeys": sorted(listed.get("topologyKeys") or ())} == wanted


def _topology_clash(labels: dict[str, str], driver: Driver) -> str:
    for key, value in driver.topology.items():
        if labels.get(key, value) != value:
            return (
                f"CSI driver {driver.name} is left out of the CSINode: it reports {key}={value}, "
                f"but the node has {key}={labels[key]}. Correct the label or the driver."
            )
    return ""


def _node_patch(node: ObjectMeta, drivers: dict[str, Driver | None]) -> Obj:
    try:
        before = dict(json.loads(dig(node, "annotations", NODE_ID_ANNOTATION) or "{}"))
    except (ValueError, TypeError):
        before = {}
    present = [driver for driver in drivers.values() if driver]
    ids = {name: node_id for name, node_id in before.items() if name not in drivers}
    ids |= {driver.name: driver.node_id for driver in present}
    patch: Obj = {}
    if ids != before:
        text = json.dumps(ids, sort_keys=True, separators=(",", ":"))
        patch["annotations"] = {NODE_ID_ANNOTATION: text if ids else None}
    known = node.get("labels") or {}
    if labels := {key: value for each in present for key, value in each.topology.items() if key not in known}:
        patch["labels"] = labels
    return patch
