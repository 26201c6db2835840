"""Merging NUMA hints into the best set of nodes. Pure.

The Go kubelet lists every set that suits each resource, and tries every combination of those lists. The functions here
give the same answers by a search, which leaves a branch as soon as the amounts show that it cannot succeed.
"""

import functools
import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from podwright.resources.numa_hints import Affinity, NumaHint, nodes_of

MOST_STEPS = 10_000  # Of one search. Its answer is then the best that it has found.

Distances = Mapping[int, Mapping[int, int]]
_Possible = Callable[[int, int, int], bool]  # Whether `kept`, with `left` more of the `undecided` nodes, could do.


def merge(hints: Sequence[NumaHint], nodes: int, distances: Distances | None = None) -> Affinity:
    """A set that every hint prefers, or else the best that can be had. `nodes` are all those of the machine.

    Of two sets the narrower is better, then the one whose nodes are closer by `distances`, then the lower mask.
    """
    if found := preferred_set(hints, nodes, distances):
        return Affinity(found, True)
    return Affinity(_compromise(hints, distances) or nodes, False)


def preferred_set(hints: Sequence[NumaHint], nodes: int, distances: Distances | None = None, most: int = 0) -> int:
    """The best set that every hint prefers, or 0. With `most`, it has at most that many nodes."""
    if not hints:
        return nodes
    search, found = _Search(distances), []
    wishes = [_Wish(hint) for hint in hints]
    sizes = [size for size in range(1, (most or nodes.bit_count()) + 1) if all(each.allows(size) for each in wishes)]
    for families in itertools.product(*map(_families, hints)):

        def possible(kept: int, undecided: int, left: int, families: Sequence[_Family] = families) -> bool:
            enough = all(family.could_suffice(kept, undecided, left) for family in families)
            return enough and all(each.could_prefer(kept, left) for each in wishes)

        found.append(search.best(_common_nodes(families), sizes, possible))
    return min(filter(None, found), key=search.rank, default=0)


def narrowest_set(hint: NumaHint, containing: int = 0) -> Affinity | None:
    """The best set that suits this one hint and includes the nodes of `containing`."""
    if not (found := _narrowest(_families(hint), containing)):
        return None
    return Affinity(found, found.bit_count() == _Wish(hint).width)


def _compromise(hints: Sequence[NumaHint], distances: Distances | None) -> int:
    """Each resource has a set of its own, and the answer is what those share. 0 if they can share nothing.

    It should be as wide as the most demanding resource needs, or else just narrower, or else just wider.
    """
    servable = [(hint, families) for hint in hints if (families := _families(hint))]
    if not servable:
        return 0
    aim = max(_narrowest(families).bit_count() for _, families in servable)
    search, found = _Search(distances), []
    for choice in itertools.product(*(families for _, families in servable)):
        each_resource = [family for (hint, _), family in zip(servable, choice, strict=True) for _ in hint.supplies]
        sharing = _Sharing(each_resource, search)
        widest = sharing.nodes.bit_count()
        sizes = range(min(aim, widest), widest + 1)
        found.append(search.best(sharing.nodes, sizes, sharing.possible) or sharing.greedy(aim))

    def rank(mask: int) -> tuple[object, ...]:
        return mask.bit_count() > aim, abs(mask.bit_count() - aim), search.rank(mask)

    return min(filter(None, found), key=rank, default=0)


