"""What CSI asks of a caller after each error, and of names and sizes. The driver here mounts nothing."""

import asyncio

import pytest

from podwright.aio import clock
from podwright.host.plugin_registry import Plugin
from podwright.kube.api import ConflictError, InvalidError
from podwright.model.errors import BlockedError
from podwright.model.node import NodeFacts
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.direct import DirectChannel
from podwright.volumes.base import VolumeError
from podwright.volumes.csi import drivers
from podwright.volumes.csi.node_records import NodeRecords
from support.csi_driver import ABILITIES
from support.fakes import RecordedEvents
from support.memory_api import MemoryApi, merged
from support.volumes import VolumeRig, pod_with

NAME = "csi.lab.local"
METHODS = (drivers.STAGE, drivers.PUBLISH, drivers.UNPUBLISH, drivers.UNSTAGE, drivers.GET_STATS, drivers.EXPAND)


class Rig(VolumeRig):
    """Also the driver, and the API server that stores the claim."""

    def __init__(self, root):
        super().__init__(root, api=self)
        self.calls, self.codes, self.conflicts, self.node_id = [], {}, 0, "shelf"
        self.objects.put("CSIDriver", NAME, spec={"attachRequired": False})
        source = self.objects.claim("data", csi={"driver": NAME, "volumeHandle": "h"}, capacity={"storage": "2Mi"})
        self.pod = pod_with(source)
        self.claim = self.objects.stored["PersistentVolumeClaim", "default", "data"]
        self.claim["metadata"] |= {"namespace": "default", "resourceVersion": "1"}

    async def connect(self):
        def handler(method, reply):
            async def handle(request):
                self.calls.append((method, request))
                if method in self.codes:
                    raise RpcError(self.codes[method], "no")
                return method.reply(**reply)

            return handle

        replies = dict.fromkeys(METHODS, ()) | {
            drivers.GET_INFO: {"node_id": self.node_id},
            drivers.GET_CAPABILITIES: {"capabilities": [{"rpc": {"type": each}} for each in ABILITIES]},
        }
        handlers = {method: handler(method, dict(reply)) for method, reply in replies.items()}
        await self.volumes.csi_drivers.add(NAME, DirectChannel(handlers))

    def asked(self, wanted):
        return [request for method, request in self.calls if method == wanted]

    def resizer_is_done(self, progress="NodeResizePending"):
        waiting = {"type": "FileSystemResizePending", "status": "True"}
        status = {"conditions": [waiting], "allocatedResourceStatuses": {"storage": progress}}
        self.claim["status"] = merged(self.claim["status"], status)

    async def request(self, method, path, body):
        if self.conflicts:
            self.conflicts -= 1
            raise ConflictError(409, "the object has been modified")
        self.claim["status"] = merged(self.claim["status"], body["status"])


@pytest.fixture
async def rig(tmp_path):
    rig = Rig(tmp_path)
    await rig.connect()
    return rig


@pytest.fixture
def renew(rig, monkeypatch):
    async def renewals(count):
        for _ in range(count):
            due = await rig.volumes.set_up(rig.pod)
            monkeypatch.setattr(clock, "now", lambda due=due: due)

    return renewals


REFUSALS = [
    (Code.FAILED_PRECONDITION, "NodeResizePending", 1, "NodeResizePending"),
    (Code.UNIMPLEMENTED, "NodeResizePending", 1, "NodeResizePending"),
    (Code.OUT_OF_RANGE, "NodeResizePending", 1, "NodeResizeInfeasible"),
    (Code.INVALID_ARGUMENT, "NodeResizePending", 1, "NodeResizeInfeasible"),
    (Code.OUT_OF_RANGE, None, 1, None),
    (Code.ABORTED, "NodeResizePending", 3, "NodeResizePending"),
    (Code.NOT_FOUND, "NodeResizePending", 3, "NodeResizePending"),
]


@pytest.mark.parametrize("code, before, calls, after", REFUSALS)
async def test_growing_is_tried_again_only_where_that_may_help(rig, renew, code, before, calls, after):
    rig.codes[drivers.EXPAND] = code
    rig.resizer_is_done(before)
    await renew(3)
    status = rig.claim["status"]
    assert (len(rig.asked(drivers.EXPAND)), status["allocatedResourceStatuses"].get("storage")) == (calls, after)
    assert ("NodeResizeError" in str(status["conditions"])) == (calls == 1)
    assert rig.events.reasons() == ["VolumeResizeFailed"] * calls


