"""Ranges of whole numbers, as in a list of CPUs."""

from collections.abc import Iterable


def covered(spans: Iterable[tuple[int, int]]) -> frozenset[int]:
    """The numbers from each first to its last. Spans that overlap cost nothing more."""
    numbers: list[int] = []
    for first, last in sorted(spans):
        numbers += range(max(first, numbers[-1] + 1) if numbers else first, last + 1)
    return frozenset(numbers)