class _Need:
    """An amount that a set of nodes must reach."""

    def __init__(self, wanted: int, amounts: Mapping[int, int]) -> None:
        self.wanted = wanted
        self._amounts = [(mask, amount) for mask, amount in amounts.items() if amount]
        near: Counter[int] = Counter()
        for mask, amount in self._amounts:
            near.update(dict.fromkeys(_bits(mask), amount))
        self._richest_first = near.most_common()
        self._cheapest_first = sorted((amounts.get(bit, 0), bit) for bit in near)
        self.nodes = sum(near)  # Those that have any of it.

    def within(self, nodes: int) -> int:
        return sum([amount for mask, amount in self._amounts if mask & nodes])

    def could_reach(self, kept: int, undecided: int, left: int) -> bool:
        gains = [amount for bit, amount in self._richest_first if bit & undecided]
        return self.within(kept) + sum(gains[:left]) >= self.wanted

    def could_spare(self, nodes: int, candidates: int) -> int:
        """At most how many of the `candidates` a set of `nodes` can do without."""
        surplus = self.within(nodes) - self.wanted
        losses = itertools.accumulate(amount for amount, bit in self._cheapest_first if bit & candidates)
        return (candidates & ~self.nodes).bit_count() + sum(loss <= surplus for loss in losses)


class _Family:
    """The sets of some nodes that meet some needs."""

    def __init__(self, nodes: int, needs: Iterable[_Need]) -> None:
        self.nodes = nodes
        self.needs = [need for need in needs if need.wanted]

    def suffices(self, nodes: int) -> bool:
        return all(need.within(nodes) >= need.wanted for need in self.needs)

    def could_suffice(self, kept: int, undecided: int, left: int) -> bool:
        return all(need.could_reach(kept, undecided, left) for need in self.needs)

    def could_spare(self, nodes: int, candidates: int) -> int:
        return min((need.could_spare(nodes, candidates) for need in self.needs), default=candidates.bit_count())


