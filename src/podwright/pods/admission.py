"""Letting pods onto the node. Each decision checks and reserves in one step, with no wait between."""

from collections.abc import Mapping

from msgspec.structs import replace

from podwright.aio import clock
from podwright.model.pod import Pod
from podwright.model.reasons import Reason
from podwright.model.state import Rejection, Stage, Stop, Wait
from podwright.pods.context import Context
from podwright.pods.slot import Slot
from podwright.policy import placement
from podwright.policy.history import is_terminal
from podwright.policy.ledger import HostPort, Ledger, Shortage, choose_victims
from podwright.policy.resize import event_message, precedence, resized, with_resources_of
from podwright.policy.status import rejected_status

_PREEMPTED = Stop(
    Reason.PREEMPTING, "Preempted in order to admit critical pod", disruption=Reason.TERMINATION_BY_KUBELET
)
_PORTS_TAKEN = "Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports"


def _wait_for_room() -> Wait:
    return Wait("be admitted", Reason.WAITING_FOR_ROOM, "pods that are stopping still hold what it needs", clock.now())


class Admission:
    def __init__(self, context: Context, slots: Mapping[str, Slot]) -> None:
        self._context, self._slots = context, slots
        self._ledger = Ledger()
        self._undecided: dict[Slot, None] = {}  # In order of arrival.
        self._resizing: dict[Slot, None] = {}  # The longest waiting comes first.

    def count_found(self, pod: Pod, ports: list[HostPort]) -> None:
        """A pod that was here at the start has its ports until it stops, though no source has claimed it."""
        self._ledger.hold_ports(pod, ports)

    def consider(self, slot: Slot) -> None:
        """Admit the pod, reject it, or hold it until `reconsider`."""
        if slot.orphan or is_terminal(slot.status):
            slot.final_status = slot.status
        elif slot.adopted and not self._predecessor(slot) and not self._lost_a_port(slot.pod):
            self._adopt(slot)
        elif not slot.leaving:
            outcome = self._decide(slot)
            if isinstance(outcome, Wait):
                self._hold(slot, outcome)
                return
            if outcome:
                self._context.events.pod(slot.pod, "Warning", outcome.reason, outcome.message)
                if slot.adopted:  # It has a history, which its last status must keep.
                    slot.ask_to_stop(Stop(outcome.reason, f"Pod was rejected: {outcome.message}"))
                else:
                    slot.final_status = rejected_status(slot.pod, outcome, clock.now())
            else:
                self._ledger.hold(slot.pod)
                slot.admitted = True
        if slot.pod is not slot.wanted:
            self._resizing[slot] = None
        slot.admission_wait = None
        self._undecided.pop(slot, None)
        slot.inbox.wake.set()

    def retry_resizes(self) -> None:
        """Call this only when every adopted pod is counted, or a resize could be given the room of one."""
        waiting = None
        while waiting != len(self._resizing):  # A resize that takes more of one resource may give up another.
            waiting = len(self._resizing)
            for slot in sorted(self._resizing, key=lambda each: precedence(each.pod, each.wanted)):
                self.update(slot)

    def reconsider(self) -> None:
        self.retry_resizes()
        for slot in list(self._undecided):
            self.consider(slot)

    def release(self, slot: Slot) -> None:
        self._ledger.release(slot.pod.uid)
        self._context.resources.release(slot.pod.uid)
        self._resizing.pop(slot, None)
        self._undecided.pop(slot, None)
        self.reconsider()

    def update(self, slot: Slot) -> None:
        """Take up the newest version of a pod, with its resources only if the node can grant them."""
        context, old, new = self._context, slot.pod, slot.wanted
        pending = None
        if not slot.admitted or not resized(old, new):
            slot.pod = new
        elif slot.leaving or (pending := self._objection(old, new)):
            slot.pod = with_resources_of(new, old)
            if pending and pending != slot.resize_pending:
                context.events.pod(
                    new, "Warning", Reason(f"Resize{pending[0]}"), event_message(pending[0], new, pending[1])
                )
        else:
            slot.pod = new
            self._ledger.hold(new)
            slot.inbox.resize(old)
            context.events.pod(new, "Normal", Reason.RESIZE_STARTED, event_message("started", new))
        if pending and pending[0] == Reason.DEFERRED:
            self._resizing[slot] = None
        else:
            self._resizing.pop(slot, None)
        slot.resize_pending = pending
        slot.inbox.wake.set()

    def _objection(self, old: Pod, new: Pod) -> tuple[str, str] | None:
        """The reason and message for which a resize cannot be allocated now."""
        if refusal := self._context.resources.refuses_resize(old, new):
            return Reason.INFEASIBLE, refusal
        shortages = self._ledger.shortages(new, self._context.facts.for_pods)
        shortages = [each for each in shortages if each.requested > old.requests.get(each.resource, 1)]
        for each in shortages:
            if each.requested > each.capacity:
                sizes = f"requested: {each.requested}, capacity: {each.capacity}"
                return Reason.INFEASIBLE, f"Node didn't have enough capacity: {each.resource}, {sizes}"
        return (Reason.DEFERRED, shortages[0].message) if shortages else None

    def _lost_a_port(self, pod: Pod) -> bool:
        """Whether another pod has taken a host port of this one, which had nothing running when the agent started."""
        return pod.uid not in self._ledger.ports and self._ledger.port_clash(pod) is not None

    def _adopt(self, slot: Slot) -> None:
        context = self._context
        context.resources.reserve(slot.pod, adopted=True)
        self._ledger.hold(slot.pod)
        slot.admitted = True
        if context.settings.readmit_running_pods and (rejection := placement.misplaced(slot.pod, context.facts)):
            slot.ask_to_stop(Stop(rejection.reason, f"Pod was rejected: {rejection.message}"))

    def _decide(self, slot: Slot) -> Wait | Rejection | None:
        context, pod = self._context, slot.pod
        if earlier := self._predecessor(slot):
            message = f"the earlier version of this pod ({earlier.pod.uid}) is still being removed"
            return Wait("be admitted", Reason.WAITING_FOR_PREDECESSOR, message, clock.now())
        if rejection := (
            placement.unwelcome(pod, context.facts)
            or placement.forbidden(pod, context.settings.allowed_unsafe_sysctls)
            or placement.unconfinable(pod, context.facts)
            or placement.misplaced(pod, context.facts)
        ):
            return rejection
        if wait := context.resources.awaited(pod):
            return replace(wait, step="be admitted")
        if self._ledger.shortages(pod, context.facts.for_pods) or self._ledger.port_clash(pod):
            return self._make_room(pod)
        rejection = context.resources.reserve(pod, adopted=False)
        # The ledger does not count a pod that was found ended or unwanted, but its CPUs and devices are on record.
        uncounted = (each for each in self._slots.values() if each.adopted and each.final_status is not None)
        if rejection and any(each.stage < Stage.STOPPED for each in uncounted):
            return _wait_for_room()
        return rejection

    def _make_room(self, pod: Pod) -> Wait | Rejection:
        """A pod that would fit once others have stopped waits for them, and is not rejected."""
        leaving = {uid for uid in self._ledger.pods if self._slots[uid].leaving}
        # A pod that was found at the start, and that no source has claimed yet, may turn out to be an orphan.
        leaving |= self._ledger.ports.keys() - self._ledger.pods.keys()
        shortages = self._ledger.shortages(pod, self._context.facts.for_pods, leaving)
        if shortages and not pod.critical:
            return shortages[0].rejection()
        if clash := self._ledger.port_clash(pod, leaving):
            return Rejection(Reason.NODE_PORTS, f"{_PORTS_TAKEN}: {clash}")
        if shortages and not self._preempt(pod, shortages, leaving):
            return shortages[0].rejection()
        return _wait_for_room()

    def _preempt(self, pod: Pod, shortages: list[Shortage], leaving: set[str]) -> bool:
        staying = (each for uid, each in self._ledger.pods.items() if uid not in leaving)
        victims = choose_victims(pod, shortages, staying)
        for victim in victims or ():
            self._context.events.pod(victim, "Warning", _PREEMPTED.reason, _PREEMPTED.message)
            self._slots[victim.uid].ask_to_stop(_PREEMPTED)
        return victims is not None

    def _predecessor(self, slot: Slot) -> Slot | None:
        """A static pod of the same name that has not gone yet. The two would fight over ports and data."""
        pod = slot.pod
        if not pod.origin.replaced_when_edited or slot.observed.sandboxes:
            return None
        namesakes = (
            other
            for other in self._slots.values()
            if other.absent and (other.pod.name, other.pod.namespace) == (pod.name, pod.namespace)
        )
        return next((other for other in namesakes if other is not slot and other.stage < Stage.RELEASED), None)

    def _hold(self, slot: Slot, wait: Wait) -> None:
        self._undecided[slot] = None
        if slot.admission_wait is None or slot.admission_wait.message != wait.message:
            slot.admission_wait = wait
            slot.inbox.wake.set()
            if wait.reason != Reason.WAITING_FOR_PREDECESSOR:
                self._context.events.pod(slot.pod, "Normal", Reason(wait.reason), wait.message)
