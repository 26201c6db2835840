"""The settings in force, as /configz and /flagz show them: without the manifest URL's credentials."""

import copy
import re
from typing import Any

from podwright.config.knowledge import Entry, knowledge
from podwright.config.layers import API_VERSION, KIND, Layers
from podwright.config.version import FOLLOWED_MINOR
from podwright.model.objects import Obj
from podwright.model.text import whole_characters

_ZEROS = {"bool": "false", "int": "0", "duration": "0s", "strings": "[]", "ips": "[]", "repeated": "[]"}


def effective_configuration(layers: Layers) -> Obj:
    """Each field's value or default."""
    configuration: Obj = {"apiVersion": API_VERSION, "kind": KIND}
    for name, entry in knowledge().fields.items():
        raw = _without_secrets(entry, layers)
        if raw is None or entry.removed is not None:
            continue
        *blocks, key = name.split(".")
        block = configuration
        for step in blocks:
            block = block.setdefault(step, {})
        block[key] = raw
    return configuration


def effective_flags(layers: Layers) -> dict[str, str]:
    """Each flag's value, in name order. A flag that was not given has the value of its field, or its default."""
    table = knowledge()
    return {
        name: whole_characters(_flag_text(table.target(flag), _without_secrets(table.target(flag), layers)))
        for name, flag in sorted(table.flags.items())
        if flag.ours or flag.exists_in(FOLLOWED_MINOR)
    }


def _without_secrets(entry: Entry, layers: Layers) -> Any:
    raw = copy.deepcopy(layers.raw(entry.label))
    if raw and entry.type == "headers":
        return {header: ["<masked>"] for header in raw}
    if raw and entry.type == "url":
        return re.sub(r"(?<=://)[^/]*@|\?.*", "", raw)
    return raw


def _flag_text(entry: Entry, raw: Any) -> str:
    match raw:
        case None:
            return _ZEROS.get(entry.type, "")
        case dict() if entry.type == "headers":
            return ",".join(f"{name}:{value}" for name in sorted(raw) for value in raw[name])
        case dict():
            separator = "<" if entry.type == "thresholds" else "="
            return ",".join(f"{name}{separator}{_scalar(raw[name])}" for name in sorted(raw))
        case list() if entry.type == "taints":
            return ",".join(map(_taint, raw))
        case list():
            items = ",".join(map(_scalar, raw))
            return items if entry.last_wins else f"[{items}]"
    return _scalar(raw)


def _scalar(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _taint(taint: Obj) -> str:
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint.get('key', '')}{value}:{taint.get('effect', '')}"
