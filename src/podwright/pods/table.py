"""The pod table: it turns what sources want into one slot, and one owner, for each pod."""

import asyncio
import logging
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import cast

from podwright.aio import clock
from podwright.aio.loops import supervise
from podwright.aio.threads import in_thread, share_of_threads
from podwright.model import actions as do
from podwright.model.api_types.pod_status import PodStatus
from podwright.model.observed import Observed
from podwright.model.pod import Pod
from podwright.model.reasons import Reason
from podwright.model.state import PodState, Stage, Step, Stop, Wait
from podwright.model.times import LONGEST_GRACE_S, parse_time
from podwright.model.work import Work
from podwright.pods.admission import Admission
from podwright.pods.context import Context
from podwright.pods.notices import warn_of_unsupported
from podwright.pods.orphans import orphan_pod, ports_in_use, source_of, uids_on_disk
from podwright.pods.owner import Owner, intent_of
from podwright.pods.record import read_ports, read_records
from podwright.pods.slot import Slot
from podwright.policy import explain, resize
from podwright.policy.history import container_statuses, furthest, is_terminal
from podwright.policy.status import owned_part
from podwright.probes.prober import forget_probe_metrics
from podwright.rpc.calls import RpcError
from podwright.runtime.files import remove_dead_links
from podwright.runtime.observe import Listed, inspect

log = logging.getLogger(__name__)

SWEEP_S = 300  # How often the disk and the cgroups are searched for orphans.
_RECOVERY_READ_S = 5
_RECOVERY_READERS = 8


