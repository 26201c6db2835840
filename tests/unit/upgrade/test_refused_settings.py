"""Settings with which the target would not start. Each case follows the Go kubelet's validation in that version."""

import pytest

from podwright.model.errors import PodwrightError
from support.gated_settings import BACK_OFF, CASES, SHUTDOWN_OFF, gates
from support.node_files import CONFIG, DROP_IN, HEAD, snapshot


@pytest.mark.parametrize("minor, files, expected", CASES.values(), ids=list(CASES))
def test_a_plan_is_blocked_only_if_the_target_would_not_start(node, minor, files, expected):
    node.write(files)
    errors = "\n".join(node.plan(f"--to 1.{minor}")["errors"])
    assert expected in errors if expected else not errors


@pytest.mark.parametrize("config", ["memorySwap: {swapBehavior: LimitedSwap}", "singleProcessOOMKill: false"])
def test_settings_that_need_cgroup_v2(node, config):
    node.write({CONFIG: HEAD + config, "sys/fs/cgroup/memory/tasks": ""})
    assert "This node has cgroup v1" in node.plan("--to 1.34")["errors"][0]
    node.write({"sys/fs/cgroup/cgroup.controllers": ""})
    assert node.plan("--to 1.34")["errors"] == []


def test_nothing_is_written_for_gates_that_disagree(node):
    node.write({CONFIG: HEAD + gates(f"CSIMigration: true, {SHUTDOWN_OFF}")})
    before = snapshot(node.root)
    with pytest.raises(PodwrightError, match="GracefulNodeShutdown"):
        node.run("apply --to 1.35")
    assert snapshot(node.root) == before


def test_podwright_needs_no_gate(node):
    node.write({CONFIG: HEAD + BACK_OFF, DROP_IN: node.read(DROP_IN).replace("/usr/bin/kubelet", "/opt/podwright")})
    assert node.plan("--to 1.34")["errors"] == []
