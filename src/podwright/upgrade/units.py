"""The kubelet's systemd unit and its drop-ins."""

import fnmatch
import posixpath
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from podwright.upgrade.draft import Draft
from podwright.upgrade.root import UpgradeError
from podwright.upgrade.words import Char, Source, Word, split_words

KUBELET_UNIT = "kubelet.service"
LOCAL_UNITS = "/etc/systemd/system"
_PREFIXES = "-@+!:"
UNIT_DIRECTORIES = (  # The first to have a file of a name hides the others'.
    "/etc/systemd/system.control",
    "/run/systemd/system.control",
    "/run/systemd/transient",
    "/run/systemd/generator.early",
    LOCAL_UNITS,
    "/run/systemd/system",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
    "/run/systemd/generator.late",
)


@dataclass(frozen=True)
class Directive:
    source: Source
    name: str
    chars: Sequence[Char]

    @property
    def text(self) -> str:
        return "".join(char.text for char in self.chars).strip()

    @property
    def place(self) -> str:
        return self.source.place(self.chars[0].start)


class Unit:
    """The [Service] section of kubelet.service, with its drop-ins applied."""

    def __init__(self, draft: Draft) -> None:
        self.sources = _unit_sources(draft)
        self.directives = [directive for source in self.sources for directive in service_directives(source)]
        self.command = next(reversed(self.values_of("ExecStart")), None)

    @property
    def program(self) -> str:
        """What the unit starts, less systemd's prefixes; empty if it starts nothing."""
        words = split_words(self.command.source, self.command.chars) if self.command else []
        return words[0].text.lstrip(_PREFIXES) if words else ""

    def values_of(self, name: str) -> list[Directive]:
        """The directives of a name that count: an empty one discards those before it."""
        found: list[Directive] = []
        for directive in self.directives:
            if directive.name == name:
                found = [*found, directive] if directive.text else []
        return found


def split_command(command: Directive) -> tuple[str, list[Word]]:
    """An ExecStart's prefixes and arguments. After the prefix @, the second word only names the process."""
    program, *words = split_words(command.source, command.chars)
    prefixes = program.text.removesuffix(program.text.lstrip(_PREFIXES))
    return prefixes, words[1:] if "@" in prefixes else words


def matching_paths(draft: Draft, pattern: str) -> list[str]:
    """The paths that a pattern with wildcards stands for, in order. A path with none stands for itself."""
    if not any(char in pattern for char in "*?["):
        return [pattern]
    parent, name = posixpath.split(pattern)
    return [
        posixpath.join(directory, found)
        for directory in matching_paths(draft, parent)
        for found in fnmatch.filter(draft.names_in(directory), name)
        if name.startswith(".") or not found.startswith(".")
    ]


def _unit_sources(draft: Draft) -> list[Source]:
    """The unit, if there is one, then its drop-ins in the order in which systemd applies them."""
    unit = _last_readable(draft, [f"{directory}/{KUBELET_UNIT}" for directory in reversed(UNIT_DIRECTORIES)])
    # Drop-ins for every service apply too, and so do those of the unit to which kubelet.service is a link.
    aliased = posixpath.basename(draft.real(unit.path)) if unit else KUBELET_UNIT
    directories = [f"{directory}/service.d" for directory in reversed(UNIT_DIRECTORIES)]
    directories += [f"{each}/{name}.d" for each in reversed(UNIT_DIRECTORIES) for name in (KUBELET_UNIT, aliased)]
    paths: dict[str, list[str]] = {}
    for directory in dict.fromkeys(directories):
        for path in matching_paths(draft, f"{directory}/*.conf"):
            paths.setdefault(posixpath.basename(path), []).append(path)
    return list(filter(None, [unit, *(_last_readable(draft, paths[name]) for name in sorted(paths))]))


def _last_readable(draft: Draft, paths: Sequence[str]) -> Source | None:
    """None also if a later path masks it with a link to /dev/null."""
    for path in reversed(paths):
        if (content := draft.read(path)) is not None:
            return Source(path, content)
        if draft.real(path) == "/dev/null":
            break
    return None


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
