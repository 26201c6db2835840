import asyncio
import weakref

from podwright.app.memory_release import PAUSE_S, MemoryRelease
from support.node_rig import on_rig


class Cycle:
    def __init__(self):
        self.itself = self


@on_rig()
async def test_memory_is_released_only_after_a_pod_has_gone_and_not_too_often(rig):
    kept = []
    memory = MemoryRelease(rig.pods, kept.append)
    first, second, stays = [await rig.running(name) for name in ("first", "second", "stays")]
    memory.release_if_due()
    assert kept == []

    rig.remove(first)
    await rig.until(lambda: rig.pods.dropped == 1)
    garbage = weakref.ref(Cycle())
    memory.release_if_due()
    assert (kept, garbage()) == ([{second.uid, stays.uid}], None)

    rig.remove(second)
    await rig.until(lambda: rig.pods.dropped == 2, within_s=PAUSE_S / 2)
    memory.release_if_due()
    assert len(kept) == 1
    for _ in range(2):
        await asyncio.sleep(PAUSE_S)
        memory.release_if_due()
        assert kept[1:] == [{stays.uid}]
