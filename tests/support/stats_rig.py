"""Stats over a made-up cgroup tree and a runtime with fixed answers."""

from podwright.config.settings import Settings
from podwright.cri import methods
from podwright.host.cgroup_names import CgroupNames
from podwright.host.cgroups import CgroupTree
from podwright.host.machine import Cpu, Machine
from podwright.model.volume_usage import VolumeUsage
from podwright.rpc.direct import DirectChannel
from podwright.stats.collector import Stats
from podwright.wire import cri_pb2 as pb
from support.directory import FakeDirectory, running_state
from support.fakes import make_pod

POD = make_pod(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "claim"}}])
CGROUP_FILES = {
    1: {
        "cpuacct/cpuacct.usage": "3000000000",
        "memory/memory.usage_in_bytes": "5000",
        "memory/memory.limit_in_bytes": "10000",
        "memory/memory.stat": "total_inactive_file 1000\ntotal_rss 3000",
        "memory/cgroup.procs": "self",
    },
    2: {
        "cpu/cpu.stat": "usage_usec 3000000\nuser_usec 2000000\nsystem_usec 1000000",
        "memory/memory.current": "5000",
        "memory/memory.max": "10000",
        "memory/memory.stat": "inactive_file 1000\nanon 3000",
        "memory/cgroup.procs": "self",
    },
}


class Meter:
    async def usage(self, pod, *, max_age_s):
        return [VolumeUsage("data", 5, 70, 100, claim="claim"), VolumeUsage("scratch", 5, 200, ephemeral=True)]

    def counts(self):
        return {}


def make_stats(tmp_path, replies, tree=None, names=None, pod=POD):
    def replying(reply):
        async def answer(_):
            return reply

        return answer

    runtime = DirectChannel({method: replying(reply) for method, reply in replies.items()})
    settings = Settings(node_name="box", root_dir=tmp_path / "root", pod_logs_dir=tmp_path / "logs")
    machine = Machine((Cpu(0, 0), Cpu(1, 0)), memory_bytes=50_000)
    pods = FakeDirectory(running_state(pod))
    return Stats(settings, pods, runtime, runtime, machine=machine, tree=tree, names=names, volumes=Meter())


def write_cgroup(tree, cgroup, more_files=None):
    for name, text in (CGROUP_FILES[tree.version] | (more_files or {})).items():
        controller, file = name.split("/")
        tree.directory(controller, cgroup).mkdir(parents=True, exist_ok=True)
        (tree.directory(controller, cgroup) / file).write_text(text)


def cgroup_stats(tmp_path, version, driver, pod=POD, more_files=None):
    tree = CgroupTree(version, frozenset(["cpuacct", "memory"]), tmp_path / "cgroup")
    names = CgroupNames(driver)
    for cgroup in ("/", names.kubepods, names.pod(pod), f"{names.pod(pod)}/cri-containerd-{pod.name}-app.scope"):
        write_cgroup(tree, cgroup, more_files)
    layer = {"used_bytes": {"value": 30}, "fs_id": {"mountpoint": str(tmp_path)}}
    replies = {
        methods.LIST_CONTAINER_STATS: pb.ListContainerStatsResponse(
            stats=[{"attributes": {"id": "web-app"}, "writable_layer": layer}]
        ),
        methods.IMAGE_FS_INFO: pb.ImageFsInfoResponse(image_filesystems=[layer]),
    }
    return make_stats(tmp_path, replies, tree, names, pod)
