"""Warnings for whatever was asked for and will not happen. They name settings, never values."""

from collections.abc import Iterator
from typing import Any

from podwright.config.flags import ParsedFlag
from podwright.config.knowledge import Entry, did_you_mean, knowledge
from podwright.config.layers import Layers
from podwright.config.values import convert, skipped_parts
from podwright.config.version import FOLLOWED_MINOR, GATES
from podwright.model.sysctls import namespace_of


def support_warnings(layers: Layers, uses: list[ParsedFlag]) -> Iterator[str]:
    table = knowledge()
    retired = {use.flag.label: use.flag for use in uses if use.flag.removed is not None}
    for flag in retired.values():
        yield f"{flag.label} was removed in Kubernetes 1.{flag.removed}; drop it. {table.target(flag).note}"
    for entry in (*table.fields.values(), *table.flags.values()):
        given = layers.given.get(entry.label)
        honoured = entry.setting or entry.support == "done"
        if given and not honoured and given.origin not in retired and not _is_what_podwright_does(entry, given.raw):
            yield f"{given.origin} has no effect in podwright. {entry.note}"
        if given and entry.setting:
            yield from (f"{given.origin}: {problem}" for problem in skipped_parts(entry, given.raw))
        if given and given.raw in entry.except_values:
            yield f"{given.origin} has a value that podwright does not follow. {entry.note}"
    for name in layers.value("defaultPodSysctls") or ():
        if not namespace_of(name):
            origin = layers.origin("defaultPodSysctls")
            yield f"{origin}: {name[:80]!r} would affect the whole machine and is left out. Remove it."
    for name, enabled in (layers.value("featureGates") or {}).items():
        if problem := _gate_problem(name, enabled):
            yield f"{layers.origin('featureGates')}: {problem}"


def _is_what_podwright_does(entry: Entry, raw: Any) -> bool:
    try:
        wanted = convert(entry, raw)
    except ValueError:
        return False
    return any(met is not None and wanted == convert(entry, met) for met in (entry.default, entry.acts_as))


def _gate_problem(name: str, enabled: bool) -> str:
    gates = knowledge().gates
    history, gate = gates.get(name), GATES.get(name)
    if history is None:
        return f"{name[:80]!r} is not a feature gate.{did_you_mean(name, gates) or ' Remove it.'}"
    if history.removed is not None and history.removed <= FOLLOWED_MINOR:
        return f"{name} was removed in Kubernetes 1.{history.removed}; drop it."
    if gate and (gate.is_switch or enabled == gate.on):
        return ""
    note = "Remove it." if gate is None else gate.note or "The feature is always on."
    return f"{name}={str(enabled).lower()} has no effect in podwright. {note}"
