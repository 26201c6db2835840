"""Owners that list their pods at the same time share one list."""

import asyncio

import pytest

from podwright.cri import methods
from podwright.rpc.direct import DirectChannel
from podwright.runtime.pod_lister import MANY, PodLister
from support.node_rig import on_rig


def slow_lister(rig):
    """Its lists of containers show the state at their start, and take a second."""

    async def list_containers(request):
        reply = await rig.handlers[methods.LIST_CONTAINERS](request)
        await asyncio.sleep(1)
        return reply

    return PodLister(DirectChannel(rig.handlers | {methods.LIST_CONTAINERS: list_containers}))


@pytest.mark.parametrize(("count", "lists_of_one_pod"), [(MANY - 1, MANY - 1), (MANY, 0)])
@on_rig()
async def test_after_a_restart_only_a_few_pods_are_listed_one_by_one(rig, count, lists_of_one_pod):
    for number in range(count):
        await rig.running(f"p{number}")
    rig.runtime.calls.clear()
    await rig.restart()
    await asyncio.sleep(1)
    assert sum(bool(each.filter.label_selector) for each in rig.requests("ListPodSandbox")) == lists_of_one_pod
    assert not rig.created()


@on_rig()
async def test_a_later_caller_gets_no_list_that_began_before_it_asked(rig):
    lister = slow_lister(rig)
    early = asyncio.gather(*(lister.of(f"other-{number}") for number in range(MANY)))
    await asyncio.sleep(0.1)
    pod = await rig.running()
    assert not early.done()
    late = await asyncio.gather(*(lister.of(pod.uid) for _ in range(MANY)))
    assert [len(each.containers) for each in late] == [1] * MANY
    assert not any(each.containers for each in await early)


@on_rig()
async def test_the_others_get_their_answer_if_the_one_who_lists_is_cancelled(rig):
    pod, lister = await rig.running(), slow_lister(rig)
    first, *others = (asyncio.create_task(lister.of(pod.uid)) for _ in range(MANY))
    await asyncio.sleep(0.5)
    first.cancel()
    assert [len(each.containers) for each in await asyncio.gather(*others)] == [1] * (MANY - 1)
