"""The rows of the benchmark, and how samples become ratios."""

import math
import random
import statistics
from typing import Any, NamedTuple

Turns = list[list[float]]  # One side's samples. Those that it took in a row are one turn.
Samples = dict[str, dict[str, Turns]]  # By row, then "ours" or "theirs".


class Row(NamedTuple):
    unit: str
    theirs: str
    must: float | None = None
    goal: float | None = None


GO = "Go kubelet"
_LEAST_TURNS = 3  # With fewer, no interval reaches 90%.
_RESAMPLES = 2000
_COPIES = ("exec", "exec_spdy", "forward", "forward_spdy")
_API_LOADS = {
    "api_rest_requests_vs_go": "a minute",
    "api_rest_connections_vs_go": "connections",
    "api_rollout_requests_vs_go": "requests",
    "api_rollout_connections_vs_go": "connections",
}
_PARSERS = (
    *("yaml", "json", "configuration", "flags", "flag_file", "unit_file", "cri_log", "docker_log", "spdy"),
    *("docker_stream", "status", "cpus", "devices", "shim", "journal", "mounts", "references"),
)
ROWS = {
    "manifest_vs_floor": Row("s", "direct CRI calls", 1.5, None),
    "start_vs_floor": Row("s", "direct CRI calls", 1.15, 1.05),
    "burst_vs_floor": Row("s", "direct CRI calls", 1.15, 1.05),
    "growth_10x": Row("s", "a tenth of the pods", 1.15, 1.05),
    "loaded_start": Row("s", "a quiet node", 1.5, 1.1),
    "saturated_start_vs_floor": Row("s", "direct CRI calls"),
    "edit_vs_watch": Row("s", "a client's watch"),
    "start_vs_go": Row("s", GO, 0.9, 0.6),
    "exit_vs_go": Row("s", GO, 0.3, 0.1),
    "delete_vs_go": Row("s", GO, 0.9, 0.6),
    "configmap_vs_go": Row("s", GO, 0.05, 0.01),
    "idle_cpu_vs_go": Row("cores", GO, 0.15, 0.05),
    "probed_cpu_vs_go": Row("cores", GO, 0.3, 0.1),
    **{f"{state}_{part}_cpu_vs_go": Row("cores", GO) for state in ("idle", "probed") for part in ("agent", "runtime")},
    "memory_vs_go": Row("MiB", GO, 0.65, 0.45),
    **{f"{state}_memory_vs_go": Row("MiB", GO) for state in ("idle", "probed")},
    "logs_vs_go": Row("s", GO, 1.2, 0.7),
    **{f"{name}_vs_go": Row("s", GO, 1.2, 1.0) for name in _COPIES},
    "scrape_vs_go": Row("s", GO, 0.8, 0.3),
    **{f"{name}_agent_cpu_vs_go": Row("s", GO) for name in ("logs", *_COPIES, "scrape")},
    "scrape_runtime_cpu_vs_go": Row("s", GO),
    "restart_vs_go": Row("s", GO, 0.8, 0.4),
    "api_load_vs_go": Row("", GO, 1.0, 0.7),  # The worst of the next four.
    **{name: Row(unit, GO, 1.0, 0.7) for name, unit in _API_LOADS.items()},
    "shim_vs_engine": Row("s", "direct Engine and CNI calls", 1.2, 1.05),
    "ready_vs_podman": Row("s", "podman kube play", None, None),
    "memory_vs_podman": Row("MiB", "podman kube play", None, None),
    **{f"parse_{name}_10x": Row("s", "ten inputs of a tenth", 1.5, 1.1) for name in _PARSERS},
}
STAND_INS = {"memory_vs_go": "probed_memory_vs_go"}  # For a row whose own part has not run.


def add(samples: Samples, row: str, who: str, value: float, *, new_turn: bool = False) -> None:
    sides = samples.setdefault(row, {})
    if new_turn or who != next(reversed(sides), None):
        sides[who] = [*sides.pop(who, ()), []]  # The side whose turn it is stays last.
    sides[who][-1].append(value)


