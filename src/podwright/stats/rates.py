"""CPU rates from counters that are read only on request."""

from collections.abc import Mapping

from podwright.stats.samples import Usage

LEAST_WINDOW_S = 0.5  # A shorter one shows the scheduler's slices, not the load.
MOST_WINDOW_S = 120.0  # A longer one says little of the present load.


class CpuRates:
    """Each rate covers the time since an earlier reading."""

    def __init__(self) -> None:
        self._earlier: dict[str, list[tuple[float, int]]] = {}  # At most two (time, counter), the newer first.

    def fill(self, usages: Mapping[str, Usage]) -> None:
        """Set `nano_cores` wherever there is a reading to compare with. Keys that are absent are forgotten."""
        kept = {}
        for key, usage in usages.items():
            if usage.cpu_ns is None:
                continue
            readings = [
                (at, cpu_ns)
                for at, cpu_ns in self._earlier.get(key, ())
                if 0 <= usage.at - at <= MOST_WINDOW_S and cpu_ns <= usage.cpu_ns
            ]
            for at, cpu_ns in readings:
                if usage.at - at >= LEAST_WINDOW_S:
                    usage.nano_cores = round((usage.cpu_ns - cpu_ns) / (usage.at - at))
                    break
            too_soon = readings and usage.at - readings[0][0] < LEAST_WINDOW_S
            kept[key] = readings if too_soon else [(usage.at, usage.cpu_ns), *readings[:1]]
        self._earlier = kept

    def lacking(self, key: str, usage: Usage) -> bool:
        """Whether the last `fill` had nothing to compare this reading with."""
        return usage.cpu_ns is not None and all(usage.at - at < LEAST_WINDOW_S for at, _ in self._earlier.get(key, ()))
