"""When the probes of many containers run."""

import asyncio
import itertools
from collections import Counter, defaultdict

import pytest

from podwright.aio import clock
from podwright.model.work import Health
from podwright.probes.handlers import Result, Target
from podwright.probes.prober import Prober
from support.node_rig import app, on_rig

CONTAINERS = 40
HTTP, EXEC = {"httpGet": {"port": 80}}, {"exec": {"command": ["true"]}}


class Answers:
    def __init__(self, ok):
        self.ok, self.times = ok, defaultdict(list)

    async def http(self, target, *_):
        self.times[target.id].append(round(asyncio.get_running_loop().time(), 3))
        return Result(self.ok)

    exec = http


async def probe_times(rig, action, period_s, ok=True):
    """For each container its first five probes. The containers started evenly over one period."""
    probe = action | {"periodSeconds": period_s, "failureThreshold": 99}
    pod, answers = rig.put("web", containers=[app(livenessProbe=probe)]), Answers(ok)
    rig.remove(pod)
    probers = []
    for index in range(CONTAINERS):
        target, started_at = Target(pod.containers[0], str(index), ""), clock.now() - period_s * index / CONTAINERS
        probers.append(Prober(answers, rig.events, pod, target, started_at, Health(), list, None, bool))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*(each.run() for each in probers)), 6 * period_s)
    return [times[:5] for times in answers.times.values()]


def gaps(times):
    return [round(later - earlier, 2) for earlier, later in itertools.pairwise(times)]


@pytest.mark.parametrize("period_s, ticks", [(1, 10), (3, 10), (10, 10), (20, 20)])
@on_rig()
async def test_passing_network_probes_share_ticks_and_keep_their_period(rig, period_s, ticks):
    every = await probe_times(rig, HTTP, period_s)
    sharing = Counter(times[-1] for times in every)
    assert ticks <= len(sharing) <= ticks + 1 and max(sharing.values()) <= CONTAINERS / ticks + 1
    for first, *rest in map(gaps, every):
        assert period_s <= first <= period_s + period_s / ticks
        assert rest == [period_s] * 3


@pytest.mark.parametrize("action, ok", [(EXEC, True), (HTTP, False)])
@on_rig()
async def test_exec_probes_and_failing_ones_keep_their_own_times(rig, action, ok):
    every = await probe_times(rig, action, 10, ok)
    assert len({times[-1] for times in every}) == CONTAINERS
    assert all(gaps(times) == [10] * 4 for times in every)
