"""Words of a command line that know which characters of which file they came from.

A flag may sit inside two layers of quotes. Editing only its own characters leaves those, and all else, as found.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from podwright.upgrade.root import UpgradeError

MAX_CHARACTERS = 64 * 1024
_GAP = r"(?:[ \t]|\\\r?\n)+"


class Char(NamedTuple):
    """One character of a value, and the part of the file that spells it, escapes included."""

    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Source:
    path: str
    content: str

    def __post_init__(self) -> None:
        if len(self.content) > MAX_CHARACTERS:
            raise UpgradeError(f"{self.path} is over {MAX_CHARACTERS // 1024} KiB. Is it the right file?")

    def place(self, offset: int) -> str:
        line = self.content.count("\n", 0, offset) + 1
        return f"{self.path}:{line}"

    def chars(self, start: int, end: int) -> list[Char]:
        return [Char(self.content[offset], offset, offset + 1) for offset in range(start, end)]


@dataclass(frozen=True)
class Word:
    source: Source
    text: str
    spelling: Sequence[Char]  # With its quotes.
    inner: Sequence[Char]  # Without them.
    is_first: bool

    @property
    def place(self) -> str:
        return self.source.place(self.spelling[0].start)


def split_words(source: Source, chars: Sequence[Char]) -> list[Word]:
    """Split at white space, as systemd does: quotes group, and a backslash takes the next character as it is."""
    words: list[Word] = []
    index = 0
    while index < len(chars):
        if chars[index].text.isspace():
            index += 1
            continue
        first, quote = index, ""
        inner: list[Char] = []
        while index < len(chars) and (quote or not chars[index].text.isspace()):
            char = chars[index]
            if char.text == "\\" and index + 1 < len(chars):
                index += 1
                inner.append(chars[index]._replace(start=char.start))
            elif char.text == quote or (not quote and char.text in "\"'"):
                quote = "" if quote else char.text
            else:
                inner.append(char)
            index += 1
        if quote:
            raise UpgradeError(f"{source.place(chars[first].start)}: a {quote} is never closed. Close it.")
        words.append(Word(source, "".join(char.text for char in inner), chars[first:index], inner, not words))
    return words


def without_word(word: Word) -> str:
    """The word's file, less the word and the gap on one side of it."""
    content = word.source.content
    start, end = word.spelling[0].start, word.spelling[-1].end
    if word.is_first:
        gap = re.compile(_GAP).match(content, end)
        return content[:start] + _between(word) + content[gap.end() if gap else end :]
    while content.endswith((" ", "\t", "\\\n", "\\\r\n"), 0, start):
        start = start - 1 if content[start - 1] in " \t" else content.rindex("\\", 0, start)
    return content[:start] + _between(word) + content[end:]


def with_word_replaced(word: Word, text: str) -> str:
    content = word.source.content
    return content[: word.spelling[0].start] + plain_word(text) + _between(word) + content[word.spelling[-1].end :]


def plain_word(text: str) -> str:
    """Only a word that means the same inside any quotes may be put into the operator's files."""
    if not re.fullmatch(r"[\w./:@+,=-]+", text):
        raise UpgradeError(f"{text[:200]!r} would need quoting. Write it into the kubelet's flags by hand.")
    return text


def _between(word: Word) -> str:
    """What stands among the word's characters but belongs to an outer layer, such as a closing quote."""
    pairs = zip(word.spelling, word.spelling[1:], strict=False)
    return "".join(word.source.content[left.end : right.start] for left, right in pairs)
