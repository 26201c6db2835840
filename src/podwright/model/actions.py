"""What a plan can ask for. An action is its own key: an equal one is the same piece of work."""

from dataclasses import dataclass, field
from typing import ClassVar

import msgspec


@dataclass(frozen=True)
class Action:
    step: ClassVar[str]  # Its name in a timeline.
    mutates: ClassVar[bool] = True  # Whether the runtime must be read again afterwards.
    once: ClassVar[bool] = False  # Whether success is remembered, since no observation would show it.

    @property
    def container(self) -> str:
        return getattr(self, "name", "")

    @property
    def title(self) -> str:
        return f"{self.step} {self.container}".rstrip()


@dataclass(frozen=True)
class Prepare(Action):
    """Make the cgroup and volumes. `revision` rises whenever their content may be out of date."""

    revision: int
    step = "set up volumes"
    mutates = False
    once = True


@dataclass(frozen=True)
class RunSandbox(Action):
    number: int
    step = "create sandbox"


@dataclass(frozen=True)
class Launch(Action):
    """Pull, create, start and run the postStart hook, from wherever an earlier try stopped."""

    name: str
    number: int
    sandbox_id: str
    image: str
    streak: int = field(default=0, compare=False)  # Restarts in the present crash loop, with this one.
    step = "start container"


@dataclass(frozen=True)
class Resize(Action):
    generation: int
    step = "resize"
    mutates = False


class Kill(msgspec.Struct, frozen=True):
    """Why a container must stop."""

    why: str
    grace_s: float | None = None  # None: the pod's own.
    restart: bool = False  # Start it again, whatever its exit code and the restart policy.
    at_once: bool = False  # And with no back-off, since it did not crash.
    detail: str = ""  # What it failed with. Events may show this.
    remedy: str = ""  # For `explain` alone.


@dataclass(frozen=True)
class PreStop(Action):
    name: str
    id: str
    kill: Kill = field(compare=False)
    step = "run preStop hook of"
    mutates = False
    once = True


@dataclass(frozen=True)
class StopContainer(Action):
    name: str
    id: str
    kill: Kill = field(compare=False)
    step = "stop container"


@dataclass(frozen=True)
class StopSandbox(Action):
    """Also due for one that is not ready, which may still hold its address."""

    id: str
    step = "stop sandbox"
    once = True


@dataclass(frozen=True)
class RemoveContainer(Action):
    name: str
    id: str
    keep_log: bool = False  # Until a later run of the container is removed in the same way, or the pod goes.
    step = "remove container"


@dataclass(frozen=True)
class RemoveSandbox(Action):
    id: str
    step = "remove sandbox"


class Unprepare(Action):
    step = "release resources"
    mutates = False


class TearDown(Action):
    step = "unmount volumes"
    mutates = False
    once = True


class RemoveCgroup(Action):
    step = "remove cgroup"
    mutates = False
    once = True


class RemoveLogs(Action):
    step = "remove logs"
    mutates = False
    once = True


class RemoveDirectory(Action):
    step = "remove pod directory"
    mutates = False
    once = True
