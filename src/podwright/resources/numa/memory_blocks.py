"""What each NUMA node has of memory and huge pages, and what the containers' blocks leave of that. Pure."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from podwright.config.settings import Settings
from podwright.host.machine import Machine
from podwright.model.errors import ConfigError
from podwright.model.quantity import format_amount
from podwright.resources.allocatable import huge_page_resource, total_reserved
from podwright.resources.numa_hints import nodes_of


@dataclass(frozen=True)
class Block:
    """An amount of memory, or of huge pages of one size, that one container holds on a set of NUMA nodes."""

    nodes: int
    resource: str
    size_bytes: int


@dataclass(frozen=True)
class Bank:
    """One NUMA node's memory, or its huge pages of one size."""

    total_bytes: int
    reserved_bytes: int  # For the system.
    allocatable_bytes: int


BlocksByPod = dict[str, dict[str, list[Block]]]  # By pod UID, then by container name.
Banks = Mapping[int, Mapping[str, Bank]]  # By NUMA node, then by resource.


class Usage:
    """It follows from the blocks alone, so that no order of grants and releases can lose a byte."""

    def __init__(self, banks: Banks, held: BlocksByPod) -> None:
        self.free = {
            node: Counter({name: bank.allocatable_bytes for name, bank in own.items()}) for node, own in banks.items()
        }
        self.block_count: Counter[int] = Counter()  # By node.
        self.group: dict[int, int] = {}  # For each node that has blocks: the set to which they tie it.
        self.overdrawn = False
        blocks = (block for containers in held.values() for blocks in containers.values() for block in blocks)
        for block in sorted(blocks, key=lambda block: block.nodes.bit_count()):
            missing = block.size_bytes
            for node in nodes_of(block.nodes):
                self.block_count[node] += 1
                self.group.setdefault(node, block.nodes)
                taken = min(missing, self.free[node][block.resource])
                self.free[node][block.resource] -= taken
                missing -= taken
            self.overdrawn |= missing > 0

    def free_on(self, nodes: int, resource: str) -> int:
        return sum(self.free[node][resource] for node in nodes_of(nodes))

    def may_combine(self, nodes: int) -> bool:
        """The kernel spreads a container's memory over its nodes as it likes, so sets of several may not overlap."""
        return all(self.group.get(node, nodes) == nodes for node in nodes_of(nodes))


def banks_of(settings: Settings, machine: Machine) -> Banks:
    """Raises ConfigError unless reservedMemory says where all that the node keeps back is to lie."""
    reserved, ids = settings.reserved_memory, [node.id for node in machine.numa_nodes]
    if absent := reserved.keys() - ids:
        raise ConfigError(f"reservedMemory names NUMA node {min(absent)}, but this machine's are {ids}. Use those.")
    _check_totals(settings, machine, reserved.values())
    banks = {}
    for node in machine.numa_nodes:
        pages = {huge_page_resource(size): size * count for size, count in node.huge_pages.items()}
        kept, ordinary = reserved.get(node.id, {}).get("memory", 0), node.memory_bytes - sum(pages.values())
        if kept > ordinary:
            raise ConfigError(
                f"reservedMemory keeps back {format_amount('memory', kept)} on NUMA node {node.id}, which has "
                f"{format_amount('memory', ordinary)}. Move some of that to another node."
            )
        banks[node.id] = {name: Bank(size, 0, size) for name, size in pages.items()}
        banks[node.id]["memory"] = Bank(node.memory_bytes, kept, ordinary - kept)
    return banks


def _check_totals(settings: Settings, machine: Machine, reserved: Iterable[Mapping[str, int]]) -> None:
    totals = sum(map(Counter, reserved), Counter[str]())
    if pages := totals.keys() - {"memory"}:
        raise ConfigError(f"reservedMemory has {min(pages)}, but the node keeps back no huge pages. Remove it.")
    margins = (
        each.level.of(machine.memory_bytes) for each in settings.eviction_hard if each.signal == "memory.available"
    )
    kept_back = total_reserved(settings)["memory"] + sum(margins)
    if not kept_back:
        raise ConfigError(
            "memoryManagerPolicy Static needs memory that is never given away. "
            "Set memory in systemReserved, and the same amount in reservedMemory."
        )
    if totals["memory"] != kept_back:
        raise ConfigError(
            f"reservedMemory adds up to {format_amount('memory', totals['memory'])}, but kubeReserved, systemReserved "
            f"and evictionHard keep back {format_amount('memory', kept_back)}. Make the two equal."
        )
