"""The floor: the CRI calls that start a pod, and nothing else. Requests, files and cgroups are made beforehand."""

import asyncio
import contextlib
import tempfile
import time
import uuid
from pathlib import Path
from typing import NamedTuple

from podwright.config.settings import Settings
from podwright.cri import methods
from podwright.host.cgroup_drivers import FileDriver
from podwright.host.cgroup_limits import Limits
from podwright.host.cgroups import CgroupTree
from podwright.model import labels
from podwright.model.layout import Layout
from podwright.model.pod import API, Pod
from podwright.policy.names import Resolver
from podwright.rpc.client import SocketChannel
from podwright.runtime import files, requests
from podwright.runtime.security import container_security
from podwright.wire import cri_pb2 as pb
from support import lab
from support.cluster import pod_spec

_SETTINGS = Settings(cluster_domain="cluster.local")
_BEST_EFFORT = pb.LinuxContainerResources(cpu_period=100_000, cpu_shares=2)


class _Configs(NamedTuple):
    sandbox: pb.PodSandboxConfig
    container: pb.ContainerConfig


def start_directly(count: int, *, with_token: bool) -> float:
    """The seconds until `count` pods run."""
    with tempfile.TemporaryDirectory(dir="/var/log") as directory:
        layout = Layout(Path(directory), Path(directory, "logs"))
        return asyncio.run(_start_and_remove([_configs(layout, with_token) for _ in range(count)]))


def _configs(layout: Layout, with_token: bool) -> _Configs:
    """What the agent would send, but with no pod UID label, so that it leaves these alone."""
    uid = str(uuid.uuid4())
    pod = Pod({"metadata": {"name": uid, "namespace": "floor", "uid": uid}, "spec": pod_spec()}, API)
    app = pod.containers[0]
    sandbox = requests.sandbox_config(pod, 0, Resolver(["10.96.0.10"], ["cluster.local"]), layout, _SETTINGS)
    sandbox.linux.cgroup_parent = f"/floor/besteffort/pod{uid}"
    container = requests.container_config(pod, app, 0, "", {})
    security = container_security(pod, app, pb.Image(), seccomp_root=layout.root, seccomp_default=False)
    container.linux.security_context.CopyFrom(security)
    container.linux.resources.CopyFrom(_BEST_EFFORT)
    files.make_log_dir(layout.log_dir(pod) / app.name)
    container.mounts.add(
        container_path="/dev/termination-log", host_path=str(files.make_message_file(layout, pod, app))
    )
    files.write_hosts(layout.etc_hosts(uid), "")
    container.mounts.add(container_path="/etc/hosts", host_path=str(layout.etc_hosts(uid)))
    if with_token:
        secrets = "/var/run/secrets/kubernetes.io/serviceaccount"
        container.mounts.add(container_path=secrets, host_path=str(layout.pod_dir(uid)), readonly=True)
    del sandbox.labels[labels.POD_UID], container.labels[labels.POD_UID]
    return _Configs(sandbox, container)


async def _start_and_remove(pods: list[_Configs]) -> float:
    with contextlib.closing(SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"), timeout_s=600)) as runtime:
        await runtime.call(methods.VERSION, pb.VersionRequest())  # Connecting is not part of it.
        cgroups = FileDriver(CgroupTree.find())
        for each in pods:
            await cgroups.apply(each.sandbox.linux.cgroup_parent, Limits(cpu_shares=_BEST_EFFORT.cpu_shares))
        began = time.time()
        sandboxes = await asyncio.gather(*(_start(runtime, *each) for each in pods))
        took_s = time.time() - began
        await asyncio.gather(*(_remove(runtime, id) for id in sandboxes))
        await cgroups.remove("/floor/besteffort")
        return took_s


async def _start(runtime: SocketChannel, pod: pb.PodSandboxConfig, config: pb.ContainerConfig) -> str:
    sandbox = (await runtime.call(methods.RUN_POD_SANDBOX, pb.RunPodSandboxRequest(config=pod))).pod_sandbox_id
    await runtime.call(methods.POD_SANDBOX_STATUS, pb.PodSandboxStatusRequest(pod_sandbox_id=sandbox))
    found = await runtime.call(methods.IMAGE_STATUS, pb.ImageStatusRequest(image=pb.ImageSpec(image=lab.BUSYBOX)))
    config.image.image = found.image.id
    request = pb.CreateContainerRequest(pod_sandbox_id=sandbox, config=config, sandbox_config=pod)
    container = (await runtime.call(methods.CREATE_CONTAINER, request)).container_id
    await runtime.call(methods.START_CONTAINER, pb.StartContainerRequest(container_id=container))
    reply = await runtime.call(methods.CONTAINER_STATUS, pb.ContainerStatusRequest(container_id=container))
    assert reply.status.state == pb.CONTAINER_RUNNING
    return sandbox


async def _remove(runtime: SocketChannel, sandbox: str) -> None:
    await runtime.call(methods.STOP_POD_SANDBOX, pb.StopPodSandboxRequest(pod_sandbox_id=sandbox))
    await runtime.call(methods.REMOVE_POD_SANDBOX, pb.RemovePodSandboxRequest(pod_sandbox_id=sandbox))
