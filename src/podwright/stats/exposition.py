"""Prometheus' text format for sampled series.

A page has thousands, and each label set is rendered only once. prometheus-client renders it again for every series, and
takes over five times the CPU; docs/performance.md has the measurement.
"""

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def labels(**values: str) -> str:
    """A label set without its braces."""
    return ",".join([f'{name}="{_escaped(value)}"' for name, value in sorted(values.items())])


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


class Page:
    """Unless it is given a `kind`, a family whose name ends in _total is a counter, and any other a gauge."""

    def __init__(self) -> None:
        self._families: dict[str, dict[str, str]] = {}
        self._at: float | None = None
        self._ending = "\n"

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
        if at != self._at:  # Many series in a row have the same time.
            self._at, self._ending = at, "\n" if at is None else f" {int(at * 1000)}\n"
        family[label_set] = (
            f"{name}{{{label_set}}} {value}{self._ending}" if label_set else f"{name} {value}{self._ending}"
        )

    def render(self) -> bytes:
        families = (self._families[name] for name in sorted(self._families))
        return b"".join(["".join(family.values()).encode(errors="replace") for family in families])


def seconds(nanoseconds: int | None) -> float | None:
    return None if nanoseconds is None else nanoseconds / 1e9
