"""Each field of a slot has one writer: the table with its admission, or the pod's owner."""

import ast
import dataclasses
from pathlib import Path

import pytest

from podwright.pods import slot

TABLE_MODULES = ("table", "admission")
MUTATORS = {"add", "append", "clear", "discard", "extend", "pop", "remove", "setdefault", "update"}


def written_fields(source):
    """The fields of a slot that the code assigns to, or changes anything in."""
    for node in ast.walk(ast.parse(source)):
        stored = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        if stored or (isinstance(node, ast.Attribute) and node.attr in MUTATORS and ast.unparse(node) != "slot.remove"):
            path = ast.unparse(node).replace("self._slot.", "slot.").replace("[", ".").split(".")
            if path[0] == "slot" and len(path) > 1:
                yield path[1]


def names(fields):
    return {each.name for each in dataclasses.fields(fields)}


@pytest.mark.parametrize(
    "source, fields",
    [
        ("slot.hold, x = None, slot.pod", ["hold"]),
        ("self._slot.work.done |= more", ["work"]),
        ("slot.work.done.add(action)", ["work"]),
        ("del slot.ended_early[id]", ["ended_early"]),
        ("slot.inbox.retry()", []),
    ],
)
def test_the_check_sees_each_kind_of_write(source, fields):
    assert list(written_fields(source)) == fields


def test_a_module_writes_only_the_fields_of_its_side():
    for module in Path(slot.__file__).parent.glob("*.py"):
        own = names(slot.TableFields if module.stem in TABLE_MODULES else slot.OwnerFields)
        written = set(written_fields(module.read_text())) & (names(slot.TableFields) | names(slot.OwnerFields))
        assert written <= own, module.name
        assert module.stem in (*TABLE_MODULES, "slot") or ".ask_to_stop(" not in module.read_text(), module.name
