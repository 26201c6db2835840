import ast
import dataclasses
from pathlib import Path

import podwright
from podwright.config.describe import support_tables
from podwright.config.knowledge import knowledge
from podwright.config.settings import Settings
from podwright.config.version import NEWEST_MINOR

TABLE = knowledge()
ENTRIES = [*TABLE.fields.values(), *(flag for flag in TABLE.flags.values() if not flag.field)]
SETTINGS = {field.name for field in dataclasses.fields(Settings)}


def test_every_setting_can_be_set():
    assert {entry.setting for entry in ENTRIES} - {""} == SETTINGS - {"node_name", "configz", "flagz"}


def test_done_means_that_it_feeds_a_setting_and_all_else_has_a_note():
    unfed = {entry.label for entry in ENTRIES if entry.support == "done" and not entry.setting}
    assert unfed == {"--config", "--config-dir", "--help"}
    assert [entry.label for entry in ENTRIES if entry.support != "done" and not entry.note] == []
    assert [entry.label for entry in ENTRIES if entry.support == "missing" and entry.setting] == []


def test_histories_run_forwards():
    for entry in (*TABLE.fields.values(), *TABLE.flags.values(), *TABLE.gates.values()):
        for date in filter(None, (entry.deprecated, entry.noop)):
            assert entry.came <= date <= (entry.removed or NEWEST_MINOR), entry.label


def test_a_gate_that_is_needed_or_needs_another_has_its_stages():
    needing = [entry for entry in (*TABLE.fields.values(), *TABLE.gates.values()) if entry.needs]
    involved = {name for entry in needing for name in (entry.name, *entry.needs)} - TABLE.fields.keys()
    assert [name for name in involved if not TABLE.gates[name].stages] == []


def test_the_tables_list_everything():
    tables = support_tables()
    assert [flag.label for flag in TABLE.flags.values() if f"`{flag.label}`" not in tables] == []
    assert "| `topologyManagerPolicy` | `--topology-manager-policy` | done |" in tables


def test_every_setting_is_read_by_the_agent():
    """A setting that nothing reads is silently ignored: use it, or mark it missing in knowledge.toml."""
    source = Path(podwright.__file__).parent
    read = {
        node.attr
        for path in source.rglob("*.py")
        if path.relative_to(source).parts[0] not in ("config", "upgrade", "dockershim", "testing")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and "settings" in ast.unparse(node.value).lower()
    }
    assert sorted(SETTINGS - read - {"hostname_override"}) == []  # That one is read as node_name.
