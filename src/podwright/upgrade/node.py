"""What a node's files, read together, tell its kubelet."""

import contextlib
import dataclasses
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from podwright.config.documents import parse_document
from podwright.config.flags import FlagError, flag_value, scan_flags
from podwright.config.knowledge import Entry, knowledge
from podwright.config.layers import Given, files_below, parse_configuration
from podwright.model.documents.reader import Node
from podwright.upgrade.draft import Draft
from podwright.upgrade.root import UpgradeError
from podwright.upgrade.units import Directive, Unit, matching_paths, split_command
from podwright.upgrade.variables import Assignment, read_assignments
from podwright.upgrade.words import Source, Word, split_words

KUBEADM_FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
KUBEADM_CONFIG = "/var/lib/kubelet/config.yaml"
KUBEADM_INSTANCE_CONFIG = "/var/lib/kubelet/instance-config.yaml"
KUBEADM_VARIABLE = "KUBELET_KUBEADM_ARGS"
USUAL_VARIABLE_FILES = (KUBEADM_FLAGS, "/etc/default/kubelet", "/etc/sysconfig/kubelet")
USUAL_VARIABLES = ("KUBELET_KUBECONFIG_ARGS", "KUBELET_CONFIG_ARGS", KUBEADM_VARIABLE, "KUBELET_EXTRA_ARGS")
MAX_WORDS = 1000
MAX_EXPANDED_CHARACTERS = 256 * 1024  # A short command can name a long variable thousands of times.


@dataclass(frozen=True)
class Flag:
    entry: Entry
    text: str
    words: Sequence[Word]
    in_force: bool  # False in a variable or ExecStart that is overridden, or that nothing uses.

    @property
    def place(self) -> str:
        return self.words[0].place

    def value(self, earlier: Any = None) -> Any:
        """In the shape that a configuration file gives it, added to the value of `earlier` uses of the flag."""
        try:
            return flag_value(knowledge().target(self.entry), self.text, earlier)
        except ValueError as error:
            raise UpgradeError(f"{self.place}: {self.entry.label}: {error}.") from None


@dataclass(frozen=True)
class ConfigFile:
    path: str
    content: str
    document: Node


