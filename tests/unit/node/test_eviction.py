"""Eviction, image collection and shutdown, on the real agent with made-up readings."""

import asyncio
from fractions import Fraction

import pytest

from podwright.config.settings import Level, Settings, ShutdownStage, Threshold
from podwright.images.collection import ImageCollector
from podwright.model.errors import ConfigError
from podwright.model.state import Stage
from podwright.model.volume_usage import VolumeUsage
from podwright.node.eviction import Evictor
from podwright.node.gauges import check_thresholds
from podwright.node.shutdown import shutdown_stages, stop_in_stages
from podwright.policy.eviction import Use, choose_victim, storage_breach
from podwright.policy.image_collection import bytes_to_free
from podwright.policy.pressure import NO_PRESSURE, Gauge, assess
from podwright.stats.samples import Disk, Filesystems, Pids, PodSample, Snapshot, Usage
from support.fakes import make_pod
from support.node_rig import app, on_rig

DEAF = "sleep 9999"


class Readings:
    """A node with 1,000 of everything. A pod takes what `taken` says until its containers are removed."""

    def __init__(self, rig, signal):
        self.rig, self.signal = rig, signal
        self.taken, self.images = {}, 0

    def _left(self, signal):
        present = [state.pod.name for state in self.rig.pods.states() if state.observed.sandboxes]
        return 1000 - (self.images + sum(self.taken.get(name, 0) for name in present) if signal in self.signal else 0)

    def node_usage(self):
        return Usage(0, available_bytes=self._left("memory"), limit_bytes=1000)

    def all_pods_usage(self):
        return None

    def pids(self):
        return Pids(0, 1000, 1000 - self._left("pid"))

    async def filesystems(self):
        disk = Disk(0, 0, 0, 1000, self._left("fs.available"), 1000, self._left("inodes"), device=1)
        return Filesystems(disk, disk, disk)

    async def snapshot(self, only, **_):
        def sample(state, amount):
            volumes = [
                VolumeUsage(
                    name="scratch",
                    used_bytes=amount,
                    inodes_used=0,
                    capacity_bytes=0,
                    available_bytes=0,
                    inodes=0,
                    inodes_free=0,
                    claim="",
                    ephemeral=True,
                    measured_at=0,
                )
            ]
            usage = Usage(0, working_set_bytes=amount, threads=amount)
            return PodSample(state, usage, [], volumes=volumes, ephemeral=Disk(0, amount, amount))

        states = [each for each in self.rig.pods.states() if each.stage < Stage.STOPPED and each.pod.uid in only]
        return Snapshot(Usage(0), [sample(state, self.taken.get(state.pod.name, 0)) for state in states])

    async def remove_images(self):
        self.images = 0


def watching(rig, signal):
    readings = Readings(rig, signal)
    evictor = Evictor(rig.settings, rig.facts, readings, rig.pods, rig.events, readings.remove_images)
    rig.group.create_task(evictor.run({}))
    rig.group.create_task(evictor.enforce_storage_limits())
    return readings


SIGNALS = {
    "memory.available": "MemoryPressure",
    "nodefs.available": "DiskPressure",
    "nodefs.inodesFree": "DiskPressure",
    "imagefs.available": "DiskPressure",
    "pid.available": "PIDPressure",
}


@pytest.mark.parametrize("signal", SIGNALS)
def test_only_the_greediest_pod_goes_and_the_condition_outlasts_the_pressure(signal):
    @on_rig(eviction_hard=(Threshold(signal, Level(share=Fraction(1, 10))),), eviction_pressure_transition_period_s=60)
    async def scenario(rig):
        pods = [await rig.running(name, DEAF) for name in ("small", "greedy", "medium")]
        watching(rig, signal).taken.update(small=10, greedy=800, medium=100)
        await asyncio.sleep(50)
        assert [rig.last(pod).get("reason") for pod in pods] == [None, "Evicted", None]
        assert [each.timeout for each in rig.requests("StopContainer")] == [0]
        assert rig.facts.pressure == {SIGNALS[signal]}
        await asyncio.sleep(25)
        assert rig.facts.pressure == set()

    scenario()


