"""The floor: the CRI calls that start a pod, and nothing else."""

import asyncio
import contextlib
import tempfile
import time
import uuid

from podwright.cri import methods
from podwright.rpc.client import SocketChannel
from podwright.wire import cri_pb2 as pb
from support import lab
from support.cluster import FOREVER


def start_directly(count: int) -> float:
    """The seconds until `count` pods run. They have no pod UID label, so the agent leaves them alone."""
    with tempfile.TemporaryDirectory(dir="/var/log") as logs:
        return asyncio.run(_start_and_remove(count, logs))


async def _start_and_remove(count: int, logs: str) -> float:
    with contextlib.closing(SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"), timeout_s=600)) as runtime:
        await runtime.call(methods.VERSION, pb.VersionRequest())  # Connecting is not part of it.
        began = time.time()
        sandboxes = await asyncio.gather(*(_start(runtime, logs) for _ in range(count)))
        took_s = time.time() - began
        await asyncio.gather(*(_remove(runtime, id) for id in sandboxes))
        return took_s


async def _start(runtime: SocketChannel, logs: str) -> str:
    uid = str(uuid.uuid4())
    pod = pb.PodSandboxConfig(
        metadata=pb.PodSandboxMetadata(name=uid, namespace="floor", uid=uid), hostname="floor", log_directory=logs
    )
    pod.linux.cgroup_parent = "/floor"
    pod.linux.security_context.namespace_options.pid = pb.CONTAINER
    pod.linux.security_context.seccomp.profile_type = pb.SecurityProfile.RuntimeDefault
    sandbox = (await runtime.call(methods.RUN_POD_SANDBOX, pb.RunPodSandboxRequest(config=pod))).pod_sandbox_id
    await runtime.call(methods.POD_SANDBOX_STATUS, pb.PodSandboxStatusRequest(pod_sandbox_id=sandbox))
    image = (
        await runtime.call(methods.IMAGE_STATUS, pb.ImageStatusRequest(image=pb.ImageSpec(image=lab.BUSYBOX)))
    ).image
    config = pb.ContainerConfig(
        metadata=pb.ContainerMetadata(name="app"),
        image=pb.ImageSpec(image=image.id),
        command=["sh", "-c", FOREVER],
        log_path=f"{uid}.log",
    )
    config.linux.security_context.namespace_options.pid = pb.CONTAINER
    request = pb.CreateContainerRequest(pod_sandbox_id=sandbox, config=config, sandbox_config=pod)
    container = (await runtime.call(methods.CREATE_CONTAINER, request)).container_id
    await runtime.call(methods.START_CONTAINER, pb.StartContainerRequest(container_id=container))
    reply = await runtime.call(methods.CONTAINER_STATUS, pb.ContainerStatusRequest(container_id=container))
    assert reply.status.state == pb.CONTAINER_RUNNING
    return sandbox


async def _remove(runtime: SocketChannel, sandbox: str) -> None:
    await runtime.call(methods.STOP_POD_SANDBOX, pb.StopPodSandboxRequest(pod_sandbox_id=sandbox))
    await runtime.call(methods.REMOVE_POD_SANDBOX, pb.RemovePodSandboxRequest(pod_sandbox_id=sandbox))