class KubeletSetup:
    """A snapshot of a draft. Every edit moves offsets, so take a new one after each."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.variables: dict[str, Assignment] = {}
        self._assignments: list[Assignment] = []
        self._expanded = 0
        self.unit = Unit(draft)
        self.command = self.unit.command
        self._read_variables()
        self.flags = self._read_flags()
        self.config_path = self._path_in("config") or ("" if self.command else KUBEADM_CONFIG)
        self.config_dir = self._path_in("config-dir")
        self.config_files = list(self._read_config_files())

    @property
    def arguments(self) -> list[str]:
        return [word.text for flag in self.flags if flag.in_force for word in flag.words]

    @property
    def uses_dockershim(self) -> bool:
        """Docker was the default up to 1.23, and then only its flags give it away."""
        kind = self.flag_text("container-runtime")
        has_flags = any(flag.entry.dockershim and flag.in_force for flag in self.flags)
        return kind == "docker" or (has_flags and not kind and not self.value("containerRuntimeEndpoint"))

    @property
    def is_empty(self) -> bool:
        return not (self.unit.sources or self.config_files or any(map(self._exists, USUAL_VARIABLE_FILES)))

    def flag(self, name: str) -> Flag | None:
        """The use of a flag that counts: the last."""
        return next((flag for flag in reversed(self.flags) if flag.in_force and flag.entry.name == name), None)

    def flag_text(self, name: str) -> str:
        return flag.text if (flag := self.flag(name)) else ""

    def given(self, field: str, minor: int | None = None) -> Given | None:
        """A field as the kubelet would take it: from its flags, else from the files, if that version reads it there."""
        found = None
        for flag in self.flags:
            if flag.in_force and flag.entry.field == field:
                found = Given(flag.value(found and found.raw), flag.place)
        if found or (minor and not knowledge().fields[field].exists_in(minor)):
            return found
        for file in self.config_files:
            found = _patched(found, file, field.split("."))
        return found

    def value(self, field: str) -> Any:
        """None where it is not given, or is empty."""
        given = self.given(field)
        return None if given is None or given.raw == "" else given.raw

    def _path_in(self, name: str) -> str:
        """The absolute path that a flag gives, or an empty string."""
        flag = self.flag(name)
        if flag is None or not flag.text:
            return ""
        directories = [each.text.removeprefix("-") for each in self.unit.values_of("WorkingDirectory")]
        path = posixpath.join("/", *directories[-1:], flag.text)
        if re.search(r"%[A-Za-z]|^/~", path):
            raise UpgradeError(f"{flag.place}: the file that {path} means cannot be known. Write the path out.")
        return path

    def _exists(self, path: str) -> bool:
        return self._draft.read(path) is not None

    def _read_variables(self) -> None:
        """Environment files override Environment=, wherever each is named. An empty Environment= starts afresh."""
        for directive in self.unit.directives:
            if directive.name == "Environment":
                if not directive.text:
                    self.variables.clear()
                for word in split_words(directive.source, directive.chars):
                    name, equals, _ = word.text.partition("=")
                    if equals:
                        chars = word.inner[len(name) + 1 :]
                        self._assign(Assignment(word.source, name, chars, word.inner[-1].end), in_force=True)
        patterns = (each.text.removeprefix("-") for each in self.unit.values_of("EnvironmentFile"))
        paths = [path for pattern in patterns for path in matching_paths(self._draft, pattern)]
        for path in [*paths, *(usual for usual in USUAL_VARIABLE_FILES if usual not in paths)]:
            for assignment in read_assignments(Source(path, self._draft.read(path) or "")):
                self._assign(assignment, in_force=path in paths or self.command is None)

    def _assign(self, assignment: Assignment, *, in_force: bool) -> None:
        self._assignments.append(assignment)
        if in_force and not assignment.is_ignored:
            self.variables[assignment.name] = assignment

    def _read_flags(self) -> list[Flag]:
        if self.command:
            words = self._expand(self.command)
        else:  # Files with no unit, as in a partial copy, are taken to be used as kubeadm's unit uses them.
            words = [word for name in USUAL_VARIABLES for word in self._words_of(name)]
        flags = _scan(words, in_force=True)
        # Flags that are overridden count again once the override goes, so they are edited too. Those in force are
        # listed a second time, which does no harm.
        unused = [self._expand(each) for each in self.unit.directives if each.name == "ExecStart" and each.text]
        for each in self._assignments:
            if re.fullmatch(r"KUBELET_\w*(ARGS|OPTS)", each.name):
                unused.append(split_words(each.source, each.chars))
        for words in unused:
            with contextlib.suppress(UpgradeError):  # A mistake in flags that are not in force stops no kubelet.
                flags += _scan(words, in_force=False)
        return flags

    def _words_of(self, name: str) -> list[Word]:
        assignment = self._use(name)
        return split_words(assignment.source, assignment.chars) if assignment else []

    def _expand(self, command: Directive) -> list[Word]:
        """The command's arguments. $NAME stands for the variable's words, ${NAME} for its text."""
        words: list[Word] = []
        for word in split_command(command)[1]:
            if re.fullmatch(r"\$\w+", word.text):
                words += self._words_of(word.text[1:])
            else:
                text = re.sub(r"\$\{(\w+)\}", lambda found: self._text_of(found[1]), word.text)
                words.append(dataclasses.replace(word, text=text))
        return words

    def _text_of(self, name: str) -> str:
        return assignment.text if (assignment := self._use(name)) else ""

    def _use(self, name: str) -> Assignment | None:
        if assignment := self.variables.get(name):
            self._expanded += len(assignment.chars)
            if self._expanded > MAX_EXPANDED_CHARACTERS:
                raise UpgradeError(
                    f"{assignment.source.place(assignment.end)}: with ${name[:80]}, the unit's variables expand to "
                    f"over {MAX_EXPANDED_CHARACTERS // 1024} KiB. Move settings into --config."
                )
        return assignment

    def _read_config_files(self) -> Iterator[ConfigFile]:
        paths, directory = [self.config_path], self.config_dir
        if directory and (located := self._draft.root.locate(directory)).is_dir():
            drop_ins = (path.relative_to(located) for path in files_below(located) if path.suffix == ".conf")
            paths += [posixpath.join(directory, path) for path in drop_ins]
        for path in filter(None, paths):
            if (content := self._draft.read(path)) is not None:
                yield ConfigFile(path, content, parse_configuration(content, path))


def instance_config(draft: Draft) -> ConfigFile | None:
    """Where kubeadm has recorded the runtime's socket since 1.34. Only kubeadm reads it."""
    path = KUBEADM_INSTANCE_CONFIG
    content = draft.read(path)
    return ConfigFile(path, content, parse_document(content, path)) if content and content.strip() else None


def _patched(earlier: Given | None, file: ConfigFile, path: list[str]) -> Given | None:
    """A field after one more file. As in a JSON merge patch, mappings merge and a null removes what is below it."""
    for depth in range(1, len(path) + 1):
        node = file.document.find(*path[:depth])
        if node is None:
            return earlier
        if node.value is None:
            return None
    assert node is not None
    raw = node.plain()
    if isinstance(raw, dict):
        before = earlier.raw if earlier and isinstance(earlier.raw, dict) else {}
        raw = {key: value for key, value in (before | raw).items() if value is not None}
    return Given(raw, f"{file.path}:{node.line}")


def _scan(words: list[Word], *, in_force: bool) -> list[Flag]:
    if len(words) > MAX_WORDS:
        raise UpgradeError(f"{words[MAX_WORDS].place}: over {MAX_WORDS} words. Move settings into --config.")
    try:
        uses = list(scan_flags([word.text for word in words]))
    except FlagError as error:
        raise UpgradeError(f"{words[error.index].place}: {error}") from None
    return [Flag(use.flag, use.text, words[use.words.start : use.words.stop], in_force) for use in uses]
