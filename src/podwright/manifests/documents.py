"""YAML or JSON to trees that remember their lines.

Trees are built from the parser's events, so limits apply before the work that they bound is done. An alias
shares its anchor's value and is charged the size that a copy would have. No message quotes a value.
"""

import base64
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from podwright.manifests.problems import FieldPath, Findings, quoted
from podwright.manifests.scalars import Real, Scalar, as_key, read_plain
from podwright.manifests.text import (
    JSON_NUMBER_TAG,
    MAX_BYTES,
    UnreadableError,
    decode_text,
    exceeds_as_json,
    json_events,
    json_fault,
)

MAX_DEPTH = 64
MAX_VALUES = 100_000

_TOO_DEEP = f"is nested too deeply (over {MAX_DEPTH} levels)"
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_TAG + name for name in ("int", "float", "bool", "null")}
_TEXT_TAGS = {None, "!", _TAG + "str", _TAG + "timestamp"}
_NOT_CONTENT = (yaml.StreamStartEvent, yaml.StreamEndEvent, yaml.DocumentStartEvent, yaml.DocumentEndEvent)
_USUAL_CAUSES = (
    (r"^```", "remove the ``` lines around the manifest"),
    (r"^[ \t]*/[/*]", "start a comment with #, not with // or /*"),
    (r"\xa0", "replace the no-break spaces with plain ones"),
    (r"^ *\t", "indent with spaces, not tabs"),
)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")


class _Mapping(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str | int, int]


class _Sequence(list[Any]):
    __slots__ = ("lines",)
    lines: dict[str | int, int]


@dataclass(frozen=True, slots=True)
class Document:
    """Dicts, lists and scalars. Aliases share parts, so nothing may change them."""

    value: Any
    line: int

    def line_of(self, path: FieldPath) -> int:
        """The line of a field or, if it is absent, of the nearest one around it."""
        value: Any = self.value
        line = self.line
        for step in path:
            if step not in getattr(value, "lines", ()):
                break
            value, line = value[step], value.lines[step]
        return line


def read_documents(data: bytes, findings: Findings) -> list[Document]:
    """The documents that are not empty; none if the file cannot be read, which `findings` then says."""
    try:
        return _parse(decode_text(data), findings)
    except UnreadableError as error:
        findings.add("error", error.line, "", error.message, error.remedy)
        return []


def _parse(text: str, findings: Findings) -> list[Document]:
    start = text.lstrip()[:1]
    if not start:
        raise UnreadableError(0, "is empty", "put a manifest in it or remove it")
    not_json = None
    if start in "{[" and not exceeds_as_json(text, MAX_VALUES) and (not_json := json_fault(text)) is None:
        return _Composer(json_events(text), findings).documents()
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise UnreadableError(line, "holds a control character", "remove it, or escape it in double quotes")
    try:
        return _Composer(_yaml_events(text), findings).documents()
    except yaml.MarkedYAMLError as error:
        raise not_json or _explain(error, text) from None


def _yaml_events(text: str) -> Iterator[tuple[yaml.Event, int]]:
    for event in yaml.parse(text, _Loader):
        if not isinstance(event, _NOT_CONTENT):
            yield event, event.start_mark.line + 1 if event.start_mark else 0


def _explain(error: yaml.MarkedYAMLError, text: str) -> UnreadableError:
    mark = error.problem_mark
    if error.context_mark and "scanning a" in (error.context or "") and "tab" not in (error.problem or ""):
        mark = error.context_mark  # An open quote or a lone word is noticed only further down.
    line = min(mark.line + 1, text.rstrip("\n").count("\n") + 1) if mark else 1
    if "nesting depth" in (error.problem or ""):  # The parser's own limit, which its look-ahead can reach first.
        return UnreadableError(line, _TOO_DEEP, "flatten it")
    nearby = "".join(each[0] for each in itertools.islice(re.finditer(r".*\n?", text), max(line - 3, 0), line))
    otherwise = "check the indentation, colons and quotes on and above this line"
    remedy = next((remedy for sign, remedy in _USUAL_CAUSES if re.search(sign, nearby, re.MULTILINE)), otherwise)
    return UnreadableError(line, f"is not valid YAML ({error.problem})", remedy)


