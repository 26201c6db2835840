"""Prometheus' text format for sampled series.

A page has thousands, and each label set is rendered only once. prometheus-client renders it again for every series, and
takes over five times the CPU; docs/performance.md has the measurement.
"""

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def labels(**values: str) -> str:
    """A label set without its braces."""
    return ",".join(f'{name}="{value.translate(_ESCAPES)}"' for name, value in sorted(values.items()))


class Page:
    """Unless it is given a `kind`, a family whose name ends in _total is a counter, and any other a gauge."""

    def __init__(self) -> None:
        self._families: dict[str, dict[str, str]] = {}

    def add(
        self,
        name: str,
        meaning: str,
        value: float | None,
        label_set: str = "",
        at: float | None = None,
        *,
        kind: str = "",
    ) -> None:
        """A value of None adds nothing. A repeated label set replaces the first, as a scrape may not have two."""
        if value is None:
            return
        family = self._families.get(name)
        if family is None:
            kind = kind or ("counter" if name.endswith("_total") else "gauge")
            family = self._families[name] = {"#": f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n"}
        series = f"{name}{{{label_set}}}" if label_set else name
        family[label_set] = f"{series} {value}\n" if at is None else f"{series} {value} {int(at * 1000)}\n"

    def render(self) -> bytes:
        lines = (line for name in sorted(self._families) for line in self._families[name].values())
        return "".join(lines).encode(errors="replace")


def seconds(nanoseconds: int | None) -> float | None:
    return None if nanoseconds is None else nanoseconds / 1e9
