"""Each stated limit holds under a cap on memory, and a refusal says which it was."""

import json
import os
import subprocess
import sys

import pytest

from support.excess import CASES


@pytest.fixture(scope="module")
def outcomes():
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return json.loads(subprocess.check_output([sys.executable, "-m", "support.excess"], env=env))


@pytest.mark.parametrize("name", CASES)
def test_excess_is_refused_or_bounded(outcomes, name):
    assert CASES[name][1] in outcomes[name]["said"]
    assert len(outcomes[name]["said"]) < 8000
