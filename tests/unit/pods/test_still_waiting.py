"""What a slow pod tells through `explain` and its Events."""

import asyncio

from podwright.aio import clock
from podwright.cri import methods
from podwright.cri.containerd import LIST_DOWNLOADS
from podwright.testing.memory_images import Offer
from podwright.testing.memory_runtime import BUSYBOX
from podwright.wire import containerd_pb2
from support.node_rig import app, on_rig

MIB = 2**20
PULLED = app(imagePullPolicy="Always")


def told(rig):
    return [message for _, reason, message in rig.events.seen if reason == "StillWaiting"]


def hold_pulls(rig, layers):
    """Pulls end once the result is set. `layers` maps a name to (MiB come, MiB in all, age in seconds)."""
    rig.runtime.registry[BUSYBOX] = Offer()
    release, pull = asyncio.Event(), rig.handlers[methods.PULL_IMAGE]

    async def held(request):
        await release.wait()
        return await pull(request)

    async def downloads(_):
        statuses = [
            {"ref": ref, "offset": come * MIB, "total": size * MIB, "updated_at": {"seconds": int(clock.now() - age_s)}}
            for ref, (come, size, age_s) in layers.items()
        ]
        return containerd_pb2.ListStatusesResponse(statuses=statuses)

    rig.handlers |= {methods.PULL_IMAGE: held, LIST_DOWNLOADS: downloads}
    return release


@on_rig()
async def test_progress_counts_finished_layers_but_no_old_ones_and_reaches_all_who_share_the_pull(rig):
    layers = {"a": (1, 4, 0), "b": (2, 6, 0), "left by an interrupted pull": (5, 50, 600)}
    hold_pulls(rig, layers)
    pods = [rig.put(name, containers=[PULLED]) for name in ("first", "second")]

    async def say(words):
        await rig.until(lambda: all(any(each.message.endswith(words) for each in rig.pods.waits(p.uid)) for p in pods))
        return [rig.pods.waits(pod.uid)[0].since for pod in pods]

    since = await say(": 3.0 of 10.0 MiB downloaded")
    del layers["a"]
    await say(": 6.0 of 10.0 MiB downloaded")
    assert await say(": 6.0 of 10.0 MiB downloaded, and no more for 20 s") == since


@on_rig()
async def test_a_long_pull_is_told_ever_more_rarely_and_the_hook_after_it_at_once(rig):
    release = hold_pulls(rig, {"a": (1, 4, 0)})
    rig.put("web", containers=[PULLED | {"lifecycle": {"postStart": {"sleep": {"seconds": 25}}}}])
    await asyncio.sleep(3600)
    assert 3 <= len(told(rig)) <= 7 and all("1.0 of 4.0 MiB" in each for each in told(rig))
    release.set()
    await rig.until(lambda: told(rig)[-1] == "the postStart hook of container app has not returned", within_s=11)


@on_rig()
async def test_a_crash_loop_is_told_in_explains_words_and_nothing_else_is(rig):
    pod = rig.put("web", "exit 7")
    await asyncio.sleep(60)
    assert set(told(rig)) == {rig.pods.waits(pod.uid)[0].message}
