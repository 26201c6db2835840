"""The downward API: a pod's own fields and resources as text, for env variables and volumes."""

import json
import math
import re
from collections.abc import Mapping

from podwright.model.api_types.containers import ResourceFieldSelector
from podwright.model.pod import Container, Pod, amounts
from podwright.model.quantity import amount_of

_ESCAPES = {"\a": r"\a", "\v": r"\v", "\x7f": r"\x7f"}


def field_value(pod: Pod, path: str) -> str:
    """The value of a fieldRef under metadata or spec. Raises ValueError for any other."""
    if match := re.fullmatch(r"metadata\.(labels|annotations)(?:\['(.*)'\])?", path):
        entries = pod.labels if match[1] == "labels" else pod.annotations
        if match[2] is not None:
            return entries.get(match[2], "")
        return "\n".join(f"{key}={_quoted(entries[key])}" for key in sorted(entries))
    simple = {
        "metadata.name": pod.name,
        "metadata.namespace": pod.namespace,
        "metadata.uid": pod.uid,
        "spec.nodeName": pod.spec.get("nodeName", ""),
        "spec.serviceAccountName": pod.spec.get("serviceAccountName", ""),
    }
    if path not in simple:
        raise ValueError(f"unsupported fieldPath: {path}")
    return simple[path]


def resource_value(
    pod: Pod, container: Container | None, ref: ResourceFieldSelector, allocatable: Mapping[str, int]
) -> str:
    """The value of a resourceFieldRef. A missing limit is the pod's, else the node's. Raises ValueError."""
    if name := ref.get("containerName"):
        container = pod.container(name)
    which, _, resource = ref.get("resource", "").partition(".")
    if container is None or which not in ("limits", "requests"):
        raise ValueError(f"unsupported container resource: {ref.get('resource')} of container {name!r}")
    amount = getattr(container, which).get(resource, 0)
    if not amount and which == "limits":
        amount = amounts(pod.resources.get("limits")).get(resource) or allocatable.get(resource, 0)
    divisor = amount_of(resource, ref.get("divisor") or "1") or amount_of(resource, "1")
    return str(math.ceil(amount / divisor))


def _quoted(text: str) -> str:
    def escape(char: str) -> str:
        if char in _ESCAPES:
            return _ESCAPES[char]
        if char in '"\\\b\f\n\r\t':
            return json.dumps(char)[1:-1]
        if char.isprintable():
            return char
        code = ord(char)
        return f"\\x{code:02x}" if code < 0x20 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"

    return '"' + "".join(map(escape, text)) + '"'
