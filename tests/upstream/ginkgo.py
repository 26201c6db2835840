"""Listing, choosing and running the cases of a Ginkgo suite, and reading its report."""

import dataclasses
import json
import re
import subprocess
import tempfile
from pathlib import Path

from support import lab
from upstream import results
from upstream.results import FAILED, NOT_REACHED, NOT_RUNNABLE, PASSED, Result

_NAMES_IN_AN_ARGUMENT = 200  # Linux allows an argument 128 KiB.
_LOGS_IN_THE_GUEST = "/run/lab-logs"


@dataclasses.dataclass(frozen=True)
class Case:
    suite: str  # Ginkgo matches a focus against the suite's description and the name, joined by a space.
    name: str
    labels: frozenset[str]
    state: str
    reason: str


def read_report(path):
    """Every case of the suite. A failure of the suite's own set-up is the reason of those that it kept from running."""
    (report,) = json.loads(path.read_text())
    specs = report["SpecReports"] or []
    set_up = "".join(_reason(spec) for spec in specs if spec["LeafNodeType"] != "It" and spec["State"] != "passed")
    return [_case(report["SuiteDescription"], spec, set_up) for spec in specs if spec["LeafNodeType"] == "It"]


def _case(suite, spec, set_up_failure):
    name = " ".join(filter(None, [*(spec["ContainerHierarchyTexts"] or []), spec["LeafNodeText"]]))
    labels = [
        label for each in [*(spec["ContainerHierarchyLabels"] or []), spec["LeafNodeLabels"]] for label in each or []
    ]
    if spec["State"] == "passed":
        state = PASSED
    elif spec["State"] in ("skipped", "pending"):  # Only a case that skipped itself gives a reason.
        state = NOT_RUNNABLE if _reason(spec) else NOT_REACHED
    else:
        state = FAILED
    return Case(
        suite, name, frozenset(labels), state, _reason(spec) or (set_up_failure if state == NOT_REACHED else "")
    )


def _reason(spec):
    return spec.get("Failure", {}).get("Message", "")


def listed(binary, *flags):
    """The suite's cases, with none of them run."""
    with tempfile.TemporaryDirectory() as directory:
        report = Path(directory, "list.json")
        lab.run(binary, "--ginkgo.dry-run", f"--ginkgo.json-report={report}", *flags, timeout_s=600)
        return read_report(report)


def choose(cases, chosen, is_usual):
    """The cases that the command line asks for."""
    if chosen.failed_in:
        earlier = [each for path in chosen.failed_in for each in results.load(path)]
        failed = {each.name for each in earlier if each.state in (FAILED, NOT_REACHED)}
        cases = [case for case in cases if case.name in failed]
    if chosen.focus:
        cases = [case for case in cases if re.search(chosen.focus, case.name)]
    elif not chosen.failed_in:
        cases = [case for case in cases if is_usual(case)]
    return [case for case in cases if not (chosen.skip and re.search(chosen.skip, case.name))]


def judge(binary, flags, chosen, *, group_of, obstacles, on_node=None):
    """Run the chosen cases of a suite, and give a Result for each.

    `group_of(case)` names its row of the table, or is None for a case outside the usual set.
    `obstacles` maps a pattern of names to the reason why such cases cannot run here.
    `on_node` is a directory of the node in which the suite runs. It has ginkgo and the suite, and `bin` for its PATH.
    """
    cases = choose(listed(binary), chosen, group_of)
    hindered = {case.name: why for case in cases for pattern, why in obstacles.items() if re.search(pattern, case.name)}
    runnable = [case for case in cases if case.name not in hindered]
    names = {case.name for case in runnable}
    ran = _run(binary, flags, runnable, chosen, on_node) if runnable else []
    ended = [case for case in ran if case.name in names]
    ended += [
        dataclasses.replace(case, state=NOT_RUNNABLE, reason=hindered[case.name])
        for case in cases
        if case.name in hindered
    ]
    return [Result(case.name, group_of(case) or "other", case.state, case.reason) for case in ended]


def _patterns(cases):
    """Sorted names behind one anchor share their prefixes. An anchor for each costs every process many seconds."""
    names = sorted(re.escape(f"{case.suite} {case.name}") for case in cases)
    return [
        f"^(?:{'|'.join(names[at : at + _NAMES_IN_AN_ARGUMENT])})$"
        for at in range(0, len(names), _NAMES_IN_AN_ARGUMENT)
    ]


def _run(binary, flags, cases, chosen, on_node):
    log = Path(lab.env("LAB_LOGS"), f"{binary.name}.log")
    report = log.with_suffix(".json")
    report.unlink(missing_ok=True)
    print(f"running {len(cases)} cases of {binary.name}; its output is in {log}", flush=True)
    command, reports = [chosen.binaries / "ginkgo"], report.parent
    if on_node:
        command = ["lab-node", "sh", "-c", 'PATH=$0/bin:$PATH exec "$0/ginkgo" "$@"', on_node]
        binary, reports = on_node / binary.name, _LOGS_IN_THE_GUEST if lab.GUEST else reports
    command += [
        f"--procs={min(chosen.procs, len(cases))}",
        f"--timeout={chosen.timeout}s",
        "--no-color",
        "-v",
        "--silence-skips",
        "--grace-period=10s",
        f"--json-report={report.name}",
        f"--output-dir={reports}",
    ]
    command += [f"--focus={pattern}" for pattern in _patterns(cases)]
    with log.open("w") as output:
        subprocess.run(
            [*command, binary, "--", *flags], stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=False
        )
    assert report.exists(), f"{binary.name} wrote no report; see {log}"
    return read_report(report)
