"""Small edits of flags and configuration files. Each changes one thing and leaves every other byte."""

import contextlib
import dataclasses
import json
import re

from podwright.config.documents import parse_document
from podwright.model.documents.reader import Node
from podwright.model.errors import ConfigError
from podwright.model.objects import Obj
from podwright.upgrade.draft import Draft
from podwright.upgrade.node import KUBEADM_FLAGS, KUBEADM_VARIABLE, ConfigFile, Flag, KubeletSetup
from podwright.upgrade.root import UpgradeError
from podwright.upgrade.words import Source, plain_word, with_word_replaced, without_word


def rewrite_flag(draft: Draft, flag: Flag, word: str | None, reason: str) -> None:
    """Put one word in the flag's place, or with None remove it."""
    first, last = flag.words[0], flag.words[-1]
    refusal = UpgradeError(f"{flag.place}: cannot edit this safely; do it by hand. {reason}")
    replacement = [word] if word else []
    expected: list[str] = []
    for other in KubeletSetup(draft).flags:
        if other.in_force:
            expected += replacement if other.words[0] == first else [each.text for each in other.words]
    if last is not first:  # The value is a word of its own. Removing it first leaves the name's offsets valid.
        if last.is_first or last.source != first.source or last.spelling[0].start < first.spelling[0].start:
            raise refusal
        first = dataclasses.replace(first, source=Source(first.source.path, without_word(last)))
    draft.write(first.source.path, with_word_replaced(first, word) if word else without_word(first), reason)
    # What a quote or backslash means depends on what precedes it, so the result is read back.
    with contextlib.suppress(UpgradeError):
        if KubeletSetup(draft).arguments == expected:
            return
    raise refusal


def add_flag(draft: Draft, word: str, reason: str) -> None:
    """Beside kubeadm's flags if the kubelet is given those, or else at the end of its command."""
    setup = KubeletSetup(draft)
    variable = setup.variables.get(KUBEADM_VARIABLE)
    is_used = setup.command is None or f"${KUBEADM_VARIABLE}" in setup.command.text.split()
    if variable and variable.source.path == KUBEADM_FLAGS and is_used:
        source, end, gap = variable.source, variable.end, " " if variable.text else ""
    elif setup.command:
        last = next(char for char in reversed(setup.command.chars) if not char.text.isspace())
        source, end, gap = setup.command.source, last.end, " "
    else:
        before = (draft.read(KUBEADM_FLAGS) or "").removesuffix("\n")
        draft.write(KUBEADM_FLAGS, f'{before}\n{KUBEADM_VARIABLE}="{plain_word(word)}"\n'.lstrip("\n"), reason)
        return
    draft.write(source.path, source.content[:end] + gap + plain_word(word) + source.content[end:], reason)


def set_field(draft: Draft, file: ConfigFile, key: str, text: str, reason: str) -> None:
    """Give a top-level field that is there another string."""
    node = file.document.value[key]
    quoted = file.content[node.start] in "\"'"
    spelling = json.dumps(text) if quoted or file.document.flow else plain_word(text)
    content = file.content[: node.start] + spelling + file.content[node.end :]
    _write_checked(draft, file, node, content, file.document.plain() | {key: text}, reason)


def remove_field(draft: Draft, file: ConfigFile, path: list[str], reason: str) -> None:
    """A block that this empties goes too: in a drop-in, an empty one would erase the main file's."""
    nodes = [file.document]
    for key in path:
        nodes.append(nodes[-1].value[key])
    expected = block = file.document.plain()
    for key in path[:-1]:
        block = block[key]
    parent, node = nodes[-2:]
    content = _without_flow_item(file.content, node) if parent.flow else _without_line(file.content, node)
    del block[path[-1]]
    if not block and not parent.flow:
        content = _without_heading(content, parent)
        block = expected
        for key in path[:-2]:
            block = block[key]
        del block[path[-2]]
    _write_checked(draft, file, node, content, expected, reason)


def _without_flow_item(content: str, node: Node) -> str:
    head, tail = content[: node.key_start], content[node.end :]
    if comma := re.match(r"\s*,\s*", tail):
        return head + tail[comma.end() :]
    return head.rstrip().removesuffix(",") + tail


def _without_line(content: str, node: Node) -> str:
    return _cut(content, node.key_start, node.end)


def _without_heading(content: str, node: Node) -> str:
    return _cut(content, node.key_start, content.index(":", node.key_start) + 1)


def _cut(content: str, start: int, end: int) -> str:
    """Remove a span with its line, unless a comment follows it there: that stays."""
    tail = content[end:].lstrip(" \t")
    if tail.startswith("#"):
        return content[:start] + tail
    return content[:start].rstrip(" ") + re.sub(r"\A\r?\n?", "", tail)


def _write_checked(draft: Draft, file: ConfigFile, node: Node, content: str, expected: Obj, reason: str) -> None:
    """Anchors, tags and the like can make an edit of text mean something else, so the result is read back."""
    try:
        as_meant = parse_document(content, file.path).plain() == expected
    except ConfigError:
        as_meant = False
    if not as_meant:
        raise UpgradeError(f"{file.path}:{node.line}: cannot edit this safely; do it by hand. {reason}")
    draft.write(file.path, content, reason)
