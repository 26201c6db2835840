"""What allocators tell the topology policy, and what it answers.

A set of NUMA nodes is a mask: an integer in which bit N stands for node N.
"""

from collections.abc import Iterable, Mapping, Sequence

import msgspec


class Supply(msgspec.Struct, frozen=True):
    """How much of one resource is wanted, and where it lies.

    Amounts are by mask. A mask with several nodes is for a device that is near to each of them.
    """

    resource: str
    wanted: int
    free: Mapping[int, int]
    total: Mapping[int, int]  # What an empty machine has. A preferred set has as few nodes as would do there.
    # The pod holds this already. A set must reach all of it.
    own: Mapping[int, int] = msgspec.field(default_factory=dict)


class NumaHint(msgspec.Struct, frozen=True):
    """Which sets of NUMA nodes can serve one allocator. It states amounts, since a list of sets is exponential."""

    supplies: Sequence[Supply]  # One set must provide them all.
    nodes: int  # Those that a set may be made of.
    bound: int = 0  # Those of `nodes` that may be used only as one of the `groups`.
    groups: Sequence[int] = ()  # Sets that can serve just as they are.
    sockets: Sequence[int] = ()  # If given, a set on the fewest sockets is preferred too.


class Affinity(msgspec.Struct, frozen=True):
    """The NUMA nodes that a container is to take from first."""

    nodes: int
    preferred: bool  # It is as narrow as every resource could wish.

    def has(self, node: int) -> bool:
        return node >= 0 and bool(self.nodes >> node & 1)


def mask_of(nodes: Iterable[int]) -> int:
    return sum(1 << node for node in set(nodes))


def nodes_of(mask: int) -> list[int]:
    return [node for node in range(mask.bit_length()) if mask >> node & 1]