def summarize(samples: Samples) -> dict[str, Any]:
    if _API_LOADS.keys() <= samples.keys():
        worst = max(_API_LOADS, key=lambda name: _badness(**samples[name]))
        samples = samples | {"api_load_vs_go": samples[worst]}
    samples = {name: samples[name] for name in ROWS if name in samples}
    intervals = {name: interval(**sides) for name, sides in samples.items()}
    return {
        "ratios": {name: ratio(**sides) for name, sides in samples.items()},
        "intervals": intervals,
        "met": {
            name: {"must": _meets(found, ROWS[name].must), "goal": _meets(found, ROWS[name].goal)}
            for name, found in intervals.items()
        },
        "rows": {name: {who: _figures(turns) for who, turns in sides.items()} for name, sides in samples.items()},
        "samples": samples,
    }


def ratio(ours: Turns, theirs: Turns) -> float | None:
    """None if their median is too small to have been measured."""
    divisor = statistics.median(_flat(theirs))
    return statistics.median(_flat(ours)) / divisor if divisor > 0 else None


def interval(ours: Turns, theirs: Turns) -> tuple[float, float] | None:
    """The middle 90% of the ratios that resampling each side's turns gives. None if they are too few or too small.

    Turns are drawn whole, since the samples of one share the machine's speed at the time.
    """
    if min(len(ours), len(theirs)) < _LEAST_TURNS:
        return None
    rng = random.Random(0)
    drawn = (ratio(*(rng.choices(side, k=len(side)) for side in (ours, theirs))) for _ in range(_RESAMPLES))
    ordered = sorted(math.inf if each is None else each for each in drawn)
    low, high = ordered[_RESAMPLES // 20], ordered[-1 - _RESAMPLES // 20]
    return (low, high) if math.isfinite(high) else None


def _badness(ours: Turns, theirs: Turns) -> tuple[float, float]:
    """A row with no interval meets no target, so it is worse than any that has one."""
    found = interval(ours, theirs)
    return found[1] if found else math.inf, ratio(ours, theirs) or 0


def _meets(found: tuple[float, float] | None, target: float | None) -> bool | None:
    """Only a whole interval meets a target. None if there is no target."""
    return None if target is None else found is not None and found[1] <= target


def _flat(turns: Turns) -> list[float]:
    return [value for turn in turns for value in turn]


def _figures(turns: Turns) -> dict[str, float]:
    ordered = sorted(_flat(turns))
    p99 = ordered[math.ceil(len(ordered) * 0.99) - 1]
    return {"median": statistics.median(ordered), "p99": p99, "min": ordered[0], "max": ordered[-1], "n": len(ordered)}


def table(summary: dict[str, Any], peer: str = GO) -> str:
    def cell(figures: dict[str, float], unit: str) -> str:
        return "{median:.3g}{unit} (p99 {p99:.3g}; {min:.3g} to {max:.3g}; n={n})".format(
            unit=unit and f" {unit}", **figures
        )

    def target(value: float | None, found: tuple[float, float] | None) -> str:
        if value is None:
            return ""
        return f"{value}, {'met' if _meets(found, value) else 'missed' if found and found[0] > value else 'not shown'}"

    lines = ["| Row | Ratio | 90% interval | Must | Goal | podwright | Theirs |", "|---|---|---|---|---|---|---|"]
    for name, value in summary["ratios"].items():
        row, figures, found = ROWS[name], summary["rows"][name], summary["intervals"][name]
        cells = (
            f"`{name}`",
            "none" if value is None else f"{value:.3g}",
            "{:.3g} to {:.3g}".format(*found) if found else "none",
            target(row.must, found),
            target(row.goal, found),
            cell(figures["ours"], row.unit),
            f"{peer if row.theirs == GO else row.theirs}: {cell(figures['theirs'], row.unit)}",
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
