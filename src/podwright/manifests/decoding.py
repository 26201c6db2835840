"""Decoding parsed YAML into objects that have the schema's shape, and encoding those as the API serves them.

A decoded object has only known fields with the right types, no nulls, and a `Quantity` for each quantity.
It keeps an empty list apart from an absent one, as the static pod UID does.
"""

import base64
import json
import re
from typing import Any

from podwright.manifests.problems import MAX_PROBLEMS, Site, nearest, one_of
from podwright.manifests.quantities import Quantity
from podwright.manifests.schema import FIELDS, INTEGER_BITS, STRINGS, Field, zero_of
from podwright.model.documents.scalars import Real
from podwright.model.objects import Obj
from podwright.model.quantity import QuantityError
from podwright.model.text import quoted
from podwright.model.times import format_time, parse_time

# Where a field that is indented one step too far, or not far enough, most often belongs.
_USUAL_PARENTS = {
    "Container": "a container",
    "PodSpec": "the pod's spec",
    "v1.ObjectMeta": "metadata",
    "ResourceRequirements": "resources",
    "SecurityContext": "a container's securityContext",
    "PodSecurityContext": "the pod's securityContext",
    "Probe": "a probe",
}
_KINDS = ((bool, "a boolean"), (int | Real, "a number"), (str, "text"), (list, "a list"), (dict, "a mapping"))


def decode(struct: str, tree: Any, site: Site) -> Obj:
    """The object, with its fields in the schema's order. It is fit for use only if no error was reported."""
    if not isinstance(tree, dict):
        example = next(iter(FIELDS[struct]))
        mismatch(site, tree, "a mapping", f"give it fields such as {example}:, with no - before them")
        return {}
    fields = FIELDS[struct]
    for name in tree:
        if name not in fields:
            _unknown(name, fields, site)
    present = (field for name, field in fields.items() if tree.get(name) is not None)
    return {field.name: _decode_field(field, tree[field.name], site / field.name) for field in present}


def _unknown(name: str, fields: dict[str, Field], site: Site) -> None:
    remedy = "remove it, or check its indentation"
    if parent := next((text for struct, text in _USUAL_PARENTS.items() if name in FIELDS[struct]), None):
        remedy = f"it belongs in {parent}, so check its indentation"
    elif site.findings.counts["warning"] < MAX_PROBLEMS and (meant := nearest(name, fields)):
        remedy = f"did you mean {quoted(meant)}?"
    (site / name).warn("unknown field, ignored", remedy)


def _decode_field(field: Field, tree: Any, site: Site) -> Any:
    if field.shape == "[]":
        if not isinstance(tree, list):
            return mismatch(site, tree, "a list", "start each item with -, or write [first, second]")
        return [decode_value(field.type, item, site / index) for index, item in enumerate(tree)]
    if field.shape == "{}":
        if not isinstance(tree, dict):
            return mismatch(site, tree, "a mapping", "write one key: value on each line")
        return {key: decode_value(field.type, tree[key], site / key) for key in sorted(tree)}
    if tree == "" and field.type in STRINGS and (field.shape == "" or field.default == ""):
        return ""
    return decode_value(field.type, tree, site)


def decode_value(type_name: str, tree: Any, site: Site) -> Any:
    if tree is None and type_name == "quantity":
        site.warn("has no value, which counts as 0", "give it one or remove it")
        tree = 0
    elif tree is None:
        tree = zero_of(type_name)
    if type_name in FIELDS:
        return decode(type_name, tree, site)
    if type_name == "any":
        return json.loads(json.dumps(tree, sort_keys=True, default=lambda real: real.text))
    if type_name == "bool":
        if not isinstance(tree, bool):
            mismatch(site, tree, "a boolean", "write true or false, without quotes")
        return tree
    if type_name == "quantity":
        return _quantity(tree, site)
    if type_name in INTEGER_BITS or (type_name == "port" and not isinstance(tree, str)):
        return _integer(tree, INTEGER_BITS.get(type_name, 32), site)
    if not isinstance(tree, str):
        return mismatch(site, tree, "text", "put quotes around it")
    if type_name == "bytes":
        return _base64(tree, site)
    if type_name == "time":
        return _time(tree, site)
    if (allowed := STRINGS.get(type_name)) and tree not in allowed:
        site.error(f"{quoted(tree)} is not a valid value", f"use {one_of(allowed)}")
    return tree


def _integer(tree: Any, bits: int, site: Site) -> Any:
    if isinstance(tree, Real) and (whole := re.fullmatch(r"(-?[0-9]{1,20})\.0+", tree.text)):
        tree = int(whole[1])
    if type(tree) is not int:
        site.error("must be a whole number", "write digits only, without quotes or a unit")
    elif not -(2 ** (bits - 1)) <= tree < 2 ** (bits - 1):
        site.error(f"{tree} does not fit in {bits} bits", "use a smaller number")
    return tree


def _quantity(tree: Any, site: Site) -> Quantity | None:
    text = tree.text if isinstance(tree, Real) else str(tree) if type(tree) is int else tree
    if not isinstance(text, str):
        mismatch(site, tree, "a quantity", "write one such as 250m, 2, 0.5 or 512Mi")
        return None
    try:
        return Quantity.parse(text)
    except QuantityError as error:
        site.error(f"{quoted(text)} {error.cause}", error.remedy)
        return None


def _base64(text: str, site: Site) -> str:
    try:
        raw = base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        plain = "data" if "binaryData" in site.path else "stringData"
        site.error("is not base64", f"encode it with base64, or put it under {plain} as plain text")
        return ""
    return base64.b64encode(raw).decode()


def _time(text: str, site: Site) -> str:
    try:
        return format_time(parse_time(text))
    except (ValueError, OverflowError):
        site.error(f"{quoted(text)} is not a time", "write one such as 2025-01-31T08:00:00Z")
        return ""


def mismatch(site: Site, tree: Any, wanted: str, remedy: str) -> Any:
    found = next(name for kind, name in _KINDS if isinstance(tree, kind))
    site.error(f"must be {wanted}, but is {found}", remedy)
    return tree


def encode(struct: str, obj: Obj) -> Obj:
    """A decoded object as the API server would serve it: quantities as text, and zero values left out."""
    encoded: Obj = {}
    for name, field in FIELDS[struct].items():
        value = obj.get(name)
        if value is None:
            if field.shape == "" and field.type in FIELDS:
                encoded[name] = encode(field.type, {})
            elif field.shape == "" and field.type == "quantity":
                encoded[name] = "0"
        elif value or field.shape == "*" or field.default is not None or (field.shape, value) == ("", {}):
            encoded[name] = _encode_field(field, value)
    return encoded


def _encode_field(field: Field, value: Any) -> Any:
    if field.type in FIELDS:
        return [encode(field.type, item) for item in value] if field.shape == "[]" else encode(field.type, value)
    if field.type == "quantity":
        return {key: str(value[key]) for key in sorted(value)} if field.shape == "{}" else str(value)
    return value.copy() if isinstance(value, dict | list) else value
