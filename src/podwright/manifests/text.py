"""Bytes to text, and JSON text to the events that a YAML parser would give."""

import codecs
import itertools
import json
import re
from collections.abc import Iterator

import yaml

from podwright.model.text import whole_characters

MAX_BYTES = 10 * 2**20

_MARKS = (  # UTF-32's little-endian mark begins with UTF-16's.
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SPACE = re.compile(r"[ \t\n]*")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]|[^\s,:\[\]{}"]+')
_BRACKETS = {"{": yaml.MappingStartEvent, "[": yaml.SequenceStartEvent}
JSON_NUMBER_TAG = "json number"  # With a space, so that no YAML file can carry it.


class UnreadableError(Exception):
    """The file as a whole cannot be read as YAML or JSON."""

    def __init__(self, line: int, message: str, remedy: str) -> None:
        super().__init__(message)
        self.line = line
        self.message = message
        self.remedy = remedy


def decode_text(data: bytes) -> str:
    """Text with plain line feeds and no byte order mark, even where files were concatenated."""
    if len(data) > MAX_BYTES:
        raise UnreadableError(0, f"is larger than {MAX_BYTES >> 20} MiB", "split it into several files")
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise UnreadableError(line, f"is not valid {encoding.upper()} text", "save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").lstrip("\ufeff")


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # A manifest begins with an ASCII character, so a zero byte beside it gives away unmarked UTF-16.
    if data[:2].count(0) == 1:
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8"


def exceeds_as_json(text: str, most_values: int) -> bool:
    """Whether `json_fault`, which holds the items of each open list, would spend memory on text that has too many."""
    tokens = itertools.islice(_JSON_TOKEN.finditer(text), 2 * most_values, None)  # A list or mapping is two.
    return text.count(",") > most_values and any(tokens)


def json_fault(text: str) -> UnreadableError | None:
    """Why the text is not one or more JSON values, or None if it is."""
    scanner = json.JSONDecoder(parse_int=len, parse_float=len, object_pairs_hook=len)  # Builds no tree.
    position = 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            _, position = scanner.raw_decode(text, space.end())
    except json.JSONDecodeError as error:
        message = f"is not valid JSON ({error.msg.removesuffix(' at').lower()} at column {error.colno})"
        return UnreadableError(error.lineno, message, "check the commas, quotes and brackets")
    except RecursionError:
        return UnreadableError(0, "is nested too deeply", "check the brackets")
    return None


def json_events(text: str) -> Iterator[tuple[yaml.Event, int]]:
    """Events and their lines, for text that `json_fault` passed. A YAML parser refuses some valid JSON."""
    line, position = 1, 0
    for match in _JSON_TOKEN.finditer(text):
        line += text.count("\n", position, match.start())
        position, token = match.start(), match[0]
        if token in _BRACKETS:
            yield _BRACKETS[token](None, None, True), line
        elif token in ("}", "]"):
            yield yaml.CollectionEndEvent(), line
        elif token[0] == '"':
            value = whole_characters(json.loads(token))
            yield yaml.ScalarEvent(None, None, (False, True), value, style='"'), line
        else:
            tag = None if token in ("true", "false", "null") else JSON_NUMBER_TAG
            yield yaml.ScalarEvent(None, tag, (True, False), token), line
