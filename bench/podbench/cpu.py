"""Amounts of CPU, with the agent's apart from the runtime's."""

from collections.abc import Sequence
from typing import NamedTuple


class Cpu(NamedTuple):
    """Seconds on the clock, and seconds of CPU. Each program's helper processes count, and so do the shims."""

    wall_s: float
    agent_s: float
    runtime_s: float

    def since(self, earlier: "Cpu") -> "Cpu":
        return Cpu(*(now - before for now, before in zip(self, earlier, strict=True)))


def beyond_rest(used: Cpu, rests: Sequence[Cpu]) -> Cpu:
    """What is left of `used` without what the node takes in as long a time at rest."""
    rest = Cpu(*map(sum, zip(*rests, strict=True)))
    share = used.wall_s / rest.wall_s
    return Cpu(used.wall_s, used.agent_s - rest.agent_s * share, used.runtime_s - rest.runtime_s * share)
