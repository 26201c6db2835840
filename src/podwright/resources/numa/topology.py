"""The topology policies other than none: each container's NUMA nodes, or why its pod cannot be admitted."""

import time
from collections.abc import Mapping, Sequence

from podwright.config.settings import Settings
from podwright.host.machine import NumaNode
from podwright.model.errors import ConfigError
from podwright.model.pod import Container, Pod
from podwright.model.quantity import format_amount
from podwright.model.reasons import Reason
from podwright.model.state import Rejection
from podwright.resources.allocator import Allocator
from podwright.resources.cpu_options import TRUTHS
from podwright.resources.numa import metrics
from podwright.resources.numa.merge import merge, preferred_set
from podwright.resources.numa_hints import Affinity, NumaHint, Supply, mask_of, nodes_of

_CLOSEST = "prefer-closest-numa-nodes"
_MOST_NODES = "max-allowable-numa-nodes"
_LEAST_OF_MOST_NODES = 8


class Topology:
    def __init__(self, settings: Settings, nodes: Sequence[NumaNode]) -> None:
        """Raises ConfigError."""
        self._policy, self._scope = settings.topology_manager_policy, settings.topology_manager_scope
        self._nodes = mask_of(node.id for node in nodes)
        closest = _prefers_closest(settings.topology_manager_policy_options, nodes)
        self._distances = {node.id: node.distances for node in nodes} if closest else None

    def place(self, pod: Pod, allocators: Sequence[Allocator], *, adopted: bool) -> Rejection | None:
        """Have the allocators place each container. An `adopted` pod gets the best that is left."""
        began = time.perf_counter()
        rejection = self._place(pod, allocators, adopted)
        metrics.count_admission(time.perf_counter() - began, admitted=rejection is None)
        return rejection

    def _place(self, pod: Pod, allocators: Sequence[Allocator], adopted: bool) -> Rejection | None:
        containers = pod.init_containers + pod.containers
        for together in [containers] if self._scope == "pod" else [(each,) for each in containers]:
            asker = None if self._scope == "pod" else together[0]
            hints = [hint for allocator in allocators for hint in allocator.numa_hints(pod, asker)]
            affinity = self._affinity(hints, strictly=self._policy != "best-effort" and not adopted)
            if self._policy == "single-numa-node":
                metrics.count_alignment(self._scope, "numa_node", aligned=affinity is not None)
            if affinity is None:
                return self._rejection(hints, asker)
            for container in together:
                for allocator in allocators:
                    if rejection := allocator.place(pod, container, affinity if hints else None, adopted=adopted):
                        return rejection
        return None

    def _affinity(self, hints: Sequence[NumaHint], *, strictly: bool) -> Affinity | None:
        if not strictly:
            return merge(hints, self._nodes, self._distances)
        if self._policy == "single-numa-node":
            found = preferred_set(hints, self._nodes, most=1)
        else:
            found = preferred_set(hints, self._nodes, self._distances)
        return Affinity(found, True) if found else None

    def _rejection(self, hints: Sequence[NumaHint], container: Container | None) -> Rejection:
        supplies = [supply for hint in hints for supply in hint.supplies]
        asked = ", ".join(_shown(each, each.wanted) for each in supplies)
        rule = "one NUMA node" if self._policy == "single-numa-node" else "the same, fewest NUMA nodes"
        nodes = "; ".join(f"node {node} has {_free_on(node, hints)}" for node in nodes_of(self._nodes))
        return Rejection(
            Reason.TOPOLOGY_AFFINITY_ERROR,
            "Resources cannot be allocated with Topology locality: "
            f"{f'container {container.name}' if container else 'the pod'} asks for {asked}, "
            f"and the policy {self._policy} wants each from {rule}. Free: {nodes}",
        )


def _free_on(node: int, hints: Sequence[NumaHint]) -> str:
    parts = []
    for hint in hints:
        for each in hint.supplies:
            amount = sum(amount for mask, amount in (*each.free.items(), *each.own.items()) if mask >> node & 1)
            parts.append(_shown(each, amount) + (" (held by this pod in part)" if each.own.get(1 << node) else ""))
        if hint.bound >> node & 1:
            group = next((nodes_of(group) for group in hint.groups if group >> node & 1), None)
            if group != [node]:
                parts[-1] += f" (only as part of nodes {group})" if group else " (in use, so not to be combined)"
    return ", ".join(parts)


def _shown(supply: Supply, amount: int) -> str:
    return f"{supply.resource} {amount if supply.resource == 'cpu' else format_amount(supply.resource, amount)}"


def _prefers_closest(options: Mapping[str, str], nodes: Sequence[NumaNode]) -> bool:
    """Check every option, and say whether distances count."""
    for name, value in options.items():
        given = f"topologyManagerPolicyOptions has {name[:80]}={value[:80]}"
        if name not in (_CLOSEST, _MOST_NODES):
            raise ConfigError(f"{given}. The options are {_CLOSEST} and {_MOST_NODES}.")
        if name == _CLOSEST and value.lower() not in TRUTHS:
            raise ConfigError(f"{given}. Set it to true or false.")
        if name == _MOST_NODES and not (value.isascii() and value.isdigit() and len(value) < 10):
            raise ConfigError(f"{given}. Give a whole number.")
        if name == _MOST_NODES and int(value) < max(_LEAST_OF_MOST_NODES, len(nodes)):
            raise ConfigError(
                f"{given}, and this machine has {len(nodes)} NUMA nodes. "
                f"Remove the option, or give at least {max(_LEAST_OF_MOST_NODES, len(nodes))}."
            )
    closest = TRUTHS[options.get(_CLOSEST, "false").lower()] and len(nodes) > 1
    if closest and any(len(node.distances) < len(nodes) for node in nodes):
        raise ConfigError(
            f"topologyManagerPolicyOptions has {_CLOSEST}, but the kernel gives no distances between the NUMA nodes. "
            "Remove the option."
        )
    return closest
