"""Pods created in a real cluster, with their default token volume, against the runtime alone."""

import time

from podbench.direct import start_directly
from podbench.results import Recorder
from podbench.watched import watched_namespace

_STARTS_A_TURN = 20
_QUIET_S = 0.3  # After each side, so that what it leaves to do does not slow the other.


def measure(record: Recorder, pods: int, turns: int) -> None:
    with watched_namespace() as cluster:
        for row, count, rounds in (("start_vs_floor", 1, turns * _STARTS_A_TURN), ("burst_vs_floor", pods, turns)):
            for turn in range(rounds):
                quiet_s = _QUIET_S + count / 50
                record.add(row, "theirs", start_directly(count, with_token=True))
                time.sleep(quiet_s)
                names = [f"{row[:5]}-{turn}-{index}" for index in range(count)]
                record.add(row, "ours", cluster.start(names))
                cluster.delete(names)
                time.sleep(quiet_s)
