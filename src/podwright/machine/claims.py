"""The directories that hold claims. Every run and the installed service share them. These calls block."""

import contextlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from podwright.host.files import sync_directory
from podwright.host.mounts import is_within, read_mounts
from podwright.host.trees import remove_tree
from podwright.manifests import rules
from podwright.model.errors import PodwrightError
from podwright.workloads.kinds import CLAIM, key_for, title_of
from podwright.workloads.state import uid_for


@dataclass(frozen=True)
class ClaimDirectories:
    state_dir: Path

    @property
    def root(self) -> Path:
        return self.state_dir / "claims"

    def path(self, key: str) -> Path:
        _, namespace, name = key.split("/", 2)
        if not (rules.LABEL.accepts(namespace) and rules.SUBDOMAIN.accepts(name)):
            raise PodwrightError(f"{namespace}/{name} cannot be the name of a claim. See `podwright get pvc -A`.")
        return self.root / namespace / name

    def volume_name(self, key: str) -> str:
        """It is the last part of each mount point of the claim, so the mount table shows who uses it."""
        return f"pvc-{uid_for(os.path.realpath(self.path(key)))}"

    def existing(self) -> list[str]:
        return sorted(key_for(CLAIM, each.parent.name, each.name) for each in self.root.glob("[a-z0-9]*/[a-z0-9]*"))

    def make(self, key: str) -> None:
        """Any user of a container may write to a claim. The root keeps the machine's other users out."""
        path = self.path(key)
        if not path.exists():
            self.root.mkdir(mode=0o700, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            fresh = Path(tempfile.mkdtemp(dir=path.parent, prefix="."))
            fresh.chmod(0o777)
            fresh.rename(path)
            for directory in (path.parent, self.root):
                sync_directory(directory)

    def is_mounted(self, key: str, outside: Path | None = None) -> bool:
        ending, own = f"/{self.volume_name(key)}", outside and os.path.realpath(outside)
        return any(each.point.endswith(ending) and not (own and is_within(each.point, own)) for each in read_mounts())

    def delete(self, key: str) -> None:
        """The data leaves its place in one step, so that no pod finds half of it."""
        path = self.path(key)
        if self.is_mounted(key):
            raise PodwrightError(f"{title_of(key)} is mounted in a pod. Delete or stop what uses it first.")
        doomed = path.with_name(f".{self.volume_name(key)}.deleted")
        remove_tree(doomed)
        with contextlib.suppress(FileNotFoundError):
            path.rename(doomed)
        remove_tree(doomed)
        for directory in (path.parent, self.root):
            with contextlib.suppress(OSError):
                directory.rmdir()
