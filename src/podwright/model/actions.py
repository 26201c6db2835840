"""What a plan can ask for. An action is its own key: an equal one is the same piece of work."""

from typing import ClassVar

import msgspec
from msgspec.structs import astuple


class Action(msgspec.Struct, frozen=True):
    step: ClassVar[str]  # Its name in a timeline.
    mutates: ClassVar[bool] = True  # Whether the runtime must be read again afterwards.
    once: ClassVar[bool] = False  # Whether success is remembered, since no observation would show it.

    @property
    def container(self) -> str:
        return getattr(self, "name", "")

    @property
    def title(self) -> str:
        return f"{self.step} {self.container}".rstrip()


class _WithDetail(Action, frozen=True, eq=False):
    """Its last field is a detail, which does not make it another piece of work."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and astuple(self)[:-1] == astuple(other)[:-1]

    def __hash__(self) -> int:
        return hash(astuple(self)[:-1])


class Prepare(Action, frozen=True):
    """Make the cgroup and volumes. `revision` rises whenever their content may be out of date."""

    revision: int
    step = "set up volumes"
    mutates = False
    once = True


class RunSandbox(Action, frozen=True):
    number: int
    step = "create sandbox"


class Launch(_WithDetail, frozen=True, eq=False):
    """Pull, create, start and run the postStart hook, from wherever an earlier try stopped."""

    name: str
    number: int
    sandbox_id: str
    image: str
    streak: int = 0  # Restarts in the present crash loop, with this one.
    step = "start container"


class Resize(Action, frozen=True):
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


class PreStop(_WithDetail, frozen=True, eq=False):
    name: str
    id: str
    kill: Kill
    step = "run preStop hook of"
    mutates = False
    once = True


class StopContainer(_WithDetail, frozen=True, eq=False):
    name: str
    id: str
    kill: Kill
    step = "stop container"


class StopSandbox(Action, frozen=True):
    """Also due for one that is not ready, which may still hold its address."""

    id: str
    step = "stop sandbox"
    once = True


class RemoveContainer(Action, frozen=True):
    name: str
    id: str
    keep_log: bool = False  # Until a later run of the container is removed in the same way, or the pod goes.
    step = "remove container"


class RemoveSandbox(Action, frozen=True):
    id: str
    step = "remove sandbox"


class Unprepare(Action, frozen=True):
    step = "release resources"
    mutates = False


class TearDown(Action, frozen=True):
    step = "unmount volumes"
    mutates = False
    once = True


class RemoveCgroup(Action, frozen=True):
    step = "remove cgroup"
    mutates = False
    once = True


class RemoveLogs(Action, frozen=True):
    step = "remove logs"
    mutates = False
    once = True


class RemoveDirectory(Action, frozen=True):
    step = "remove pod directory"
    mutates = False
    once = True
