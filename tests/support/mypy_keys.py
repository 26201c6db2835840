"""A mypy plugin that checks the keys given to `get` and `dig` on a TypedDict.

By itself mypy checks only `pod["key"]`, and lets `pod.get("misspelt")` pass.
"""

from mypy.plugin import Plugin
from mypy.plugins.default import typed_dict_get_callback
from mypy.typeops import make_simplified_union, try_getting_str_literals
from mypy.types import AnyType, Instance, NoneType, TypedDictType, flatten_nested_unions, get_proper_type


def _known_keys(context, typed_dict, expression, key_type):
    keys = try_getting_str_literals(expression, key_type) or []
    for key in keys:
        if key not in typed_dict.items:
            context.api.msg.typeddict_key_not_found(typed_dict, key, context.context)
    return [key for key in keys if key in typed_dict.items]


def _get(context):
    if isinstance(context.type, TypedDictType) and context.args and context.args[0]:
        _known_keys(context, context.type, context.args[0][0], context.arg_types[0][0])
    return typed_dict_get_callback(context)


def _dig(context):
    """The type at the end of the path, or None. It is Any if the path leaves what the types describe."""
    values = context.arg_types[0]
    for expression, key_type in zip(context.args[1], context.arg_types[1], strict=True):
        parents, values = map(get_proper_type, flatten_nested_unions(values)), []
        for parent in parents:
            if isinstance(parent, TypedDictType) and (keys := _known_keys(context, parent, expression, key_type)):
                values += [parent.items[key] for key in keys]
            elif isinstance(parent, Instance) and parent.type.fullname == "builtins.dict":
                values.append(parent.args[1])
            elif not isinstance(parent, NoneType):
                return context.default_return_type
    if any(isinstance(get_proper_type(each), AnyType) for each in values):
        return context.default_return_type
    return make_simplified_union([*values, NoneType()])


class KeysPlugin(Plugin):
    def get_method_hook(self, fullname):
        return _get if fullname == "typing.Mapping.get" else None

    def get_function_hook(self, fullname):
        return _dig if fullname == "podwright.model.objects.dig" else None


def plugin(version):
    return KeysPlugin