class PodTable:
    """Sources write to it as a PodSink, readers see it as a PodDirectory, and the runtime's monitor sends it hints."""

    def __init__(self, context: Context, sources: Collection[str], *, sole_agent: bool = True) -> None:
        """Unless it is the `sole_agent` of its runtime, it leaves alone the pods that it does not know."""
        self.synced = asyncio.Event()  # Every source has published.
        self.dropped = 0  # How many pods have gone.
        self._context = context
        self._sources = set(sources)
        self._unsynced = set(sources)
        self._sole_agent = sole_agent
        self._slots: dict[str, Slot] = {}
        self._admission = Admission(context, self._slots)
        self._listeners: dict[Callable[[PodState], None], None] = {}
        self._group: asyncio.TaskGroup | None = None
        self._change = asyncio.Event()
        # What was here when the agent started, until a source claims it or it is found to be an orphan.
        self._unclaimed: dict[str, Listed] = {}
        self._found: dict[str, Observed] = {}
        self._records: dict[str, PodStatus] = {}
        if not sources:
            self.synced.set()

    async def recover(self, listing: Mapping[str, Listed], group: asyncio.TaskGroup) -> None:
        """Learn what an earlier agent left, before any source publishes. Owners become tasks of `group`."""
        context, readers = self._context, asyncio.Semaphore(_RECOVERY_READERS)
        self._records = await in_thread(read_records, context.layout)
        self._unclaimed = {uid: each for uid, each in listing.items() if self._sole_agent or uid in self._records}
        ports = await in_thread(lambda: {uid: read_ports(context.layout, uid) for uid in self._unclaimed})

        async def read(uid: str, listed: Listed) -> None:
            self._found[uid] = Observed()
            self._admission.count_found(orphan_pod(uid, listed), ports_in_use(listed, ports[uid]))
            try:
                async with readers, asyncio.timeout(_RECOVERY_READ_S):
                    self._found[uid] = await inspect(context.runtime, listed, context.layout.pod_dir(uid), Observed())
            except (RpcError, TimeoutError) as error:  # Its owner tries again. The other pods need not wait.
                log.warning("cannot read pod %s from the runtime yet: %r", uid, error)

        await asyncio.gather(*(read(uid, listed) for uid, listed in self._unclaimed.items()))
        await context.resources.recover(self._found)
        self._group = group
        context.facts.listeners.append(self._facts_changed)
        group.create_task(supervise("sweeping for orphans", self._sweep))

    # What sources call.

    def publish(self, source: str, pods: Sequence[Pod]) -> None:
        wanted = {pod.uid for pod in pods}
        for slot in list(self._slots.values()):
            if slot.wanted.source == source and slot.wanted.uid not in wanted:
                self.remove(slot.wanted)
        first = source in self._unsynced
        self._unsynced.discard(source)
        if first:
            self._adopt_orphans({uid: listed for uid, listed in self._unclaimed.items() if uid not in wanted})
        # Those that were here before count first, then newcomers by age.
        for pod in sorted(pods, key=lambda pod: (not self._was_here(pod), pod.metadata.get("creationTimestamp") or "")):
            self._put(pod)
        self._admission.retry_resizes()
        if first and not self._unsynced:
            self._adopt_leftovers(set(self._records))
            self.synced.set()
        if first:
            self._admission.reconsider()

    def put(self, pod: Pod) -> None:
        self._put(pod)
        self._admission.retry_resizes()

    def _put(self, pod: Pod) -> None:
        slot = self._slots.get(pod.uid)
        if slot is None:
            self._add(pod)
        elif slot.absent:
            slot.successor = pod
        elif pod is not slot.wanted:
            self._update(slot, pod)

    def remove(self, pod: Pod) -> None:
        if slot := self._slots.get(pod.uid):
            slot.absent, slot.successor = True, None
            slot.inbox.end_within(pod.grace_s)
            slot.inbox.wake.set()
            if slot.stage is Stage.RELEASED:
                self._drop(slot)

    def _was_here(self, pod: Pod) -> bool:
        """A bare directory does not count: what its pod had reserved may have gone to another since."""
        begun = any(entry.get("containerID") for entry in pod.api_status.get("containerStatuses") or ())
        return begun or pod.uid in self._found or bool(self._records.get(pod.uid))

    def _add(self, pod: Pod, *, orphan: bool = False, earlier_runs: Mapping[str, int] | None = None) -> None:
        uid, adopted = pod.uid, self._was_here(pod)
        self._unclaimed.pop(uid, None)
        record, observed = self._records.pop(uid, None), self._found.pop(uid, Observed())
        status = {} if orphan else self._last_status(pod, record, adopted=adopted)
        allocated, work = resize.resume(pod, status) if adopted and not orphan else (pod, Work())
        work.earlier_runs.update(earlier_runs or {})
        slot = Slot(wanted=pod, pod=allocated, adopted=adopted, status=status, observed=observed, work=work)
        slot.orphan = slot.absent = orphan
        if adopted or orphan:
            slot.inbox.reread()
        if not orphan:
            warn_of_unsupported(pod, self._context.events)
        if status.get("reason") == Reason.EVICTED:
            slot.requested_stop, slot.reclaim = Stop(Reason.EVICTED, status.get("message", "")), True
        # Part of its grace period may have passed under an earlier agent. A very long one overflows the timestamp.
        if pod.deleting and pod.grace_s < LONGEST_GRACE_S:
            slot.inbox.end_within(min(pod.grace_s, parse_time(pod.metadata["deletionTimestamp"]) + 1 - clock.now()))
        self._slots[uid] = slot
        slot.keep_dead = self._dead_to_keep()
        self._admission.consider(slot)
        assert self._group is not None, "recover comes first"
        self._group.create_task(self._own(slot), name=f"pod {pod}")

    def _last_status(self, pod: Pod, record: PodStatus | None, *, adopted: bool) -> PodStatus:
        """The status from which the pod goes on: the record on disk, or the API server's if that is further on."""
        reported = (self._context.reporter.mirror_status(pod) if pod.origin.has_mirror else pod.api_status) or {}
        # A mirror may still show an earlier life of the same manifest. So it only stands in for the missing record
        # of a pod that is under way, such as one that another kubelet started.
        if pod.origin.keeps_status_on_disk and (record or not adopted or is_terminal(reported)):
            reported = {}
        return furthest(owned_part(reported), record)

    def _update(self, slot: Slot, pod: Pod) -> None:
        old, slot.wanted = slot.wanted, pod
        if pod.deleting:
            slot.inbox.end_within(pod.grace_s)
        # An earlier agent's last write may land late. The scheduler then gives the pod's room to another.
        reported = pod.api_status
        if is_terminal(reported) and not is_terminal(slot.status) and not pod.origin.keeps_status_on_disk:
            reason = cast(Reason, reported.get("reason", ""))  # Passed on as it is, even if it is none of ours.
            slot.ask_to_stop(Stop(reason, reported.get("message", "")))
        if (old.labels, old.annotations, old.spec) != (pod.labels, pod.annotations, pod.spec):
            slot.inbox.refresh()
            if slot.stage is Stage.ACTIVE and old.references() != pod.references():
                self._context.objects.hold(pod, slot.inbox.object_changed)
        self._admission.update(slot)
        if slot.stage is Stage.RELEASED:
            self._context.reporter.released(pod)

    async def _own(self, slot: Slot) -> None:
        async def own() -> None:
            try:
                await Owner(self._context, slot, on_stopped=self._admission.release, on_change=self._changed).run()
            except Exception:
                slot.inbox.reread()
                raise

        with share_of_threads():  # A pod with hundreds of volumes must not hold up another's start.
            await supervise(f"the owner of pod {slot.pod}", own)
        forget_probe_metrics(slot.pod)
        if slot.absent:
            self._drop(slot)

    def _drop(self, slot: Slot) -> None:
        if self._slots.get(slot.pod.uid) is slot:
            del self._slots[slot.pod.uid]
            self.dropped += 1
            self._admission.reconsider()
            if slot.successor:
                begun = (entry for entry in container_statuses(slot.status) if entry.get("containerID"))
                self._add(slot.successor, earlier_runs={entry["name"]: entry["restartCount"] + 1 for entry in begun})

    def _changed(self, slot: Slot) -> None:
        state = slot.state()
        for listener in list(self._listeners):
            listener(state)
        self._change.set()
        self._change = asyncio.Event()

    def _facts_changed(self) -> None:
        self._admission.reconsider()
        host_ip = next(iter(self._context.facts.ips), None)
        for slot in self._slots.values():
            if slot.hold or (slot.status and slot.status.get("hostIP") != host_ip):
                slot.inbox.wake.set()

    def _dead_to_keep(self) -> int:
        """A container's newest dead attempt always stays: it is the record of how the container ended."""
        settings = self._context.settings
        limit = settings.maximum_dead_containers_per_container
        if limit < 0:
            limit = sys.maxsize
        if settings.maximum_dead_containers >= 0:  # The node's limit is shared equally.
            containers = sum(len(slot.pod.all_containers) for slot in self._slots.values())
            limit = min(limit, settings.maximum_dead_containers // max(containers, 1))
        return max(limit, 1)

    # Orphans.

    def _adopt_orphans(self, listing: Mapping[str, Listed]) -> None:
        """No pod is an orphan until the source that it came from, or else every source, has published."""
        for uid, listed in listing.items():
            source = source_of(listed)
            possible_sources = {source} if source in self._sources else self._sources
            ours = self._sole_agent or uid in self._unclaimed
            if ours and uid not in self._slots and not possible_sources & self._unsynced:
                pod = orphan_pod(uid, listed)
                log.info("removing pod %s (%s), which no source wants", pod, uid)
                self._add(pod, orphan=True)

    def _adopt_leftovers(self, uids: set[str]) -> None:
        for uid in sorted(uids - self._slots.keys()):
            log.info("removing what pod %s left behind", uid)
            self._add(orphan_pod(uid, Listed()), orphan=True)

    async def _sweep(self) -> None:
        context = self._context
        await self.synced.wait()
        self._adopt_orphans(dict(self._unclaimed))
        while True:
            known = set(self._slots)  # One that is released during the search is no orphan.
            uids = await in_thread(uids_on_disk, context.layout) | set(await context.resources.known_pods())
            self._adopt_leftovers(uids - known)
            await in_thread(remove_dead_links, context.layout)
            await asyncio.sleep(SWEEP_S)

    # What the runtime's monitor calls.

    def hint(self, uid: str) -> None:
        if (slot := self._slots.get(uid)) and slot.stage is not Stage.RELEASED:
            slot.inbox.reread()

    def relisted(self, pods: Mapping[str, Listed], *, after_outage: bool) -> None:
        keep_dead, nothing = self._dead_to_keep(), Listed()
        for uid, slot in self._slots.items():
            if after_outage:
                slot.inbox.retry()
            growing = any(isinstance(action, do.RunSandbox | do.Launch) for action in slot.work.running)
            same = pods.get(uid, nothing).matches(slot.observed, growing=growing)
            if after_outage or keep_dead != slot.keep_dead or not same:
                slot.keep_dead = keep_dead
                slot.inbox.reread()
        # A call that timed out may take effect after its pod was released, while a finalizer keeps the object.
        for uid in pods:
            if (kept := self._slots.get(uid)) and kept.stage is Stage.RELEASED and not kept.absent:
                del self._slots[uid]
        self._adopt_orphans({uid: listed for uid, listed in pods.items() if uid not in self._slots})

    def watches_every_exit(self) -> bool:
        return self._context.settings.runtime_events and not any(slot.unwatched for slot in self._slots.values())

    # What readers call.

    def states(self) -> Sequence[PodState]:
        return [slot.state() for slot in self._slots.values() if slot.stage is not Stage.RELEASED]

    def get(self, uid: str) -> PodState | None:
        slot = self._slots.get(uid)
        return slot.state() if slot and slot.stage is not Stage.RELEASED else None

    def find(self, namespace: str, name: str) -> PodState | None:
        """Of several with one name, the one that its source wants."""
        named = [
            slot
            for slot in self._slots.values()
            if (slot.pod.name, slot.pod.namespace) == (name, namespace) and slot.stage is not Stage.RELEASED
        ]
        return min(named, key=lambda slot: (not slot.admitted, slot.absent)).state() if named else None

    def all_finished(self) -> bool:
        """There are pods, each has reached its end, and none is about to be replaced."""
        slots = self._slots.values()
        return bool(slots) and all(slot.stage is Stage.STOPPED and not slot.remove for slot in slots)

    def subscribe(self, listener: Callable[[PodState], None]) -> Callable[[], None]:
        self._listeners[listener] = None
        return lambda: self._listeners.pop(listener, None)

    def waits(self, uid: str) -> Sequence[Wait]:
        slot = self._slots.get(uid)
        if slot is None:
            return []
        found = explain.waits(intent_of(self._context, slot), slot.as_reported(), slot.work, slot.status)
        found = self._context.resources.in_progress(uid) + found
        return [slot.unreadable, *found] if slot.unreadable else found

    def timeline(self, uid: str) -> Sequence[Step]:
        return list(self._slots[uid].timeline) if uid in self._slots else []

    def retry(self, uid: str) -> None:
        if slot := self._slots.get(uid):
            slot.skip_back_off = frozenset(each.id for each in slot.as_reported().attempts if not each.may_run)
            slot.inbox.retry()
            slot.inbox.reread()

    def wake(self, uid: str, *, retry: bool = False) -> None:
        if slot := self._slots.get(uid):
            slot.inbox.wake.set()
            if retry:
                slot.inbox.retry()

    async def stop(self, uid: str, stop: Stop) -> None:
        slot = self._slots.get(uid)
        if slot is None:
            return
        slot.ask_to_stop(stop)
        while not (slot.reclaimed if stop.reclaim else slot.settled):
            await self._change.wait()
