"""All that one machine must remember: the objects that it was given, and what it has made of them.

The installed service stores these classes, so a new field needs a default. Times are Unix seconds.
"""

import hashlib
import json
from dataclasses import dataclass

import msgspec

from podwright.model.objects import Obj
from podwright.model.pod import TERMINAL_PHASES
from podwright.workloads.kinds import key_of, namespace_of

_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"  # Those of Kubernetes' generated names, which spell no word.


class Revision(msgspec.Struct, frozen=True):
    number: int
    hash: str
    template: Obj


class Member(msgspec.Struct, frozen=True):
    """A pod that a workload has made."""

    pod: Obj
    revision: str  # The hash of its template.
    index: int | None = None  # Its ordinal in a StatefulSet, or its completion index.
    placed: bool = False  # It has been handed to the node. Until then it waits for room.
    leaving: bool = False  # It has been taken from the node, which is still removing it.
    counted: bool = False  # Its Job has taken note of how it ended.

    @property
    def uid(self) -> str:
        return str(self.pod["metadata"]["uid"])

    @property
    def name(self) -> str:
        return str(self.pod["metadata"]["name"])


class Workload(msgspec.Struct):
    """Only a function that has made a copy changes one."""

    obj: Obj
    uid: str
    created_at: float
    members: tuple[Member, ...] = ()  # The oldest first.
    made: int = 0  # How many pods it has made, from which the next one's name and UID follow.
    revisions: tuple[Revision, ...] = ()  # The newest last. A CronJob has none.
    active: str = ""  # The revision towards which pods are replaced. It lags the newest until that is able to start.
    stable: str = ""  # The last revision that had all of its pods available.
    progress: int = 0  # The most pods of the active revision that have been available.
    progress_at: float = 0.0
    failures_in_a_row: int = 0
    failed_at: float = 0.0
    last_failure: str = ""
    # For a Job.
    cron_job: str = ""  # The key of its owner.
    started_at: float | None = None
    ended_at: float | None = None
    job_failure: str = ""  # Why it has failed.
    succeeded: int = 0
    failed: int = 0
    done_indexes: tuple[int, ...] = ()
    # For a CronJob.
    scheduled_at: float | None = None

    @property
    def kind(self) -> str:
        return str(self.obj["kind"])

    @property
    def name(self) -> str:
        return str(self.obj["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return namespace_of(self.obj)

    @property
    def key(self) -> str:
        return key_of(self.obj)

    def template(self, revision: str) -> Obj:
        return next(each.template for each in self.revisions if each.hash == revision)


class State(msgspec.Struct, frozen=True):
    """Every mapping is by the key of an object."""

    seed: str  # UIDs and node ports follow from it, so two machines with the same files differ in them.
    serial: int = 0  # How many workloads there have been.
    workloads: dict[str, Workload] = {}
    objects: dict[str, Obj] = {}  # Those of the other kinds.
    created_at: dict[str, float] = {}  # For those.
    addresses: dict[str, int] = {}  # The place of a Service's address within the Services' network.
    node_ports: dict[str, dict[str, int]] = {}  # A Service's node port for each PORT/PROTOCOL.
    bindings: dict[str, str] = {}  # The key of a claim's PersistentVolume, or "" where a directory serves.


@dataclass(frozen=True, slots=True)
class Seen:
    """What the node shows of a pod."""

    phase: str = "Pending"
    ready_since: float | None = None
    ip: str = ""
    restarts: int = 0
    message: str = ""

    @property
    def ended(self) -> bool:
        return self.phase in TERMINAL_PHASES


def letters(content: object, length: int) -> str:
    """A hash that may be part of a name."""
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).digest()
    return "".join(_NAME_LETTERS[byte % len(_NAME_LETTERS)] for byte in digest[:length])


def uid_for(*content: object) -> str:
    digits = hashlib.sha256(json.dumps(content).encode()).hexdigest()
    return "-".join(digits[start:end] for start, end in ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32)))
