"""The one table of flags, configuration fields and feature gates, read from knowledge.toml.

Both the agent and the upgrade tool decide from it. Versions are minor numbers: 27 is Kubernetes 1.27.
"""

import functools
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec

from podwright.config.version import MINORS_WITH_BINARY, OLDEST_MINOR

Event = Literal["came", "deprecated", "noop", "removed"]


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    kind: Literal["field", "flag", "gate", "policy option"]
    name: str

    # Its history in the Go kubelet. A date of OLDEST_MINOR means "then or before".
    came: int = OLDEST_MINOR
    deprecated: int | None = None
    noop: int | None = None  # A gate is locked to its default from then on.
    removed: int | None = None
    replaced_by: str = ""
    renamed_to: str = ""  # A flag that takes the same value.
    retired_values: Mapping[str, int] = msgspec.field(default_factory=dict)
    dockershim: bool = False  # Only the kubelet's built-in Docker support read it.
    documents: Sequence[Event] = ()  # Dates that the binaries on both sides of them cannot confirm.
    needs: Sequence[str] = ()  # The Go kubelet refuses to start if this is in use while one of these gates is off.
    needs_from: Mapping[str, int] = msgspec.field(default_factory=dict)  # For a need that began after both gates did.
    # The version in which each of alpha, beta and stable began, in that order. A deprecated gate counts as stable.
    stages: Mapping[str, int] = msgspec.field(default_factory=dict)
    on_from: int | None = None  # A gate is on by default from this version.

    # Its value. A flag that sets a field has these from the field: see `Knowledge.target`.
    field: str = ""
    type: str = "bool"
    default: Any = None
    legacy_default: Any = None  # Where it differs without --config.
    keeps_zero: bool = False  # Go holds it in a pointer. Otherwise 0, "" and 0s in a file mean "the default".
    last_wins: bool = False  # Otherwise a repeated list flag adds to the list.
    choices: Sequence[str] = ()
    min: float | None = None
    max: float | None = None

    # What podwright does with a flag or field. For a gate, `version.GATES` says that.
    support: Literal["done", "different", "missing"] = "done"
    setting: str = ""  # The field of Settings that gets its value.
    acts_as: Any = None  # podwright ignores the setting, and behaves as if it had this value.
    except_values: Sequence[Any] = ()  # podwright follows the setting, unless it has one of these values.
    ours: bool = False  # The Go kubelet has no such flag.
    help: str = ""
    note: str = ""

    @property
    def label(self) -> str:
        return f"--{self.name}" if self.kind == "flag" else self.name

    def exists_in(self, minor: int) -> bool:
        """Whether the Go kubelet of that version accepts it."""
        return not self.ours and self.came <= minor and (self.removed is None or minor < self.removed)

    def needs_in(self, minor: int) -> list[str]:
        return [name for name in self.needs if self.needs_from.get(name, minor) <= minor]

    @property
    def ends_on(self) -> bool:
        """The value to which a gate is locked, or with which it was removed."""
        return self.on_from is not None or bool(self.default)

    def stage_in(self, minor: int) -> str:
        """Empty where the table does not say."""
        return next((stage for stage, began in reversed(list(self.stages.items())) if began <= minor), "")

    def rests_on_documents(self, event: Event) -> bool:
        """False only where real kubelets just before and at that date show the change."""
        minor = getattr(self, event)
        shown_by_binaries = event != "noop" and (event != "deprecated" or self.kind == "flag")
        return not shown_by_binaries or event in self.documents or not {minor - 1, minor} <= MINORS_WITH_BINARY


@dataclass(frozen=True)
class Knowledge:
    fields: Mapping[str, Entry]  # By dotted path.
    flags: Mapping[str, Entry]  # Without the dashes.
    policy_options: Mapping[str, Entry]  # Of the CPU manager and the topology manager.
    _gates_toml: str = field(repr=False)

    @functools.cached_property
    def gates(self) -> Mapping[str, Entry]:
        """They are nearly half of the file, and a node that sets no gate starts without parsing them."""
        return {name: Entry(kind="gate", name=name, **row) for name, row in tomllib.loads(self._gates_toml).items()}

    def target(self, flag: Entry) -> Entry:
        """The entry that holds a flag's type and support: its field, or else itself."""
        return self.fields[flag.field] if flag.field else flag

    def is_block(self, path: str) -> bool:
        """Whether a dotted path only groups fields, as `authentication.webhook` does."""
        return any(name.startswith(f"{path}.") for name in self.fields)


@functools.cache
def knowledge() -> Knowledge:
    text = Path(__file__).with_name("knowledge.toml").read_text("utf-8")
    first_tables, gates = text.split("\n[gates]\n")
    table = tomllib.loads(first_tables)
    return Knowledge(
        fields={name: Entry(kind="field", name=name, **row) for name, row in table["fields"].items()},
        flags={name: Entry(kind="flag", name=name, **row) for name, row in table["flags"].items()},
        policy_options={
            name: Entry(kind="policy option", name=name, **row) for name, row in table["policy_options"].items()
        },
        _gates_toml=gates,
    )


def did_you_mean(name: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence, with a leading space, that offers the nearest known name; empty if none is near."""
    import difflib

    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower()[:100], by_lower, n=1)
    return f" Did you mean {prefix}{by_lower[nearest[0]]}?" if nearest else ""
