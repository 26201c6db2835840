"""Bringing flags, fields and feature gates in line with one kubelet version, by the knowledge table."""

from collections.abc import Iterator

from podwright.config.knowledge import Entry, Event, did_you_mean, knowledge
from podwright.config.layers import walk_fields
from podwright.config.version import LAST_RELEASE_SEEN
from podwright.upgrade.draft import Draft
from podwright.upgrade.edits import remove_field, rewrite_flag
from podwright.upgrade.findings import Findings, Target
from podwright.upgrade.gates import gate_problems
from podwright.upgrade.node import Flag, KubeletSetup
from podwright.upgrade.refusals import check_cgroup_version, refused_values

_PAUSE_FLAG = "pod-infra-container-image"


def fit_to_target(draft: Draft, target: Target, findings: Findings, *, keeps_dockershim: bool) -> None:
    while _make_one_edit(draft, KubeletSetup(draft), target, keeps_dockershim):
        pass
    setup = KubeletSetup(draft)
    findings.errors += _unusable_values(setup, target.minor)
    findings.warnings += _unread_fields(setup, target.minor)
    if target.minor > LAST_RELEASE_SEEN and not target.is_podwright:
        findings.unchecked.append(
            f"Flags, fields and gates that 1.{target.minor} added or removed without notice: this plan rests on what "
            f"1.{LAST_RELEASE_SEEN} announced. Read the release notes."
        )
        findings.unchecked += _unknown_gates(setup)
    else:
        findings.errors += _unknown_gates(setup)
    if not target.is_podwright:
        findings.errors += [*gate_problems(setup, target.minor), *refused_values(setup, target.minor)]
        check_cgroup_version(draft.root, setup, target.minor, findings)


def _make_one_edit(draft: Draft, setup: KubeletSetup, target: Target, keeps_dockershim: bool) -> bool:
    for flag in setup.flags:
        if edit := _flag_edit(flag, target, keeps_dockershim):
            rewrite_flag(draft, flag, *edit)
            return True
    for file in setup.config_files:
        for name, node in walk_fields(file.document):
            entry = knowledge().fields.get(name)
            if entry and entry.removed and entry.removed <= target.minor:
                remove_field(draft, file, name.split("."), _why_absent(entry, target.minor))
                return True
            if name == "featureGates" and isinstance(node.value, dict):
                for gate, enabled in node.plain().items():
                    if reason := _why_gate_must_go(gate, enabled, target.minor):
                        remove_field(draft, file, [name, gate], reason)
                        return True
    return False


def _flag_edit(flag: Flag, target: Target, keeps_dockershim: bool) -> tuple[str | None, str] | None:
    """The word to put in its place, or None to remove it, with the reason. None if it can stay."""
    entry, minor = flag.entry, target.minor
    if entry.ours:
        return None if target.is_podwright else (None, f"Only podwright has {entry.label}.")
    if entry.name == "config-dir":
        return None  # Dropping it would drop the operator's settings: that is for them to settle.
    if not entry.exists_in(minor):
        return (f"--{entry.renamed_to}={flag.text}" if entry.renamed_to else None), _why_absent(entry, minor)
    if entry.dockershim and not keeps_dockershim:
        return None, f"Only dockershim reads {entry.label}, and this node does not use it."
    if entry.name == _PAUSE_FLAG and not kubelet_keeps_pause_image(minor):
        return None, f"{entry.label} has had no effect since {_date(entry, 'noop')}. {entry.note}"
    if entry.field == "featureGates":
        gates = flag.value()
        for name, enabled in gates.items():
            if reason := _why_gate_must_go(name, enabled, minor):
                rest = ",".join(f"{other}={str(on).lower()}" for other, on in gates.items() if other != name)
                return (f"{entry.label}={rest}" if rest else None), reason
    return None


def kubelet_keeps_pause_image(minor: int) -> bool:
    return minor < (knowledge().flags[_PAUSE_FLAG].noop or 0)


def _why_gate_must_go(name: str, enabled: object, minor: int) -> str:
    gate = knowledge().gates.get(name)
    if gate is None:
        return ""
    overruled = gate.noop is not None and gate.noop <= minor and enabled != gate.ends_on
    consequence = f" The feature is now always {'on' if gate.ends_on else 'off'}." if overruled else ""
    if not gate.exists_in(minor):
        return f"Feature gate {_why_absent(gate, minor)}{consequence}"
    if overruled:
        return f"Feature gate {name} has been locked since {_date(gate, 'noop')}.{consequence}"
    if minor > LAST_RELEASE_SEEN and gate.noop is not None and gate.noop < minor:  # Leaving it out changes nothing.
        return f"Feature gate {name} has been locked since {_date(gate, 'noop')}, and 1.{minor} may have removed it."
    return ""


def _why_absent(entry: Entry, minor: int) -> str:
    if minor < entry.came:
        return f"{entry.label} exists only from {_date(entry, 'came')}."
    return f"{entry.label} was removed in {_date(entry, 'removed')}. {entry.note}".rstrip()


def _date(entry: Entry, event: Event) -> str:
    return f"1.{getattr(entry, event)}" + (" (by documents)" if entry.rests_on_documents(event) else "")


def _given_values(setup: KubeletSetup) -> Iterator[tuple[str, Entry, object]]:
    """The place, the entry and the value of each flag and field."""
    table = knowledge()
    for flag in setup.flags:
        if flag.in_force:
            value = flag.value() if flag.entry.field == "featureGates" else flag.text
            yield flag.place, table.target(flag.entry), value
    for file in setup.config_files:
        for name, node in walk_fields(file.document):
            if name in table.fields:
                yield f"{file.path}:{node.line}", table.fields[name], node.plain()


def _unknown_gates(setup: KubeletSetup) -> Iterator[str]:
    gates = knowledge().gates
    for place, entry, raw in _given_values(setup):
        if entry.type == "gates" and isinstance(raw, dict):
            for name in sorted(raw.keys() - gates.keys()):
                hint = did_you_mean(name, gates) or " Remove it."
                yield f"{place}: {name[:80]!r} is not a feature gate up to 1.{LAST_RELEASE_SEEN}.{hint}"


def _unusable_values(setup: KubeletSetup, minor: int) -> Iterator[str]:
    """What stops the target and has no replacement that is sure to mean the same."""
    for place, entry, raw in _given_values(setup):
        if isinstance(raw, str) and entry.retired_values.get(raw, minor + 1) <= minor:
            since = entry.retired_values[raw]
            yield f"{place}: {entry.label} cannot be {raw} from 1.{since}. Use {entry.replaced_by}."
        if entry.name == "config-dir" and minor < entry.came:
            yield f"{place}: {_why_absent(entry, minor)} Merge the drop-ins into --config."
        if entry.type == "gates" and isinstance(raw, dict):
            for name in sorted(name for name, on in raw.items() if not isinstance(on, bool | None)):
                yield f"{place}: feature gate {name[:80]} must be true or false, without quotes."


def _unread_fields(setup: KubeletSetup, minor: int) -> Iterator[str]:
    """The kubelet starts despite these, so they stay in the file."""
    table = knowledge()
    for file in setup.config_files:
        for name, node in walk_fields(file.document):
            place = f"{file.path}:{node.line}"
            if name not in table.fields and not table.is_block(name):
                yield f"{place}: no kubelet reads {name[:100]}.{did_you_mean(name, table.fields)}"
            elif name in table.fields and minor < table.fields[name].came and node.value not in (None, ""):
                yield f"{place}: {_why_absent(table.fields[name], minor)} This kubelet will not read it."
