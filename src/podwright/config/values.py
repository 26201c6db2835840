"""Checking one value and turning it into the type that Settings holds.

Every ValueError here gives the cause and the remedy; the caller adds the setting's name and file.
"""

import ipaddress
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from podwright.config.knowledge import Entry, did_you_mean
from podwright.config.settings import ShutdownStage, Taint, Tracing
from podwright.config.skew import SERVER_RANGE
from podwright.config.version import SERVER_MINORS
from podwright.model.addresses import is_ip, parse_ip, without_leading_zeros
from podwright.model.quantity import amount_of, whole
from podwright.model.spans import covered
from podwright.model.times import format_duration, parse_duration
from podwright.model.tracing import PER_MILLION

MAX_CPU_NUMBER = 8191
TLS_CURVES = {23: "prime256v1", 29: "X25519", 24: "secp384r1", 25: "secp521r1"}  # The most widely known first.
_RESERVABLE = ("cpu", "memory", "ephemeral-storage", "pid")
_ITEM_FIELDS = {
    "taints": ("key", "value", "effect", "timeAdded"),
    "tracing": ("endpoint", "samplingRatePerMillion"),
    "memory": ("numaNode", "limits"),
    "stages": ("priority", "shutdownGracePeriodSeconds"),
}
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
DNS_NAME = r"(?=[^/]{1,253}(?:/|$))[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*"


def convert(entry: Entry, raw: Any) -> Any:
    value = _CONVERTERS[entry.type](raw)
    if entry.choices:
        for item in value if isinstance(value, tuple) else filter(None, [value]):
            _one_of(item, tuple(entry.choices))
    show: Callable[[float], object] = format_duration if entry.type == "duration" else int
    if entry.min is not None and value < entry.min:
        raise ValueError(f"{str(raw)[:80]} is too small; the least is {show(entry.min)}")
    if entry.max is not None and value > entry.max:
        raise ValueError(f"{str(raw)[:80]} is too large; the most is {show(entry.max)}")
    return float(value) if entry.setting.endswith("_s") else value


def skipped_parts(entry: Entry, raw: Any) -> Iterator[str]:
    """What `convert` passes over in a value that it takes, as the Go kubelet does."""
    for item in raw if isinstance(raw, list) else [raw] if entry.type == "tracing" else ():
        if entry.type == "ips" and not is_ip(_string(item)):
            yield f"{_string(item)[:80]!r} is not an IP address and is left out. Write one such as 10.0.0.1."
        elif entry.type == "taints" and _removes_a_taint(item):
            yield "a taint that ends in '-' is left out. Remove a Node's taint with 'kubectl taint'."
        elif isinstance(item, dict) and (known := _ITEM_FIELDS.get(entry.type)):
            for key in sorted(item.keys() - known):
                yield f"{key[:80]!r} is not one of {', '.join(known)} and has no effect. Remove it."


def is_zero(entry: Entry, raw: Any) -> bool:
    """Whether Go would see its zero value, which it cannot tell from a field left out."""
    if entry.type == "duration":
        return raw == 0 or (isinstance(raw, str) and re.fullmatch(r"(?:0++(?:ns|us|ms|s|m|h)?)*+", raw) is not None)
    return not isinstance(raw, bool) and raw in (0, "", [], {})


def unix_endpoint(text: str) -> str:
    """A socket's address with exactly one unix:// before it; empty stays empty."""
    path = re.sub(r"^(?:unix:(?://)?)+", "", text)
    if text and not path.startswith("/"):
        raise ValueError(f"{text[:100]!r} is not a Unix socket; write unix:// and an absolute path")
    return f"unix://{path}" if text else ""


def check_label(key: str, value: str) -> None:
    """The API server's rules for the two halves of a label or taint."""
    if not re.fullmatch(f"(?:{DNS_NAME}/)?{_NAME}", key):
        raise ValueError(
            f"{key[:100]!r} is not a valid key; write one such as example.com/rack, "
            "with at most 253 characters before the slash and 63 after it"
        )
    if value and not re.fullmatch(_NAME, value):
        raise ValueError(f"{value[:100]!r} is not a valid value; use up to 63 letters, digits, '-', '_' or '.'")


