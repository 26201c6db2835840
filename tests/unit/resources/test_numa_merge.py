"""The search for NUMA nodes, held against the plain definition: list every set, and try every combination."""

import functools
import itertools
import operator
import random

import pytest

from podwright.resources.numa import merge as merging
from podwright.resources.numa.merge import merge
from podwright.resources.numa_hints import Affinity, NumaHint, Supply, nodes_of


def within(amounts, nodes):
    return sum(amount for mask, amount in amounts.items() if mask & nodes)


def listed(hint):
    """By every set that suits the hint, whether it is preferred."""
    sets = [mask for mask in range(1, hint.nodes + 1) if not mask & ~hint.nodes]
    roomy = [mask for mask in sets if all(within(each.total, mask) >= each.wanted for each in hint.supplies)]
    width = min(map(int.bit_count, roomy), default=hint.nodes.bit_count())

    def suits(mask):
        reached = all(place & mask for each in hint.supplies for place in each.own)
        enough = all(within(each.free, mask) + within(each.own, mask) >= each.wanted for each in hint.supplies)
        return mask in hint.groups or (not mask & hint.bound and reached and enough)

    return {mask: mask.bit_count() == width for mask in sets if suits(mask)}


def by_definition(hints, nodes, distances):
    lists = [listed(hint) for hint in hints for _ in hint.supplies]

    def rank(mask):
        members = nodes_of(mask) if distances else ()
        return mask.bit_count(), sum(distances[one][other] for one in members for other in members), mask

    if agreed := [mask for mask in lists[0] if all(each.get(mask) for each in lists)]:
        return Affinity(min(agreed, key=rank), True)
    lists = list(filter(None, lists))
    aim = max((min(map(int.bit_count, each)) for each in lists), default=0)
    shared = {nodes}
    for each in lists:
        shared = {one & other for one in shared for other in each} - {0}
    best = min(
        shared, key=lambda mask: (mask.bit_count() > aim, abs(mask.bit_count() - aim), rank(mask)), default=nodes
    )
    return Affinity(best, False)


def random_case(rng, count):
    bits = [1 << node for node in range(count)]

    def supply(places, size, own=False):
        free = {place: rng.choice((size, rng.randint(0, size))) for place in places}
        wanted = rng.randint(1, rng.choice((size, 2 * size, max(sum(free.values()), 1))))
        return Supply("r", wanted, free, dict.fromkeys(places, size), {rng.choice(places): 1} if own else {})

    hints = [NumaHint([supply(bits, 8, rng.random() < 0.2)], sum(bits))]
    if rng.random() < 0.7:
        used = rng.sample(bits, rng.randint(0, min(count, 3)))
        groups = [group for group in (sum(used[:2]), sum(used[2:])) if group and rng.random() < 0.7]
        hints.append(NumaHint([supply(bits, 100) for _ in range(rng.choice((1, 1, 2)))], sum(bits), sum(used), groups))
    for _ in range(rng.choice((0, 1, 2))):
        places = [rng.choice(bits) | rng.choice((0, 0, rng.choice(bits))) for _ in range(count)]
        hints.append(NumaHint([supply(places, 2)], functools.reduce(operator.or_, places)))
    distances = {one: {one: 10} for one in range(count)}
    for one, other in itertools.permutations(range(count), 2):
        distances[one][other] = rng.choice((12, 20, 32))
    return hints, sum(bits), rng.choice((None, distances))


@pytest.mark.parametrize(("count", "cases"), [(1, 20), (2, 100), (4, 150), (6, 50), (8, 15)])
def test_the_search_agrees_with_the_definition(count, cases):
    outcomes = set()
    for seed in range(cases):
        case = random_case(random.Random(seed), count)
        found = merge(*case)
        assert found == by_definition(*case), seed
        outcomes.add(found.preferred)
    assert outcomes == {True, False}


def test_sixty_four_nodes_need_few_steps(monkeypatch):
    monkeypatch.setattr(merging, "MOST_STEPS", 200)
    total = {1 << node: 16 for node in range(64)}
    free = dict.fromkeys(total, 3) | {1 << node: 16 for node in (9, 40, 63)}
    hints = [NumaHint([Supply(name, 48, free, total)], 2**64 - 1) for name in ("cpu", "memory")]
    assert merge(hints, 2**64 - 1) == Affinity(1 << 9 | 1 << 40 | 1 << 63, True)


def test_a_search_that_runs_out_of_steps_still_gives_nodes_that_every_resource_can_use(monkeypatch):
    monkeypatch.setattr(merging, "MOST_STEPS", 1)
    total = dict.fromkeys((1, 2, 4, 8), 4)
    hints = [NumaHint([Supply("cpu", 2, total, total)], 0b1111), NumaHint([Supply("d", 8, total, total)], 0b1100)]
    assert merge(hints, 0b1111) == Affinity(0b1100, False)
