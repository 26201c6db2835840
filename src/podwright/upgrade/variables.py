"""Environment files, read by systemd's rules, which are not a shell's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from podwright.upgrade.root import UpgradeError
from podwright.upgrade.words import Char, Source

_BLANK = re.compile(r"(?:\s+|[#;][^\n]*)*+")
_NAME = re.compile(r"(export[ \t]+)?([A-Za-z_][A-Za-z0-9_]*)[ \t]*=")
_PIECE = re.compile(
    r"""[ \t]*+(?: '(?P<single>[^']*)' | "(?P<double>(?:[^"\\]|\\.)*+)" """
    r"""| (?P<bare>(?!['"])(?:[^\\\r\n]|\\\r\n|\\.)++) )""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = {"single": "(?!)", "double": r"""\\(\r?\n|["\\`$])""", "bare": r"\\(\r?\n|.)"}


@dataclass(frozen=True)
class Assignment:
    source: Source
    name: str
    chars: Sequence[Char]
    end: int  # Where more text can be added to the value.
    is_ignored: bool = False  # By systemd, which does not know `export`.

    @property
    def text(self) -> str:
        return "".join(char.text for char in self.chars).strip()


def read_assignments(source: Source) -> Iterator[Assignment]:
    content = source.content
    offset = 0
    while (blank := _BLANK.match(content, offset)) and blank.end() < len(content):
        name = _NAME.match(content, blank.end())
        if name is None:
            raise UpgradeError(
                f"{source.place(blank.end())}: expected NAME=VALUE. "
                "If this continues the line above, end that line with a backslash."
            )
        chars: list[Char] = []
        offset = end = name.end()
        while piece := _PIECE.match(content, offset):
            kind = piece.lastgroup or ""
            if kind == "bare" and offset > name.end() and piece[kind].startswith("#"):
                raise UpgradeError(
                    f"{source.place(offset)}: systemd takes this comment as part of the value. "
                    "Move it to a line of its own."
                )
            chars += _unescape(source, kind, *piece.span(kind))
            offset, end = piece.end(), piece.end(kind)
        if unclosed := re.compile(r"[ \t]*(['\"])").match(content, offset):
            raise UpgradeError(f"{source.place(offset)}: a {unclosed[1]} is never closed. Close it.")
        yield Assignment(source, name[2], chars, end, is_ignored=bool(name[1]))


def _unescape(source: Source, kind: str, start: int, end: int) -> list[Char]:
    chars: list[Char] = []
    for escape in re.compile(_ESCAPE[kind]).finditer(source.content, start, end):
        chars += source.chars(start, escape.start())
        if not escape[1].endswith("\n"):
            chars.append(Char(escape[1], *escape.span()))
        start = escape.end()
    return chars + source.chars(start, end)
