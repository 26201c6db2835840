"""What the benchmark's file of results keeps when a run goes wrong."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from podbench.results import Recorder, read_results

SETUP = {"peer": "go", "runtime": "containerd2", "kubernetes": "v1.36.2"}
ROOT = Path(__file__).parents[3]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "results.jsonl"


def begun(file, part, row, ours, theirs, pods=None):
    record = Recorder(file)
    record.begin(part, pods, SETUP)
    for turn in zip(ours, theirs, strict=True):
        for who, value in zip(("ours", "theirs"), turn, strict=True):
            record.add(row, who, value)
    return record


def bench(*words):
    env = os.environ | {"PYTHONPATH": f"{ROOT}/bench:{ROOT}/tests"}
    return subprocess.run([sys.executable, "-m", "podbench", *words], env=env, capture_output=True, text=True)


def test_a_run_that_is_cut_in_the_middle_of_a_line_keeps_its_samples_and_can_be_added_to(file):
    begun(file, "peer", "start_vs_go", [1, 2], [3, 4]).add("exit_vs_go", "ours", 1)
    file.write_text(file.read_text() + '{"row": "exit_vs_go", "wh')
    begun(file, "streams", "logs_vs_go", [5], [6]).end(0)
    results = read_results(file)
    assert results.samples == {
        "start_vs_go": {"ours": [[1], [2]], "theirs": [[3], [4]]},
        "logs_vs_go": {"ours": [[5]], "theirs": [[6]]},
    }
    assert results.failures == {"peer": ["it has not ended"]}


def test_a_measure_that_fails_is_named_and_the_next_is_kept(file):
    record = begun(file, "streams", "logs_vs_go", [], [])
    with record.attempt("logs, theirs"):
        raise TimeoutError("no answer")
    record.add("exec_vs_go", "theirs", 2)
    record.add("exec_vs_go", "ours", 1)
    record.end(0)
    results = read_results(file)
    assert list(results.samples) == ["exec_vs_go"]
    assert results.failures == {"streams": ["logs, theirs: TimeoutError('no answer')"]}


def test_a_later_run_replaces_only_the_rows_that_it_measured(file):
    begun(file, "scrape", "scrape_vs_go", [1], [2], pods=40).end(124)
    begun(file, "scrape", "scrape_vs_go", [3], [4], pods=20).end(0)
    assert read_results(file).failures == {}
    begun(file, "scrape", "scrape_vs_go", [], [], pods=10).end(1)
    results = read_results(file)
    assert results.samples == {"scrape_vs_go": {"ours": [[3]], "theirs": [[4]]}}
    assert (results.pods_by_row, results.failures) == ({"scrape_vs_go": 20}, {"scrape": ["it ended with status 1"]})


def test_memory_comes_from_the_full_node_whenever_that_was_measured(file):
    begun(file, "rest", "probed_memory_vs_go", [1], [2], pods=40).end(0)
    assert read_results(file).pods_by_row["memory_vs_go"] == 40
    begun(file, "memory", "memory_vs_go", [3], [4], pods=110).end(0)
    begun(file, "rest", "probed_memory_vs_go", [1], [2], pods=40).end(0)
    assert read_results(file).pods_by_row == {"memory_vs_go": 110, "probed_memory_vs_go": 40}


def test_the_command_reports_a_saved_run_with_its_failures(file):
    begun(file, "peer", "start_vs_go", [1, 2, 3], [4, 5, 10]).end(124)
    done = bench("--report", file, "--json")
    summary = json.loads(done.stdout)
    assert (summary["ratios"], summary["intervals"]) == ({"start_vs_go": 0.4}, {"start_vs_go": [0.1, 0.75]})
    assert (summary["pods"], summary["rows"]["start_vs_go"]["theirs"]["median"]) == (110, 5)
    assert (done.returncode, done.stderr) == (1, "these parts had failures: peer\n")
    assert "| `start_vs_go` | 0.4 | 0.1 to 0.75 | 0.9, met | 0.6, not shown |" in bench("--report", file).stdout


def test_results_of_another_setup_are_not_mixed_in(file):
    begun(file, "peer", "start_vs_go", [1], [2]).end(0)
    before, done = file.read_text(), bench("growth", "--save", file)
    assert "Give --save another file" in done.stderr
    assert (done.returncode, file.read_text()) == (1, before)
