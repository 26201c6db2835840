import asyncio
import weakref

from podwright.app.tidying import PAUSE_S, Tidying
from support.node_rig import on_rig


class Cycle:
    def __init__(self):
        self.itself = self


@on_rig()
async def test_memory_is_tidied_only_after_a_pod_has_gone_and_not_too_often(rig):
    kept = []
    tidying = Tidying(rig.pods, kept.append)
    first, second, stays = [await rig.running(name) for name in ("first", "second", "stays")]
    tidying.consider(0)
    assert kept == []

    rig.remove(first)
    await asyncio.sleep(60)
    garbage = weakref.ref(Cycle())
    tidying.consider(1)
    assert (kept, garbage()) == ([{second.uid, stays.uid}], None)

    rig.remove(second)
    await asyncio.sleep(60)
    tidying.consider(2)
    assert len(kept) == 1
    for now in (1 + PAUSE_S, 10 * PAUSE_S):
        tidying.consider(now)
        assert kept[1:] == [{stays.uid}]
