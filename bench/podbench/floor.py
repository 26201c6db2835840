"""Pods created in a real cluster, with their default token volume, against the runtime alone."""

from podbench.direct import start_directly
from podbench.rows import Samples, add
from podbench.watched import watched_namespace

_STARTS_A_TURN = 7


def measure(pods: int, turns: int) -> Samples:
    samples: Samples = {}
    with watched_namespace() as cluster:
        for row, count, rounds in (("start_vs_floor", 1, turns * _STARTS_A_TURN), ("burst_vs_floor", pods, turns)):
            for turn in range(rounds):
                add(samples, row, "theirs", start_directly(count))
                names = [f"{row[:5]}-{turn}-{index}" for index in range(count)]
                add(samples, row, "ours", cluster.start(names))
                cluster.delete(names)
    return samples
