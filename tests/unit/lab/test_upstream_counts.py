"""How `make test-upstream` reads a Ginkgo report. Nothing but a pass may count as one."""

import json
from types import SimpleNamespace

import pytest

from upstream import e2e, ginkgo, results
from upstream.results import FAILED, NOT_REACHED, NOT_RUNNABLE, PASSED, Result


def spec(text="runs", state="passed", message="", labels=(), kind="It"):
    failure = {"Failure": {"Message": message}} if message else {}
    outer = {"ContainerHierarchyTexts": ["[sig-node] Pods", ""], "ContainerHierarchyLabels": [["sig-node"], None]}
    return {**outer, "LeafNodeType": kind, "LeafNodeText": text, "LeafNodeLabels": labels, "State": state, **failure}


def read(tmp_path, *specs):
    (report := tmp_path / "report.json").write_text(json.dumps([{"SuiteDescription": "e2e", "SpecReports": specs}]))
    return ginkgo.read_report(report)


@pytest.mark.parametrize(
    "state, message, counted",
    [
        ("passed", "", PASSED),
        ("failed", "no", FAILED),
        ("timedout", "too slow", FAILED),
        ("panicked", "nil", FAILED),
        ("skipped", "needs two nodes", NOT_RUNNABLE),
        ("skipped", "", NOT_REACHED),
    ],
)
def test_each_state_is_counted(tmp_path, state, message, counted):
    (case,) = read(tmp_path, spec(state=state, message=message))
    assert (case.name, case.state, case.reason) == ("[sig-node] Pods runs", counted, message)


def test_a_failed_set_up_explains_the_cases_that_it_held_back(tmp_path):
    (case,) = read(tmp_path, spec("", "failed", "no node", kind="SynchronizedBeforeSuite"), spec(state="skipped"))
    assert (case.state, case.reason) == (NOT_REACHED, "no node")


@pytest.mark.parametrize(
    "states, success",
    [
        ([PASSED, NOT_RUNNABLE], True),
        ([PASSED, FAILED], False),
        ([PASSED, NOT_REACHED], False),
        ([NOT_RUNNABLE], False),
    ],
)
def test_success_needs_a_pass_and_every_runnable_case(states, success):
    assert results.is_success([Result("case", "", state) for state in states]) is success


def test_a_focus_or_an_earlier_failure_reaches_beyond_the_usual_cases(tmp_path):
    cases = read(tmp_path, spec("usual"), spec("slow"), spec("alpha", labels=["Feature:OffByDefault"]))
    results.save(
        earlier := tmp_path / results.FILE, [Result(cases[0].name, "", PASSED), Result(cases[2].name, "", FAILED)]
    )

    def chosen(**options):
        options = SimpleNamespace(**{"focus": None, "skip": None, "failed_in": None, **options})
        return [case.name.split()[-1] for case in ginkgo.choose(cases, options, e2e.group_of)]

    assert chosen(skip="slow") == ["usual"]
    assert chosen(focus="alpha|slow") == ["slow", "alpha"]
    assert chosen(failed_in=[earlier]) == ["alpha"]
