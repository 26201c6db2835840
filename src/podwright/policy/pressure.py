"""From readings of the node's resources to its pressure conditions, and the thresholds that call for action."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

MEMORY, STORAGE, INODES, PIDS = "memory", "ephemeral-storage", "inodes", "pids"
_CONDITIONS = {MEMORY: "MemoryPressure", STORAGE: "DiskPressure", INODES: "DiskPressure", PIDS: "PIDPressure"}


def resource_of(signal: str) -> str:
    """The resource that a signal is about. Several signals may share one."""
    if signal.endswith("inodesFree"):
        return INODES
    return STORAGE if signal.endswith("fs.available") else PIDS if signal.startswith("pid.") else MEMORY


class Observation(NamedTuple):
    """One threshold with its signal's present reading, all in the resource's own unit."""

    signal: str
    hard: bool
    level: int
    available: int
    min_reclaim: int = 0
    grace_s: float = 0


class Pressure(msgspec.Struct, frozen=True):
    """What the last check of the thresholds found. Times are on the loop's clock."""

    met_since: Mapping[tuple[str, bool], float]  # By signal, and whether the threshold is hard.
    last_seen: Mapping[str, float]  # For each condition that holds, when a threshold of it was last met.
    due: Sequence[Observation] = ()  # The most urgent first.

    @property
    def conditions(self) -> frozenset[str]:
        return frozenset(self.last_seen)


NO_PRESSURE = Pressure({}, {})


def assess(before: Pressure, observations: Sequence[Observation], transition_s: float, now: float) -> Pressure:
    """A threshold that has been acted on stays met until the minimum reclaim is reached too."""
    acted_on = {(observation.signal, observation.hard) for observation in before.due}
    met_since, due = {}, []
    last_seen = {condition: at for condition, at in before.last_seen.items() if now - at < transition_s}
    for observation in observations:
        key = (observation.signal, observation.hard)
        if observation.available < observation.level + (observation.min_reclaim if key in acted_on else 0):
            met_since[key] = before.met_since.get(key, now)
            last_seen[_CONDITIONS[resource_of(observation.signal)]] = now
            if now - met_since[key] >= observation.grace_s:
                due.append(observation)
    due.sort(key=lambda observation: (resource_of(observation.signal) != MEMORY, not observation.hard))
    return Pressure(met_since, last_seen, due)
