"""The kubelet's systemd unit and its drop-ins."""

import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from podwright.upgrade.draft import Draft
from podwright.upgrade.root import UpgradeError
from podwright.upgrade.words import Char, Source

KUBELET_UNIT = "kubelet.service"
LOCAL_UNITS = "/etc/systemd/system"
_UNIT_DIRECTORIES = (  # The first to have a file of a name hides the others'.
    LOCAL_UNITS,
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
)


@dataclass(frozen=True)
class Directive:
    source: Source
    name: str
    chars: Sequence[Char]

    @property
    def text(self) -> str:
        return "".join(char.text for char in self.chars).strip()


def unit_sources(draft: Draft) -> list[Source]:
    """The unit, if there is one, then its drop-ins in the order in which systemd applies them."""
    found: dict[str, Source] = {}
    for directory in reversed(_UNIT_DIRECTORIES):
        drop_ins = f"{directory}/{KUBELET_UNIT}.d"
        paths = {name: f"{drop_ins}/{name}" for name in draft.names_in(drop_ins) if name.endswith(".conf")}
        for name, path in {"": f"{directory}/{KUBELET_UNIT}", **paths}.items():
            if (content := draft.read(path)) is not None:
                found[name] = Source(path, content)
            elif draft.real(path) == "/dev/null":
                found.pop(name, None)
    return [found[name] for name in sorted(found) if not name.startswith(".")]


def service_directives(source: Source) -> Iterator[Directive]:
    section = ""
    for chars in _logical_lines(source):
        text = "".join(char.text for char in chars)
        if heading := re.fullmatch(r"\s*\[(.*)\]\s*", text):
            section = heading[1]
        elif setting := re.match(r"\s*([A-Za-z][\w-]*)\s*=", text):
            if section == "Service":
                yield Directive(source, setting[1], chars[setting.end() :])
        elif text.strip():
            raise UpgradeError(
                f"{source.place(chars[0].start)}: expected [Section] or Name=value. "
                "If this continues the line above, end that line with a backslash."
            )


def quote_word(text: str) -> str:
    """One word of an ExecStart, whatever it holds."""
    text = text.replace("%", "%%").replace("$", "$$")
    if re.fullmatch(r"[\w./:@+,=%$-]+", text):
        return text
    return '"' + re.sub(r'[\x00-\x1f"\\]', lambda found: f"\\x{ord(found[0]):02x}", text) + '"'


def own_program() -> str:
    """The installed `podwright` command, for units that start it."""
    beside_python = Path(sys.executable).with_name("podwright")
    program = str(beside_python) if beside_python.exists() else shutil.which("podwright")
    if program is None:
        raise UpgradeError("a unit must name the podwright command, which is not on PATH. Install it first.")
    return str(Path(program).absolute())


def _logical_lines(source: Source) -> Iterator[list[Char]]:
    """A final backslash joins lines with a space. Comments are skipped, also between joined lines."""
    chars: list[Char] = []
    for line in re.finditer(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)", source.content):
        if line[1].lstrip().startswith(("#", ";")):
            continue
        chars += source.chars(*line.span(1))
        if (len(line[1]) - len(line[1].rstrip("\\"))) % 2:
            chars[-1] = chars[-1]._replace(text=" ", end=line.end())
        else:
            yield chars
            chars = []
