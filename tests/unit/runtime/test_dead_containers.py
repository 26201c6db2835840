"""Dead containers of a living pod go by count and by age."""

import asyncio

import pytest

from support.node_rig import on_rig

QUICK = {"max_container_restart_period_s": 1}
CASES = {
    "by default one": ({}, 1),
    "for each container": ({"maximum_dead_containers_per_container": 3}, 3),
    "for the node": ({"maximum_dead_containers_per_container": 3, "maximum_dead_containers": 2}, 2),
    "never the newest": ({"maximum_dead_containers": 0}, 1),
}


async def crash_five_times(rig):
    pod = await rig.running()
    for count in range(1, 6):
        rig.runtime.exit(rig.container_id(pod), 1)
        await rig.until(lambda count=count: rig.entry(pod)["restartCount"] == count and rig.ready(pod))
    await asyncio.sleep(30)


def dead(rig):
    return sorted(each.config.metadata.attempt for each in rig.runtime.containers.values())[:-1]


@pytest.mark.parametrize("settings, kept", CASES.values(), ids=list(CASES))
def test_the_newest_stay(settings, kept):
    @on_rig(**QUICK, **settings)
    async def scenario(rig):
        await crash_five_times(rig)
        assert dead(rig) == list(range(5 - kept, 5))

    scenario()


@on_rig(**QUICK, minimum_container_ttl_s=600)
async def test_none_goes_before_its_minimum_age(rig):
    await crash_five_times(rig)
    assert dead(rig) == [0, 1, 2, 3, 4]
    await asyncio.sleep(600)
    assert dead(rig) == [4]
