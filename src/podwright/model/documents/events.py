"""From bytes to text, and from YAML or JSON text to one stream of parser events. No message quotes a value."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from podwright.model.text import whole_characters

MAX_BYTES = 10 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 100_000  # Keys count too.
TOO_DEEP = f"is nested too deeply (over {MAX_DEPTH} levels)"
JSON_NUMBER_TAG = "json number"  # With a space, so that no YAML file can carry it.

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NOT_CONTENT = (yaml.StreamStartEvent, yaml.StreamEndEvent, yaml.DocumentStartEvent, yaml.DocumentEndEvent)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_USUAL_CAUSES = (
    (r"^```", "remove the ``` lines around it"),
    (r"^[ \t]*/[/*]", "start a comment with #, not with // or /*"),
    (r"\xa0", "replace the no-break spaces with plain ones"),
    (r"^ *\t", "indent with spaces, not tabs"),
)
_SPACE = re.compile(r"[ \t\r\n]*")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]|[^\s,:\[\]{}"]+')
_BRACKETS = {"{": yaml.MappingStartEvent, "[": yaml.SequenceStartEvent}


class UnreadableError(ValueError):
    """A file cannot be read as YAML or JSON. Its text goes on from "the file"; line 0 means no line in particular."""

    def __init__(self, line: int, message: str, remedy: str, detail: str = "") -> None:
        super().__init__(f"{message} ({detail})" if detail else message)
        self.line = line
        self.message = message  # Without the detail, which is in the parser's own words.
        self.remedy = remedy


class Located(NamedTuple):
    """An event and where it stands. Offsets count characters of the text."""

    event: yaml.Event
    line: int
    start: int
    end: int


def decode_text(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise UnreadableError(0, f"is larger than {MAX_BYTES >> 20} MiB", "split it into several files")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise UnreadableError(line, f"is not valid {error.encoding.upper()} text", "save it as UTF-8") from None


def parse_events(text: str) -> Iterator[Located]:
    """JSON has a scanner of its own, because a YAML parser refuses some valid JSON."""
    start = text.lstrip()[:1]
    if not start:
        raise UnreadableError(0, "is empty", "fill it in or remove it")
    not_json = None
    if start in "{[" and not _has_too_many_tokens(text) and (not_json := _json_fault(text)) is None:
        yield from _json_events(text)
        return
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise UnreadableError(line, "holds a control character", "remove it, or escape it in double quotes")
    try:
        for event in yaml.parse(text.encode(errors="replace"), _Loader):
            if not isinstance(event, _NOT_CONTENT) and (first := event.start_mark) and (last := event.end_mark):
                yield Located(event, first.line + 1, first.index, last.index)
    except yaml.MarkedYAMLError as error:
        raise not_json or _explain(error, text) from None


def _explain(error: yaml.MarkedYAMLError, text: str) -> UnreadableError:
    mark = error.problem_mark
    if error.context_mark and "scanning a" in (error.context or "") and "tab" not in (error.problem or ""):
        mark = error.context_mark  # An open quote or a lone word is noticed only further down.
    line = min(mark.line + 1, text.rstrip("\n").count("\n") + 1) if mark else 1
    if "nesting depth" in (error.problem or ""):  # The parser's own limit, which its look-ahead can reach first.
        return UnreadableError(line, TOO_DEEP, "flatten it")
    nearby = "".join(each[0] for each in itertools.islice(re.finditer(r".*\n?", text), max(line - 3, 0), line))
    otherwise = "check the indentation, colons and quotes on and above this line"
    remedy = next((remedy for sign, remedy in _USUAL_CAUSES if re.search(sign, nearby, re.MULTILINE)), otherwise)
    return UnreadableError(line, "is not valid YAML", remedy, error.problem or "")


def _has_too_many_tokens(text: str) -> bool:
    """Such text is kept from `_json_fault`, which holds the items of each open list in memory."""
    tokens = itertools.islice(_JSON_TOKEN.finditer(text), 2 * MAX_VALUES, None)  # A list or mapping is two.
    return text.count(",") > MAX_VALUES and any(tokens)


def _json_fault(text: str) -> UnreadableError | None:
    """Why the text is not one or more JSON values, or None if it is."""
    scanner = json.JSONDecoder(parse_int=len, parse_float=len, object_pairs_hook=len)  # Builds no tree.
    position = 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            _, position = scanner.raw_decode(text, space.end())
    except json.JSONDecodeError as error:
        detail = f"{error.msg.removesuffix(' at').lower()} at column {error.colno}"
        return UnreadableError(error.lineno, "is not valid JSON", "check the commas, quotes and brackets", detail)
    except RecursionError:
        return UnreadableError(0, TOO_DEEP, "check the brackets")
    return None


def _json_events(text: str) -> Iterator[Located]:
    line, position = 1, 0
    for match in _JSON_TOKEN.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        yield Located(_json_event(match[0]), line, *match.span())


def _json_event(token: str) -> yaml.Event:
    if token in _BRACKETS:
        return _BRACKETS[token](None, None, True, flow_style=True)
    if token in ("}", "]"):
        return yaml.CollectionEndEvent()
    if token[0] == '"':
        return yaml.ScalarEvent(None, None, (False, True), whole_characters(json.loads(token)), style='"')
    return yaml.ScalarEvent(None, None if token in ("true", "false", "null") else JSON_NUMBER_TAG, (True, False), token)
