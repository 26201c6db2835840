"""Which files of a directory count, and which object wins when two have one name."""

import re
from collections.abc import Container, Sequence
from pathlib import PurePath

from podwright.manifests.manifest import Manifest
from podwright.manifests.problems import Problem

EXTENSIONS = (".yaml", ".yml", ".json")
_BACKUP_NAME = re.compile(
    r"#.*#|.*~|4913|sed[0-9A-Za-z]{6}"  # Emacs, many editors, Vim's write test, sed -i.
    r"|.*\.(bak|bkp|backup|old|orig|rej|save|saved|disabled|sw[a-p]|kate-swp|tmp|temp|part|crdownload)"
    r"([._-]?[0-9][-0-9._T:]*)?"
    r"|.*\.(dpkg-\w+|ucf-\w+|rpm(save|new|orig)|pac(save|new))|.*___jb_(tmp|old)___",
    re.IGNORECASE | re.DOTALL,
)


def is_backup(name: str, siblings: Container[str]) -> bool:
    """Whether a file is an editor's or a person's spare copy. Such a file never runs, even alone."""
    if name.lower().endswith(EXTENSIONS):
        return False
    stems = (name[: match.end()] for match in re.finditer(r"\.(yaml|yml|json)", name))
    return bool(_BACKUP_NAME.fullmatch(name)) or any(stem in siblings for stem in stems)


def choose(groups: Sequence[Sequence[Manifest]]) -> tuple[list[Manifest], list[Problem]]:
    """The objects that count, and a warning for each duplicate. An earlier group beats a later one."""
    chosen: list[Manifest] = []
    problems = []
    winners: dict[tuple[str, ...], Manifest] = {}
    for manifest in (each for group in groups for each in sorted(group, key=_rank)):
        identities: dict[tuple[str, ...], str] = {manifest.key: "name"}
        if manifest.kind == "Pod" and (uid := manifest.obj["metadata"].get("uid")):
            identities[(uid,)] = "UID"
        if taken := next((identity for identity in identities if identity in winners), None):
            winner = winners[taken]
            message = (
                f"{manifest.kind} {manifest.namespace}/{manifest.name} is ignored: "
                f"{winner.source}:{winner.line} has the same {identities[taken]} and wins"
            )
            remedy = f"remove one of them or change its {identities[taken]}"
            problems.append(Problem("warning", manifest.source, message, remedy, manifest.line))
        else:
            winners |= dict.fromkeys(identities, manifest)
            chosen.append(manifest)
    return chosen, problems


def _rank(manifest: Manifest) -> tuple[bool, bool, int, str, int]:
    """Lower wins. Only names count, so a restart chooses the same. A copy nearly always has the longer name."""
    file = PurePath(manifest.source)
    return (
        file.suffix not in EXTENSIONS,
        file.stem != manifest.name,
        len(file.stem),
        file.name,
        manifest.line,
    )
