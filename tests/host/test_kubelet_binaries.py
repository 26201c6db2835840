"""The knowledge table, held against real kubelets."""

import re

import pytest

from podwright.config.flags import flag_value
from podwright.config.knowledge import knowledge
from podwright.config.values import convert
from podwright.config.version import MINORS_WITH_BINARY
from support import kubelets

TABLE = knowledge()
NEWEST = kubelets.VERSIONS[-1]
FLAG = re.compile(r"^  (?:-\w, |    )--([\w-]+)( \S+)?  +(.*(?:\n\s{10,}\S.*)*)", re.MULTILINE)

each_version = pytest.mark.parametrize(
    "version", [*(pytest.param(old, marks=pytest.mark.long) for old in kubelets.VERSIONS[:-1]), NEWEST]
)


def listed_flags(version):
    """By name: the word for its value, empty for a boolean, and its description."""
    return {name: (shape, text) for name, shape, text in FLAG.findall(kubelets.help_text(version))}


def test_the_table_claims_the_binaries_that_are_tested():
    assert set(map(kubelets.minor_of, kubelets.VERSIONS)) == MINORS_WITH_BINARY


@each_version
def test_flags(version):
    minor, listed = kubelets.minor_of(version), listed_flags(version)
    hidden = {name for name in TABLE.flags.keys() - listed.keys() if kubelets.accepts_flag(version, name)}
    assert {name for name, flag in TABLE.flags.items() if flag.exists_in(minor)} == listed.keys() | hidden

    booleans = {name for name in listed if TABLE.target(TABLE.flags[name]).type == "bool"}
    # Backquotes in that flag's description make pflag show a value for it.
    assert booleans == {name for name, (shape, _) in listed.items() if not shape} | {"seccomp-default"}

    deprecated = {name for name, (_, text) in listed.items() if "(DEPRECATED:" in text}
    by_table = {name for name in listed if (TABLE.flags[name].deprecated or 99) <= minor}
    assert deprecated ^ by_table <= {"cloud-provider", "provider-id"}  # Upstream took those two back.


@each_version
def test_fields(version):
    """A field's name is in the binary as its JSON tag."""
    minor, program = kubelets.minor_of(version), kubelets.binary(version).read_bytes()
    tags = set(re.findall(rb'json:"(\w+)[,"]', program))
    for name, field in TABLE.fields.items():
        present = all(part.encode() in tags for part in name.split("."))
        assert present or not field.exists_in(minor), name
        if minor == field.came - 1 and not field.rests_on_documents("came"):
            assert not present, name


@each_version
def test_gates(version):
    minor, program = kubelets.minor_of(version), kubelets.binary(version).read_bytes()
    listed = kubelets.listed_gates(version)
    open_gates = {name for name, gate in TABLE.gates.items() if gate.exists_in(minor) and (gate.noop or 99) > minor}
    assert listed.keys() - open_gates == set()
    for name, gate in TABLE.gates.items():
        if gate.exists_in(minor) and name not in listed:
            assert program.find(name.encode()) >= 0, name
        if gate.removed == minor and not gate.rests_on_documents("removed"):
            assert program.find(name.encode()) < 0, name


@each_version
def test_stages_and_defaults_of_the_gates_that_something_needs(version):
    minor = kubelets.minor_of(version)
    listed = re.findall(r"(\w+)=true\|false \((\w+) - default=(\w+)\)", kubelets.help_text(version))
    by_binary = {name: (stage.lower(), on == "true") for name, stage, on in listed if TABLE.gates[name].stages}
    assert by_binary == {
        name: (gate.stage_in(minor), (gate.on_from or 99) <= minor)
        for name, gate in TABLE.gates.items()
        if gate.exists_in(minor) and gate.stage_in(minor) in ("alpha", "beta")
    }


def test_defaults():
    differing, compared = set(), 0
    for name, (_, text) in listed_flags(NEWEST).items():
        entry = TABLE.target(TABLE.flags[name])
        shown = re.search(r'\(default ["\[]?([^)]*?)["\]]?\)( \(DEPRECATED|$)', text)
        if shown and entry.setting:
            ours = entry.default if entry.legacy_default is None else entry.legacy_default
            compared += 1
            if convert(entry, flag_value(entry, shown[1], None)) != convert(entry, ours):
                differing.add(name)
    assert differing == {"anonymous-auth", "read-only-port"}
    assert compared > 50
    gates = kubelets.listed_gates(NEWEST)
    assert {name: TABLE.gates[name].default for name in gates} == gates
