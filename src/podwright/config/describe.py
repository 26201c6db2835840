"""The tables of settings, versions and gates for people: as --help, and as Markdown for the compatibility page."""

import textwrap
from collections.abc import Iterable

from podwright.config.knowledge import Entry, knowledge
from podwright.config.version import FOLLOWED_MINOR, GATES, LAST_RELEASE_SEEN, NEWEST_MINOR, OLDEST_MINOR, VERSIONS

_WIDTH = 100
_USAGE = """\
Usage: podwright [FLAG]...

Runs this machine as a Kubernetes node, with the kubelet's flags and KubeletConfiguration.
Stopping it stops no pod.

  Standalone:    podwright --pod-manifest-path /etc/kubernetes/manifests
  In a cluster:  podwright --config /var/lib/kubelet/config.yaml \\
                     --kubeconfig /etc/kubernetes/kubelet.conf

Switch a boolean off with --FLAG=false. Durations are written as 500ms, 30s or 1h30m.
A name in brackets is the same setting in the --config file.
"""
_SHAPES = {
    "bool": "",
    "optional": "",
    "cidrs": "CIDR",
    "cpus": "0-1,4",
    "endpoint": "unix:///PATH",
    "gates": "NAME=BOOL,...",
    "headers": "NAME:VALUE,...",
    "int": "N",
    "ips": "IP,...",
    "labels": "KEY=VALUE,...",
    "map": "KEY=VALUE,...",
    "minor": "1.N",
    "repeated": "PATTERN",
    "reservation": "RESOURCE=AMOUNT,...",
    "string": "TEXT",
    "strings": "TEXT,...",
    "taints": "KEY=VALUE:EFFECT,...",
    "thresholds": "SIGNAL<LEVEL,...",
}


def help_text() -> str:
    table = knowledge()
    flags = sorted(table.flags.values(), key=lambda flag: flag.name)
    honoured = [flag for flag in flags if table.target(flag).help]
    unused = [flag.label for flag in flags if not table.target(flag).help and flag.exists_in(FOLLOWED_MINOR)]
    return "\n".join(
        [
            _USAGE,
            "Kubelet flags:",
            *(_flag_help(flag) for flag in honoured if not flag.ours),
            "\nFlags that only podwright has:",
            *(_flag_help(flag) for flag in honoured if flag.ours),
            f"\nAccepted with a warning and no effect, as are flags retired since Kubernetes 1.{OLDEST_MINOR}:",
            _fill(" ".join(unused), 2),
            "",
        ]
    )


def support_tables() -> str:
    """Markdown: every field and flag as done, different or missing."""
    table = knowledge()
    fields = [entry for entry in table.fields.values() if entry.exists_in(NEWEST_MINOR)]
    flags = [flag for flag in table.flags.values() if flag.ours or flag.exists_in(NEWEST_MINOR)]
    flag_of = {flag.field: f"`{flag.label}`" for flag in flags}
    retired = [flag for flag in table.flags.values() if flag.removed and flag not in flags]
    return "\n".join(
        [
            _table(
                "KubeletConfiguration fields and their flags",
                ("Field", "Flag", "State", "Note"),
                ((f"`{entry.name}`", flag_of.get(entry.name, ""), entry.support, entry.note) for entry in fields),
            ),
            _table(
                "Flags with no field",
                ("Flag", "State", "Note"),
                (
                    (f"`{flag.label}`", flag.support, "Only podwright has it." if flag.ours else flag.note)
                    for flag in flags
                    if not flag.field
                ),
            ),
            _table(
                "Retired flags, accepted with a warning",
                ("Flag", "Removed in", "Note"),
                ((f"`{flag.label}`", f"1.{flag.removed}", table.target(flag).note) for flag in retired),
            ),
        ]
    )


def version_tables() -> str:
    """Markdown: what differs by Kubernetes version, and what each feature gate does."""
    versions = (
        (
            f"1.{version.minor}",
            "yes" if version.api_server else "no",
            "keeps them" if version.same_static_uids else "may restart them",
            "its kubelet" if version.binary else "documents" if version.minor <= LAST_RELEASE_SEEN else "announcements",
        )
        for version in VERSIONS
    )
    gates: dict[tuple[str, str], list[str]] = {}
    for name, gate in sorted(GATES.items()):
        state = "on" if gate.on else "off"
        state = f"a switch, {state} by default" if gate.is_switch else f"always {state}"
        gates.setdefault((state, gate.note), []).append(f"`{name}`")
    heads = ("Version", "Supported API server", "Static pods in a takeover", "`podwright upgrade` is checked against")
    gate_rows = ((state, ", ".join(names), note) for (state, note), names in gates.items())
    return "\n".join(
        [_table("Kubernetes versions", heads, versions), _table("Feature gates", ("State", "Gates", "Note"), gate_rows)]
    )


def _flag_help(flag: Entry) -> str:
    entry = knowledge().target(flag)
    shape = _SHAPES.get(entry.type, entry.type.upper())
    parts = [entry.help]
    if entry.choices:
        parts.append(f"Values: {', '.join(entry.choices)}.")
    if entry.default not in (None, False) or entry.type == "int":
        legacy = "" if entry.legacy_default is None else f", or {_spell(entry.legacy_default)} without --config"
        parts.append(f"Default: {_spell(entry.default)}{legacy}.")
    if flag.field:
        parts.append(f"[{flag.field}]")
    return f"  {flag.label} {shape}".rstrip() + "\n" + _fill(" ".join(parts), 6)


def _spell(default: object) -> str:
    if isinstance(default, dict):
        return ", ".join(f"{signal}<{level}" for signal, level in default.items())
    if isinstance(default, list):
        return ",".join(default)
    return str(default).lower() if isinstance(default, bool) else str(default)


def _fill(text: str, indent: int) -> str:
    return textwrap.indent(textwrap.fill(text, _WIDTH - indent, break_on_hyphens=False), " " * indent)


def _table(title: str, heads: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [heads, ("---",) * len(heads), *sorted(rows, key=lambda row: row[0].lower())]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