def _one_of(value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        hint = did_you_mean(value, choices).removesuffix("?")
        raise ValueError(f"{value[:80]!r} is not one of {', '.join(choices)}{f'.{hint}?' if hint else ''}")
    return value


def _bool(raw: Any) -> bool:
    if not isinstance(raw, bool):
        raise ValueError("expected true or false, without quotes")
    return raw


def _int(raw: Any) -> int:
    if isinstance(raw, float) and raw.is_integer():
        raw = int(raw)
    if isinstance(raw, bool) or not isinstance(raw, int):
        raise ValueError("expected a whole number, without quotes or units")
    if not -(2**63) <= raw < 2**63:
        raise ValueError("the number does not fit in 64 bits; use a smaller one")
    return raw


def _factor(raw: Any) -> float:
    if isinstance(raw, bool) or not isinstance(raw, int | float) or not 0 < raw <= 1:
        raise ValueError("expected a number above 0 and at most 1, without quotes")
    return float(raw)


def _string(raw: Any) -> str:
    if raw is None:  # In a list or a mapping, Go reads null as the zero value.
        return ""
    if isinstance(raw, bool) or not isinstance(raw, str | int | float):
        raise ValueError("expected one piece of text; put it in quotes")
    if "\0" in str(raw):
        raise ValueError("it holds a NUL character; remove it")
    return str(raw)


def _list(raw: Any) -> list[Any]:
    if not isinstance(raw, list):
        raise ValueError("expected a list; write [A, B], or one '- ITEM' on each line")
    return raw


def _mapping(raw: Any) -> dict[str, Any]:
    if not isinstance(raw, dict):
        raise ValueError("expected a mapping; write one indented 'NAME: VALUE' on each line")
    return raw


def _record(raw: Any, type_name: str) -> dict[str, Any]:
    return {key: value for key, value in _mapping(raw).items() if key in _ITEM_FIELDS[type_name] and value is not None}


def _strings(raw: Any) -> tuple[str, ...]:
    return tuple(map(_string, _list(raw)))


def _curves(raw: Any) -> tuple[int, ...]:
    numbers = tuple(map(_int, _list(raw)))
    if not all(0 < number < 2**16 for number in numbers) or len(set(numbers)) < len(numbers):
        raise ValueError("expected IANA's numbers of TLS groups, each once, such as [23, 29]")
    if numbers and TLS_CURVES.keys().isdisjoint(numbers):
        raise ValueError("podwright can serve none of these groups; add 23 (P-256), 29 (X25519), 24 or 25")
    return numbers


def _map(raw: Any) -> dict[str, str]:
    return {key: _string(value) for key, value in _mapping(raw).items()}


def _path(raw: Any) -> Path | None:
    return Path(text).absolute() if (text := _string(raw)) else None


def _ip(raw: Any) -> str:
    text = _string(raw)
    try:
        return str(parse_ip(text))
    except ValueError:
        raise ValueError(f"{text[:80]!r} is not an IP address; write one such as 10.0.0.1") from None


def _minor(raw: Any) -> int | None:
    text = _string(raw)
    match = re.fullmatch(r"v?1\.([0-9]{2})(?:\.0)?", text)
    if text and not (match and int(match[1]) in SERVER_MINORS):
        raise ValueError(f"{text[:40]!r} is not a version from {SERVER_RANGE}; write one with no patch, such as 1.35")
    return int(match[1]) if match else None


def _cidrs(raw: Any) -> str:
    text = without_leading_zeros(_string(raw))
    for part in text.split(",") if text else ():
        try:
            ipaddress.ip_network(part if "/" in part else "", strict=False)
        except ValueError:
            raise ValueError(f"{part[:80]!r} is not an address range; write one such as 10.88.0.0/24") from None
    return text


def _url(raw: Any) -> str:
    text = _string(raw)
    if text and not re.fullmatch(r"https?://[^\s/]\S*", text):
        raise ValueError("expected a URL that begins with http:// or https://")
    return text


def _headers(raw: Any) -> dict[str, tuple[str, ...]]:
    headers = {name: _strings(values or []) for name, values in _mapping(raw).items()}
    for name, values in headers.items():
        if not re.fullmatch(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", name) or re.search(r"[\r\n]", "".join(values)):
            raise ValueError("a header's name has a space or its value a line break; remove it")
    return headers


def _reservation(raw: Any) -> dict[str, int]:
    reserved = {_one_of(name, _RESERVABLE): amount_of(name, text) for name, text in _map(raw).items()}
    for name, amount in reserved.items():
        if amount < 0:
            raise ValueError(f"{name} is negative; reserve zero or more")
    return reserved


def _reserved_memory(raw: Any) -> dict[int, dict[str, int]]:
    by_node: dict[int, dict[str, int]] = {}
    for parts in (_record(item, "memory") for item in _list(raw)):
        node = _int(parts.get("numaNode", 0))
        reserved = by_node.setdefault(node, {})
        for name, text in _map(parts.get("limits", {})).items():
            if name != "memory" and not name.startswith("hugepages-"):
                raise ValueError(f"{name[:80]!r} is not a kind of memory; write memory, or one such as hugepages-2Mi")
            if name in reserved:
                raise ValueError(f"NUMA node {node} has {name[:80]} twice; keep one")
            reserved[name] = amount_of(name, text)
            if reserved[name] <= 0:
                raise ValueError(f"{name[:80]} on NUMA node {node} is not above zero; leave it out")
    return by_node


def _cpus(raw: Any) -> frozenset[int]:
    spans = []
    text = _string(raw)
    for part in text.split(",") if text else ():
        span = re.fullmatch(r"\s*\+?([0-9]{1,9})(?:-\+?([0-9]{1,9}))?\s*", part)
        if span is None or not int(span[1]) <= int(span[2] or span[1]) <= MAX_CPU_NUMBER:
            raise ValueError(f"{part[:40]!r} is not a CPU or range up to {MAX_CPU_NUMBER}; write such as 0-1,4")
        spans.append((int(span[1]), int(span[2] or span[1])))
    return covered(spans)


def _taint(raw: Any) -> Taint:
    parts = _map(_record(raw, "taints"))
    if not parts.get("key") or not parts.get("effect"):
        raise ValueError("a taint needs a key and an effect, as in dedicated=gpu:NoSchedule")
    check_label(parts["key"], parts.get("value", ""))
    return Taint(parts["key"], parts.get("value", ""), _one_of(parts.get("effect", ""), _EFFECTS))


def _removes_a_taint(raw: Any) -> bool:
    """The flag shares its syntax with `kubectl taint`, in which KEY- and KEY:EFFECT- remove one."""
    return isinstance(raw, dict) and str(raw.get("effect") or raw.get("key")).endswith("-")


def _stage(raw: Any) -> ShutdownStage:
    parts = _record(raw, "stages")
    seconds = _int(parts.get("shutdownGracePeriodSeconds", 0))
    if seconds < 0:
        raise ValueError("shutdownGracePeriodSeconds is negative; give zero or more")
    return ShutdownStage(_int(parts.get("priority", 0)), float(seconds))


def _cgroup(raw: Any) -> str:
    parts = [part for part in _string(raw).split("/") if part not in ("", ".")]
    if ".." in parts:
        raise ValueError("a cgroup's name has no '..'; write one such as /system.slice/containerd.service")
    return f"/{'/'.join(parts)}" if _string(raw) else ""


def _tracing(raw: Any) -> Tracing:
    parts = _record(raw, "tracing")
    rate = _int(parts.get("samplingRatePerMillion", 0))
    if not 0 <= rate <= PER_MILLION:
        raise ValueError(f"samplingRatePerMillion is {rate}; give 0 to {PER_MILLION}")
    endpoint = _string(parts.get("endpoint"))
    return Tracing(_grpc_target(endpoint), rate) if endpoint else Tracing(rate_per_million=rate)


def _grpc_target(text: str) -> str | tuple[str, int]:
    """As in gRPC, the port is 443 unless one is given."""
    if text.startswith("unix:"):
        return unix_endpoint(text)
    target = re.fullmatch(
        r"(?:dns:///?)?(?:\[([0-9A-Fa-f:.]+)\]|((?:[-\w]{1,63}\.?)*+))(?::([0-9]{1,5}))?", text, re.ASCII
    )
    if target is None or int(target[3] or 0) > 65535:
        raise ValueError(f"the endpoint {text[:80]!r} is no gRPC address; write HOST:PORT, or unix:// and a path")
    return target[1] or target[2] or "localhost", int(target[3] or 443)


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "any": lambda raw: raw,
    "bool": _bool,
    "cgroup": _cgroup,
    "cidrs": _cidrs,
    "cpus": _cpus,
    "curves": _curves,
    "duration": lambda raw: parse_duration(_string(raw)),
    "endpoint": lambda raw: unix_endpoint(_string(raw)),
    "factor": _factor,
    "gates": lambda raw: {name: value is not None and _bool(value) for name, value in _mapping(raw).items()},
    "headers": _headers,
    "int": _int,
    "ip": _ip,
    "ips": lambda raw: tuple(map(_ip, filter(is_ip, _strings(raw)))),
    "labels": _map,
    "map": _map,
    "minor": _minor,
    "memory": _reserved_memory,
    "optional": _string,
    "path": _path,
    "quantity": lambda raw: whole(_string(raw)),
    "repeated": _strings,
    "reservation": _reservation,
    "stages": lambda raw: tuple(map(_stage, _list(raw))),
    "string": _string,
    "strings": _strings,
    "taints": lambda raw: tuple(_taint(item) for item in _list(raw) if not _removes_a_taint(item)),
    "thresholds": _map,
    "tracing": _tracing,
    "url": _url,
}
