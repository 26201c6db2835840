"""The file of results. It gets one line of JSON for each thing as it happens, so a run that is cut short loses nothing.

A run of a part is a line with `part`, then lines with `row` or `failed`, and at last one with `status`.
"""

import contextlib
import json
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from podbench.rows import STAND_INS, Samples, add


class Recorder:
    def __init__(self, file: Path) -> None:
        self._file = file

    def begin(self, part: str, pods: int | None, setup: dict[str, str]) -> None:
        self._write({"part": part, "pods": pods, "setup": setup}, before="\n")  # The last line may have been cut.

    def add(self, row: str, who: str, value: float, *, new_turn: bool = False) -> None:
        """`who` is "ours" or "theirs". Samples of one side in a row are one turn, unless `new_turn` parts them."""
        print(f"{row} {who} {value:.4g}", file=sys.stderr)
        self._write({"row": row, "who": who, "value": value, "new_turn": new_turn})

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """A failure in the block is recorded, and the part goes on with its next measure."""
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            self._write({"failed": f"{what}: {error!r:.200}"})

    def end(self, status: int) -> None:
        self._write({"status": status}, before="\n")

    def _write(self, entry: dict[str, Any], before: str = "") -> None:
        with self._file.open("a") as file:
            file.write(f"{before}{json.dumps(entry)}\n")


@dataclass
class Results:
    samples: Samples = field(default_factory=dict)
    pods_by_row: dict[str, int] = field(default_factory=dict)
    failures: dict[str, list[str]] = field(default_factory=dict)  # By part, of its last run.
    setup: dict[str, str] = field(default_factory=dict)


def read_results(file: Path) -> Results:
    """Each row comes from the last run that measured both of its sides."""
    results = Results()
    for head, *entries in _runs(file):
        samples: Samples = {}
        for each in entries:
            if "row" in each:
                add(samples, each["row"], each["who"], each["value"], new_turn=each["new_turn"])
        whole = {row: sides for row, sides in samples.items() if len(sides) == 2}
        results.samples |= whole
        results.pods_by_row |= dict.fromkeys(whole if head["pods"] else (), head["pods"])
        results.failures[head["part"]] = _failures(entries)
        results.setup = head["setup"]
    for row, stand_in in STAND_INS.items():
        if row not in results.samples and stand_in in results.samples:
            results.samples[row], results.pods_by_row[row] = results.samples[stand_in], results.pods_by_row[stand_in]
    results.failures = {part: failures for part, failures in results.failures.items() if failures}
    return results


def _runs(file: Path) -> list[list[dict[str, Any]]]:
    runs: list[list[dict[str, Any]]] = []
    for line in file.read_text().splitlines():
        with contextlib.suppress(ValueError):  # An empty line, or one that was cut.
            entry = json.loads(line)
            if isinstance(entry, dict) and "part" in entry:
                runs.append([entry])
            elif runs:
                runs[-1].append(entry)
    return runs


def _failures(entries: list[dict[str, Any]]) -> list[str]:
    failures = [each["failed"] for each in entries if "failed" in each]
    status = next((each["status"] for each in entries if "status" in each), None)
    if status != 0:
        failures.append("it has not ended" if status is None else f"it ended with status {status}")
    return failures
