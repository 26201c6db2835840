"""The fuzz targets on a fixed set of spoilt inputs, and on each input with which fuzzing has found a fault."""

import json

import pytest
from fuzz.damage import with_odd_value, with_splinter
from fuzz.targets import TARGETS
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.node_files import HEAD


@pytest.mark.parametrize("name", TARGETS)
def test_spoilt_input_is_used_or_refused(name, tmp_path):
    target = TARGETS[name]

    @settings(derandomize=True, max_examples=30, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(target.seeds), st.randoms(use_true_random=True))
    def check(seed, chance):
        odd = with_odd_value(seed, chance) if target.is_tree else seed
        target.check(with_splinter(seed, chance) if odd == seed else odd, tmp_path)

    check()


def entry(**changes):
    file = {"path": "/a", "before": None, "after": "", "mode": 420, "owner": [0, 0]}
    stored = {"version": 1, "title": "a", "settled": True, "files": [file], "newDirectories": []}
    for key, value in changes.items():
        (file if key in file else stored)[key] = value
    return json.dumps(stored)


def status(**container):
    return json.dumps({"version": 1, "status": {"containerStatuses": [{"name": "a", **container}]}})


SANDBOX = '{"version": 1, "namespace": "a", "stage": "up", '
FOUND = [
    ("number", "9" * 59 + "m"),
    ("configuration", HEAD + 'providerID: "\\UFFFFFFFF"'),
    ("credentials", "a: !!bool y"),
    ("credentials", "a: !!timestamp b"),
    ("credentials", 'a: "\\UFFFFFFFF"'),
    ("docker_log", '{"a":' + "[" * 5000),
    ("exec_stream", '{"status": "", "details": {"causes": [{"reason": "ExitCode", "message": 1e999}]}}'),
    ("pod_record", '{"version": 1, "status": ""}'),
    ("pod_record", '{"version": 1, "status": {"podIP": NaN}}'),
    ("pod_record", '{"version": 1, "ports": [["TCP", 1e999, ""]]}'),
    ("pod_record", status(state={"terminated": {"exitCode": "1"}})),
    ("pod_record", status(state={"terminated": {"message": []}})),
    ("pod_record", status(state={"running": {}}, restartCount=0.5)),
    ("shim_checkpoint", SANDBOX + '"name": "a", "attempt": -1}'),
    ("shim_checkpoint", SANDBOX + '"name": "\\ud800"}'),
    ("shim_checkpoint", "[" * 5000),
    ("journal", entry(owner=[0])),
    ("journal", entry(mode=-1)),
    ("journal", entry(path=[])),
    ("journal", entry(path="/a\0")),
    ("journal", entry(settled="false")),
    ("journal", entry(newDirectories="/etc")),
]


@pytest.mark.parametrize("name, text", FOUND, ids=[f"{name}-{index}" for index, (name, _) in enumerate(FOUND)])
def test_what_fuzzing_found(name, text, tmp_path):
    TARGETS[name].check(text.encode(), tmp_path)
