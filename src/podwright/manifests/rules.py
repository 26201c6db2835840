"""The forms that single values must have, and small checks that several structs share."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

import msgspec

from podwright.manifests.problems import Site, nearest, one_of
from podwright.model.addresses import is_ip
from podwright.model.text import quoted

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_SEARCH_LABEL = r"[_a-z0-9][-_a-z0-9]*"
_SYSCTL_PART = r"[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?"
_INT32_MAX = 2**31 - 1


class Rule(msgspec.Struct, frozen=True):
    """A form of value. Calling it reports a value that does not have the form."""

    what: str
    remedy: str
    has_form: Callable[[Any], object]
    max_length: int | None = None

    def accepts(self, value: Any) -> bool:
        return not self._is_too_long(value) and bool(self.has_form(value))

    def __call__(self, value: Any, site: Site) -> None:
        if not self.accepts(value):
            cause = f": it is longer than {self.max_length} characters" if self._is_too_long(value) else ""
            site.error(f"{quoted(value) if isinstance(value, str) else value} is not {self.what}{cause}", self.remedy)

    def _is_too_long(self, value: Any) -> bool:
        return self.max_length is not None and len(value) > self.max_length


def _text(what: str, pattern: str, max_length: int, remedy: str) -> Rule:
    shape = re.compile(pattern)
    return Rule(what, remedy, shape.fullmatch, max_length)


def between(low: int, high: int, remedy: str = "") -> Rule:
    return Rule("in range", remedy or f"use a number from {low} to {high}", lambda n: low <= n <= high)


def at_least(low: int) -> Rule:
    return Rule("in range", f"use {low} or more", lambda number: number >= low)


def stays_inside(path: str) -> bool:
    return ".." not in path.split("/") and "\0" not in path


_LOWER = "lower-case letters, digits and -"
_ENDS = "with a letter or digit at each end"
LABEL = _text("a valid name", _LABEL, 63, f"use at most 63 {_LOWER}, {_ENDS}")
SUBDOMAIN = _text("a valid name", _SUBDOMAIN, 253, f"use at most 253 {_LOWER} or dots, {_ENDS}")
QUALIFIED = _text(
    "a valid key",
    rf"(?:(?=[^/]{{1,253}}/){_SUBDOMAIN}/)?{_WORD}",
    317,
    f"use at most 63 letters, digits and -_. {_ENDS}, after an optional prefix such as example.com/",
)
LABEL_VALUE = _text("a valid label value", f"(?:{_WORD})?", 63, f"use at most 63 letters, digits and -_. {_ENDS}")
DATA_KEY = _text("a valid key", r"(?!\.\.|\.$)[-._a-zA-Z0-9]+", 253, "use letters, digits and -_. with no .. first")
UID = _text("usable as a UID", r"[A-Za-z0-9][-A-Za-z0-9]*", 63, "remove it, or use at most 63 letters, digits and -")
ENV_NAME = _text("a valid variable name", r"[ -<>-~]+", 2**20, "use printable ASCII characters other than =")
HEADER_NAME = _text("a valid header name", r"[-A-Za-z0-9]+", 2**20, "use letters, digits and -")
PORT_NAME = _text(
    "a valid port name",
    rf"(?=.*[a-z])(?!.*--){_LABEL}",
    15,
    f"use at most 15 {_LOWER} with a letter among them, and write a port number without quotes",
)
SEARCH_DOMAIN = _text(
    "a valid search domain",
    rf"\.|{_SEARCH_LABEL}(?:\.{_SEARCH_LABEL})*\.?",
    254,
    "write one such as example.com",
)
SYSCTL = _text(
    "a valid sysctl name",
    rf"(?:{_SYSCTL_PART}[./])*{_SYSCTL_PART}",
    253,
    "write one such as net.core.somaxconn",
)
IP = Rule("an IP address", "write one such as 10.0.0.5 or fd00::5", lambda text: is_ip(text) and "%" not in text)
PORT_NUMBER = between(1, 65535)
ID = between(0, _INT32_MAX)
MODE = between(0, 0o777, "use 0 to 0777 in octal, such as 0644; JSON has no octal, so there 0644 is 420")
DIRECTORY_MODE = between(0, 0o1777, "use 0 to 01777 in octal, such as 0750; JSON has no octal, so there 0750 is 488")
BIND_MOUNT_OPTION = Rule(
    "an option of a bind mount", "use noexec, nodev or nosuid", lambda name: name in ("noexec", "nodev", "nosuid")
)
NOT_NEGATIVE = at_least(0)
HOST_PATH = Rule("a path without ..", "write the path in full", stays_inside)
SUB_PATH = Rule(
    "a path inside the volume",
    "use a relative path without ..",
    lambda path: stays_inside(path) and not path.startswith("/"),
)
FILE_PATH = Rule(
    "a path inside the volume",
    "use a relative path that neither has .. as a part nor starts with it",
    lambda path: SUB_PATH.accepts(path) and not path.startswith(".."),
)


def port(value: int | str, site: Site) -> None:
    (PORT_NAME if isinstance(value, str) else PORT_NUMBER)(value, site)


def labels(pairs: dict[str, str], site: Site) -> None:
    for key, value in pairs.items():
        QUALIFIED(key, site / key)
        LABEL_VALUE(value, site / key)


def items(obj: Mapping[str, Any], name: str, site: Site) -> Iterator[tuple[Any, Site]]:
    """The items of a list field, each with its site."""
    return ((item, site / name / index) for index, item in enumerate(obj.get(name, ())))


def exactly_one(obj: Mapping[str, Any], names: Iterable[str], site: Site) -> None:
    choices = list(names)
    chosen = [name for name in choices if name in obj]
    if not chosen:
        site.error("does not say what to use", f"add {one_of(choices)}")
    elif len(chosen) > 1:
        (site / chosen[1]).error(f"cannot be used together with {chosen[0]}", "keep one of them")


def unique(entries: Iterable[tuple[Hashable, Site]], remedy: str) -> None:
    """Report each value that an earlier entry has. Absent values are left to the check for those."""
    first: dict[Hashable, Site] = {}
    for value, site in entries:
        if value and first.setdefault(value, site) is not site:
            site.error(f"{quoted(value)} is already used on line {first[value].line}", remedy)


def unique_field(obj: Mapping[str, Any], name: str, key: str, site: Site) -> None:
    entries = ((item.get(key), at / key) for item, at in items(obj, name, site))
    unique(entries, f"give each of the {name} its own {key}")


def suggest(word: str, choices: Iterable[str], otherwise: str) -> str:
    meant = nearest(word, choices)
    return f"did you mean {quoted(meant)}?" if meant else otherwise
