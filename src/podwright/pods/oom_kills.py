"""Out-of-memory kills that the runtime misses.

systemd removes a container's cgroup as soon as it is empty, often before the runtime has read of the kill there. The
pod's cgroup outlives the container and counts its kills too, so a SIGKILL that we did not send is checked against it.
"""

from collections.abc import Callable

from msgspec.structs import replace

from podwright.model.observed import Attempt, Observed, State
from podwright.model.reasons import Reason
from podwright.pods.endings import endings
from podwright.pods.slot import Slot

_KILLED = 137


class OomKills:
    def __init__(self, slot: Slot, count: Callable[[], int]) -> None:
        """`count` gives the kills in the pod's cgroup so far."""
        self._slot, self._count = slot, count
        self._accounted_for = count()
        self._judged = {each.id for each in slot.observed.attempts if each.state is State.EXITED}
        self._killed = {  # What an earlier agent found.
            reference.rpartition("://")[2]
            for (_, reference), ended in endings(slot.status).items()
            if ended.get("reason") == Reason.OOM_KILLED
        }

    def added_to(self, observed: Observed) -> Observed:
        failed = [each for each in observed.attempts if each.state is State.EXITED and each.exit_code]
        if new := [each for each in failed if each.id not in self._judged]:
            self._judge(new)
        self._judged = {each.id for each in failed}
        self._killed &= self._judged
        if not self._killed:
            return observed
        marked = (
            replace(each, reason=Reason.OOM_KILLED) if each.id in self._killed else each for each in observed.attempts
        )
        return replace(observed, attempts=tuple(marked))

    def _judge(self, failed: list[Attempt]) -> None:
        """One kill may count many processes, so a container that the runtime has named accounts for them all."""
        before, self._accounted_for = self._accounted_for, self._count()
        named = any(each.reason == Reason.OOM_KILLED for each in failed)
        if self._accounted_for > before and not named and not self._slot.leaving:
            stopped = self._slot.work.condemned
            self._killed |= {each.id for each in failed if each.exit_code == _KILLED and each.id not in stopped}
