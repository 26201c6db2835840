"""A new kind of allocator needs only the protocol: here is one for seats, whose release waits."""

import asyncio

from podwright.model.errors import BlockedError
from podwright.resources.allocator import Allocator, unexpected
from support.node_rig import on_rig


class OneSeat(Allocator):
    def __init__(self, rig):
        self.holder = self.prepared = None
        self.driver_is_up = True
        self.running_at_unprepare = []
        self._runtime = rig.runtime
        rig.agent.resources.allocators.append(self)

    def grant(self, pod, *, adopted):
        if self.holder:
            return unexpected("no seat")
        self.holder = pod.uid
        return None

    async def prepare(self, pod):
        self.prepared = pod.uid

    async def configure(self, pod, container, config):
        config.envs.add(key="SEAT", value=b"1")

    def must_unprepare(self, uid):
        return uid == self.prepared

    async def unprepare(self, uid):
        self.running_at_unprepare += self._runtime.running()
        await asyncio.sleep(1)
        if not self.driver_is_up:
            raise BlockedError("FailedUnprepare", "the driver is down")
        self.prepared = None

    def release(self, uid):
        if uid == self.holder:
            self.holder = None

    def holders(self):
        return {self.holder} - {None}


@on_rig()
async def test_a_grant_reaches_the_container_and_a_refusal_the_status(rig):
    OneSeat(rig)
    await rig.running("first")
    assert [each.key for each in rig.requests("CreateContainer")[0].config.envs][-1] == "SEAT"
    second = rig.put("second")
    await rig.until(lambda: rig.last(second).get("reason") == "UnexpectedAdmissionError")


@on_rig()
async def test_a_pod_ends_only_once_its_release_has_succeeded(rig):
    seat = OneSeat(rig)
    seat.driver_is_up = False
    pod = await rig.running("job", "sleep 5", restartPolicy="Never")
    await asyncio.sleep(60)
    assert (rig.phase(pod), seat.holder) == ("Running", pod.uid)
    assert "the driver is down" in [wait.message for wait in rig.pods.waits(pod.uid)]
    seat.driver_is_up = True
    await rig.until(lambda: rig.phase(pod) == "Succeeded")
    assert (seat.holder, seat.running_at_unprepare) == (None, [])
