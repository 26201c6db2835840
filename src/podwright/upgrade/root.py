"""A node's filesystem: the machine's own, or a copy in a directory."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from podwright.config.documents import read_bytes
from podwright.model.errors import PodwrightError

_MAX_LINKS = 40


class UpgradeError(PodwrightError):
    """Something that the operator must settle before the node's files can be changed."""


@dataclass(frozen=True)
class NodeRoot:
    """Paths given to it are the node's own, such as /etc/default/kubelet."""

    directory: Path

    @property
    def is_live(self) -> bool:
        return self.directory.resolve() == Path("/")

    def real(self, path: str) -> str:
        """The path with links followed as the node would follow them: a link in a copy never leads out of it."""
        done = PurePosixPath("/")
        left = path.split("/")
        links = 0
        while left:
            part = left.pop(0)
            step = done.parent if part == ".." else done / part
            here = self.directory / step.relative_to("/")
            if part in ("", ".", "..") or not os.path.islink(here):
                done = step
                continue
            links += 1
            if links > _MAX_LINKS:
                raise UpgradeError(f"{path} is a loop of symbolic links. Remove one of them.")
            target = os.readlink(here)
            done = PurePosixPath("/") if target.startswith("/") else done
            left = target.split("/") + left
        return str(done)

    def locate(self, path: str) -> Path:
        """Where the node's path is on this machine."""
        return self.directory / self.real(path).lstrip("/")

    def read(self, path: str) -> bytes | None:
        """None where there is no regular file. A unit that is masked links to a device, for one."""
        located = self.locate(path)
        return read_bytes(located) if located.is_file() else None

    def names_in(self, directory: str) -> list[str]:
        located = self.locate(directory)
        return sorted(os.listdir(located)) if located.is_dir() else []