@on_rig(
    eviction_hard=(),
    eviction_soft=(Threshold("memory.available", Level(100), grace_period_s=30),),
    eviction_max_pod_grace_period_s=5,
)
async def test_a_soft_threshold_waits_and_then_gives_a_short_grace(rig):
    pod = await rig.running("greedy", DEAF, terminationGracePeriodSeconds=300)
    watching(rig, "memory").taken["greedy"] = 950
    assert 35 <= await rig.until(lambda: rig.phase(pod) == "Failed") < 37
    assert [each.timeout for each in rig.requests("StopContainer")] == [5]
    assert rig.last(pod)["message"] == "The node was low on resource: memory. Threshold quantity: 100, available: 50. "


@on_rig(eviction_hard=(Threshold("imagefs.available", Level(100)),))
async def test_images_and_finished_pods_are_reclaimed_before_any_pod_is_evicted(rig):
    small, done = await rig.running("small"), rig.put("done", "true", restartPolicy="Never")
    await rig.until(lambda: rig.phase(done) == "Succeeded")
    readings = watching(rig, "imagefs.available")
    readings.images, readings.taken["done"] = 20, 930
    await asyncio.sleep(60)
    assert (rig.ready(small), rig.phase(done), readings.images) == (True, "Succeeded", 0)
    assert len(rig.runtime.containers) == 1


@on_rig(eviction_hard=())
async def test_a_volume_past_its_limit_evicts_its_pod(rig):
    volumes = [{"name": "scratch", "emptyDir": {"sizeLimit": "1Ki"}}]
    pods = [await rig.running(name, volumes=volumes) for name in ("within", "past")]
    watching(rig, "").taken.update(within=1024, past=1025)
    await asyncio.sleep(30)
    assert [rig.last(pod).get("message") for pod in pods] == [
        None,
        'Usage of EmptyDir volume "scratch" exceeds the limit "1Ki". ',
    ]


@on_rig(eviction_hard=(Threshold("memory.available", Level(100)),))
async def test_memory_is_watched_while_the_runtime_hangs_on_its_disk(rig):
    pod, readings = await rig.running("greedy"), watching(rig, "memory")
    readings.taken["greedy"], readings.filesystems = 950, asyncio.Event().wait
    assert await rig.until(lambda: rig.phase(pod) == "Failed") < 3


@on_rig(eviction_soft=(Threshold("imagefs.inodesFree", Level(1000), 5),), eviction_hard=())
async def test_a_threshold_as_large_as_its_filesystem_is_refused(rig):
    readings = Readings(rig, "")
    with pytest.raises(ConfigError, match=r"evictionSoft: imagefs\.inodesFree must stay below the 1000"):
        check_thresholds(rig.settings, readings, await readings.filesystems())


def using(name, total, request="0", **spec):
    containers = [app(resources={"requests": {"memory": request}})]
    return Use(make_pod(name, containers=containers, **spec), total)


RANKINGS = {
    "above its request beats a low priority": ([using("low", 90, "100", priority=-5), using("x", 11, "10")], "x"),
    "then the lowest priority": ([using("large", 900, priority=5), using("x", 10, priority=1)], "x"),
    "then the furthest above its request": ([using("large", 900, "890"), using("x", 50, "10")], "x"),
    "never a critical pod": ([using("large", 900, priority=2_000_000_000), using("static", 900, source="file")], None),
}


@pytest.mark.parametrize("uses, expected", RANKINGS.values(), ids=list(RANKINGS))
def test_ranking(uses, expected):
    victim = choose_victim("memory", uses)
    assert (victim and victim.pod.name) == expected


def test_storage_limits_of_the_pod_and_of_each_container():
    containers = [app(name=name, resources={"limits": {"ephemeral-storage": "100"}}) for name in "ab"]
    pod = make_pod(containers=containers)
    assert storage_breach(Use(pod, 200, {"a": 100, "b": 100})) is None
    assert storage_breach(Use(pod, 201))[0] == "ephemeralpodfs.limit"
    assert storage_breach(Use(pod, 150, {"b": 101}))[1].startswith("Container b exceeded")


