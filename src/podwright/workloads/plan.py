"""From what was asked for and what runs, to the pods that should run next. This stands in for a cluster's controllers
and its scheduler, and it is a pure function."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from msgspec.structs import replace

from podwright.model.api_types.pods import RawPod
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.model.pod import FILE, Pod
from podwright.policy.ledger import Ledger
from podwright.policy.placement import misplaced
from podwright.workloads import replicas
from podwright.workloads.changes import apply, delete
from podwright.workloads.draft import Draft, Report
from podwright.workloads.jobs import plan_cron_job, plan_job
from podwright.workloads.kinds import key_of, title_of
from podwright.workloads.obstacles import missing_references
from podwright.workloads.pods import claims_for, make_pod
from podwright.workloads.state import Member, Seen, State, Workload

PROGRESS_DEADLINE_S = 600  # A Deployment's default, which serves the other kinds too.
_PLANNERS: dict[str, Callable[[Draft], None]] = {
    "Pod": replicas.plan_pod,
    "Deployment": replicas.plan_deployment,
    "ReplicaSet": replicas.plan_replica_set,
    "ReplicationController": replicas.plan_replica_set,
    "DaemonSet": replicas.plan_daemon_set,
    "StatefulSet": replicas.plan_stateful_set,
}


@dataclass(frozen=True)
class Plan:
    state: State
    reports: dict[str, Report]  # By key.
    pulls: dict[str, Pod]  # By the name of a pull: a pod whose images an update waits for.
    wake_at: float  # When to plan again even if nothing has changed.


def plan(state: State, seen: Mapping[str, Seen], pulled: Mapping[str, str], facts: NodeFacts, now: float) -> Plan:
    """One step. Plan again at once if the state has changed.

    `seen` has every pod on the node, by UID. `pulled` has each pull that has ended, with its error or "".
    """
    drafts: dict[str, Draft] = {}
    pulls: dict[str, Pod] = {}
    to_add: list[Obj] = []
    to_delete: list[Workload] = []
    for key, workload in state.workloads.items():
        draft = drafts[key] = Draft(workload, seen, facts.name, now)
        if workload.kind == "CronJob":
            job, ended = plan_cron_job(draft, [each for each in state.workloads.values() if each.cron_job == key])
            to_add += [job] if job else []
            to_delete += ended
        elif workload.kind == "Job":
            plan_job(draft)
        else:
            waiting = _activate(draft, workload.members, state, pulled, pulls, facts.name)
            _PLANNERS[workload.kind](draft)
            _follow_progress(draft, waiting)
        to_add += [claim for claim in draft.new_claims if key_of(claim) not in state.objects]
    _place(list(drafts.values()), facts)
    state = replace(state, workloads={key: draft.workload for key, draft in drafts.items()})
    if to_add or to_delete:
        state, _ = apply(delete(state, [job.key for job in to_delete]), to_add, now)
    reports = {key: drafts[key].report if key in drafts else Report() for key in state.workloads}
    return Plan(state, reports, pulls, min((draft.wake_at for draft in drafts.values()), default=math.inf))


def wanted_members(state: State) -> Iterator[Member]:
    """The pods that the node should have."""
    for workload in state.workloads.values():
        yield from (member for member in workload.members if member.placed and not member.leaving)


def as_pod(raw: Obj) -> Pod:
    return Pod(cast(RawPod, raw), FILE)


def _activate(
    draft: Draft,
    members: Sequence[Member],
    state: State,
    pulled: Mapping[str, str],
    pulls: dict[str, Pod],
    node_name: str,
) -> Report | None:
    """Let the newest template replace pods once nothing is known to keep it from starting. Else say what does."""
    workload, newest = draft.workload, draft.workload.revisions[-1].hash
    if workload.active == newest:
        return None
    if any(not draft.seen(member).ended for member in members):
        if workload.obj["spec"].get("paused"):
            return Report(note="the update is paused")
        index = 0 if workload.kind == "StatefulSet" else None
        pod = as_pod(make_pod(workload, newest, index, node_name, draft.now))
        claims = {key_of(claim): claim for claim in claims_for(workload, 0)}
        name = f"{workload.uid}/{newest}"
        pulls[name] = pod
        if cause := next(missing_references(pod, state.objects | claims), None) or pulled.get(name):
            return Report(failed=True, note=f"the old pods stay, as the new ones could not start: {cause}")
        if name not in pulled:
            return Report()
    workload.active, workload.progress, workload.progress_at, workload.failures_in_a_row = newest, 0, draft.now, 0
    return None


def _follow_progress(draft: Draft, waiting: Report | None) -> None:
    workload, live, spec = draft.workload, draft.live, draft.workload.obj["spec"]
    new = [member for member in live if member.revision == workload.active]
    old = [member for member in live if member.revision != workload.active]
    report = draft.report = waiting or Report()
    report.wanted = spec.get("replicas", 1)
    report.ready = sum(draft.seen(member).ready_since is not None for member in live)
    report.available = sum(map(draft.is_available, live))
    report.updated = sum(member.revision == workload.revisions[-1].hash for member in live)
    if (progress := sum(map(draft.is_available, new))) > workload.progress:
        workload.progress, workload.progress_at, workload.failures_in_a_row = progress, draft.now, 0
    whole = report.available == len(live) == report.wanted
    if whole and not old:
        workload.stable, workload.failures_in_a_row = workload.active, 0
    if waiting:
        return
    if workload.kind == "Pod" and new and draft.seen(new[0]).ended:
        report.settled = report.ended = True
        report.failed = draft.seen(new[0]).phase == "Failed"
    elif whole and all(replicas.is_pinned(workload.obj, member) for member in old):
        report.settled = not draft.leaving
        if old:
            report.note = f"{_pods(len(old))} keep an earlier template until they are deleted"
    elif workload.failures_in_a_row:
        report.note = workload.last_failure
    elif workload.stable != workload.active and not spec.get("paused"):
        _note_a_stall(draft, new, old)


def _note_a_stall(draft: Draft, new: Sequence[Member], old: Sequence[Member]) -> None:
    workload, report = draft.workload, draft.report
    deadline_s = workload.obj["spec"].get("progressDeadlineSeconds", PROGRESS_DEADLINE_S)
    unready = [member for member in new if not draft.is_available(member)]
    crashed = [member for member in unready if draft.seen(member).restarts]
    if workload.kind == "Pod" and not workload.stable:  # It may be one that works towards its end, and is never ready.
        return
    if unready and draft.is_due(workload.progress_at + deadline_s):
        report.failed, report.note = True, f"pod {unready[0].name} has not become ready in {deadline_s} s"
    elif crashed and workload.stable:
        report.note = f"pod {crashed[0].name} has crashed before it was ready"
    if report.note and old:
        report.note += f", so {_pods(len(old))} of the old template stay"
    if report.note and workload.stable:
        report.note += f". Correct the manifest, or go back with: podwright rollback {title_of(workload.key)}"


def _pods(count: int) -> str:
    return f"{count} pod(s)"


def _place(drafts: Sequence[Draft], facts: NodeFacts) -> None:
    """Hand each new pod to the node once it fits. The node would fail a pod that does not, where a cluster waits."""
    waiting = [(draft, member) for draft in drafts for member in draft.live if not member.placed]
    if not waiting:
        return
    ledger = Ledger()
    for draft in drafts:
        for member in draft.live:
            if member.placed and not draft.seen(member).ended:
                ledger.hold(as_pod(member.pod))
    for draft, member in waiting:
        pod = as_pod(member.pod)
        # A Pod that someone wrote goes to the node as it is, and fails there if it does not fit.
        if draft.workload.kind != "Pod" and (cause := _lack_of_room(pod, ledger, facts)):
            draft.report.note = f"pod {member.name} waits for room: {cause}"
        else:
            ledger.hold(pod)
            draft.change(member, placed=True)


def _lack_of_room(pod: Pod, ledger: Ledger, facts: NodeFacts) -> str | None:
    if rejection := misplaced(pod, facts):
        return rejection.message
    return next((each.message for each in ledger.shortages(pod, facts.for_pods)), None) or ledger.port_clash(pod)
