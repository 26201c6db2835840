"""Decoding parsed YAML into the classes of `specs`, with a line and a remedy for each problem."""

import functools
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import inspect

from podwright.manifests import rules
from podwright.manifests.decoding import decode, decode_value, encode, mismatch
from podwright.manifests.defaults import apply_defaults
from podwright.manifests.problems import Site, one_of
from podwright.manifests.validation import check_parts
from podwright.model.objects import Obj
from podwright.model.text import quoted
from podwright.workloads.specs import Spec

ReadTemplate = Callable[[Any, Site], Obj]

_type_of = functools.cache(inspect.type_info)


def decode_spec(spec: type[Spec], tree: Any, site: Site, read_template: ReadTemplate) -> Spec | None:
    """None if there was an error."""
    errors = site.findings.counts["error"]
    plain = _Decoder(read_template).value(_type_of(spec), tree, site)
    return msgspec.convert(plain, spec) if site.findings.counts["error"] == errors else None


def encode_spec(value: Any) -> Any:
    """A spec as the API would serve it: with its defaults, and without the fields that are not set."""
    if isinstance(value, Spec):
        fields = {each.encode_name: getattr(value, each.name) for each in msgspec.structs.fields(value)}
        return {name: encode_spec(each) for name, each in fields.items() if each not in (None, (), "")}
    return [encode_spec(item) for item in value] if isinstance(value, tuple) else value


def decode_struct(struct: str, tree: Any, site: Site) -> Obj:
    """A struct of `manifests.schema`, checked and with its defaults. It is fit for use only if it had no error."""
    errors = site.findings.counts["error"]
    obj = decode(struct, tree, site)
    if site.findings.counts["error"] > errors:
        return {}
    apply_defaults(struct, obj, site)
    check_parts(struct, obj, site)
    return encode(struct, obj)


class _Decoder:
    def __init__(self, read_template: ReadTemplate) -> None:
        self._read_template = read_template

    def value(self, wanted: inspect.Type, tree: Any, site: Site) -> Any:
        match wanted:
            case inspect.Metadata(extra={"struct": "PodTemplateSpec"}):
                return self._read_template(tree, site)
            case inspect.Metadata(extra={"struct": struct}):
                return decode_struct(struct, tree, site)
            case inspect.Metadata(extra={"unread": True}):
                return None
            case inspect.UnionType(types=types):
                choices = [each for each in types if not isinstance(each, inspect.NoneType)]
                return self.value(choices[0], tree, site) if len(choices) == 1 else decode_value("port", tree, site)
            case inspect.StructType():
                return self._struct(wanted, {} if tree is None else tree, site)
            case inspect.VarTupleType(item_type=item_type):
                if not isinstance(tree, list):
                    return mismatch(site, tree, "a list", "start each item with -, or write [first, second]")
                return [self.value(item_type, item, site / index) for index, item in enumerate(tree)]
            case inspect.DictType(value_type=value_type):
                if not isinstance(tree, dict):
                    return mismatch(site, tree, "a mapping", "write one key: value on each line")
                return {key: self.value(value_type, tree[key], site / key) for key in sorted(tree)}
            case inspect.IntType(ge=low, le=high):
                number = decode_value("int32", tree, site)
                if type(number) is int and low is not None:
                    (rules.at_least(low) if high is None else rules.between(low, high))(number, site)
                return number
            case inspect.BoolType():
                return decode_value("bool", tree, site)
        text = decode_value("string", tree, site)
        if isinstance(wanted, inspect.LiteralType) and isinstance(text, str) and text not in wanted.values:
            site.error(f"{quoted(text)} is not a valid value", f"use {one_of(map(str, wanted.values))}")
        return text

    def _struct(self, struct: inspect.StructType, tree: Any, site: Site) -> Any:
        fields = {field.encode_name: field for field in struct.fields}
        if not isinstance(tree, dict):
            return mismatch(site, tree, "a mapping", f"give it fields such as {next(iter(fields))}:, with no - first")
        assert issubclass(struct.cls, Spec)
        for name in (name for name in tree if name not in fields):
            if name not in struct.cls.unsupported:
                otherwise = "remove it, or check its indentation"
                (site / name).warn("unknown field, ignored", rules.suggest(name, fields, otherwise))
            elif tree[name]:
                (site / name).warn("is not supported on one machine", struct.cls.unsupported[name])
        decoded = {}
        for name, field in fields.items():
            if tree.get(name) not in (None, ""):
                decoded[name] = self.value(field.type, tree[name], site / name)
            elif field.required:
                (site / name).error("is required", "add it")
        return decoded
