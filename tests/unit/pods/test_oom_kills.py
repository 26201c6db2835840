"""A kill for lack of memory that only the pod's cgroup has counted."""

import asyncio

import pytest

from podwright.resources.node_resources import NodeResources
from support.node_rig import app, on_rig


@pytest.fixture
def kills(monkeypatch):
    """Each item is one kill in the pod's cgroup."""
    found = []
    monkeypatch.setattr(NodeResources, "oom_kills", lambda self, pod: len(found))
    return found


async def reason_after_exit(rig, pod, name, code=137, **how):
    rig.runtime.exit(rig.container_id(pod, name), code, **how)
    await rig.until(lambda: "terminated" in rig.entry(pod, name)["state"])
    return rig.entry(pod, name)["state"]["terminated"]["reason"]


def with_containers(rig, *names):
    return rig.running(containers=[app(name=name) for name in (*names, "last")], restartPolicy="Never")


@on_rig()
async def test_it_is_blamed_on_the_next_container_to_die_of_sigkill_and_on_no_other(rig, kills):
    pod = await with_containers(rig, "early", "victim", "late")
    assert await reason_after_exit(rig, pod, "early") == "Error"
    kills.append(1)
    assert await reason_after_exit(rig, pod, "victim") == "OOMKilled"
    assert await reason_after_exit(rig, pod, "late") == "Error"


@on_rig()
async def test_a_kill_that_another_exit_accounts_for_is_not_blamed_again(rig, kills):
    pod = await with_containers(rig, "named", "second", "parent", "fourth")
    kills.append(1)
    assert await reason_after_exit(rig, pod, "named", reason="OOMKilled") == "OOMKilled"
    assert await reason_after_exit(rig, pod, "second") == "Error"
    kills.append(1)
    assert await reason_after_exit(rig, pod, "parent", code=1) == "Error"
    assert await reason_after_exit(rig, pod, "fourth") == "Error"


@on_rig()
async def test_the_verdict_outlasts_the_agent_and_its_kill_is_not_counted_again(rig, kills):
    pod = await with_containers(rig, "victim", "late")
    kills.append(1)
    await reason_after_exit(rig, pod, "victim")
    reports = len(rig.reports[pod.uid])
    await rig.restart()
    await asyncio.sleep(30)
    assert rig.reports[pod.uid][reports:] == []
    assert await reason_after_exit(rig, pod, "late") == "Error"
    assert rig.entry(pod, "victim")["state"]["terminated"]["reason"] == "OOMKilled"


@on_rig()
async def test_a_container_that_the_node_kills_is_not_blamed(rig, kills):
    failing = {"exec": {"command": ["false"]}, "initialDelaySeconds": 20, "failureThreshold": 1}
    pod = await rig.running(containers=[app("sleep 999", livenessProbe=failing)], restartPolicy="Never")
    kills.append(1)
    await rig.until(lambda: rig.phase(pod) == "Failed")
    ended = rig.entry(pod)["state"]["terminated"]
    assert (ended["exitCode"], ended["reason"]) == (137, "Error")
