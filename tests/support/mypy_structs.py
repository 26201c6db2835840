"""A mypy plugin that refuses two uses of a msgspec Struct, which mypy takes for a dataclass. Both fail at run time."""

from mypy.nodes import MemberExpr
from mypy.plugin import Plugin
from mypy.types import Instance, flatten_nested_unions, get_proper_type

_STRUCT = "msgspec.Struct"
_FOR_DATACLASSES = {f"dataclasses.{name}" for name in ("replace", "asdict", "astuple", "fields")}


def _for_dataclasses(context):
    for given in map(get_proper_type, flatten_nested_unions(context.arg_types[0])):
        if isinstance(given, Instance) and given.type.has_base(_STRUCT):
            context.api.fail(f"{given.type.name} is a Struct. Use the function of msgspec.structs", context.context)
    return context.default_return_type


def _from_the_class(context):
    if isinstance(context.context, MemberExpr):
        context.api.fail("A Struct's class does not hold its defaults. Read it from an instance", context.context)
    return context.default_attr_type


class StructsPlugin(Plugin):
    def get_function_hook(self, fullname):
        return _for_dataclasses if fullname in _FOR_DATACLASSES else None

    def get_class_attribute_hook(self, fullname):
        owner, _, name = fullname.rpartition(".")
        symbol = self.lookup_fully_qualified(owner)
        if not (symbol and hasattr(symbol.node, "has_base") and symbol.node.has_base(_STRUCT)):
            return None
        fields = symbol.node.metadata.get("dataclass", {}).get("attributes", ())
        return _from_the_class if any(each["name"] == name for each in fields) else None


def plugin(version):
    return StructsPlugin
