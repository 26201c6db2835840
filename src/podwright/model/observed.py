"""What the runtime says about one pod. Times are Unix seconds, and 0 where nothing has happened yet."""

import enum
from collections.abc import Mapping

import msgspec

from podwright.wire import cri_pb2 as pb


class State(enum.IntEnum):
    CREATED = pb.CONTAINER_CREATED
    RUNNING = pb.CONTAINER_RUNNING
    EXITED = pb.CONTAINER_EXITED
    UNKNOWN = pb.CONTAINER_UNKNOWN


class Sandbox(msgspec.Struct, frozen=True):
    id: str
    number: int = 0
    ready: bool = True
    created_at: float = 0
    ips: tuple[str, ...] = ()
    host_network: bool = False
    pid: int = 0
    has_process: bool = True  # CRI-O holds most pods' namespaces with no pause process.


class Attempt(msgspec.Struct, frozen=True):
    """One run of one container. `number` is its restart count."""

    id: str
    name: str
    sandbox_id: str  # Empty for one that the runtime no longer has.
    state: State
    number: int = 0
    created_at: float = 0
    started_at: float = 0
    finished_at: float = 0
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    image: str = ""
    image_ref: str = ""
    spec_hash: str = ""
    log_path: str = ""
    message_file: str = ""  # The termination log, on the host.
    pid: int = 0  # On the host; 0 if the runtime does not say.
    annotations: Mapping[str, str] = msgspec.field(default_factory=dict)
    resources: pb.LinuxContainerResources | None = None
    user: pb.LinuxContainerUser | None = None
    start_aborted: bool = False  # It never ran, so it counts as CREATED. But it cannot start, and must be made anew.

    @property
    def listed_state(self) -> State:
        """The state in which the runtime lists it."""
        return State.EXITED if self.start_aborted else self.state

    @property
    def may_run(self) -> bool:
        return self.state in (State.RUNNING, State.UNKNOWN)


class Observed(msgspec.Struct, frozen=True):
    """Sandboxes and attempts, each newest first."""

    sandboxes: tuple[Sandbox, ...] = ()
    attempts: tuple[Attempt, ...] = ()

    @property
    def sandbox(self) -> Sandbox | None:
        return self.sandboxes[0] if self.sandboxes else None

    def attempt(self, id: str) -> Attempt | None:
        return next((attempt for attempt in self.attempts if attempt.id == id), None)

    def attempts_of(self, name: str) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.name == name]

    def latest(self, name: str) -> Attempt | None:
        return next((attempt for attempt in self.attempts if attempt.name == name), None)
