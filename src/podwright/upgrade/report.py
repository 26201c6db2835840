"""A plan for people, and for programs."""

import difflib
import json
import re
from dataclasses import dataclass

from podwright.model import text as shared
from podwright.model.objects import Obj
from podwright.upgrade.draft import Change
from podwright.upgrade.findings import Findings

REPORT_VERSION = 1
_SECRETS = re.compile(
    r"""(--(?:manifest[-_]url[-_]header|storage[-_]driver[-_]password)[= ])(?:(?! --).)*|(?<=://)[^/\s"']*(?=@)"""
)


@dataclass(frozen=True)
class Plan:
    title: str
    changes: tuple[Change, ...]
    findings: Findings
    target: str = ""
    endpoint: str = ""


def plan_as_json(plan: Plan) -> Obj:
    changes = [
        {"path": change.path, "action": _action(change), "reasons": change.reasons, "diff": _diff(change)}
        for change in plan.changes
    ]
    return {
        "version": REPORT_VERSION,
        "target": plan.target,
        "runtimeEndpoint": plan.endpoint,
        "changes": changes,
        "errors": plan.findings.errors,
        "warnings": plan.findings.warnings,
        "unchecked": plan.findings.unchecked,
    }


def plan_as_text(plan: Plan) -> str:
    """Without its errors, which the caller raises."""
    count = len(plan.changes)
    summary = {0: "nothing to change", 1: "1 file to change"}.get(count, f"{count} files to change")
    parts = [f"{plan.title}: {'blocked' if plan.findings.errors else summary}.\n"]
    for change in plan.changes:
        parts.append(_diff(change) + "".join(f"  why: {reason}\n" for reason in change.reasons))
    notes = [f"warning: {text}\n" for text in plan.findings.warnings]
    notes += [f"not checked: {text}\n" for text in plan.findings.unchecked]
    return "\n".join(filter(None, [*parts, "".join(notes)]))


def printable(text: str) -> str:
    """Files' own text is shown, so their control characters must not reach the terminal."""
    return shared.printable(text, keep="\n\t")


def _action(change: Change) -> str:
    return "create" if change.before is None else "remove" if change.after is None else "edit"


def _diff(change: Change) -> str:
    """With no lines of context, and credentials masked, since plans end up in logs."""
    lines = difflib.unified_diff(
        _lines(change.before),
        _lines(change.after),
        "/dev/null" if change.before is None else change.path,
        "/dev/null" if change.after is None else change.path,
        n=0,
        lineterm="",
    )
    return "".join(_SECRETS.sub(r"\1<masked>", line) + "\n" for line in lines)


def _lines(data: bytes | None) -> list[str]:
    return data.decode(json.detect_encoding(data), "replace").splitlines() if data else []
