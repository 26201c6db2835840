"""JSON as Go's encoding/json reads it into a struct, for files and replies that were written with Go in mind.

The names of a struct's fields match in any letter case, a null field counts as left out, and a field that is given
twice takes its last value, or the union of two objects. The keys of a map, such as registries' names, stay as written.
"""

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

from podwright.model.text import whole_characters

Struct: TypeAlias = Mapping[str, "Struct"]
"""Each field's name, with the struct that describes its value or the items of its list."""

_EACH_KEY = "*"


def struct(*plain: str, **nested: Struct) -> Struct:
    return {name: {} for name in plain} | nested


def map_of(values: Struct) -> Struct:
    return {_EACH_KEY: values}


def read_json(data: bytes, shape: Struct) -> Any:
    """Raises ValueError. As in Go, bytes that are not text become the replacement character."""
    try:
        text = data.decode(json.detect_encoding(data), "replace")
        return respelled(json.loads(text, object_pairs_hook=tuple), shape)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def write_json(value: object) -> str:
    """As Go writes it, with the characters that HTML minds escaped."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return text.translate({ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"})


def respelled(value: Any, shape: Struct) -> Any:
    """A copy in which each field is spelled as in `shape`. Fields that it does not name are kept as they are.

    An object is a dict, or a tuple of its pairs.
    """
    if isinstance(value, str):
        return whole_characters(value)
    if isinstance(value, list):
        return [respelled(item, shape) for item in value]
    if not isinstance(value, dict | tuple):
        return value
    names = {name.casefold(): name for name in shape if name != _EACH_KEY}
    result: dict[str, Any] = {}
    for key, item in value.items() if isinstance(value, dict) else value:
        if (name := names.get(key.casefold())) is None:
            result[key] = respelled(item, shape.get(_EACH_KEY, {}))
        elif item is not None:
            earlier, later = result.get(name), respelled(item, shape[name])
            result[name] = earlier | later if isinstance(earlier, dict) and isinstance(later, dict) else later
    return result
