"""Static pods, ConfigMaps and Secrets from files and directories.

An event only says "look again": each look reads everything, so the result depends on what the files hold and
not on how they came to hold it. The one exception is a static pod whose file is deleted and written again
unchanged: Kubernetes requires it to restart.
"""

import os
import time
from collections.abc import Callable, Container, Mapping, Sequence
from pathlib import Path

import msgspec

from podwright.aio.changes import Changes
from podwright.aio.threads import in_thread
from podwright.manifests.manifest import Manifest, Reading
from podwright.manifests.precedence import choose
from podwright.manifests.problems import Problem
from podwright.model.pod import FILE
from podwright.model.protocols import PodSink
from podwright.sources.adoption import Adoption
from podwright.sources.local_files import WRITING_S, Listing, StillWrittenError, list_manifests, read_whole, unreadable
from podwright.sources.local_objects import LocalObjects
from podwright.sources.local_set import LastGood, Outlet, Publisher, log_problem
from podwright.sources.local_watch import entries_leading_to

GONE_S = 0.25  # Editors save by moving the old file away first, which must not stop its pod.
_SOONEST_S, _LATEST_S = 0.01, 1.0  # For the next try at a file that is being written.
_BLIND_RESCAN_S = 1.0


class _Look(msgspec.Struct):
    again_in_s: float
    manifests: list[Manifest] = msgspec.field(default_factory=list)
    problems: list[Problem] = msgspec.field(default_factory=list)
    subdirectories: list[Path] = msgspec.field(default_factory=list)
    put_back: list[Manifest] = msgspec.field(default_factory=list)  # Pods whose file was deleted, and is as it was.
    half_written: bool = False  # Some file with no last good version is still being written.
    unread: bool = False  # Some directory of which nothing is remembered cannot be listed.


