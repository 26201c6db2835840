"""Reading a YAML or JSON file into a tree that remembers where each value stands.

The positions give errors their line numbers, and let the upgrade tool change a value and nothing around it.
"""

import codecs
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from podwright.model.errors import ConfigError
from podwright.model.text import whole_characters

MAX_FILE_BYTES = 1024**2
MAX_DEPTH = 32
MAX_VALUES = 20_000  # Counted after aliases are expanded.
MAX_CHARACTERS = 4 * MAX_FILE_BYTES  # Likewise.
_MAX_NUMBER_CHARS = 100  # A longer one stays text: making it a number takes quadratic time.

_MARKS = {  # UTF-32's little-endian mark begins with UTF-16's, so the order matters.
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
_MERGE_TAG = "tag:yaml.org,2002:merge"


class NotYamlError(ConfigError):
    """The only error of `parse_document` whose message may quote the file."""

    def __init__(self, name: str, line: int, problem: str) -> None:
        super().__init__(f"{name}:{line}: {problem}")
        self.line = line


@dataclass(frozen=True)
class Text:
    """A file's text, and how to save it the way it was saved."""

    content: str
    encoding: str = "utf-8"
    mark: bytes = b""

    def encode(self, content: str) -> bytes:
        return self.mark + content.encode(self.encoding)


@dataclass
class Node:
    """A scalar, a list of nodes or a mapping of nodes. Offsets count characters of the text."""

    value: Any
    line: int
    start: int
    end: int
    key_start: int = 0
    flow: bool = False  # A collection written in brackets.
    repeated_keys: list[tuple[str, int]] = field(default_factory=list)

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        return self.value

    def find(self, *path: str) -> "Node | None":
        node = self
        for key in path:
            if not isinstance(node.value, dict) or key not in node.value:
                return None
            node = node.value[key]
        return node


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise ConfigError(
            f"{path} does not exist. 'kubeadm init' or 'kubeadm join' writes a node's files; "
            "otherwise name a file that exists."
        ) from None
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}. Name a file that this user can read.") from None
    if len(data) > MAX_FILE_BYTES:
        raise ConfigError(f"{path} is over {MAX_FILE_BYTES // 1024} KiB. Check that it is the right file.")
    return data


def decode(data: bytes, name: str) -> Text:
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    encoding = _MARKS.get(mark, "utf-8")
    if not mark and len(data) > 1 and 0 in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    body = data[len(mark) :]
    try:
        return Text(body.decode(encoding), encoding, mark)
    except UnicodeDecodeError as error:
        line = body.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{name}:{line}: this is not valid {encoding.upper()}. Save the file as UTF-8.") from None


def parse_document(content: str, name: str) -> Node:
    """The tree of a file that holds exactly one mapping."""
    if content.lstrip().startswith("{"):
        content = content.replace("\t", " ")  # JSON allows tabs where PyYAML does not; offsets stay the same.
    try:
        builder = _Builder(name)
        documents = [builder.build(node) for node in _Composer(content, name).documents()]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        remedy = "Replace the file's no-break spaces." if "\xa0" in content else "Fix that line."
        raise NotYamlError(name, line, f"not valid YAML or JSON: {str(error.problem)[:200]}. {remedy}") from None
    except yaml.reader.ReaderError as error:
        line = content.count("\n", 0, error.position) + 1
        raise ConfigError(f"{name}:{line}: a control character is not allowed. Remove it.") from None
    documents = [document for document in documents if document.value is not None]
    if not documents:
        raise ConfigError(f"{name}:1: the file is empty. It needs at least apiVersion and kind.")
    if len(documents) > 1:
        raise ConfigError(f"{name}:{documents[1].line}: a second document. Keep one in each file.")
    if not isinstance(documents[0].value, dict):
        raise ConfigError(f"{name}:{documents[0].line}: expected lines of the form 'name: value'.")
    return documents[0]


class _Composer(yaml.SafeLoader):
    """Stops at a limit, before the rest of the file has cost anything."""

    def __init__(self, content: str, name: str) -> None:
        super().__init__(content)
        self._name = name
        self._nodes = 0
        self._depth = 0

    def documents(self) -> list[yaml.Node]:
        found: list[Any] = []
        try:
            while self.check_node():
                found.append(self.get_node())
        except (ValueError, OverflowError):  # The scanner's own conversions, as of \UFFFFFFFF.
            raise self._error("an escape or a number is out of range. Fix that line.") from None
        return found

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self._nodes += 1
        if self._depth > MAX_DEPTH:
            raise self._error(f"nested more than {MAX_DEPTH} deep. Flatten it.")
        if self._nodes > 2 * MAX_VALUES:  # Keys count here too.
            raise self._error(f"over {MAX_VALUES} values. Check that it is the right file.")
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def _error(self, problem: str) -> ConfigError:
        return ConfigError(f"{self._name}:{self.line + 1}: {problem}")


class _Builder:
    """Turns PyYAML's graph, in which aliases may share or contain themselves, into a bounded tree."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._values = 0
        self._characters = 0
        self._scalars = yaml.constructor.SafeConstructor()

    def build(self, source: yaml.Node, depth: int = 0) -> Node:
        node = Node(None, source.start_mark.line + 1, source.start_mark.index, source.end_mark.index)
        self._values += 1
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise self._error(node, f"over {MAX_VALUES} values or {MAX_DEPTH} levels. Use fewer aliases.")
        if isinstance(source, yaml.CollectionNode):
            node.flow = bool(source.flow_style)
        if isinstance(source, yaml.MappingNode):
            self._fill_mapping(node, source, depth)
        elif isinstance(source, yaml.SequenceNode):
            node.value = [self.build(item, depth + 1) for item in source.value]
        else:
            node.value = self._scalar(node, source)
        return node

    def _scalar(self, node: Node, source: yaml.Node) -> Any:
        text = self._text(node, source)
        if source.tag not in _TYPED_TAGS or len(text) > _MAX_NUMBER_CHARS:
            return text
        try:
            value = self._scalars.construct_object(source)
        except (ValueError, KeyError, IndexError):
            raise self._error(node, "this is not a usable number or boolean. Put it in quotes.") from None
        return text if isinstance(value, float) and not math.isfinite(value) else value  # JSON has no such number.

    def _text(self, node: Node, source: yaml.Node) -> str:
        text: str = source.value
        self._characters += len(text)
        if self._characters > MAX_CHARACTERS:
            raise self._error(node, f"over {MAX_CHARACTERS >> 20} MiB of text. Use fewer aliases.")
        return whole_characters(text)

    def _fill_mapping(self, node: Node, source: yaml.MappingNode, depth: int) -> None:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, value in source.value:
            child = self.build(value, depth + 1)
            child.key_start, child.line = key.start_mark.index, key.start_mark.line + 1
            if key.tag == _MERGE_TAG:
                for part in child.value if isinstance(child.value, list) else [child]:
                    if not isinstance(part.value, dict):
                        raise self._error(child, "'<<' merges only mappings. Point it at one.")
                    merged |= {name: each for name, each in part.value.items() if name not in merged}
            elif not isinstance(key, yaml.ScalarNode):
                raise self._error(child, "a name is a list or mapping. Fill in any {{ template }} first.")
            else:
                if (name := self._text(child, key)) in own:
                    node.repeated_keys.append((name, child.line))
                own[name] = child
        node.value = merged | own

    def _error(self, node: Node, problem: str) -> ConfigError:
        return ConfigError(f"{self._name}:{node.line}: {problem}")
