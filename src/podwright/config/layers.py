"""Laying drop-ins and flags over the configuration file, while remembering where each value came from."""

import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from podwright.config.documents import parse_document, read_bytes
from podwright.config.flags import ParsedFlag, flag_value
from podwright.config.knowledge import Entry, did_you_mean, knowledge
from podwright.config.values import convert, is_zero
from podwright.model.documents.reader import Node
from podwright.model.errors import ConfigError

API_VERSION = "kubelet.config.k8s.io/v1beta1"
KIND = "KubeletConfiguration"
_MAX_HINTS = 50  # Finding the nearest name takes a millisecond.


class Given(msgspec.Struct, frozen=True):
    raw: Any  # In the shape that a file has it.
    origin: str  # Such as "--max-pods" or "/var/lib/kubelet/config.yaml:7: maxPods".


def parse_configuration(content: str | bytes, name: str, warn: Callable[[str], None] = lambda warning: None) -> Node:
    document = parse_document(content, name, warn)
    for key, expected in (("kind", KIND), ("apiVersion", API_VERSION)):
        found = document.find(key)
        if found is None or found.value != expected:
            line = (found or document).line
            raise ConfigError(f"{name}:{line}: this is not a kubelet's configuration. Write '{key}: {expected}'.")
    return document


def walk_fields(block: Node, prefix: str = "") -> Iterator[tuple[str, Node]]:
    """Each dotted path that is not a block of known fields, be it known or not."""
    for key, node in block.value.items():
        # A key with a dot of its own must not pass for the nested field of that name.
        path = prefix + (key if "." not in key and key.isprintable() else repr(key))
        if isinstance(node.value, dict) and any(
            name.startswith(f"{path}.".lower()) for name in _fields_by_lower_case()
        ):
            yield from walk_fields(node, f"{path}.")
        elif path not in ("apiVersion", "kind"):
            yield path, node


def files_below(directory: Path) -> Iterator[Path]:
    """Depth first and in name order, which is the order in which drop-ins apply."""
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    except OSError as error:
        raise ConfigError(
            f"--config-dir: cannot list {directory}: {error.strerror}. Create it, or leave the flag out."
        ) from None
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from files_below(Path(entry.path))
        else:
            yield Path(entry.path)


class Layers:
    """What was given so far, by `Entry.label`: a field's path, or a flag that sets no field."""

    def __init__(self, warnings: list[str]) -> None:
        self.given: dict[str, Given] = {}
        self._warnings = warnings

    def raw(self, label: str) -> Any:
        return self.given[label].raw if label in self.given else _entry(label).default

    def value(self, label: str) -> Any:
        """The checked and converted value, or None where there is neither one nor a default."""
        raw = self.raw(label)
        try:
            return None if raw is None else convert(_entry(label), raw)
        except ValueError as error:
            raise self.refuse(label, str(error)) from None

    def origin(self, label: str) -> str:
        return self.given[label].origin if label in self.given else f"{label} (by default)"

    def refuse(self, label: str, problem: str) -> ConfigError:
        return ConfigError(f"{self.origin(label)}: {problem}{'' if problem.endswith('?') else '.'}")

    def add_legacy_defaults(self) -> None:
        for entry in knowledge().fields.values():
            if entry.legacy_default is not None:
                self.given[entry.name] = Given(entry.legacy_default, f"{entry.name} (without --config)")

    def add_file(self, path: Path) -> None:
        self._add_document(path, is_drop_in=False)
        if "nodeStatusUpdateFrequency" in self.given:  # Only the main file has this effect upstream.
            self.given.setdefault("nodeStatusReportFrequency", self.given["nodeStatusUpdateFrequency"])
        hard = self.given.get("evictionHard")
        if hard and isinstance(hard.raw, dict) and self.value("mergeDefaultEvictionSettings"):
            self.given["evictionHard"] = Given(_entry("evictionHard").default | hard.raw, hard.origin)

    def add_drop_ins(self, directory: Path) -> None:
        for path in files_below(directory):
            if path.suffix == ".conf":
                self._add_document(path, is_drop_in=True)
            elif path.suffix in (".yaml", ".yml", ".json"):
                self._warnings.append(f"{path} is not read. A drop-in's name ends in .conf.")

    def add_flags(self, uses: list[ParsedFlag]) -> None:
        """A flag replaces the files' value whole, except that feature gates add up."""
        values: dict[str, Any] = {}
        if isinstance(gates := self.raw("featureGates"), dict):
            values["featureGates"] = dict(gates)
        for use in uses:
            entry = knowledge().target(use.flag)
            if entry.type == "ip" and not use.text:  # Go takes an empty address for no flag at all.
                continue
            try:
                values[entry.label] = flag_value(entry, use.text, values.get(entry.label))
            except ValueError as error:
                raise ConfigError(f"{use.flag.label}: {error}.") from None
            self.given[entry.label] = Given(values[entry.label], use.flag.label)

    def _add_document(self, path: Path, *, is_drop_in: bool) -> None:
        table = knowledge()
        document = parse_configuration(read_bytes(path), str(path), self._warnings.append)
        for name, node in walk_fields(document):
            origin = f"{path}:{node.line}: {name[:100]}"
            if is_drop_in and (meant := self._field_in_other_case(name)):
                self._warnings.append(f"{origin} is read as {meant}. Spell it so.")
                name = meant
            if name in table.fields:
                self._set(table.fields[name], Given(node.plain(), origin), path.parent, is_drop_in)
            elif not table.is_block(name):
                hint = did_you_mean(name, table.fields if len(self._warnings) < _MAX_HINTS else ()) or " Remove it."
                self._warnings.append(f"{origin} is not a KubeletConfiguration field and has no effect.{hint}")
            elif node.value is not None:
                raise ConfigError(f"{origin}: expected a block. Write indented 'NAME: VALUE' lines under it.")
            else:
                self.given = {key: value for key, value in self.given.items() if not key.startswith(f"{name}.")}

    def _field_in_other_case(self, name: str) -> str:
        """The field that a drop-in's key sets although its letter case is wrong, if it does so in Go.

        Go merges the files as JSON with sorted keys, and then reads that in any letter case. So the key counts
        if it sorts after the right spelling, or if the field has no value that could come after it.
        """
        entry = _fields_by_lower_case().get(name.lower())
        if entry is None or entry.name == name:
            return ""
        raw = self.raw(entry.name)
        has_value = raw is not None and (entry.keeps_zero or bool(raw))
        return entry.name if name > entry.name or not has_value else ""

    def _set(self, entry: Entry, given: Given, directory: Path, is_drop_in: bool) -> None:
        raw = given.raw
        if is_drop_in and isinstance(raw, dict):
            # A JSON merge patch: mappings merge, and null removes a key. All else is replaced.
            before = self.raw(entry.name)
            merged = (before if isinstance(before, dict) else {}) | raw
            raw = {key: value for key, value in merged.items() if value is not None}
        if raw is None or (is_zero(entry, raw) and not entry.keeps_zero):
            self.given.pop(entry.name, None)
            return
        if entry.type == "path" and isinstance(raw, str) and raw:
            raw = str(directory / raw)
        self.given[entry.name] = Given(raw, given.origin)


@functools.cache
def _fields_by_lower_case() -> dict[str, Entry]:
    return {name.lower(): entry for name, entry in knowledge().fields.items()}


def _entry(label: str) -> Entry:
    return knowledge().flags[label[2:]] if label.startswith("--") else knowledge().fields[label]