def test_minimum_reclaim_holds_only_a_threshold_that_was_crossed():
    pressure, due = NO_PRESSURE, []
    for available in (120, 99, 149, 150, 120):
        pressure = assess(pressure, [Gauge("nodefs.available", True, 100, available, min_reclaim=50)], 0, 0)
        due.append(bool(pressure.due))
    assert due == [False, True, True, False, False]


@pytest.mark.parametrize("available, high, wanted", [(160, 85, 0), (150, 85, 50), (0, 100, 0)])
def test_image_thresholds(available, high, wanted):
    assert bytes_to_free(1000, available, high, 80) == wanted


@on_rig(image_keep=("lab.local/keep*",), pod_infra_container_image="lab.local/infra:1", image_maximum_gc_age_s=3600)
async def test_which_images_go(rig):
    room = [1000, 500]

    async def read_room():
        return room

    async def fates():
        return {each.image.names[0].removeprefix("lab.local/"): each.goes for each in await collector.collect()}

    for name in ("keeper", "infra", "old", "older"):
        rig.runtime.add_image(f"lab.local/{name}:1", size_bytes=100)
    services = rig.agent.runtime, rig.agent.image_service
    collector = ImageCollector(rig.settings, services, rig.agent.images, rig.pods, rig.events, read_room)
    await rig.running()
    await asyncio.sleep(10)
    rig.remove(await rig.running("brief", containers=[app(image="lab.local/old:1")]))
    await asyncio.sleep(10)
    assert not any((await fates()).values())
    rig.runtime.add_image("lab.local/new:1", size_bytes=100)
    room[1] = 100
    assert [name for name, goes in (await fates()).items() if goes] == ["older:1"]
    room[1] = 500
    await asyncio.sleep(3700)
    stay = dict.fromkeys(("pause:1", "busybox:1", "keeper:1", "infra:1"), False)
    assert await fates() == stay | {"old:1": True, "new:1": True}
    rig.runtime.add_image("lab.local/newest:1")
    await collector.collect(everything=True)  # Better to lose a new image than to evict a pod for it.
    assert len(rig.runtime.images.by_id) == len(stay)


def test_shutdown_stages():
    settings = Settings(shutdown_grace_period_s=30, shutdown_grace_period_critical_pods_s=10)
    assert shutdown_stages(settings) == [ShutdownStage(0, 20), ShutdownStage(2_000_000_000, 10)]
    assert shutdown_stages(Settings()) == []


@on_rig()
async def test_a_shutdown_stops_critical_pods_last_and_static_pods_come_back(rig):
    plain, vital = await rig.running("plain", DEAF), await rig.running("vital", source="file", priority=2_000_000_000)
    order = [rig.container_id(plain), rig.container_id(vital)]
    await stop_in_stages([ShutdownStage(0, 20), ShutdownStage(2_000_000_000, 10)], rig.pods)
    assert [(each.container_id, each.timeout) for each in rig.requests("StopContainer")] == [
        (order[0], 20),
        (order[1], 10),
    ]
    await rig.restart()
    await rig.until(lambda: rig.ready(vital))
    assert (rig.last(plain)["reason"], len(rig.runtime.running())) == ("Terminated", 1)


@on_rig(eviction_hard=(), eviction_soft=(Threshold("memory.available", Level(100), grace_period_s=1),))
async def test_a_soft_eviction_and_a_shutdown_send_term_even_with_no_time_to_give(rig):
    greedy, vital = await rig.running("greedy"), await rig.running("vital", priority=2_000_000_000)
    watching(rig, "memory").taken["greedy"] = 950
    await rig.until(lambda: rig.phase(greedy) == "Failed")
    await stop_in_stages(shutdown_stages(Settings(shutdown_grace_period_s=30)), rig.pods)
    await rig.until(lambda: rig.phase(vital) == "Failed")
    assert [each.timeout for each in rig.requests("StopContainer")] == [2, 2]
