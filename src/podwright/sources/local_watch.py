"""The directory entries to watch for a path, whose content changes with an edit, a rename or a link on the way."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from podwright.aio.changes import ANY_VISIBLE, Names

_MAX_LINKS = 40


def entries_leading_to(paths: Iterable[Path]) -> dict[Path, Names]:
    """By directory. Blocks."""
    entries: dict[Path, Names] = {}
    for directory, name, is_last in (step for path in paths for step in _steps(path)):
        names = entries.setdefault(Path(directory), Names())
        names.names.add(name)
        names.content |= is_last
    return entries


def _steps(path: Path) -> Iterator[tuple[str, str, bool]]:
    """Each directory entry that resolving the path uses, and whether it is the last one."""
    directory, links = "/", 0
    pending = list(reversed(path.absolute().parts[1:]))
    while pending and links <= _MAX_LINKS:
        name = pending.pop()
        if name == "..":
            directory = os.path.dirname(directory)
            continue
        yield directory, name, not pending
        entry = os.path.join(directory, name)
        try:
            target = Path(os.readlink(entry))
        except OSError:
            if not os.path.isdir(entry):
                return
            directory = entry
        else:
            links += 1
            pending += reversed(target.parts[1:] if target.is_absolute() else target.parts)
            directory = "/" if target.is_absolute() else directory
    if not pending:
        yield directory, ANY_VISIBLE, True