class _Composer:
    def __init__(self, events: Iterator[tuple[yaml.Event, int]], findings: Findings) -> None:
        self._events = events
        self._findings = findings
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}  # Value, then values, characters, height.
        self._values = 0
        self._characters = 0
        self._deepest = 0

    def documents(self) -> list[Document]:
        found = []
        for event, line in self._events:
            self._anchors.clear()
            if (value := self._node(event, line, 0)) is not None:
                found.append(Document(value, line))
        return found

    def _node(self, event: Any, line: int, depth: int) -> Any:
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                remedy = "define it with &name first, or put quotes around a value that starts with *"
                raise UnreadableError(line, "has an alias whose anchor is not complete above it", remedy)
            value, values, characters, height = self._anchors[event.anchor]
            self._charge(line, values, characters, depth + height)
            return value
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        self._charge(line, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, line)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(depth + 1)
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = (value, *size)
        self._deepest = max(self._deepest, deepest)
        return value

    def _charge(self, line: int, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise UnreadableError(line, _TOO_DEEP, "flatten it")
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            message = f"holds over {MAX_VALUES:,} values or {MAX_BYTES >> 20} MiB, counting what aliases repeat"
            raise UnreadableError(line, message, "split it into several files, or use fewer aliases")

    def _children(self) -> Iterator[tuple[yaml.Event, int]]:
        while not isinstance((child := next(self._events))[0], yaml.CollectionEndEvent):
            yield child

    def _sequence(self, depth: int) -> _Sequence:
        sequence = _Sequence()
        sequence.lines = {}
        for event, line in self._children():
            sequence.lines[len(sequence)] = line
            sequence.append(self._node(event, line, depth))
        return sequence

    def _mapping(self, depth: int) -> _Mapping:
        mapping = _Mapping()
        mapping.lines = {}
        written: set[str] = set()
        for event, line in self._children():
            key = self._key(event, line, depth)
            value = self._node(*next(self._events), depth)
            if key == "<<" and not getattr(event, "style", None):
                self._merge(mapping, value, line, written)
                continue
            if key in written:
                message = f"{quoted(key)} is also set on line {mapping.lines[key]}, and the later one wins"
                self._warn(line, message, "remove one of them")
            written.add(key)
            mapping[key], mapping.lines[key] = value, line
        return mapping

    def _key(self, event: yaml.Event, line: int, depth: int) -> str:
        value = self._node(event, line, depth)
        if value is None or isinstance(value, dict | list):
            remedy = "put quotes around it, and fill in any {{ template }}"
            raise UnreadableError(line, "has a key that is not text", remedy)
        key = as_key(value)
        if not isinstance(value, str) and key != (written := getattr(event, "value", key)):
            self._warn(line, f"the key {quoted(written)} is read as {quoted(key)}", "put quotes around it")
        return key

    def _merge(self, mapping: _Mapping, value: Any, line: int, written: set[str]) -> None:
        for other in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(other, _Mapping):
                raise UnreadableError(line, "merges something that is not a mapping", "write <<: *anchor")
            # Against the YAML standard, but so in Kubernetes: a merge also replaces the keys above it.
            for key in other:
                if key in written and mapping[key] != other[key]:
                    message = f"this merge replaces {quoted(key)} of line {mapping.lines[key]}"
                    self._warn(line, message, "move the << line above it")
            mapping.update(other)
            mapping.lines.update(other.lines)

    def _scalar(self, event: yaml.ScalarEvent, line: int) -> Scalar:
        text: str = event.value
        if event.tag == JSON_NUMBER_TAG:
            return int(text) if len(text) <= 20 and text.lstrip("-").isdigit() else Real(text)
        if event.tag in _TYPED_TAGS or (event.tag is None and not event.style):
            return read_plain(text)
        if event.tag == _TAG + "binary":
            try:
                return base64.b64decode(text).decode(errors="replace")
            except ValueError:
                raise UnreadableError(line, "has a !!binary that is not base64", "encode it again") from None
        if event.tag not in _TEXT_TAGS:
            self._warn(line, "a YAML tag is ignored", "put quotes around a value that starts with !")
        return text

    def _warn(self, line: int, message: str, remedy: str) -> None:
        self._findings.add("warning", line, "", message, remedy)
