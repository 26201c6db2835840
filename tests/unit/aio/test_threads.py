import asyncio
import threading

import pytest

from podwright.aio.threads import in_log_thread, in_stats_thread, in_thread, share_of_threads


async def within_a_share(work):
    with share_of_threads():
        await asyncio.gather(*(in_thread(work) for _ in range(100)))


BULK = {
    "one pod's files": within_a_share,
    "logs": lambda work: asyncio.gather(*(in_log_thread(work) for _ in range(100))),
    "stats": lambda work: asyncio.gather(*(in_stats_thread(work) for _ in range(100))),
}


@pytest.mark.parametrize("bulk", BULK.values(), ids=list(BULK))
async def test_work_that_is_stuck_leaves_threads_for_another_pod(bulk):
    release, ended = threading.Event(), []
    stuck = asyncio.ensure_future(bulk(lambda: ended.append(release.wait(20))))
    for _ in range(3):  # Until all of it is queued.
        await asyncio.sleep(0)
    with share_of_threads():
        assert await in_thread(len, ended) == 0
    release.set()
    await stuck
    assert ended == [True] * 100
