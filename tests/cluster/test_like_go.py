"""CRI requests, status and Events equal those that tests/guest/test_go_scenarios.py recorded from the Go kubelet."""

import json

import pytest

from support import cluster
from support.differential import RECORDING, comparable, run_scenarios
from support.scenarios import SCENARIOS


@pytest.fixture(scope="module")
def results():
    cluster.await_schedulable()
    with cluster.Namespace() as ns:
        raw = run_scenarios(ns)
    return raw, json.loads(RECORDING.read_text())


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(results, name):
    ours, theirs = results
    assert comparable(name, ours[name]) == theirs[name]
