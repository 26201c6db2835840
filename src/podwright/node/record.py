"""The Node object as the API server has it, and what the rest of the agent learns from it."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import cast

from podwright.kube.api import Api, is_older, path_of, selecting
from podwright.kube.watch import Changed, Listed, follow, slim
from podwright.model.api_types.nodes import RawNode
from podwright.model.errors import PodwrightError
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj, dig
from podwright.model.pod import Pod
from podwright.model.protocols import Events
from podwright.model.quantity import saturated, whole
from podwright.model.reasons import Reason
from podwright.node.addresses import host_ips
from podwright.policy.placement import fits_labels

log = logging.getLogger(__name__)

_READ_S = 5  # Changes to other pods wait behind this read.
_LEARNT = attrgetter("labels", "taints", "ips", "volumes_reported", "volumes_attached", "advertised")


class NodeRecord:
    def __init__(self, api: Api, facts: NodeFacts, events: Events) -> None:
        self._api = api
        self._facts = facts
        self._events = events
        self._unschedulable = False
        self.node: RawNode | None = None
        self.listed = asyncio.Event()  # `node` is now the API server's word, even if it is None.
        self.found = asyncio.Event()  # The Node has been seen, so its labels are in the facts.
        self.listeners: list[Callable[[], None]] = []

    async def follow(self) -> None:
        updates = follow(self._api, path_of("Node"), selecting("metadata.name", self._facts.name))
        async with contextlib.aclosing(updates):
            async for update in updates:
                match update:
                    case Listed(items):
                        self._store(cast(RawNode, items[0]) if items else None)
                        self.listed.set()
                    case Changed(item, deleted=False):
                        self.observe(item)
                    case Changed():
                        self._store(None)

    async def catch_up_with(self, pods: Iterable[Pod]) -> None:
        """Read the Node if its labels would get one of these new pods rejected.

        The scheduler may have seen a label that the watch has not brought yet, and a rejection is final.
        """
        if all(fits_labels(pod, self._facts) for pod in pods):
            return
        try:
            self.observe(await self._api.request("GET", path_of("Node", name=self._facts.name), timeout_s=_READ_S))
        except PodwrightError as error:
            log.warning("cannot read the Node's newest labels, so pods are admitted by the last known: %s", error)

    def observe(self, item: Obj) -> None:
        """Take a version from the watch, or from the reply to a write."""
        node = cast(RawNode, slim(item))
        if self.node is None or not is_older(node, self.node):
            self._store(node)

    def recall_labels(self, labels: dict[str, str]) -> None:
        """Go by the labels that the Node once had, until it is seen."""
        if self.node is None:
            self._facts.registered_labels = labels
            self._facts.changed()

    def _store(self, node: RawNode | None) -> None:
        if node is None and self.node is not None:
            log.warning("Node %s was deleted. Restart the agent to register it again.", self._facts.name)
        self.node = node
        if node is not None:
            self._learn_from(node)
            self.found.set()
        for listener in self.listeners:
            listener()

    def _learn_from(self, node: RawNode) -> None:
        facts = self._facts
        known = _LEARNT(facts)
        facts.registered_labels = node["metadata"].get("labels") or {}
        facts.taints = dig(node, "spec", "taints") or []
        facts.registered_ips = host_ips(dig(node, "status", "addresses") or ()) or facts.registered_ips
        facts.volumes_reported = frozenset(dig(node, "status", "volumesInUse") or ())
        facts.volumes_attached = frozenset(each["name"] for each in dig(node, "status", "volumesAttached") or ())
        capacity = dig(node, "status", "capacity") or {}
        facts.advertised = {name: whole(saturated(quantity)) for name, quantity in capacity.items() if "/" in name}
        if known != _LEARNT(facts):
            facts.changed()
        if bool(dig(node, "spec", "unschedulable")) != self._unschedulable:
            self._unschedulable = not self._unschedulable
            reason = Reason.NODE_NOT_SCHEDULABLE if self._unschedulable else Reason.NODE_SCHEDULABLE
            self._events.node("Normal", reason, f"Node {facts.name} status is now: {reason}")
