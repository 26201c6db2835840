"""CRI requests, status and Events equal those that tests/guest/test_go_scenarios.py recorded from the Go kubelet."""

import pytest

from support import cluster, lab
from support.differential import comparable, recorded, run_scenarios
from support.scenarios import SCENARIOS

NAMES = list(SCENARIOS)
AT_A_TIME = 17 if lab.GUEST else len(NAMES)  # The guest takes too long to delete them all at once.


@pytest.fixture(scope="module")
def results(request):
    cluster.await_schedulable()
    with cluster.Namespace() as ns:
        return run_scenarios(ns, NAMES[request.param * AT_A_TIME :][:AT_A_TIME])


@pytest.mark.parametrize(
    ("results", "name"),
    [pytest.param(index // AT_A_TIME, name, id=name) for index, name in enumerate(NAMES)],
    indirect=["results"],
    scope="module",
)
def test_scenario(results, name):
    assert comparable(name, results[name]) == recorded(name)
