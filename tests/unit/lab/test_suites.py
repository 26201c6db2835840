"""lab/suites must run every test exactly once, and fail when any of them does."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[3]


def collected(*options):
    argv = [sys.executable, "-m", "pytest", "--collect-only", "-q", "tests/unit/rpc", *options]
    output = subprocess.run(argv, cwd=CHECKOUT, capture_output=True, text=True, check=True).stdout
    return [line for line in output.splitlines() if "::" in line]


def test_the_shards_of_a_suite_hold_each_test_once():
    first, second = collected("--shard=1/2"), collected("--shard=2/2")
    assert first and second
    assert sorted(first + second) == sorted(collected())


@pytest.mark.parametrize("verdict, status", [("True", 0), ("False", 1)])
def test_a_test_runs_once_and_decides_the_status(podlab, monkeypatch, tmp_path, verdict, status):
    suites, runs = podlab("suites"), tmp_path / "runs"
    test = tmp_path / "test_it.py"
    test.write_text(f"def test_it():\n    open({str(runs)!r}, 'a').write('ran')\n    assert {verdict}\n")
    monkeypatch.setattr(suites, "SUITES", {"only": suites.Suite(str(test), host=None)})
    assert suites.main([]) == status
    assert runs.read_text() == "ran"
