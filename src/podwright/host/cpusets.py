"""The kernel's list format for sets of CPUs, such as 0-3,8."""

import itertools
import re
from collections.abc import Iterable

from podwright.model.spans import covered

MAX_CPU = 65535
_RANGE = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")


def parse_cpus(text: str) -> frozenset[int]:
    spans = []
    for part in text.strip().split(",") if text.strip() else ():
        match = _RANGE.fullmatch(part)
        if match is None or not int(match[1]) <= int(match[2] or match[1]) <= MAX_CPU:
            raise ValueError(f"{text[:64]!r} is not a list of CPUs from 0 to {MAX_CPU}; write one such as 0-3,8")
        spans.append((int(match[1]), int(match[2] or match[1])))
    return covered(spans)


def format_cpus(cpus: Iterable[int]) -> str:
    ranges = []
    for _, run in itertools.groupby(enumerate(sorted(cpus)), lambda pair: pair[1] - pair[0]):
        first, *rest = (cpu for _, cpu in run)
        ranges.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(ranges)
