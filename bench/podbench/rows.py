"""The rows of the benchmark, and how samples become ratios."""

import math
import statistics
import sys
from typing import Any, NamedTuple

Samples = dict[str, dict[str, list[float]]]  # By row, then "ours" or "theirs".


class Row(NamedTuple):
    unit: str
    theirs: str
    must: float | None
    goal: float | None


_PARSERS = (
    *("yaml", "json", "configuration", "flags", "flag_file", "unit_file", "cri_log", "docker_log", "spdy"),
    *("docker_stream", "status", "cpus", "devices", "shim", "journal", "mounts", "references"),
)
ROWS = {
    "manifest_vs_floor": Row("s", "direct CRI calls", 1.5, None),
    "start_vs_floor": Row("s", "direct CRI calls", 1.25, 1.10),
    "burst_vs_floor": Row("s", "direct CRI calls", 1.25, 1.10),
    "growth_10x": Row("s", "a tenth of the pods", 1.3, 1.1),
    "start_vs_go": Row("s", "Go kubelet", 0.8, 0.4),
    "exit_vs_go": Row("s", "Go kubelet", 0.5, 0.1),
    "delete_vs_go": Row("s", "Go kubelet", 0.8, 0.4),
    "configmap_vs_go": Row("s", "Go kubelet", 0.05, 0.01),
    "idle_cpu_vs_go": Row("cores", "Go kubelet", 0.3, 0.1),
    "probed_cpu_vs_go": Row("cores", "Go kubelet", 0.8, 0.5),
    "memory_vs_go": Row("MiB", "Go kubelet", 1.0, 0.6),
    "shim_vs_engine": Row("s", "direct Engine and CNI calls", 1.2, 1.05),
    "ready_vs_podman": Row("s", "podman kube play", None, None),
    "memory_vs_podman": Row("MiB", "podman kube play", None, None),
    **{f"parse_{name}_10x": Row("s", "ten inputs of a tenth", 1.5, 1.1) for name in _PARSERS},
}


def add(samples: Samples, row: str, who: str, value: float) -> None:
    print(f"{row} {who} {value:.4g}", file=sys.stderr)  # So that a run that is cut short leaves something.
    samples.setdefault(row, {}).setdefault(who, []).append(value)


def summarize(samples: Samples) -> dict[str, Any]:
    rows = {name: {who: _figures(values) for who, values in samples[name].items()} for name in ROWS if name in samples}
    return {
        "ratios": {name: row["ours"]["median"] / row["theirs"]["median"] for name, row in rows.items()},
        "rows": rows,
    }


def _figures(values: list[float]) -> dict[str, float]:
    ordered = sorted(values)
    p99 = ordered[math.ceil(len(ordered) * 0.99) - 1]
    return {"median": statistics.median(ordered), "p99": p99, "min": ordered[0], "max": ordered[-1], "n": len(ordered)}


def table(summary: dict[str, Any]) -> str:
    def cell(figures: dict[str, float], unit: str) -> str:
        return "{median:.3g} {unit} (p99 {p99:.3g}; {min:.3g} to {max:.3g}; n={n})".format(unit=unit, **figures)

    lines = ["| Row | Ratio | Must | Goal | podwright | Theirs |", "|---|---|---|---|---|---|"]
    for name, ratio in summary["ratios"].items():
        row, figures = ROWS[name], summary["rows"][name]
        must = "" if row.must is None else f"{row.must}{'' if ratio <= row.must else ', missed'}"
        theirs = f"{row.theirs}: {cell(figures['theirs'], row.unit)}"
        lines.append(
            f"| `{name}` | {ratio:.3g} | {must} | {row.goal or ''} | {cell(figures['ours'], row.unit)} | {theirs} |"
        )
    return "\n".join(lines)
