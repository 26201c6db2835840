"""What the file and URL sources share: last good content, duplicates, reporting once, and publishing."""

import abc
import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import cast

import msgspec

from podwright.aio.clock import now
from podwright.host.files import BadStateError, set_aside
from podwright.host.store import Format
from podwright.manifests.manifest import Manifest, Reading
from podwright.manifests.problems import Problem
from podwright.model.api_types.pods import RawPod
from podwright.model.opaque import Opaque
from podwright.model.pod import SEEN_ANNOTATION, Pod
from podwright.model.protocols import PodSink
from podwright.model.times import format_time
from podwright.sources.adoption import Adoption
from podwright.sources.local_objects import LocalObjects

log = logging.getLogger(__name__)


class _Stored(msgspec.Struct):
    files: dict[str, bytes]


FORMAT = Format(_Stored)


def log_problem(problem: Problem) -> None:
    log.log(logging.ERROR if problem.severity == "error" else logging.WARNING, "%s", problem)


class _Version(Opaque, msgspec.Struct, frozen=True):
    data: bytes
    reading: Reading


class LastGood:
    """The newest content of each file that had no error, kept across restarts. All of its calls block.

    The state file holds content rather than objects, so it means the same to any version of podwright.
    """

    def __init__(self, read: Callable[[str, bytes], Reading], state_file: Path | None) -> None:
        self._read = read
        self._state_file = state_file
        self._good: dict[str, _Version] = {}
        self._broken: dict[str, _Version] = {}
        self._saved: dict[str, bytes] = {}

    def names(self) -> list[str]:
        return list(self._good)

    def manifests(self, name: str) -> Sequence[Manifest]:
        return self._good[name].reading.manifests if name in self._good else ()

    def holds(self, name: str, data: bytes) -> bool:
        return name in self._good and self._good[name].data == data

    def offer(self, name: str, data: bytes) -> list[Problem]:
        """Take a file's current content, and return its problems."""
        known = (versions[name] for versions in (self._good, self._broken) if name in versions)
        version = next((each for each in known if each.data == data), None) or _Version(data, self._read(name, data))
        self._broken.pop(name, None)
        (self._broken if version.reading.failed else self._good)[name] = version
        problems = list(version.reading.problems)
        if version.reading.failed and self.manifests(name):
            source = problems[0].source
            problems.append(Problem("warning", source, "its last good version stays in use", "fix it or remove it"))
        return problems

    def keep_only(self, names: Iterable[str]) -> None:
        kept = set(names)
        self._good = {name: version for name, version in self._good.items() if name in kept}
        self._broken = {name: version for name, version in self._broken.items() if name in kept}

    def restore(self) -> list[Problem]:
        if self._state_file is None:
            return []
        try:
            self._saved = (FORMAT.read(self._state_file) or _Stored({})).files
        except OSError as error:
            return [self._state_problem(f"cannot be read: {error.strerror}")]
        except BadStateError:
            try:
                return [self._state_problem(f"is damaged or too new, and is now {set_aside(self._state_file).name}")]
            except OSError as error:
                return [self._state_problem(f"is damaged, and cannot be moved: {error.strerror}")]
        for name, data in self._saved.items():
            self.offer(name, data)
        return []

    def save(self) -> list[Problem]:
        """Write the state file, if it is out of date."""
        current = {name: version.data for name, version in self._good.items()}
        if self._state_file is not None and current != self._saved:
            try:
                FORMAT.write(self._state_file, _Stored(current))
            except OSError as error:
                return [self._state_problem(f"cannot be written: {error.strerror}")]
            self._saved = current
        return []

    def _state_problem(self, message: str) -> Problem:
        remedy = "until that is fixed, a broken manifest has no last good version after a restart"
        return Problem("warning", str(self._state_file), message, remedy)


class Outlet(abc.ABC):
    """Takes what a source has read. It passes on each problem only when it is news."""

    def __init__(self, on_problem: Callable[[Problem], None], already_reported: Iterable[Problem] = ()) -> None:
        self._on_problem = on_problem
        self.reported = set(already_reported)

    @property
    @abc.abstractmethod
    def synced(self) -> bool:
        """Whether anything has been published yet."""

    @abc.abstractmethod
    async def publish(self, manifests: Sequence[Manifest]) -> None: ...

    def errors(self) -> list[str]:
        """Those that hold now."""
        return sorted(str(each) for each in self.reported if each.severity == "error")

    def report(self, problems: Iterable[Problem]) -> None:
        """Take all current problems. One that has gone is news again if it comes back."""
        current = dict.fromkeys(problems)
        for problem in current:
            if problem not in self.reported:
                self._on_problem(problem)
        self.reported = set(current)


class Publisher(Outlet):
    """Passes on one source's objects and static pods, each only when it is news."""

    def __init__(
        self,
        source: str,
        sink: PodSink,
        objects: LocalObjects,
        on_problem: Callable[[Problem], None],
        adoption: Adoption | None,
    ) -> None:
        super().__init__(on_problem)
        self._source = source
        self._sink = sink
        self._objects = objects
        self._adoption = adoption
        self._pods: dict[str, tuple[Manifest, Pod]] | None = None

    @property
    def synced(self) -> bool:
        return self._pods is not None

    async def publish(self, manifests: Sequence[Manifest]) -> None:
        if self._adoption is None:
            self._pass_on(manifests)
        else:
            self._pass_on(await self._adoption.apply(manifests))
            await self._adoption.save()

    def _pass_on(self, manifests: Sequence[Manifest]) -> None:
        """Objects go first, so that a new pod finds those of its own file."""
        self._objects.replace(self._source, {each.key: each.obj for each in manifests if each.kind != "Pod"})
        before = self._pods or {}
        pods = {}
        for manifest in (each for each in manifests if each.kind == "Pod"):
            uid = manifest.obj["metadata"]["uid"]
            same = uid in before and before[uid][0].obj == manifest.obj
            pods[uid] = before[uid] if same else (manifest, self._first_seen_now(manifest))
        if pods != self._pods:
            self._sink.publish(self._source, [pod for _, pod in pods.values()])
            self._pods = pods

    def _first_seen_now(self, manifest: Manifest) -> Pod:
        metadata = manifest.obj["metadata"]
        seen = format_time(now(), micro=True).replace("Z", "000Z")  # The Go kubelet writes nine digits.
        annotations = metadata["annotations"] | {SEEN_ANNOTATION: seen}
        return Pod(cast(RawPod, manifest.obj | {"metadata": metadata | {"annotations": annotations}}), self._source)
