"""The largest values that the API server accepts mean "for ever" and "no limit", and overflow nothing."""

import asyncio

import pytest

from podwright.aio import clock
from podwright.model.times import format_time
from support.node_rig import app, on_rig

INT32_MAX, INT64_MAX = 2**31 - 1, 2**63 - 1
DEAF = "sleep infinity"
GRACES = {999_999_999: 999_999_999, 10**10: INT32_MAX, INT64_MAX: INT32_MAX}  # Asked for, and told to the runtime.


def delete(rig, pod, grace_s):
    """As the API server does, whose sum of the time and the grace period wraps around."""
    due = clock.now() + ((grace_s * 10**9 + 2**63) % 2**64 - 2**63) / 1e9
    rig.update(pod, metadata={"deletionTimestamp": format_time(due), "deletionGracePeriodSeconds": grace_s})


@pytest.mark.parametrize(("grace_s", "told_s"), GRACES.items())
@on_rig()
async def test_a_deleted_pod_gets_term_at_once(rig, grace_s, told_s):
    pod = await rig.running(terminationGracePeriodSeconds=grace_s)
    delete(rig, pod, grace_s)
    await rig.until(lambda: pod.uid in rig.gone, within_s=1)
    assert [each.timeout for each in rig.requests("StopContainer")] == [told_s]


@pytest.mark.parametrize("grace_s", GRACES)
@on_rig()
async def test_a_restart_of_the_agent_does_not_end_the_grace_period_and_a_second_deletion_does(rig, grace_s):
    pod = await rig.running("web", DEAF, terminationGracePeriodSeconds=grace_s)
    delete(rig, pod, grace_s)
    await rig.restart()
    await asyncio.sleep(60)
    assert rig.runtime.running()
    delete(rig, pod, 5)
    await rig.until(lambda: pod.uid in rig.gone, within_s=6)


@pytest.mark.parametrize(("grace_s", "told_s"), GRACES.items())
@on_rig()
async def test_a_probes_grace_period(rig, grace_s, told_s):
    probe = {"exec": {"command": ["false"]}, "failureThreshold": 1, "terminationGracePeriodSeconds": grace_s}
    pod = await rig.running(containers=[app(livenessProbe=probe)])
    await rig.until(lambda: rig.entry(pod)["restartCount"] == 1)
    assert rig.requests("StopContainer")[0].timeout == told_s


@on_rig()
async def test_the_longest_deadline_probe_times_and_sleep_hook(rig):
    times = dict.fromkeys(("initialDelaySeconds", "periodSeconds", "timeoutSeconds"), INT32_MAX)
    hooks = {"preStop": {"sleep": {"seconds": INT64_MAX}}}
    container = app(livenessProbe={"exec": {"command": ["false"]}, **times}, lifecycle=hooks)
    pod = await rig.running(
        containers=[container], activeDeadlineSeconds=INT32_MAX, terminationGracePeriodSeconds=INT64_MAX
    )
    delete(rig, pod, INT64_MAX)
    await asyncio.sleep(60)
    assert (rig.phase(pod), rig.requests("StopContainer")) == ("Running", [])
    delete(rig, pod, 5)
    await rig.until(lambda: pod.uid in rig.gone, within_s=8)


HUGE = ["9223372036854775807", "100E", "1e999", "7" * 100]


@pytest.mark.parametrize("amount", HUGE, ids=lambda text: text[:20])
@on_rig()
async def test_a_huge_limit_is_the_largest_that_the_kernel_takes(rig, amount):
    resources = {"requests": {"cpu": "1m", "memory": "1Mi"}, "limits": {"cpu": amount, "memory": amount}}
    await rig.running(containers=[app(name=name, resources=resources) for name in "ab"])
    for request in rig.requests("RunPodSandbox") + rig.requests("CreateContainer"):
        sent = request.config.linux.resources
        assert (sent.memory_limit_in_bytes, sent.cpu_quota) == (INT64_MAX, 2**43)


@pytest.mark.parametrize("amount", HUGE, ids=lambda text: text[:20])
@on_rig()
async def test_a_huge_request_is_rejected(rig, amount):
    pod = rig.put("web", containers=[app(resources={"requests": {"memory": amount}})])
    await rig.until(lambda: rig.last(pod).get("reason") == "OutOfmemory")