class _Wish:
    """Which of its sets a hint prefers."""

    def __init__(self, hint: NumaHint) -> None:
        empty_machine = _Family(hint.nodes, (_Need(each.wanted, each.total) for each in hint.supplies))
        self.width = (_narrowest([empty_machine]) or hint.nodes).bit_count()
        self._sockets = hint.sockets
        self._fewest_sockets = math.ceil(self.width / (hint.nodes.bit_count() // (len(hint.sockets) or 1)))

    def allows(self, size: int) -> bool:
        return size == self.width or bool(self._sockets)

    def could_prefer(self, kept: int, left: int) -> bool:
        if kept.bit_count() + left == self.width:
            return True
        spanned = sum(bool(socket & kept) for socket in self._sockets)
        return spanned <= self._fewest_sockets if left else spanned == self._fewest_sockets


class _Sharing:
    """Which sets can be exactly what several families share: each other node must be one that some family spares."""

    def __init__(self, families: Sequence[_Family], search: "_Search") -> None:
        self.nodes = _common_nodes(families)
        self._families, self._search = families, search
        self._whole = tuple(family.nodes for family in families)
        needed_by = (functools.reduce(operator.or_, (need.nodes for need in each.needs), 0) for each in families)
        self._costly = functools.reduce(operator.and_, needed_by, self.nodes)  # Any other costs some family nothing.
        self._spared: dict[int, tuple[int, ...] | None] = {0: self._whole}  # By nodes left out: sets that do so.

    def possible(self, kept: int, undecided: int, left: int) -> bool:
        to_spare = (self.nodes & ~kept).bit_count() - left
        if self._could_spare(self._whole, self.nodes & ~kept) < to_spare:
            return False
        dropped = self._costly & ~kept & ~undecided
        if dropped not in self._spared:
            lowest = dropped & -dropped
            before = self._spared.get(dropped ^ lowest)
            self._spared[dropped] = (before and self._spare(before, lowest)) or self._spare(self._whole, dropped)
        return self._spared[dropped] is not None

    def greedy(self, size: int) -> int:
        """For when the search has run out of steps."""
        sets = self._whole
        for bit in reversed(_bits(self.nodes)):
            if functools.reduce(operator.and_, sets).bit_count() > size:
                sets = next(self._without(sets, bit), sets)
        return functools.reduce(operator.and_, sets)

    def _spare(self, sets: tuple[int, ...], nodes: int) -> tuple[int, ...] | None:
        if not nodes:
            return sets
        if not self._search.step() or self._could_spare(sets, nodes) < nodes.bit_count():
            return None
        lowest = nodes & -nodes
        return next(filter(None, (self._spare(each, nodes ^ lowest) for each in self._without(sets, lowest))), None)

    def _without(self, sets: tuple[int, ...], bit: int) -> Iterator[tuple[int, ...]]:
        for index, family in enumerate(self._families):
            if family.suffices(sets[index] & ~bit):
                yield *sets[:index], sets[index] & ~bit, *sets[index + 1 :]

    def _could_spare(self, sets: Sequence[int], candidates: int) -> int:
        return sum(family.could_spare(nodes, candidates) for family, nodes in zip(self._families, sets, strict=True))


class _Search:
    """Decides on the highest node first, and tries first to do without it, so that lower masks come first."""

    def __init__(self, distances: Distances | None = None) -> None:
        self._distances = distances
        self._steps = 0
        # For each node, the least that its distances to 0, 1, 2 and more other nodes can add up to.
        self._nearest = {
            node: [0, *itertools.accumulate(sorted(each for other, each in row.items() if other != node))]
            for node, row in (distances or {}).items()
        }

    def step(self) -> bool:
        self._steps += 1
        return self._steps <= MOST_STEPS

    def rank(self, mask: int) -> tuple[int, int, int]:
        return mask.bit_count(), self._least_distance(mask, 0, 0), mask

    def best(self, nodes: int, sizes: Iterable[int], possible: _Possible) -> int:
        """The best set of the first size that has any, or 0."""
        best, best_distance = 0, math.inf

        def visit(kept: int, undecided: int, left: int) -> None:
            nonlocal best, best_distance
            undecided = undecided if left else 0
            if left > undecided.bit_count() or (best and not self._distances) or not self.step():
                return
            if best and self._least_distance(kept, undecided, left) >= best_distance:
                return
            if not possible(kept, undecided, left):
                return
            if not left:
                best, best_distance = kept, self._least_distance(kept, 0, 0)
                return
            highest = 1 << undecided.bit_length() - 1
            visit(kept, undecided ^ highest, left)
            visit(kept | highest, undecided ^ highest, left - 1)

        for size in sizes:
            visit(0, nodes, size)
            if best:
                break
        return best

    def _least_distance(self, kept: int, undecided: int, left: int) -> int:
        """A bound on the sum of the distances within any set that the branch leads to. Exact once none is left."""
        if not (distances := self._distances):
            return 0
        members = nodes_of(kept)
        additions = sorted(
            distances[node][node]
            + sum([distances[node][other] + distances[other][node] for other in members])
            + self._nearest[node][left - 1]
            for node in nodes_of(undecided)
        )
        return sum([distances[one][other] for one in members for other in members]) + sum(additions[:left])


def _families(hint: NumaHint) -> list[_Family]:
    """Those that have any set at all."""
    needs = []
    for each in hint.supplies:
        needs += [_Need(each.wanted, Counter(each.free) + Counter(each.own)), _Need(sum(each.own.values()), each.own)]
    families = [_Family(group, [_Need(group.bit_count(), dict.fromkeys(_bits(group), 1))]) for group in hint.groups]
    families.append(_Family(hint.nodes & ~hint.bound, needs))
    return [family for family in families if family.nodes and family.suffices(family.nodes)]


def _narrowest(families: Sequence[_Family], containing: int = 0) -> int:
    search, found = _Search(), []
    included = _Need(containing.bit_count(), dict.fromkeys(_bits(containing), 1))
    for each in families:
        family = _Family(each.nodes, [*each.needs, included])
        if family.suffices(family.nodes):
            sizes = range(1, family.nodes.bit_count() + 1)
            found.append(search.best(family.nodes, sizes, family.could_suffice) or family.nodes)
    return min(found, key=search.rank, default=0)


def _common_nodes(families: Iterable[_Family]) -> int:
    return functools.reduce(operator.and_, (family.nodes for family in families))


def _bits(mask: int) -> list[int]:
    return [1 << node for node in nodes_of(mask)]