@pytest.mark.parametrize("code", [Code.FAILED_PRECONDITION, Code.OUT_OF_RANGE])
async def test_a_refused_claim_grows_once_it_was_unmounted_or_its_resizer_asks_again(rig, renew, code):
    rig.codes[drivers.EXPAND] = code
    rig.resizer_is_done()
    await renew(1)
    rig.codes.clear()
    if code is Code.OUT_OF_RANGE:
        rig.resizer_is_done()
    else:
        await rig.volumes.remove(rig.pod.uid)
    await renew(1)
    assert (rig.claim["status"]["capacity"], rig.claim["status"]["conditions"]) == ({"storage": "2Mi"}, [])


@pytest.mark.parametrize("size", ["10E", "1e200"])
async def test_a_size_beyond_what_csi_can_carry_asks_for_the_largest(rig, renew, size):
    volume = rig.objects.stored["PersistentVolume", "", rig.claim["spec"]["volumeName"]]
    volume["spec"]["capacity"] = {"storage": size}
    rig.resizer_is_done()
    await renew(1)
    assert [each.capacity_range.required_bytes for each in rig.asked(drivers.EXPAND)] == [2**63 - 1]


async def test_a_conflict_on_the_claim_is_no_failure(rig, renew):
    rig.resizer_is_done()
    rig.conflicts = 1
    await renew(1)
    assert rig.events.reasons() == ["FileSystemResizeSuccessful"]


async def test_stats_name_the_staging_path_and_stop_at_unimplemented(rig):
    await rig.volumes.set_up(rig.pod)
    rig.codes[drivers.GET_STATS] = Code.UNIMPLEMENTED
    for _ in range(2):
        assert await rig.volumes.usage(rig.pod, max_age_s=0, wait_s=60) == []
    [request] = rig.asked(drivers.GET_STATS)
    assert request.staging_target_path == rig.asked(drivers.STAGE)[0].staging_target_path != ""


@pytest.mark.parametrize("code", [Code.INVALID_ARGUMENT, Code.DEADLINE_EXCEEDED, Code.ABORTED])
async def test_a_failed_publish_is_undone_whether_or_not_its_error_was_final(rig, code):
    rig.codes[drivers.PUBLISH] = code
    with pytest.raises(BlockedError):
        await rig.volumes.set_up(rig.pod)
    rig.codes[drivers.UNPUBLISH] = Code.NOT_FOUND
    await rig.volumes.remove(rig.pod.uid)
    assert [method for method, _ in rig.calls[2:]] == list(METHODS[:4])


@pytest.mark.parametrize("name", ["", "a_b", "a..b", "a.-b", "a" * 64, "../a"])
async def test_a_name_that_no_csi_node_could_hold_is_refused(rig, name):
    with pytest.raises(VolumeError, match="use a domain name"):
        await rig.volumes.csi_drivers.register(Plugin("CSIPlugin", name, "not a socket", ("1.0.0",)))


async def test_a_node_id_may_have_256_bytes(rig):
    rig.node_id = "é" * 128
    await rig.connect()
    rig.node_id += "x"
    with pytest.raises(VolumeError, match="more than 256 bytes"):
        await rig.connect()


@pytest.mark.looptime
async def test_a_driver_that_the_api_server_refuses_keeps_no_other_out():
    api, events = MemoryApi(), RecordedEvents()
    api.put("nodes", {"metadata": {"name": "n1"}})

    def validate(method, path, body):
        if "no label!" in str(body):
            raise InvalidError(422, "metadata.labels: Invalid value")
        return api.put("csinodes", body) if method == "PUT" else None

    api.intercept = validate
    records = NodeRecords(api, NodeFacts("n1"), events)
    for name, zone in (("bad", "no label!"), ("good", "a")):
        records.announce(name, drivers.Driver(name, None, frozenset(), "id", 0, {f"{name}/zone": zone}))
    task = asyncio.create_task(records.run())
    await asyncio.sleep(5)
    task.cancel()
    assert [each["name"] for each in api.get("csinodes", "n1", "")["spec"]["drivers"]] == ["good"]
    assert set(events.reasons()) == {"CSIDriverRefused"} and "driver bad cannot" in str(events.seen)
