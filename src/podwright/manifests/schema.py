"""The shape of the objects that manifests hold, read from `schema_1_34` and `schema_table`."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from podwright.manifests import schema_1_34, schema_table
from podwright.manifests.problems import Site
from podwright.model.objects import Obj

INTEGER_BITS = {"int32": 32, "int64": 64}

_FIELD = re.compile(r"(\w+)(?:/(\w+))?:(\*|\[\]|\{\}|)([\w.]+)(?:(!)|=(.*))?")


class Field(msgspec.Struct, frozen=True):
    name: str  # Empty for a struct whose fields are inline.
    go_name: str
    shape: str  # "", "*" (absent differs from zero), "[]" or "{}".
    type: str  # Of the value, or of each item of a list or map.
    required: bool = False
    default: Any = None


def _entries(table: str) -> Iterator[list[str]]:
    return (entry.split() for entry in re.split(r"\n(?=\S)", table.strip()) if entry)


def _parse_field(word: str) -> Field:
    if word.startswith("+"):
        return Field("", word[1:].removeprefix("v1."), "", word[1:])
    match = _FIELD.fullmatch(word)
    assert match, word
    name, go_name, shape, type_name, required, default = match.groups()
    if type_name == "ResourceList":
        shape, type_name = "{}", "quantity"
    if default is not None and type_name != "string" and type_name not in STRINGS:
        default = json.loads(default)
    return Field(name, go_name or name[0].upper() + name[1:], shape, type_name, bool(required), default)


def _layouts(*tables: str) -> dict[str, tuple[Field, ...]]:
    layouts: dict[str, tuple[Field, ...]] = {}
    for table in tables:
        for name, *words in _entries(table):
            layouts[name] = (*layouts.get(name, ()), *map(_parse_field, words))
    return layouts


def _flattened(layouts: dict[str, tuple[Field, ...]]) -> dict[str, dict[str, Field]]:
    def fields(struct: str) -> Iterator[Field]:
        for field in layouts[struct]:
            yield from [field] if field.name else fields(field.type)

    return {struct: {field.name: field for field in fields(struct)} for struct in layouts}


STRINGS = {name: tuple(values) for name, *values in _entries(schema_table.STRINGS)}
"""Named string types, with their values where those are fixed."""

FIELDS = _flattened(_layouts(schema_1_34.STRUCTS, schema_table.LATER_STRUCTS))
"""Each struct's fields as a manifest names them."""

LAYOUTS_1_34 = _layouts(schema_1_34.STRUCTS)
"""Each struct as the Go kubelet 1.34 lays it out."""

FIELDS_1_34 = _flattened(LAYOUTS_1_34)


def is_text(type_name: str) -> bool:
    return type_name == "string" or type_name in STRINGS


def zero_of(type_name: str) -> Any:
    """What stands for a value that is absent or null."""
    if type_name in FIELDS:
        return {}
    return False if type_name == "bool" else 0 if type_name in (*INTEGER_BITS, "port") else ""


def walk(struct: str, obj: Obj, site: Site) -> Iterator[tuple[str, Obj, Site]]:
    """Every struct in a decoded object, outermost first. The caller may add fields to the one in hand."""
    yield struct, obj, site
    for name, value in obj.items():
        field = FIELDS[struct][name]
        if field.type not in FIELDS:
            continue
        if field.shape == "[]":
            for index, item in enumerate(value):
                yield from walk(field.type, item, site / name / index)
        else:
            yield from walk(field.type, value, site / name)
