from asyncio import sleep, timeout

import pytest

from podwright.kube.api import error_for
from podwright.status.events import BURST_PER_OBJECT, MAX_QUEUED, MOST_FAULTS, NORMAL_DELAY_S
from support.fakes import make_pod

pytestmark = pytest.mark.looptime

POD = make_pod()


def stored(api, kind="Pod"):
    return [each for key, each in api.objects.items() if key[0] == "events" and each["involvedObject"]["kind"] == kind]


async def test_repeats_become_a_count_also_after_the_event_expired(api, join):
    async with join() as member:
        for _ in range(3):
            member.events.pod(POD, "Warning", "BackOff", "again", POD.containers[0])
            await sleep(10)
        (event,) = stored(api)
        assert event["count"] == 3 and event["firstTimestamp"] < event["lastTimestamp"]
        assert event["involvedObject"]["fieldPath"] == "spec.containers{app}"
        api.remove("events", event["metadata"]["name"])
        member.events.pod(POD, "Warning", "BackOff", "again", POD.containers[0])
        await sleep(1)
        assert [each["count"] for each in stored(api)] == [4]


async def test_a_normal_event_waits_a_moment_but_not_for_a_warning_or_a_flush(api, join):
    async with join() as member:
        await sleep(5)
        member.events.pod(POD, "Normal", "Created", "created")
        await sleep(NORMAL_DELAY_S - 0.05)
        assert not stored(api)
        await sleep(0.15)
        assert len(stored(api)) == 1
        member.events.pod(POD, "Normal", "Started", "started")
        member.events.pod(POD, "Warning", "BackOff", "again")
        await sleep(0.1)
        assert [each["reason"] for each in stored(api)] == ["Created", "Started", "BackOff"]
        member.events.pod(POD, "Normal", "Killing", "stopping")
        async with timeout(0.1):
            await member.events.flush()
        assert stored(api)[-1]["reason"] == "Killing"


async def test_many_messages_of_one_reason_are_combined(api, join):
    async with join() as member:
        for number in range(15):
            member.events.pod(POD, "Warning", "Unhealthy", f"try {number}")
            await sleep(1)
        assert len(stored(api)) == 10
        assert (stored(api)[-1]["message"], stored(api)[-1]["count"]) == ("(combined from similar events): try 14", 6)


async def test_a_flood_is_cut_off_but_still_counted_and_silences_nobody_else(api, join):
    async with join() as member:
        await sleep(1)
        before = len(api.writes())
        for _ in range(100):
            member.events.pod(POD, "Warning", "BackOff", "again")
            await sleep(0.05)
        assert len(api.writes()) - before == BURST_PER_OBJECT
        member.events.pod(POD, "Normal", "Killing", "stopping")
        await sleep(300)
        member.events.pod(POD, "Warning", "BackOff", "again")
        await sleep(1)
        assert [each["count"] for each in stored(api)] == [101, 1]


async def test_an_outage_keeps_the_newest_events(api, join):
    async with join() as member:
        api.set_down(True)
        api.latency_s = 0
        for number in range(MAX_QUEUED + 50):
            member.events.pod(make_pod(f"pod-{number}"), "Normal", "Started", "started")
        await sleep(100)
        api.set_down(False)
        await sleep(20)
        assert len(stored(api)) == MAX_QUEUED
        assert stored(api)[-1]["involvedObject"]["name"] == f"pod-{MAX_QUEUED + 49}"


async def test_an_event_that_always_gets_a_500_holds_up_no_other_and_is_given_up(api, join):
    tries = []

    def broken_webhook(method, path, body):
        if path.endswith("/events") and body["reason"] == "Cursed":
            tries.append(body)
            raise error_for(500, "failed calling webhook")

    async with join() as member:
        api.intercept = broken_webhook
        for reason in ("Cursed", "Fine"):
            member.events.pod(POD, "Warning", reason, "")
        await sleep(2)
        assert [each["reason"] for each in stored(api)] == ["Fine"]
        await sleep(600)
        assert len(tries) == MOST_FAULTS


async def test_only_pods_that_have_gone_are_forgotten_and_their_queued_events_are_sent(api, join):
    gone = make_pod("gone")
    async with join() as member:
        for _ in range(2):
            for pod in (POD, gone):
                member.events.pod(pod, "Warning", "BackOff", "again")
            member.events.node("Warning", "Odd", "again")
            member.events.keep_only({POD.uid})
            await sleep(2)
        counts = [(each["involvedObject"]["name"], each["count"]) for each in stored(api)]
        assert counts == [(POD.name, 2), ("gone", 1), ("gone", 1)]
        assert [each["count"] for each in stored(api, "Node") if each["reason"] == "Odd"] == [2]
