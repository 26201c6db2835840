"""What each command does to the state. No function changes its arguments."""

import copy
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from podwright.model.errors import PodwrightError
from podwright.model.objects import Obj, dig
from podwright.model.times import format_time
from podwright.workloads.claims import bind_claims
from podwright.workloads.kinds import WORKLOADS, key_for, key_of, namespace_of, title_of
from podwright.workloads.pods import template_of, with_template
from podwright.workloads.services import allocate
from podwright.workloads.state import Revision, State, Workload, letters, uid_for

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_KEPT_REVISIONS = 10
_WITH_ROLLOUTS = ("Pod", "Deployment", "StatefulSet", "DaemonSet")


def apply(state: State, objects: Sequence[Obj], now: float) -> tuple[State, dict[str, str]]:
    """The new state, and for each object's key whether it was created, configured or unchanged."""
    workloads, others, created_at = dict(state.workloads), dict(state.objects), dict(state.created_at)
    serial, outcomes = state.serial, {}
    for obj in objects:
        key = key_of(obj)
        if obj["kind"] not in WORKLOADS:
            before, others[key] = others.get(key), obj
            created_at.setdefault(key, now)
        else:
            known = workloads.get(key)
            before = known.obj if known else None
            if before:
                obj = _with_restart_of(before, obj)
            if known is None or (known.kind == "Job" and not _is_same_job(known.obj, obj)):
                serial += 1
                known = Workload(obj, uid_for(state.seed, serial), now, cron_job=_cron_job_of(obj))
            workloads[key] = _revised(known, obj, now)
        outcomes[key] = "created" if before is None else "unchanged" if before == obj else "configured"
    state = replace(state, serial=serial, workloads=workloads, objects=others, created_at=created_at)
    return bind_claims(allocate(state)), outcomes


def delete(state: State, keys: Collection[str]) -> State:
    """A CronJob's Jobs go with it."""
    workloads = {key: each for key, each in state.workloads.items() if key not in keys and each.cron_job not in keys}
    objects = {key: obj for key, obj in state.objects.items() if key not in keys}
    created_at = {key: moment for key, moment in state.created_at.items() if key in objects}
    return bind_claims(allocate(replace(state, workloads=workloads, objects=objects, created_at=created_at)))


def delete_pod(state: State, uid: str) -> State:
    """Remove one pod of a workload, which then makes another."""
    workloads = dict(state.workloads)
    for key, workload in state.workloads.items():
        members = tuple(replace(each, leaving=True) if each.uid == uid else each for each in workload.members)
        workloads[key] = replace(workload, members=members)
    return replace(state, workloads=workloads)


def restart(state: State, key: str, now: float) -> State:
    """Replace the pods by the workload's strategy, as a new template would. A Job runs again."""
    obj = state.workloads[key].obj
    if obj["kind"] not in (*_WITH_ROLLOUTS, "Job"):
        raise PodwrightError(f"a {obj['kind']} cannot be restarted. Delete its pods to have them replaced.")
    return apply(state, [_restarted(obj, format_time(now, micro=True))], now)[0]


def rollback(state: State, key: str, number: int | None, now: float) -> State:
    """Make an earlier template the newest. Without a number, it is the one before."""
    workload = state.workloads[key]
    if workload.kind not in _WITH_ROLLOUTS:
        raise PodwrightError(f"a {workload.kind} has no revisions to go back to. Apply the earlier manifest.")
    choices = workload.revisions[:-1] if number is None else [r for r in workload.revisions if r.number == number]
    if not choices:
        wanted = "earlier revision" if number is None else f"revision {number}"
        numbers = ", ".join(str(each.number) for each in workload.revisions)
        raise PodwrightError(f"{title_of(key)} has no {wanted}. It has only {numbers}.")
    revised = _revised(workload, with_template(workload.obj, choices[-1].template), now)
    if revised.revisions[-1].hash == revised.stable:  # Its images are here, even if the registry is not.
        revised.active, revised.failures_in_a_row = revised.stable, 0
    return replace(state, workloads=state.workloads | {key: revised})


def _revised(known: Workload, obj: Obj, now: float) -> Workload:
    workload = copy.copy(known)
    workload.obj = obj
    if workload.kind == "CronJob":
        return workload
    template = template_of(obj)
    digest, newest = letters(template, 10), workload.revisions[-1] if workload.revisions else None
    if newest is None or newest.hash != digest:
        earlier = [each for each in workload.revisions if each.hash != digest]
        dropped = earlier[: max(len(earlier) - obj["spec"].get("revisionHistoryLimit", _KEPT_REVISIONS), 0)]
        kept = (each for each in earlier if each not in dropped or each.hash in (workload.active, workload.stable))
        workload.revisions = (*kept, Revision(newest.number + 1 if newest else 1, digest, template))
    if not workload.active:
        workload.active, workload.progress_at = digest, now
    return workload


def _with_restart_of(before: Obj, obj: Obj) -> Obj:
    """A manifest knows nothing of an earlier restart, and applying it again must not restart the pods once more."""
    moment = dig(template_of(before), "metadata", "annotations", RESTARTED_AT)
    given = dig(template_of(obj), "metadata", "annotations", RESTARTED_AT)
    return _restarted(obj, moment) if moment and not given and obj["kind"] != "CronJob" else obj


def _restarted(obj: Obj, moment: str) -> Obj:
    template = template_of(obj)
    annotations = template["metadata"].get("annotations", {}) | {RESTARTED_AT: moment}
    return with_template(obj, template | {"metadata": template["metadata"] | {"annotations": annotations}})


def _is_same_job(before: Obj, obj: Obj) -> bool:
    """A cluster refuses a change to these fields. Here it makes a new Job."""
    return all(
        before["spec"].get(name) == obj["spec"].get(name) for name in ("template", "completions", "completionMode")
    )


def _cron_job_of(obj: Obj) -> str:
    owners = (each for each in obj["metadata"].get("ownerReferences", ()) if each["kind"] == "CronJob")
    return next((key_for("CronJob", namespace_of(obj), each["name"]) for each in owners), "")
