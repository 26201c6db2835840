"""Which pods a Job should have next, and which Jobs a CronJob."""

import itertools
from collections.abc import Sequence

from podwright.model.objects import Obj
from podwright.model.times import format_time
from podwright.workloads.draft import Draft, Report
from podwright.workloads.pods import owner_reference
from podwright.workloads.schedule import parse_schedule, time_zone
from podwright.workloads.specs import CronJobSpec, JobSpec, spec_of
from podwright.workloads.state import Member, Workload

KEPT_PODS = 20  # Of a Job's pods that have ended, the newest stay for their status and logs.


def plan_job(draft: Draft) -> None:
    job, spec = draft.workload, spec_of(draft.workload.obj, JobSpec)
    _count_ended(draft)
    active = [member for member in draft.live if not member.counted]
    if job.ended_at is None:
        job.started_at = None if spec.suspend else draft.now if job.started_at is None else job.started_at
        if not _is_complete(job, spec, active):
            job.job_failure = _failure(draft, spec, active)
        if job.job_failure or _is_complete(job, spec, active):
            job.ended_at = draft.now
    wanted = 0 if job.ended_at is not None or spec.suspend else _pods_wanted(job, spec, active)
    for member in draft.least_useful_first(active)[: max(len(active) - wanted, 0)]:
        draft.remove(member)
    busy = active + [each for each in draft.leaving if spec.pod_replacement_policy == "Failed" and not each.counted]
    taken = {*job.done_indexes, *(member.index for member in busy)}
    free = (index for index in range(spec.successes_needed or 0) if index not in taken)
    indexes = free if spec.completion_mode == "Indexed" else itertools.repeat(None)
    for index in itertools.islice(indexes, max(wanted - len(busy), 0)):
        draft.create(job.active, index)

    ttl_s = spec.ttl_seconds_after_finished
    expired = job.ended_at is not None and ttl_s is not None and draft.is_due(job.ended_at + ttl_s)
    counted = [member for member in draft.live if member.counted]
    for member in counted if expired else counted[:-KEPT_PODS]:
        draft.remove(member)
    ended = job.ended_at is not None
    note = f"has failed: {job.job_failure}" if job.job_failure else job.last_failure if job.failures_in_a_row else ""
    draft.report = Report(
        wanted=1 if spec.successes_needed is None else spec.successes_needed,
        ready=job.succeeded,
        settled=ended or spec.suspend,
        ended=ended,
        failed=bool(job.job_failure),
        note=note,
    )


def _count_ended(draft: Draft) -> None:
    job = draft.workload
    for member in draft.live:
        if member.counted or not draft.seen(member).ended:
            continue
        draft.change(member, counted=True)
        if draft.seen(member).phase == "Succeeded":
            job.succeeded += 1
            job.failures_in_a_row = 0
            job.done_indexes += () if member.index is None else (member.index,)
        else:
            job.failed += 1
            draft.count_failure(member)


def _is_complete(job: Workload, spec: JobSpec, active: Sequence[Member]) -> bool:
    if spec.successes_needed is None:
        return job.succeeded > 0 and not active
    return job.succeeded >= spec.successes_needed


def _failure(draft: Draft, spec: JobSpec, active: Sequence[Member]) -> str:
    job = draft.workload
    on_failure = spec.template["spec"]["restartPolicy"] == "OnFailure"
    restarts = sum(draft.seen(member).restarts for member in active) if on_failure else 0
    if job.failed > spec.backoff_limit or restarts >= max(spec.backoff_limit, 1):
        return f"BackoffLimitExceeded, as its backoffLimit is {spec.backoff_limit}"
    deadline_s = spec.active_deadline_seconds
    if deadline_s is not None and job.started_at is not None and draft.is_due(job.started_at + deadline_s):
        return f"DeadlineExceeded, as its activeDeadlineSeconds is {deadline_s}"
    return ""


def _pods_wanted(job: Workload, spec: JobSpec, active: Sequence[Member]) -> int:
    if spec.successes_needed is None:
        return len(active) if job.succeeded else spec.at_once
    return min(spec.at_once, spec.successes_needed - job.succeeded)


def plan_cron_job(draft: Draft, jobs: Sequence[Workload]) -> tuple[Obj | None, list[Workload]]:
    """The Job to start now, if any, and those of its `jobs` to delete. Of several missed times only the last counts."""
    cron_job, spec = draft.workload, spec_of(draft.workload.obj, CronJobSpec)
    active = [job for job in jobs if job.ended_at is None]
    ttl_s = spec.job_template.spec.ttl_seconds_after_finished
    ended = [job for job in jobs if job.ended_at is not None]
    to_delete = [job for job in ended if ttl_s is not None and draft.is_due((job.ended_at or 0) + ttl_s)]
    for failed, limit in ((False, spec.successful_jobs_history_limit), (True, spec.failed_jobs_history_limit)):
        alike = [job for job in ended if bool(job.job_failure) == failed]
        to_delete += alike[: max(len(alike) - limit, 0)]
    draft.report = Report(ready=len(active), settled=True)
    if spec.suspend:
        return None, to_delete
    try:
        schedule = parse_schedule(spec.schedule, time_zone(spec.time_zone))
    except ValueError as error:  # The zone has gone from this machine since the CronJob was read.
        draft.report = Report(failed=True, note=str(error))
        return None, to_delete

    last = cron_job.created_at if cron_job.scheduled_at is None else cron_job.scheduled_at
    due = schedule.last_between(last, draft.now)
    if (upcoming := schedule.next_after(last if due is None else due)) is not None:
        draft.is_due(upcoming)
    deadline_s = spec.starting_deadline_seconds
    if due is None or (deadline_s is not None and draft.now - due >= deadline_s + 1):
        return None, to_delete
    if active and spec.concurrency_policy == "Forbid":
        draft.report.note = f"a run waits for job/{active[0].name} to end, as concurrencyPolicy is Forbid"
        return None, to_delete
    cron_job.scheduled_at = due
    return _job_for(cron_job, due), to_delete + (active if spec.concurrency_policy == "Replace" else [])


def _job_for(cron_job: Workload, due: float) -> Obj:
    template = cron_job.obj["spec"]["jobTemplate"]
    given = template.get("metadata", {})
    metadata = {
        "name": f"{cron_job.name}-{int(due) // 60}",
        "namespace": cron_job.namespace,
        "labels": given.get("labels", {}),
        "annotations": given.get("annotations", {})
        | {"batch.kubernetes.io/cronjob-scheduled-timestamp": format_time(due)},
        "ownerReferences": [owner_reference(cron_job)],
    }
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": template["spec"]}
