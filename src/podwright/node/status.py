"""The Node's status: sent when it changes or another overwrites it, and otherwise only now and then."""

import asyncio
import logging
import math
import random
from typing import Any

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.config.settings import Settings
from podwright.config.skew import node_version, server_minor, server_problem
from podwright.config.version import declared_features
from podwright.cri import methods
from podwright.kube.api import Api, path_of, replacing
from podwright.model.api_types.meta import Condition
from podwright.model.api_types.nodes import RawNode, RawNodeStatus
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj, dig
from podwright.model.protocols import Events
from podwright.model.quantity import format_amount
from podwright.model.reasons import Reason
from podwright.model.times import format_time
from podwright.node.conditions import conditions_of, event_reason
from podwright.node.description import describe_node, image_list, system_info
from podwright.node.record import NodeRecord
from podwright.node.registration import metadata_patch, new_node
from podwright.rpc.calls import Channel, RpcError
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

_SURVEY_EVERY_UPDATES = 3
_IMAGE_LIST_TIMEOUT_S = 5
_REPAIR_GAP_S = 1.0  # Two writers that disagree must not spin.
_DECLARED_FEATURES_FROM = 35
_CONDITION_FIELDS = ("type", "status", "reason", "message")


class NodeStatus:
    def __init__(
        self, settings: Settings, facts: NodeFacts, api: Api, record: NodeRecord, images: Channel, events: Events
    ) -> None:
        self._settings = settings
        self._facts = facts
        self._api = api
        self._record = record
        self._image_service = images
        self._events = events
        self._wake = asyncio.Event()
        self._info: Obj = {}
        self._surveyed = False
        self._images: list[Obj] | None = None
        self._own_resources: set[str] = set()
        self._sent: Obj | None = None
        self._kept: Obj | None = None  # What the API server made of `_sent`: an older one drops some fields.
        self._report_at = -math.inf
        self._pods_known = False
        facts.listeners.append(self._wake.set)
        record.listeners.append(self._wake.set)

    def pods_known(self) -> None:
        """Before this call no volume is reported as unused, since a pod that is not yet known might use it."""
        self._pods_known = True
        self._wake.set()

    async def survey(self) -> None:
        """Read the addresses and images, whose changes nobody announces. A failed read keeps the last value."""
        if self._surveyed or not self._facts.local_ips:  # Otherwise start-up has just found the addresses.
            await describe_node(self._settings, self._facts)
        self._surveyed = True
        try:
            reply = await self._image_service.call(
                methods.LIST_IMAGES, pb.ListImagesRequest(), timeout_s=_IMAGE_LIST_TIMEOUT_S
            )
            self._images = image_list(reply.images, self._settings.node_status_max_images)
        except RpcError as error:
            log.debug("cannot list images for the Node's status: %s", error)
        self._wake.set()

    async def keep_surveying(self) -> None:
        loop, took_s = asyncio.get_running_loop(), 0.0
        period_s = self._settings.node_status_update_frequency_s * _SURVEY_EVERY_UPDATES
        while True:
            await asyncio.sleep(max(period_s, 10 * took_s))  # Tens of thousands of images take a while to list.
            began = loop.time()
            await self.survey()
            took_s = loop.time() - began

    async def run(self) -> None:
        loop, facts = asyncio.get_running_loop(), self._facts
        await self._record.listed.wait()
        # A guess at the runtime's health would make a restart of the agent look like a fault of the node.
        while not (facts.capacity and (facts.runtime_name or facts.runtime_error)):
            self._wake.clear()
            await self._wake.wait()
        while True:
            self._wake.clear()
            due = loop.time() >= self._report_at
            if due:
                version = await self._choose_version()
                self._info = await in_thread(system_info) | {"kubeletVersion": version}
            if self._record.node is not None:
                await self._update(self._record.node, due)
            elif self._settings.register_node and not self._record.found.is_set():
                await self._register()
            if due:
                period_s = self._settings.node_status_report_frequency_s
                self._report_at = loop.time() + period_s * random.uniform(0.96, 1)
            await clock.wait_for_event(self._wake, self._report_at - loop.time())

    async def _choose_version(self) -> str:
        server, chosen = await self._api.request("GET", "/version"), self._settings.reported_minor
        minor = server_minor(server)
        if minor and minor != server_minor(self._facts.server_version):
            if problem := server_problem(minor, chosen):
                log.warning("%s", problem)
            elif chosen and chosen > minor:
                log.warning("--reported-version=1.%d is newer than the API server, so 1.%d is reported", chosen, minor)
        self._facts.server_version = server
        return node_version(server, chosen)

    async def _register(self) -> None:
        status = self._wanted({})
        stamped = status | {"conditions": _stamped(status["conditions"], {})}
        reply = await self._api.request("POST", path_of("Node"), new_node(self._settings, stamped))
        log.info("registered Node %s", self._facts.name)
        self._note_sent(status, {}, reply)

    async def _update(self, node: RawNode, due: bool) -> None:
        stored = node.get("status") or {}
        status = self._wanted(stored)
        metadata = metadata_patch(self._settings, node) if due or self._sent is None else {}
        if not due and status == self._sent:
            if _shaped_like(stored, status) == self._kept:
                return
            await asyncio.sleep(_REPAIR_GAP_S)  # Another writer changed our fields. The next pass sends them again.
            self._sent = None
            self._wake.set()
            return
        patch = status | {"conditions": _stamped(status["conditions"], stored)}
        if "addresses" in status:
            patch["addresses"] = replacing(status["addresses"])  # Merged by type, two families would collapse.
        # Others' conditions stay, ahead of ours.
        kinds = [each["type"] for each in (*stored.get("conditions", ()), *status["conditions"])]
        order = sorted(dict.fromkeys(kinds), key=lambda kind: kind == "Ready")
        patch["$setElementOrder/conditions"] = [{"type": kind} for kind in order]
        if self._has_our_images(stored, status):
            del patch["images"]  # By far the largest part.
        body = {"metadata": metadata, "status": patch}
        reply = await self._api.request("PATCH", path_of("Node", "", self._facts.name, "status"), body)
        self._note_sent(status, stored, reply)

    def _has_our_images(self, stored: RawNodeStatus, status: Obj) -> bool:
        """Whether the images in `status` were sent before, and nobody has changed them in the Node since."""
        if not (self._sent and self._kept and "images" in status):
            return False
        return bool(status["images"] == self._sent.get("images") and stored.get("images") == self._kept.get("images"))

    def _note_sent(self, status: Obj, before: RawNodeStatus, reply: Obj) -> None:
        name = self._facts.name
        self._sent, self._kept = status, _shaped_like(reply["status"], status)
        self._record.observe(reply)
        boot_id = status["nodeInfo"]["bootID"]
        if dig(before, "nodeInfo", "bootID") not in (None, "", boot_id):
            self._events.node("Warning", Reason.REBOOTED, f"Node {name} has been rebooted, boot id: {boot_id}")
        old = {each["type"]: each["status"] for each in before.get("conditions", ())}
        for condition in status["conditions"]:
            if old.get(condition["type"]) != condition["status"]:
                reason = event_reason(condition)
                self._events.node("Normal", reason, f"Node {name} status is now: {reason}")

    def _wanted(self, stored: RawNodeStatus) -> Obj:
        """Our part of the status, without times. None removes a field."""
        facts, runtime = self._facts, self._facts.runtime_status
        volumes = facts.volumes_in_use | (frozenset() if self._pods_known else facts.volumes_reported)
        handlers = [
            {
                "name": each.name,
                "features": {
                    "recursiveReadOnlyMounts": each.features.recursive_read_only_mounts,
                    "userNamespaces": each.features.user_namespaces,
                },
            }
            for each in runtime.runtime_handlers
        ]
        features = {"supplementalGroupsPolicy": runtime.features.supplemental_groups_policy}
        status: Obj = self._resources(stored) | {
            "conditions": conditions_of(facts),
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._settings.port}},
            "nodeInfo": dict(self._info),
            "volumesInUse": sorted(volumes) or None,
        }
        if facts.runtime_name:
            status["nodeInfo"]["containerRuntimeVersion"] = f"{facts.runtime_name}://{facts.runtime_version}"
            status["runtimeHandlers"] = handlers or None
            status["features"] = features if runtime.HasField("features") else None
        # An older API server would warn of an unknown field. Any list that another kubelet left is replaced whole.
        if "declaredFeatures" in stored or (server_minor(facts.server_version) or 0) >= _DECLARED_FEATURES_FROM:
            gates, has_options = self._settings.feature_gates, runtime.features.mount_options
            status["declaredFeatures"] = declared_features(gates, runtime_has_mount_options=has_options) or None
        if self._images is not None:
            status["images"] = self._images or None
        # A cloud provider owns the addresses; ours only bridge the time until it has written some.
        cloud = self._settings.cloud_provider == "external"
        if not cloud or not stored.get("addresses"):
            ips = facts.local_ips if not cloud or self._settings.node_ips else []
            status["addresses"] = [{"type": "InternalIP", "address": ip} for ip in ips]
            status["addresses"].append({"type": "Hostname", "address": facts.name})
        return status

    def _resources(self, stored: RawNodeStatus) -> Obj:
        facts = self._facts
        all_of, for_pods = facts.capacity | facts.device_capacity, facts.for_pods
        capacity: Obj = {name: format_amount(name, amount) for name, amount in all_of.items()}
        allocatable: Obj = {name: format_amount(name, for_pods.get(name, 0)) for name in capacity}
        self._own_resources |= capacity.keys()
        for name, quantity in (stored.get("capacity") or {}).items():
            if name in capacity:
                continue
            if "/" not in name:
                capacity[name] = allocatable[name] = None
            elif name in self._own_resources:  # Zero, not absent: absent means a resource of the whole cluster.
                capacity[name] = allocatable[name] = "0"
            else:  # An extended resource that another wrote is all for pods.
                allocatable[name] = quantity
        for name in stored.get("allocatable") or ():
            allocatable.setdefault(name, None)
        return {"capacity": capacity, "allocatable": allocatable}


def _stamped(conditions: list[Condition], stored: RawNodeStatus) -> list[Condition]:
    now = format_time(clock.now())
    since = {(each["type"], each["status"]): each.get("lastTransitionTime") for each in stored.get("conditions", ())}
    return [
        each | {"lastHeartbeatTime": now, "lastTransitionTime": since.get((each["type"], each["status"])) or now}
        for each in conditions
    ]


def _shaped_like(stored: RawNodeStatus, ours: Obj) -> Obj:
    """The stored values of just the fields that we write."""

    def cut(value: Any, shape: Any) -> Any:
        if isinstance(shape, dict) and isinstance(value, dict):
            return {key: cut(value.get(key), each) for key, each in shape.items()}
        return value

    kinds = {each["type"] for each in ours["conditions"]}
    conditions = [
        [each.get(key) for key in _CONDITION_FIELDS] for each in stored.get("conditions", ()) if each["type"] in kinds
    ]
    return {**cut(stored, ours), "conditions": conditions}
