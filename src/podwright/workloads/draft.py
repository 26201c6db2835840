"""One workload during one step of planning: what its pods are doing, and the changes made to it so far."""

import copy
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from podwright.aio.backoff import Backoff
from podwright.model.objects import Obj
from podwright.workloads.pods import make_pod
from podwright.workloads.state import Member, Seen, Workload

_AFTER_FAILURES = Backoff(10, 600)  # A Job's, in Kubernetes.
_UNSEEN = Seen()


@dataclass
class Report:
    """How a workload is doing."""

    wanted: int = 0
    ready: int = 0
    available: int = 0
    updated: int = 0
    settled: bool = False  # It has all that its spec asks for, or has ended.
    ended: bool = False  # It will never run another pod.
    failed: bool = False  # It has ended badly, or will not settle unless someone acts.
    note: str = ""  # Why, or what it waits for.


class Draft:
    def __init__(self, workload: Workload, seen: Mapping[str, Seen], node_name: str, now: float) -> None:
        """`seen` has every pod on the node, by UID."""
        self.workload = copy.copy(workload)
        self.now = now
        self.report = Report()
        self.wake_at = math.inf
        self.new_claims: list[Obj] = []
        self._seen, self._node_name = seen, node_name
        self._min_ready_s: int = workload.obj["spec"].get("minReadySeconds", 0)
        self.workload.members = tuple(each for each in workload.members if not each.leaving or each.uid in seen)

    @property
    def live(self) -> list[Member]:
        return [member for member in self.workload.members if not member.leaving]

    @property
    def leaving(self) -> list[Member]:
        return [member for member in self.workload.members if member.leaving]

    def seen(self, member: Member) -> Seen:
        return self._seen.get(member.uid, _UNSEEN)

    def is_due(self, moment: float) -> bool:
        """Whether the time has come. If not, the next step comes no later."""
        if moment > self.now:
            self.wake_at = min(self.wake_at, moment)
        return moment <= self.now

    def is_available(self, member: Member) -> bool:
        since = self.seen(member).ready_since
        if member.leaving or since is None:
            return False
        return not self._min_ready_s or self.is_due(since + self._min_ready_s)

    def least_useful_first(self, members: Iterable[Member]) -> list[Member]:
        """Those that wait, then those that are not ready, and among equals the newest."""

        def worth(member: Member) -> tuple[bool, ...]:
            seen = self.seen(member)
            return member.placed, seen.phase == "Running", seen.ready_since is not None, self.is_available(member)

        newest_first = list(members)[::-1]
        return sorted(newest_first, key=worth)

    def create(self, revision: str, index: int | None = None) -> None:
        """Does nothing during the back-off that follows a failed pod."""
        workload = self.workload
        if workload.failures_in_a_row and not self.is_due(
            workload.failed_at + _AFTER_FAILURES.after(workload.failures_in_a_row)
        ):
            return
        workload.members += (Member(make_pod(workload, revision, index, self._node_name, self.now), revision, index),)
        workload.made += 1

    def remove(self, member: Member) -> None:
        if member.placed:
            self.change(member, leaving=True)
        else:
            self.workload.members = tuple(each for each in self.workload.members if each.uid != member.uid)

    def change(self, member: Member, **fields: bool) -> None:
        members = self.workload.members
        self.workload.members = tuple(replace(each, **fields) if each.uid == member.uid else each for each in members)

    def count_failure(self, member: Member) -> None:
        workload = self.workload
        workload.failures_in_a_row += 1
        workload.failed_at = self.now
        workload.last_failure = f"pod {member.name} has failed" + "".join(
            f": {message}" for message in [self.seen(member).message] if message
        )
