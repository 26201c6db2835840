import re
from pathlib import Path

import pytest

import podwright
from podwright.config.knowledge import knowledge
from podwright.config.load import load_settings
from podwright.config.version import GATES, NEWEST_MINOR, OLDEST_MINOR, SERVER_MINORS, VERSIONS, is_on


def test_the_versions_have_no_gap():
    assert [version.minor for version in VERSIONS] == list(range(OLDEST_MINOR, NEWEST_MINOR + 1))
    assert list(SERVER_MINORS) == list(range(SERVER_MINORS[0], SERVER_MINORS[-1] + 1))


def test_each_gate_is_one_of_kubernetes():
    assert GATES.keys() - knowledge().gates.keys() == set()


def test_the_code_asks_for_each_switch_and_for_no_gate_behind_the_tables_back():
    source = Path(podwright.__file__).parent
    code = "".join(path.read_text() for path in source.rglob("*.py"))
    asked = set(re.findall(r'is_on\(\s*"(\w+)"', code))
    assert {name for name, gate in GATES.items() if gate.is_switch} <= asked <= GATES.keys()
    assert re.findall(r"feature_gates(?:\.get|\[).*", code) == []


@pytest.mark.parametrize(
    "name, value, on, warnings",
    [
        ("KubeletFineGrainedAuthz", "false", False, 0),
        ("AllowDNSOnlyNodeCSR", "true", True, 0),
        ("ContainerRestartRules", "true", True, 0),
        ("ContainerRestartRules", "false", True, 1),
        ("UserNamespacesHostNetworkSupport", "true", False, 1),
    ],
)
def test_a_gate_takes_the_value_that_is_set_or_gets_a_warning(name, value, on, warnings):
    settings, said = load_settings([f"--feature-gates={name}={value}"])
    assert (is_on(name, settings.feature_gates), len(said)) == (on, warnings)
