"""API objects stay as decoded JSON, so that fields unknown to us survive."""

from collections.abc import Mapping
from typing import Any, TypeAlias

Obj: TypeAlias = dict[str, Any]


def dig(obj: Mapping[str, object] | None, *path: str) -> Any:
    """Return the value at a path of keys, or None where any step is absent or null.

    On a TypedDict, the mypy plugin in tests/support/mypy_keys.py checks the keys and gives the result its type.
    """
    value: Any = obj
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value
