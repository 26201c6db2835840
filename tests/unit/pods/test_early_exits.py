"""An exit that is known while CRI still lists the container as running."""

import asyncio

import pytest
from msgspec.structs import replace

from podwright.aio import clock
from podwright.model.observed import State
from podwright.runtime import exits
from support.node_rig import on_rig


@pytest.fixture
def watches(monkeypatch):
    """The newest `told` of an exit watch, whatever the runtime is called."""
    found, init = [], exits.ExitWatch.__init__

    def note(self, group, runtime, hint, expected, told=None):
        found.append(told)
        init(self, group, runtime, hint, expected, told)

    monkeypatch.setattr(exits.ExitWatch, "__init__", note)
    return found


async def end_early(rig, pod, watches):
    attempt = rig.pods.get(pod.uid).observed.latest("app")
    watches[-1](replace(attempt, state=State.EXITED, exit_code=3, reason="Error", finished_at=clock.now()))
    await asyncio.sleep(1)


@on_rig()
async def test_it_is_reported_for_good_but_nothing_is_done_until_cri_agrees(rig, watches):
    rig.facts.runtime_name = "containerd"
    pod = await rig.running()
    first, reports = rig.container_id(pod), len(rig.reports[pod.uid])
    await end_early(rig, pod, watches)
    await rig.restart()
    await asyncio.sleep(30)
    states = [status["containerStatuses"][0]["state"] for status in rig.reports[pod.uid][reports:]]
    assert {state["terminated"]["exitCode"] for state in states} == {3}
    assert len(rig.created()) == 1
    rig.runtime.exit(first, 3)
    await rig.until(lambda: rig.ready(pod))
    assert rig.entry(pod)["restartCount"] == 1


@on_rig()
async def test_a_crash_loop_is_explained_from_its_first_report(rig, watches):
    rig.facts.runtime_name = "containerd"
    pod = await rig.running()
    rig.runtime.exit(rig.container_id(pod), 3)
    await rig.until(lambda: rig.entry(pod)["restartCount"] == 1 and rig.ready(pod))
    await end_early(rig, pod, watches)
    assert rig.events.reasons()[-2:] == ["BackOff", "StillWaiting"]
    assert [wait.reason for wait in rig.pods.waits(pod.uid)][:1] == ["CrashLoopBackOff"]
