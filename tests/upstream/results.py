"""What became of each case, and the table that counts them."""

import collections
import dataclasses
import json

FILE = "results.json"
PASSED, FAILED, NOT_RUNNABLE, NOT_REACHED = STATES = ("passed", "failed", "not runnable", "not reached")


@dataclasses.dataclass(frozen=True)
class Result:
    name: str
    group: str  # The row of the table that counts it.
    state: str
    reason: str = ""


def save(path, results):
    path.write_text(json.dumps([dataclasses.asdict(each) for each in results], indent=1))


def load(path):
    return [Result(**each) for each in json.loads(path.read_text())]


def is_success(results):
    """A suite in which nothing passed has shown nothing."""
    states = {each.state for each in results}
    return PASSED in states and states <= {PASSED, NOT_RUNNABLE}


def summary(results_by_suite):
    lines, table = [], [f"{'':<32}" + "".join(f"{state:>14}" for state in STATES)]
    for suite, results in results_by_suite.items():
        reasons = collections.Counter(_first_line(each.reason) for each in results if each.state == NOT_RUNNABLE)
        lines += [f"{suite}: {count} not runnable: {reason}" for reason, count in reasons.most_common()]
        lines += [
            f"{suite}: FAILED {each.name}\n    {_first_line(each.reason)}" for each in results if each.state == FAILED
        ]
        if not results:
            table.append(f"{suite:<32}  no case was run")
        for group in sorted({each.group for each in results}):
            counts = collections.Counter(each.state for each in results if each.group == group)
            table.append(f"{f'{suite} {group}':<32}" + "".join(f"{counts[state]:>14}" for state in STATES))
    return "\n".join([*lines, "", *table])


def _first_line(text):
    return text.strip().partition("\n")[0][:200]
