"""The mounted cgroup tree, v1 or v2.

A cgroup is named by its path from the tree's root, such as /kubepods/burstable. Inside a cgroup
namespace that root is the namespace's. These files are the kernel's own and a read never waits on a disk.
"""

import errno
import os
from dataclasses import dataclass
from pathlib import Path

from podwright.model.errors import ConfigError

MOUNT = Path("/sys/fs/cgroup")
_GONE = (errno.ENOENT, errno.ENODEV, errno.ESRCH)
_READ_BYTES = 64 * 1024


def read_kernel_file(path: str | Path) -> str | None:
    """The text, or None if the file, or the cgroup or process that it describes, is not there."""
    try:  # Not through `open`, which makes several more system calls. A scrape reads thousands of these files.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            parts = []
            while part := os.read(descriptor, _READ_BYTES):
                parts.append(part)
            return b"".join(parts).decode()
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno in _GONE:
            return None
        raise


def write_kernel_file(path: Path, value: object) -> None:
    """Write in one call. Unlike `open`, this never creates the file, and its error names the file."""
    descriptor = os.open(path, os.O_WRONLY | os.O_TRUNC)
    try:
        os.write(descriptor, str(value).encode())
    except OSError as error:
        raise OSError(error.errno, f"cannot write {value} to {path}: {error.strerror}") from None
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class CgroupTree:
    version: int
    controllers: frozenset[str]
    mount: Path = MOUNT

    @classmethod
    def find(cls, mount: Path = MOUNT) -> "CgroupTree":
        listed = read_kernel_file(mount / "cgroup.controllers")
        if listed is not None:
            return cls(2, frozenset(listed.split()), mount)
        # Joint hierarchies such as cpu,cpuacct also have a link for each of their controllers.
        names = frozenset(procs.parent.name for procs in mount.glob("*/cgroup.procs"))
        if not names:
            raise ConfigError(f"no cgroup filesystem is mounted at {mount}; a node cannot run without one")
        return cls(1, names, mount)

    def directory(self, controller: str, cgroup: str) -> Path:
        """Where one controller's files are. Under v2 that is the same place for all."""
        base = self.mount if self.version == 2 else self.mount / controller
        return base / cgroup.lstrip("/")

    def directories(self, cgroup: str) -> list[Path]:
        """The cgroup's place in every hierarchy, once each."""
        if self.version == 2:
            return [self.directory("", cgroup)]
        distinct = (name for name in sorted(self.controllers) if not (self.mount / name).is_symlink())
        return [self.directory(name, cgroup) for name in distinct]

    def exists(self, cgroup: str) -> bool:
        return self.directory("memory", cgroup).is_dir()

    def children(self, cgroup: str) -> set[str]:
        """The names directly below the cgroup, in any hierarchy."""
        names: set[str] = set()
        for directory in self.directories(cgroup):
            try:
                with os.scandir(directory) as entries:
                    names.update(entry.name for entry in entries if entry.is_dir())
            except FileNotFoundError:
                continue
        return names

    def read(self, controller: str, cgroup: str, file: str) -> str | None:
        # Not through `directory`: a scrape reads thousands of files, and pathlib would take half its time.
        text = read_kernel_file(f"{self.mount}/{controller if self.version == 1 else ''}/{cgroup}/{file}")
        return text and text.strip()

    def write(self, controller: str, cgroup: str, file: str, value: object) -> None:
        write_kernel_file(self.directory(controller, cgroup) / file, value)

    def accounts_for_swap(self) -> bool:
        if self.version == 1:
            return self.read("memory", "/", "memory.memsw.limit_in_bytes") is not None
        # The machine's root never has the file, so any other cgroup is asked too.
        others = (f"/{name}" for name in self.children("/"))
        return any(self.read("memory", cgroup, "memory.swap.max") is not None for cgroup in ("/", *others))

    def of_process(self, pid: int | str = "self", *, proc: Path = Path("/proc")) -> str | None:
        """The cgroup that accounts for a process's memory, or None if the process is gone."""
        wanted = "" if self.version == 2 else "memory"
        for line in (read_kernel_file(proc / str(pid) / "cgroup") or "").splitlines():
            _, controllers, cgroup = line.split(":", 2)
            if wanted in controllers.split(","):
                return cgroup
        return None
