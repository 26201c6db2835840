"""What is wrong with a manifest, and where."""

import difflib
from collections.abc import Callable, Iterable
from typing import Literal, TypeAlias

import msgspec

from podwright.model.text import clipped, printable

Severity: TypeAlias = Literal["error", "warning"]
FieldPath: TypeAlias = tuple[str | int, ...]

MAX_PROBLEMS = 50  # Of each severity, in one file.


class Problem(msgspec.Struct, frozen=True):
    """An error keeps its file from being used; a warning does not."""

    severity: Severity
    source: str
    message: str
    remedy: str = ""
    line: int = 0
    field: str = ""

    def __str__(self) -> str:
        """One line in the form that editors jump to, safe for a terminal."""
        place = f"{self.source}:{self.line}" if self.line else self.source
        text = ": ".join(part for part in (place, self.severity, self.field, self.message) if part)
        return printable(f"{text}; {self.remedy}" if self.remedy else text)


class Findings:
    """Collects one file's problems, up to a bound."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.problems: list[Problem] = []
        self.counts: dict[Severity, int] = {"error": 0, "warning": 0}

    def add(self, severity: Severity, line: int, field: str, message: str, remedy: str) -> None:
        self.counts[severity] += 1
        if self.counts[severity] <= MAX_PROBLEMS:
            self.problems.append(Problem(severity, self.source, message, remedy, line, field))
        elif self.counts[severity] == MAX_PROBLEMS + 1:
            summary = f"has more than {MAX_PROBLEMS} {severity}s"
            self.problems.append(Problem(severity, self.source, summary, "fix these to see the rest"))


class Site(msgspec.Struct, frozen=True):
    """A field of a document, at which problems can be reported. `site / "name"` is a child."""

    findings: Findings
    line_of: Callable[[FieldPath], int]
    path: FieldPath = ()

    def __truediv__(self, step: str | int) -> "Site":
        return Site(self.findings, self.line_of, (*self.path, step))

    @property
    def line(self) -> int:
        return self.line_of(self.path)

    def error(self, message: str, remedy: str) -> None:
        self.findings.add("error", self.line, format_path(self.path), message, remedy)

    def warn(self, message: str, remedy: str) -> None:
        self.findings.add("warning", self.line, format_path(self.path), message, remedy)


def format_path(path: FieldPath) -> str:
    """Such as spec.containers[0].resources.limits[example.com/gpu]."""
    steps = (clipped(str(step)) for step in path)
    return "".join(f".{step}" if step.isidentifier() else f"[{step}]" for step in steps).removeprefix(".")


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is likely a misspelling of."""
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(clipped(word).lower(), by_lower, n=1, cutoff=0.7)
    return by_lower[close[0]] if close else None


def one_of(choices: Iterable[str]) -> str:
    """Such as 'a, b or c'."""
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last
