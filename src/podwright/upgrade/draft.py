"""The node's files as they would be after the edits so far. Nothing here writes."""

import functools
import json
import posixpath
from dataclasses import dataclass

from podwright.upgrade.root import NodeRoot, UpgradeError


@dataclass(frozen=True)
class Change:
    """One file. None stands for its absence."""

    path: str
    before: bytes | None
    after: bytes | None
    reasons: tuple[str, ...] = ()


class Draft:
    def __init__(self, root: NodeRoot) -> None:
        self.root = root
        # The files are read anew after each edit, but the disk is looked at once.
        self.real = functools.cache(root.real)
        self._names_on_disk = functools.cache(root.names_in)
        self._before: dict[str, bytes | None] = {}
        self._after: dict[str, bytes | None] = {}
        self._reasons: dict[str, list[str]] = {}

    def read(self, path: str) -> str | None:
        """A byte that is not UTF-8, such as an old editor's accent in a comment, is written back as it was."""
        data = self._bytes(self.real(path))
        try:
            return None if data is None else data.decode(json.detect_encoding(data), "surrogateescape")
        except UnicodeDecodeError as error:
            raise UpgradeError(f"{path} is not valid {error.encoding.upper()} text. Save it as UTF-8.") from None

    def names_in(self, directory: str) -> list[str]:
        real = self.real(directory)
        drafted = {posixpath.basename(path) for path in self._after if posixpath.dirname(path) == real}
        return sorted(drafted.union(self._names_on_disk(directory)))

    def write(self, path: str, content: str | None, reason: str) -> None:
        """Keeps the file's encoding. None removes the file."""
        real = self.real(path)
        if real.startswith("/dev/"):
            raise UpgradeError(f"{path} is masked by a link to {real}. Unmask it first.")
        encoding = json.detect_encoding(self._bytes(real) or b"")
        self._after[real] = None if content is None else content.encode(encoding, "surrogateescape")
        reasons = self._reasons.setdefault(real, [])
        if reason not in reasons:
            reasons.append(reason)

    def changes(self) -> tuple[Change, ...]:
        """In the order of first edit, which is the order in which they are written."""
        return tuple(
            Change(path, self._before[path], after, tuple(self._reasons[path]))
            for path, after in self._after.items()
            if after != self._before[path]
        )

    def _bytes(self, real: str) -> bytes | None:
        if real not in self._before:
            self._before[real] = self.root.read(real)
        return self._after.get(real, self._before[real])
