"""Jobs, CronJobs and schedules."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from podwright.workloads.jobs import KEPT_PODS
from podwright.workloads.schedule import parse_schedule
from support.workloads import World, cron_job, workload

MINUTE = 30_000_000  # That of a World's start.


def test_a_job_runs_its_completions_a_few_at_a_time_and_keeps_the_last_pods():
    world = World(workload("Job", completions=KEPT_PODS + 5, parallelism=10))
    for count in (10, 10, 5):
        assert len(world.active()) == count and not world.report("Job").ended
        world.show(world.active(), phase="Succeeded")
    assert (world.report("Job").ended, world.report("Job").failed, len(world.wanted())) == (True, False, KEPT_PODS)
    assert {"job-name", "batch.kubernetes.io/controller-uid"} < world.wanted()[0]["metadata"]["labels"].keys()


def test_a_job_backs_off_and_fails_past_its_limit():
    world = World(workload("Job", backoffLimit=2))
    for pause_s in (10, 20):
        world.show(world.active(), phase="Failed")
        world.wait(pause_s - 1)
        assert not world.active()
        world.wait(1)
    world.show(world.active(), phase="Failed")
    world.wait(3600)
    assert len(world.wanted()) == 3 and "BackoffLimitExceeded" in world.report("Job").note


def test_restarts_count_under_on_failure_and_a_deadline_stops_the_pods():
    world = World(workload("Job", pod={"restartPolicy": "OnFailure"}, backoffLimit=2))
    world.show(world.active(), phase="Running", restarts=1)
    world.show(world.active(), phase="Running", restarts=2)
    assert world.report("Job").failed and not world.wanted()
    world = World(workload("Job", activeDeadlineSeconds=60))
    world.wait(59)
    assert world.wanted()
    world.wait(1)
    assert "DeadlineExceeded" in world.report("Job").note and not world.wanted()


def test_an_indexed_job_repeats_only_the_index_that_failed():
    world = World(workload("Job", completions=3, parallelism=2, completionMode="Indexed"))
    zero, one = world.wanted()
    assert (one["metadata"]["name"][:6], one["spec"]["hostname"]) == ("web-1-", "web-1")
    assert one["spec"]["containers"][0]["env"][0]["name"] == "JOB_COMPLETION_INDEX"
    world.show([zero], phase="Succeeded")
    world.show([one], phase="Failed")
    world.wait(10)
    assert [pod["spec"]["hostname"] for pod in world.active()] == ["web-2", "web-1"]


def test_a_work_queue_starts_no_pod_after_a_success():
    world = World(workload("Job", parallelism=2))
    first, second = world.wanted()
    world.show([first], phase="Succeeded")
    assert world.active() == [second] and not world.report("Job").ended
    world.show([second], phase="Failed")
    assert world.report("Job").ended and not world.report("Job").failed


def test_pods_that_do_not_fit_together_take_turns():
    world = World(
        workload("Job", container={"resources": {"requests": {"cpu": "1"}}}, completions=3, parallelism=3), cpu=1000
    )
    for _ in range(3):
        assert len(world.active()) == 1
        world.show(world.active(), phase="Succeeded")
    assert world.report("Job").ended and not world.report("Job").failed


def test_a_job_can_be_suspended_expires_and_runs_again_only_if_its_template_changes():
    world = World(workload("Job", suspend=True, activeDeadlineSeconds=5))
    world.wait(60)
    assert not world.wanted()
    world.apply(workload("Job", ttlSecondsAfterFinished=30, activeDeadlineSeconds=5))
    world.show(world.active(), phase="Succeeded")
    world.wait(30)
    world.apply(workload("Job"))
    assert not world.wanted() and not world.report("Job").failed
    world.apply(workload("Job", "app:2"))
    assert world.images() == ["app:2"]


def jobs(world):
    return [int(each.name.rpartition("-")[2]) - MINUTE for each in world.state.workloads.values() if each.cron_job]


@pytest.mark.parametrize("policy, expected", [("Allow", [1, 2, 3]), ("Forbid", [1]), ("Replace", [3])])
def test_concurrency(policy, expected):
    world = World(cron_job(concurrencyPolicy=policy))
    world.wait(59)
    assert jobs(world) == []
    world.wait(121)
    assert jobs(world) == expected and len(world.wanted()) == len(expected)


def test_after_an_outage_only_the_last_missed_run_is_made_up_and_only_within_the_deadline():
    for deadline, expected in (({}, [365 * 1440]), ({"startingDeadlineSeconds": 20}, [])):
        world = World(cron_job(**deadline))
        world.now += 365 * 86400 + 30
        world.step()
        assert jobs(world) == expected


def test_the_history_is_bounded_and_a_suspended_cron_job_starts_nothing():
    spec = {"job": workload("Job", backoffLimit=0), "successfulJobsHistoryLimit": 2}
    world = World(cron_job(**spec))
    for phase in ("Failed", "Failed", "Succeeded", "Succeeded", "Succeeded"):
        world.wait(60)
        world.show(world.active(), phase=phase)
    world.apply(cron_job(**spec, suspend=True))
    world.wait(600)
    assert jobs(world) == [2, 4, 5]


def test_the_time_zone_counts():
    world = World(cron_job("0 14 * * *", timeZone="Asia/Kolkata"))  # The World begins at 08:00 UTC, 13:30 there.
    world.wait(3600)
    assert jobs(world) == [30]


NEXT = {  # After the first time, in Berlin. Its clocks go forward on 2027-03-28 and back on 2027-10-31.
    "steps": ("*/20 * * * *", "2027-01-01T00:41+01", ["2027-01-01T01:00+01", "2027-01-01T01:20+01"]),
    "a start with a step": ("50/5 0 * * *", "2027-01-01T00:51+01", ["2027-01-01T00:55+01", "2027-01-02T00:50+01"]),
    "names": ("0 9 ? Feb MON-tue", "2027-01-01T00:00+01", ["2027-02-01T09:00+01", "2027-02-02T09:00+01"]),
    "either day": ("0 0 2 * 1", "2027-01-01T00:00+01", ["2027-01-02T00:00+01", "2027-01-04T00:00+01"]),
    "a stepped star restricts": ("0 0 */10 * 1", "2027-01-01T00:00+01", ["2027-01-04T00:00+01"]),
    "a leap day": ("0 0 29 2 *", "2028-03-01T00:00+01", ["2032-02-29T00:00+01"]),
    "a macro": ("@weekly", "2027-01-01T00:00+01", ["2027-01-03T00:00+01"]),
    "midnight after a short day": ("0 0 29 3 *", "2027-03-28T00:00+01", ["2027-03-29T00:00+02"]),
    "a skipped hour": ("30 2 * * *", "2027-03-27T03:00+01", ["2027-03-29T02:30+02"]),
    "a repeated hour": ("30 2 * * *", "2027-10-31T00:00+02", ["2027-10-31T02:30+02", "2027-10-31T02:30+01"]),
    "an interval": ("@every 1h30m", "2027-01-01T00:07+01", ["2027-01-01T01:37+01"]),
}


@pytest.mark.parametrize("text, start, expected", NEXT.values(), ids=list(NEXT))
def test_a_schedule(text, start, expected):
    schedule, moment = parse_schedule(text, ZoneInfo("Europe/Berlin")), datetime.fromisoformat(start).timestamp()
    first = moment
    for time in expected:
        moment = schedule.next_after(moment)
        assert moment == datetime.fromisoformat(time).timestamp()
    assert schedule.last_between(first, moment + 1) == moment


@pytest.mark.parametrize(
    "text",
    [
        "* * * *",
        "60 * * * *",
        "* * * * 7",
        "*/0 * * * *",
        "5-1 * * * *",
        "TZ=UTC * * * * *",
        "@every 5s",
        "@often",
        "٣ * * * *",
    ],
)
def test_a_bad_schedule(text):
    with pytest.raises(ValueError, match=r"^(has|names|repeats) "):
        parse_schedule(text)
