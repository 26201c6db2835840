"""API objects stay as decoded JSON, so that fields unknown to us survive."""

from typing import Any, TypeAlias

Obj: TypeAlias = dict[str, Any]


def dig(obj: Obj | None, *path: str) -> Any:
    """Return the value at a path of keys, or None where any step is absent."""
    value: Any = obj
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value
