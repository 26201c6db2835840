"""Eviction, image collection and shutdown, on the real agent with made-up readings."""

import asyncio
from fractions import Fraction
from functools import partial

import pytest

from podwright.aio import clock
from podwright.config.settings import Level, Settings, ShutdownStage, Threshold
from podwright.images.collection import ImageCollector
from podwright.model.errors import ConfigError
from podwright.model.state import Stage
from podwright.model.volume_usage import VolumeUsage
from podwright.node.eviction import Evictor
from podwright.node.shutdown import shutdown_stages, stop_in_stages
from podwright.node.signals import check_thresholds, usage_of
from podwright.policy.eviction import PodUsage, choose_victim, exceeded_storage_limit
from podwright.policy.image_collection import bytes_to_free
from podwright.policy.pressure import NO_PRESSURE, Observation, assess
from podwright.rpc.direct import DirectChannel
from podwright.stats.samples import ContainerSample, Disk, Filesystems, Pids, PodSample, Snapshot, Usage
from podwright.volumes.csi import drivers
from podwright.volumes.csi.publication import Publication
from support.directory import running_state
from support.fakes import make_pod
from support.node_rig import app, on_rig

DEAF = "sleep 9999"


class Readings:
    """A node with 1,000 of everything. A pod takes what `taken` says until its containers are removed."""

    def __init__(self, rig, signal):
        self.rig, self.signal = rig, signal
        self.taken, self.images, self.unmeasured_until = {}, 0, {}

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
            if clock.now() < self.unmeasured_until.get(state.pod.name, 0):
                return PodSample(state, Usage(0), [ContainerSample(state.observed.attempts[0], Usage(0))])
            volumes = [VolumeUsage("scratch", clock.now(), used_bytes=amount, ephemeral=True)]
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


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize("slow, for_s", [("greedy", 9999), ("greedy", 0.5), ("small", 0.5)])
def test_a_pod_that_is_not_measured_is_waited_for_and_never_taken_as_empty(signal, slow, for_s):
    @on_rig(eviction_hard=(Threshold(signal, Level(100)),))
    async def scenario(rig):
        pods = [await rig.running(name) for name in ("small", "greedy")]
        readings = watching(rig, signal)
        readings.taken.update(small=10, greedy=900)
        readings.unmeasured_until[slow] = clock.now() + for_s
        assert await rig.until(lambda: rig.phase(pods[1]) == "Failed") < (33 if for_s > 30 and "fs" in signal else 3)
        await asyncio.sleep(50)
        assert rig.ready(pods[0])

    scenario()


@on_rig(eviction_hard=(Threshold("nodefs.available", Level(100)), Threshold("memory.available", Level(100))))
async def test_memory_is_watched_while_a_disk_is_being_counted(rig):
    pods = [await rig.running(name) for name in ("small", "greedy")]
    readings = watching(rig, "nodefs.available")
    readings.taken["greedy"], readings.unmeasured_until["greedy"] = 950, clock.now() + 9999
    await asyncio.sleep(10)
    assert all(map(rig.ready, pods))
    readings.signal += " memory"
    assert await rig.until(lambda: rig.phase(pods[1]) == "Failed") < 4


def sample_with(layer=Disk(100, 1, 1), volume_at=100, pod=None, container=None, empty_dir=None, started_at=1):  # noqa: B008
    containers = [app(volumeMounts=[{"name": "v", "mountPath": "/v"}])]
    volumes = [{"name": "v", "emptyDir": empty_dir or {}}, {"name": "unused", "emptyDir": {}}]
    state = running_state(make_pod(containers=containers, volumes=volumes), started_at=started_at)
    running = [ContainerSample(state.observed.attempts[0], container or Usage(100), layer)]
    measured = [VolumeUsage("v", volume_at, 1, inodes_used=1)] if volume_at else []
    return PodSample(state, pod or Usage(100), running, volumes=measured)


DISK, APART = Disk(100, device=1), Disk(100, device=2)
FIGURES = {  # The ranking began at 50. Expected are `unknown` and `outdated`.
    "all is measured": ("nodefs.available", DISK, sample_with(), (False, False)),
    "a volume is not": ("nodefs.available", DISK, sample_with(volume_at=None), (True, False)),
    "a volume was, too early": ("nodefs.inodesFree", DISK, sample_with(volume_at=49), (True, False)),
    "a volume on another disk": ("imagefs.available", APART, sample_with(volume_at=None), (False, False)),
    "a volume in memory": (
        "nodefs.available",
        DISK,
        sample_with(volume_at=None, empty_dir={"medium": "Memory"}),
        (False, False),
    ),
    "a layer is not": ("nodefs.available", DISK, sample_with(None), (True, False)),
    "a layer newer than the pressure": ("nodefs.available", DISK, sample_with(None, started_at=51), (False, False)),
    "containerd's zero": ("nodefs.available", DISK, sample_with(Disk(0, 0, 0)), (True, True)),
    "a layer was, too early": ("nodefs.available", DISK, sample_with(Disk(49, 1, 1)), (False, True)),
    "a layer without inodes": ("nodefs.inodesFree", DISK, sample_with(Disk(100, 1)), (True, False)),
    "a layer on another disk": ("nodefs.available", APART, sample_with(None), (False, False)),
    "a layer on an unknown disk": ("nodefs.available", None, sample_with(None), (True, False)),
    "no memory figure": ("memory.available", DISK, sample_with(), (True, False)),
    "the pod's memory": ("memory.available", DISK, sample_with(pod=Usage(100, working_set_bytes=9)), (False, False)),
    "a true zero": ("memory.available", DISK, sample_with(container=Usage(100, working_set_bytes=0)), (False, False)),
    "no count of tasks": ("pid.available", DISK, sample_with(), (True, False)),
    "processes, not threads": ("pid.available", DISK, sample_with(pod=Usage(100, processes=3)), (False, False)),
}


