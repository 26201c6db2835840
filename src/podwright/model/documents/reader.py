"""YAML or JSON to trees that remember where each value stands.

The positions give messages their line numbers, and let the upgrade tool change a value and nothing around it.
Trees are built from the parser's events, so limits apply before the work that they bound is done. An alias
shares its anchor's value and counts for the size that a copy would have. No message quotes a value.
"""

import base64
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import msgspec
import yaml

from podwright.model.documents import events
from podwright.model.documents.events import MAX_BYTES, MAX_DEPTH, MAX_VALUES, Located, UnreadableError
from podwright.model.documents.scalars import Real, Scalar, as_key, read_plain
from podwright.model.text import quoted

Warn: TypeAlias = Callable[[int, str, str], None]  # Is given a line, a message and a remedy.

_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_TAG + name for name in ("int", "float", "bool", "null")}
_TEXT_TAGS = {None, "!", _TAG + "str", _TAG + "timestamp"}
_TYPE_FIELDS = {"apiversion": "apiVersion", "kind": "kind"}  # Kubernetes finds these two in any letter case.


class Node(msgspec.Struct):
    """A scalar, a list of nodes or a mapping of nodes. Offsets count characters of the text."""

    value: Any
    line: int  # In a mapping, the line of its key.
    start: int
    end: int
    key_start: int = 0
    flow: bool = False  # A collection written in brackets.

    def plain(self, *, exact: bool = False) -> Any:
        """Dicts, lists and scalars. A number with a fraction is a float, or with `exact` a `Real`."""
        if isinstance(self.value, dict):
            return {key: child.plain(exact=exact) for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain(exact=exact) for child in self.value]
        return self.value.as_json() if isinstance(self.value, Real) and not exact else self.value

    def find(self, *path: str | int) -> "Node | None":
        node = self
        for step in path:
            children = range(len(node.value)) if isinstance(node.value, list) else node.value
            if not isinstance(children, dict | range) or step not in children:
                return None
            node = node.value[step]
        return node

    def line_of(self, path: tuple[str | int, ...]) -> int:
        """The line of a field or, if it is absent, of the nearest one around it."""
        return node.line if (node := self.find(*path)) else self.line_of(path[:-1])


def read_documents(text: str, warn: Warn) -> Iterator[Node]:
    """The documents that are not empty, each parsed when it is asked for. Raises UnreadableError."""
    return _Composer(events.parse_events(text), warn).documents()


def read_first_mapping(content: str | bytes, warn: Warn = lambda *warning: None) -> Node:
    """Where one object is expected. As in Go, whatever follows the first document is not read."""
    documents = read_documents(content if isinstance(content, str) else events.decode_text(content), warn)
    first = next(documents, None)
    if first is None:
        raise UnreadableError(0, "is empty", "fill it in or remove it")
    if not isinstance(first.value, dict):
        remedy = "write lines of the form 'name: value'"
        if isinstance(first.value, str) and "\xa0" in first.value:
            remedy = "replace the no-break spaces with plain ones"
        raise UnreadableError(first.line, "is not a mapping", remedy)
    try:
        second_line = next((document.line for document in documents), 0)
    except UnreadableError as error:
        second_line = error.line
    if second_line:
        warn(second_line, "only the first document is read", "keep one in each file")
    return first


class _Composer:
    def __init__(self, stream: Iterator[Located], warn: Warn) -> None:
        self._stream = stream
        self._warn = warn
        self._anchors: dict[str, tuple[Node, int, int, int]] = {}  # With its values, characters and levels.
        self._values = 0
        self._characters = 0
        self._deepest = 0

    def documents(self) -> Iterator[Node]:
        for first in self._stream:
            self._anchors.clear()
            root = self._node(first, 0)
            if isinstance(root.value, dict):
                for key in list(root.value):
                    if (name := _TYPE_FIELDS.get(key.lower(), key)) not in root.value:
                        root.value[name] = root.value.pop(key)
            if root.value is not None:
                yield root

    def _node(self, first: Located, depth: int) -> Node:
        event: Any = first.event
        node = Node(None, first.line, first.start, first.end)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                remedy = "define it with &name first, or put quotes around a value that starts with *"
                raise UnreadableError(node.line, "has an alias whose anchor is not complete above it", remedy)
            anchored, values, characters, levels = self._anchors[event.anchor]
            self._count(node.line, values, characters, depth + levels)
            node.value, node.flow = anchored.value, anchored.flow
            return node
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        self._count(node.line, 1, len(getattr(event, "value", "")), depth)
        node.flow = bool(getattr(event, "flow_style", False))
        if isinstance(event, yaml.ScalarEvent):
            node.value = self._scalar(event, node.line)
        elif isinstance(event, yaml.SequenceStartEvent):
            node.value = [self._node(item, depth + 1) for item in self._children(node)]
        else:
            node.value = self._mapping(node, depth + 1)
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = (node, *size)
        self._deepest = max(self._deepest, deepest)
        return node

    def _count(self, line: int, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise UnreadableError(line, events.TOO_DEEP, "flatten it")
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            message = f"holds over {MAX_VALUES:,} values or {MAX_BYTES >> 20} MiB, counting what aliases repeat"
            raise UnreadableError(line, message, "split it into several files, or use fewer aliases")

    def _children(self, parent: Node) -> Iterator[Located]:
        while not isinstance((child := next(self._stream)).event, yaml.CollectionEndEvent):
            yield child
        parent.end = child.end

    def _mapping(self, parent: Node, depth: int) -> dict[str, Node]:
        mapping: dict[str, Node] = {}
        written: set[str] = set()
        for first in self._children(parent):
            key = self._key(first, depth)
            child = self._node(next(self._stream), depth)
            child.line, child.key_start = first.line, first.start
            if key == "<<" and not getattr(first.event, "style", None):
                self._merge(mapping, child, written)
                continue
            if key in written:
                message = f"{quoted(key)} is also set on line {mapping[key].line}, and the later one wins"
                self._warn(child.line, message, "remove one of them")
            written.add(key)
            mapping[key] = child
        return mapping

    def _key(self, first: Located, depth: int) -> str:
        value = self._node(first, depth).value
        if value is None or isinstance(value, dict | list):
            remedy = "put quotes around it, and fill in any {{ template }}"
            raise UnreadableError(first.line, "has a key that is not text", remedy)
        key = as_key(value)
        if not isinstance(value, str) and key != (written := getattr(first.event, "value", key)):
            self._warn(first.line, f"the key {quoted(written)} is read as {quoted(key)}", "put quotes around it")
        return key

    def _merge(self, mapping: dict[str, Node], merged: Node, written: set[str]) -> None:
        for other in reversed(merged.value) if isinstance(merged.value, list) else [merged]:
            if not isinstance(other.value, dict):
                raise UnreadableError(merged.line, "merges something that is not a mapping", "write <<: *anchor")
            # Against the YAML standard, but so in Kubernetes: a merge also replaces the keys above it.
            for key, child in other.value.items():
                if key in written and mapping[key].plain() != child.plain():
                    message = f"this merge replaces {quoted(key)} of line {mapping[key].line}"
                    self._warn(merged.line, message, "move the << line above it")
            mapping.update(other.value)

    def _scalar(self, event: yaml.ScalarEvent, line: int) -> Scalar:
        text: str = event.value
        if event.tag == events.JSON_NUMBER_TAG:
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
