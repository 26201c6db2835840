"""Pods that come together get their sandboxes a few at a time."""

import asyncio

from podwright.cri import methods
from podwright.model.pod import CRITICAL_PRIORITY
from podwright.pods.starting import SANDBOXES_PER_CPU, SLOW_SANDBOX_S
from support.node_rig import on_rig


def slow_sandboxes(rig, took_s):
    """Gives how many the node makes at once, and the names of those that it has asked for."""
    asked, run = [], rig.handlers[methods.RUN_POD_SANDBOX]

    async def slowly(request):
        asked.append(request.config.metadata.name)
        await asyncio.sleep(took_s)
        return await run(request)

    rig.handlers[methods.RUN_POD_SANDBOX] = slowly
    return SANDBOXES_PER_CPU * len(rig.agent.resources.machine.cpus), asked


@on_rig()
async def test_the_first_pods_run_while_later_ones_say_why_they_wait(rig):
    at_once, asked = slow_sandboxes(rig, 0.6)
    pods = [rig.put(f"p{number}") for number in range(3 * at_once)]
    await asyncio.sleep(0.9)
    assert asked == [pod.name for pod in pods[: 2 * at_once]]
    assert [pod for pod in pods if rig.ready(pod)] == pods[:at_once]
    assert "pods that came before it" in rig.pods.waits(pods[-1].uid)[0].message
    await rig.until(lambda: all(map(rig.ready, pods)), within_s=1.1)


@on_rig()
async def test_sandboxes_that_hang_hold_up_the_next_only_for_a_moment(rig):
    at_once, asked = slow_sandboxes(rig, 15)
    for number in range(2 * at_once):
        rig.put(f"p{number}")
    await asyncio.sleep(SLOW_SANDBOX_S + 0.1)
    assert len(asked) == 2 * at_once


@on_rig()
async def test_a_critical_pod_does_not_wait_and_a_deleted_one_leaves_the_queue(rig):
    at_once, asked = slow_sandboxes(rig, 0.6)
    *first, deleted = (rig.put(f"p{number}") for number in range(at_once + 1))
    await asyncio.sleep(0.1)
    rig.put("critical", priority=CRITICAL_PRIORITY)
    rig.delete(deleted)
    await asyncio.sleep(0.3)
    assert deleted.uid in rig.gone and asked[-1] == "critical"
    await asyncio.sleep(5)
    assert asked == [*(pod.name for pod in first), "critical"]