@pytest.mark.parametrize("signal, runtime_disk, sample, expected", FIGURES.values(), ids=list(FIGURES))
def test_which_figures_are_unknown(signal, runtime_disk, sample, expected):
    use = usage_of(sample, signal, Filesystems(DISK, runtime_disk, runtime_disk), since=50)
    assert (use.unknown, use.outdated) == expected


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
    return PodUsage(make_pod(name, containers=containers, **spec), total)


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


@pytest.mark.parametrize("resource, expected", [("memory", "x"), ("inodes", "x"), ("pids", "low")])
def test_unknown_usage_ranks_first_but_for_pids_only_within_its_priority(resource, expected):
    uses = [using("low", 900, priority=-5), PodUsage(make_pod("x"), 0, unknown=True)]
    assert choose_victim(resource, uses).pod.name == expected


def test_storage_limits_of_the_pod_and_of_each_container():
    containers = [app(name=name, resources={"limits": {"ephemeral-storage": "100"}}) for name in "ab"]
    pod = make_pod(containers=containers)
    assert exceeded_storage_limit(PodUsage(pod, 200, {"a": 100, "b": 100})) is None
    assert exceeded_storage_limit(PodUsage(pod, 201))[0] == "ephemeralpodfs.limit"
    assert exceeded_storage_limit(PodUsage(pod, 150, {"b": 101}))[1].startswith("Container b exceeded")


def test_minimum_reclaim_holds_only_a_threshold_that_was_crossed():
    pressure, due = NO_PRESSURE, []
    for available in (120, 99, 149, 150, 120):
        pressure = assess(pressure, [Observation("nodefs.available", True, 100, available, min_reclaim=50)], 0, 0)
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
    room[:] = 0, 0  # The runtime does not name its filesystem.
    assert not any((await fates()).values()) and "InvalidDiskCapacity" in rig.events.reasons()
    rig.runtime.add_image("lab.local/new:1", size_bytes=100)
    room[:] = 1000, 100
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


@pytest.mark.parametrize("unpublish_s, expected_s", [(8, 8), (9999, 21)])
@pytest.mark.parametrize("already_stopped", [False, True])
def test_a_stage_of_a_shutdown_waits_for_unmounts_within_its_time(unpublish_s, expected_s, already_stopped):
    @on_rig()
    async def scenario(rig):
        async def answer(method, _):
            await asyncio.sleep(unpublish_s if method is drivers.UNPUBLISH else 0)
            return method.reply(node_id="n") if method is drivers.GET_INFO else method.reply()

        methods = (drivers.GET_INFO, drivers.GET_CAPABILITIES, drivers.UNPUBLISH)
        await rig.agent.volumes.csi_drivers.add("d", DirectChannel({each: partial(answer, each) for each in methods}))
        pod = await rig.running("db", "sleep 5" if already_stopped else "serve", restartPolicy="Never")
        driver = await rig.running("driver", priority=2_000_000_000)
        Publication(rig.layout, pod.uid, "pv", "d", "handle").record("node")
        await rig.until(lambda: not already_stopped or rig.phase(pod) == "Succeeded")
        stages = [ShutdownStage(0, 20), ShutdownStage(2_000_000_000, 10)]
        rig.group.create_task(stop_in_stages(stages, rig.pods))
        assert await rig.until(lambda: not rig.ready(driver)) == pytest.approx(expected_s, abs=1)

    scenario()


@on_rig(eviction_hard=(), eviction_soft=(Threshold("memory.available", Level(100), grace_period_s=1),))
async def test_a_soft_eviction_and_a_shutdown_send_term_even_with_no_time_to_give(rig):
    greedy, vital = await rig.running("greedy"), await rig.running("vital", priority=2_000_000_000)
    watching(rig, "memory").taken["greedy"] = 950
    await rig.until(lambda: rig.phase(greedy) == "Failed")
    await stop_in_stages(shutdown_stages(Settings(shutdown_grace_period_s=30)), rig.pods)
    await rig.until(lambda: rig.phase(vital) == "Failed")
    assert [each.timeout for each in rig.requests("StopContainer")] == [2, 2]
