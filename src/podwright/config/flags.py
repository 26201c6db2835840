"""The kubelet's command line, in the syntax of Go's pflag."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from podwright.config.knowledge import Entry, did_you_mean, knowledge
from podwright.model.errors import ConfigError

_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True)
_BOOLEANS |= dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False)


class FlagError(ConfigError):
    """A word of the command line that no kubelet would take. `index` is its place among the words."""

    def __init__(self, message: str, index: int) -> None:
        super().__init__(message)
        self.index = index


class ParsedFlag(msgspec.Struct, frozen=True):
    """One flag as given: its value, and the one or two words that it takes up."""

    flag: Entry
    text: str
    words: range


def scan_flags(argv: Sequence[str]) -> Iterator[ParsedFlag]:
    """Each flag in order. Retired flags are known too. Messages never repeat a value: it may be a secret."""
    table = knowledge()
    index = 0
    while index < len(argv):
        first, word = index, argv[index]
        index += 1
        if word in ("", "--"):  # An empty ${VARIABLE} in a unit's ExecStart leaves an empty word.
            continue
        name, text = _split(word, first)
        flag = table.flags.get(name)
        if flag is None:
            hint = did_you_mean(name, table.flags, "--") or " 'podwright kubelet --help' lists the flags."
            raise FlagError(f"unknown flag {'--' + name[:80]!r}.{hint}", first)
        if text is None and table.target(flag).type in ("bool", "optional"):
            text = "true"
        elif text is None:
            if index == len(argv):
                raise FlagError(f"{flag.label} needs a value. Write {flag.label}=VALUE.", first)
            text = argv[index]
            index += 1
        yield ParsedFlag(flag, text, range(first, index))


def _split(word: str, index: int) -> tuple[str, str | None]:
    if word.startswith("--"):
        name, equals, text = word[2:].partition("=")
        return name.replace("_", "-"), text if equals else None
    if short := re.fullmatch(r"-h+(?:=(.+)|v.*)?", word):  # Short flags may be joined, and -h ends the run.
        return "help", short[1]
    if short := re.fullmatch(r"-v(?:=(.*)|([0-9]+))?", word):
        return "v", short[1] or short[2]
    if word.startswith("-"):
        name = word.partition("=")[0][:80]
        raise FlagError(f"unknown flag {name!r}. A long flag begins with two dashes.", index)
    if word in _BOOLEANS:
        raise FlagError(f"stray word {word!r}. Join it to its flag: --FLAG={word}.", index)
    raise FlagError(f"word {index + 1} is not a flag. Put a value that has spaces in quotes.", index)


def flag_value(entry: Entry, text: str, earlier: Any) -> Any:
    """A flag's text in the shape that a configuration file gives. It is added to `earlier` uses in place."""
    match entry.type:
        case "bool":
            return parse_bool(text)
        case "int":
            return _parse_int(text, decimal=entry.name == "logging.verbosity")
        case "optional":
            return str(_BOOLEANS[text]).lower() if text in _BOOLEANS else text
        case "repeated":
            return _extended(earlier, [text])
        case "strings" | "ips":
            items = [item.strip() for item in _split_list(text) if item.strip()]
            return items if entry.last_wins else _extended(earlier, items)
        case "map" | "reservation":
            return _updated(earlier, dict(_pairs(text, "=")))
        case "labels":
            return _updated(earlier, dict(_pairs(text, "=", value_is_optional=True)))
        case "thresholds":
            return _updated(earlier, dict(_pairs(text, "<")))
        case "gates":
            return _updated(earlier, {name: parse_bool(value) for name, value in _pairs(text, "=")})
        case "headers":
            headers = earlier or {}
            for name, value in _pairs(text, ":"):
                headers.setdefault(name, []).append(value)
            return headers
        case "memory":
            return [*(earlier or ()), *(_memory_reservation(item) for item in text.split(";") if text)]
        case "taints":
            return [_taint(item) for item in _split_list(text)]
    return text


def _extended(earlier: list[str] | None, items: list[str]) -> list[str]:
    (earlier := earlier or []).extend(items)
    return earlier


def _updated(earlier: dict[str, Any] | None, pairs: dict[str, Any]) -> dict[str, Any]:
    (earlier := earlier or {}).update(pairs)
    return earlier


def parse_bool(text: str) -> bool:
    if text not in _BOOLEANS:
        raise ValueError(f"{text[:40]!r} is not a boolean; write true or false")
    return _BOOLEANS[text]


def _parse_int(text: str, *, decimal: bool) -> int:
    """Unless it must be decimal, a number is written as in Go's source: 0x10, 0o20, 020, 0b10000 or 1_6."""
    try:
        return int(text, 10 if decimal else 8 if re.fullmatch(r"[+-]?0[0-9_]+", text) else 0)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a whole number; write one such as 10") from None


def _split_list(text: str) -> list[str]:
    try:
        return next(csv.reader([text], strict=True), [])
    except csv.Error:
        raise ValueError("this is not a comma-separated list; check its quotes") from None


def _pairs(text: str, separator: str, *, value_is_optional: bool = False) -> Iterator[tuple[str, str]]:
    for number, item in enumerate(text.split(","), start=1):
        name, found, value = item.partition(separator)
        if found or (value_is_optional and name.strip()):
            yield name.strip(), value.strip()
        elif item.strip():
            raise ValueError(f"item {number} has no {separator!r}; write NAME{separator}VALUE")


def _memory_reservation(text: str) -> dict[str, Any]:
    node, colon, limits = text.strip().partition(":")
    if not colon:
        raise ValueError("a reservation has no NUMA node; write such as 0:memory=1Gi;1:memory=2Gi")
    return {"numaNode": _parse_int(node, decimal=True), "limits": dict(_pairs(limits, "="))}


def _taint(text: str) -> dict[str, str]:
    pair, _, effect = text.strip().partition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}