class FileFollower:
    """Follows `paths`, of which an earlier one wins over a later one.

    `state_file` keeps each file's last good content across restarts. `outlet` hears of each problem before the set
    that it concerns.
    """

    _restarts_what_is_put_back = False

    def __init__(
        self,
        paths: Sequence[Path],
        read: Callable[[str, bytes], Reading],
        outlet: Outlet,
        *,
        list_files: Callable[[Path], Listing] = list_manifests,
        state_file: Path | None = None,
        rescan_s: float = 20.0,
    ) -> None:
        self._paths = list(dict.fromkeys(paths))
        self._list_files = list_files
        self._rescan_s = rescan_s
        self._last_good = LastGood(read, state_file)
        self.outlet = outlet
        self._changes = Changes()
        self._gone_since: dict[str, float] = {}  # On the monotonic clock.
        self._unlinked: set[str] = set()  # Known files that were deleted, and have not been read since.

    async def run(self) -> None:
        """Until cancelled. The first set is published at once, unless a file cannot be read yet."""
        state_problems = await in_thread(self._last_good.restore)
        patience_ends = time.monotonic() + WRITING_S
        async with self._changes:
            await in_thread(self._watch, self._paths)
            while True:
                look = await in_thread(self._look)
                self.outlet.report(state_problems + look.problems)
                # The first set has the node remove every pod that is not in it, so it must be complete.
                incomplete = look.unread or (look.half_written and time.monotonic() < patience_ends)
                if look.put_back and self._restarts_what_is_put_back and self.outlet.synced:
                    await self.outlet.publish([each for each in look.manifests if each not in look.put_back])
                if self.outlet.synced or not incomplete:
                    await self.outlet.publish(look.manifests)
                state_problems = await in_thread(self._last_good.save)
                self.outlet.report(state_problems + look.problems)
                await self._changes.wait(look.again_in_s)

    def _watch(self, paths: list[Path]) -> bool:
        return self._changes.watch_names(entries_leading_to(paths))

    def _look(self) -> _Look:
        look = _Look(self._rescan_s)
        self._note_unlinked()
        present: dict[str, Path] = {}  # Each file, and the first path that leads to it.
        for path in self._paths:
            present |= {name: path for name in self._list(path, look) if name not in present and self._read(name, look)}
        lingering = {name: self._path_of(name) for name in self._lingering(present, look)}
        self._last_good.keep_only(present | lingering)
        look.manifests, duplicates = self._choose(present)
        look.problems += duplicates
        if lingering:  # They keep their rank, or a copy would run for a moment; but a renamed file is no duplicate.
            look.manifests, _ = self._choose(present | lingering)
        links = [Path(name) for name in present if os.path.islink(name)]
        if self._watch([*self._paths, *look.subdirectories, *links]):
            look.again_in_s = 0
        if error := self._changes.failure:
            look.again_in_s = min(look.again_in_s, _BLIND_RESCAN_S)
            message = f"cannot be watched ({error.strerror}), so it is read every {_BLIND_RESCAN_S:g} s"
            remedy = "check the permissions, or raise the fs.inotify limits"
            look.problems.append(Problem("warning", str(error.filename or self._paths[0]), message, remedy))
        return look

    def _note_unlinked(self) -> None:
        known, unlinked = self._last_good.names(), self._changes.unlinked
        self._unlinked &= set(known)
        for path in map(Path, known if unlinked else ()):
            if Path(os.path.realpath(path.parent), path.name) in unlinked:
                self._unlinked.add(str(path))

    def _choose(self, files: Mapping[str, Path | None]) -> tuple[list[Manifest], list[Problem]]:
        groups: dict[Path | None, list[Manifest]] = {path: [] for path in self._paths}
        for name, path in files.items():
            groups.setdefault(path, []).extend(self._last_good.manifests(name))
        return choose(list(groups.values()))

    def _path_of(self, name: str) -> Path | None:
        return next((path for path in self._paths if Path(name).is_relative_to(path)), None)

    def _list(self, path: Path, look: _Look) -> list[str]:
        try:
            listing = self._list_files(path)
        except OSError as error:
            known = [name for name in self._last_good.names() if self._path_of(name) == path]
            if isinstance(error, FileNotFoundError | NotADirectoryError):
                if not known:
                    look.problems.append(Problem("warning", str(path), "does not exist", "it is read once it does"))
                return []
            look.problems.append(unreadable(path, error))
            look.unread |= not known
            return known
        look.problems += listing.problems
        look.subdirectories += listing.directories
        return [str(file) for file in listing.files]

    def _read(self, name: str, look: _Look) -> bool:
        """Bring one file's objects up to date if that is possible, and say whether it is still there."""
        try:
            data = read_whole(Path(name))
            if data and name in self._unlinked:
                self._unlinked.remove(name)
                if self._last_good.holds(name, data):
                    look.put_back += [each for each in self._last_good.manifests(name) if each.kind == "Pod"]
            look.problems += self._last_good.offer(name, data)
        except StillWrittenError as busy:
            look.again_in_s = min(look.again_in_s, max(busy.still_for_s, _SOONEST_S), _LATEST_S)
            look.half_written |= not self._last_good.manifests(name)
        except FileNotFoundError:
            if not os.path.islink(name):
                return False
            look.problems.append(Problem("error", name, "is a link to nothing", "restore its target or remove it"))
        except OSError as error:
            look.problems.append(unreadable(Path(name), error))
        return True

    def _lingering(self, present: Container[str], look: _Look) -> list[str]:
        """The files that went only a moment ago."""
        now = time.monotonic()
        gone = [name for name in self._last_good.names() if name not in present and self.outlet.synced]
        self._gone_since = {name: self._gone_since.get(name, now) for name in gone}
        left_s = {name: since + GONE_S - now for name, since in self._gone_since.items() if now < since + GONE_S}
        look.again_in_s = min([look.again_in_s, *left_s.values()])
        return list(left_s)


class FileSource(FileFollower):
    """Makes static pods of what the files hold."""

    _restarts_what_is_put_back = True

    def __init__(
        self,
        paths: Sequence[Path],
        node_name: str,
        sink: PodSink,
        objects: LocalObjects,
        *,
        state_file: Path | None = None,
        adoption: Adoption | None = None,
        rescan_s: float = 20.0,
        on_problem: Callable[[Problem], None] = log_problem,
    ) -> None:
        def read(name: str, data: bytes) -> Reading:
            from podwright.manifests.reading import read_manifests  # Most nodes have an empty directory.
            from podwright.manifests.static import Origin

            return read_manifests(data, name, Origin(node_name, FILE, name))

        publisher = Publisher(FILE, sink, objects, on_problem, adoption)
        super().__init__(paths, read, publisher, state_file=state_file, rescan_s=rescan_s)
