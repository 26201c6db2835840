"""A CRI runtime in memory that behaves as containerd does; one contract suite holds both to the same rules.

It is deterministic and waits only on loop timers, so it runs under virtual time. `memory_process` lists the
commands that containers understand. It has no streaming calls.
"""

import asyncio
import hashlib
import ipaddress
import itertools
import os
import re
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any

from podwright.aio import clock
from podwright.cri import methods
from podwright.model.times import format_time
from podwright.rpc.calls import Code, Handlers, Method, RpcError
from podwright.testing.memory_images import MemoryImages, Offer
from podwright.testing.memory_process import KILLED, Process, cannot_start
from podwright.testing.memory_records import Container, Sandbox, Table
from podwright.wire import cri_pb2 as pb

__all__ = ["BUSYBOX", "PAUSE", "MemoryRuntime", "Offer"]

BUSYBOX = "lab.local/busybox:1"
PAUSE = "lab.local/pause:1"
_FIRST_ADDRESS = ipaddress.ip_address("10.88.0.2")


class MemoryRuntime:
    """Serve `handlers`. Tests read `sandboxes`, `containers`, `leases` and `calls`; the rest steers."""

    def __init__(self, *, events: bool = True, most_calls: int | None = None) -> None:
        self.sandboxes: Table[Sandbox] = Table("sandbox")
        self.containers: Table[Container] = Table("container")
        self.leases: dict[str, str] = {}  # Addresses by sandbox ID.
        self.calls: deque[tuple[str, Any]] = deque(maxlen=most_calls)  # (method name, request)
        self.images = MemoryImages()
        self.registry = self.images.registry
        self.network_ready = True
        self.pod_cidr = ""
        self.create_task_s = self.start_task_s = 0.0  # How long the two halves of a container's start take.
        self._ids = itertools.count(1)
        self._addresses = itertools.count()
        self._last_ns = 0
        self._listeners: list[asyncio.Queue[pb.ContainerEventResponse]] = []
        self.add_image(PAUSE, pinned=True)
        self.add_image(BUSYBOX)
        handlers: dict[Method[Any, Any], Any] = {}
        for method in vars(methods).values():
            if isinstance(method, Method):
                name = re.sub("(?<=.)(?=[A-Z])", "_", method.name).lower()
                if handle := getattr(self, f"_{name}", None) or getattr(self.images, name, None):
                    handlers[method] = handle if method.streams else self._logged(method.name, handle)
        if not events:
            del handlers[methods.GET_CONTAINER_EVENTS]
        self.handlers: Handlers = handlers

    def add_image(self, name: str, *, size_bytes: int = 1 << 20, user: str = "", pinned: bool = False) -> str:
        """Put an image on the node, and return its ID."""
        return self.images.add(name, Offer(size_bytes=size_bytes, user=user), pinned=pinned)

    def exit(self, container_id: str, code: int, *, reason: str = "") -> None:
        """End a running container, as if by itself. `reason` may be OOMKilled."""
        container = self.containers[container_id]
        if not (container.process and container.running):
            raise ValueError(f"container {container_id} is not running")
        container.status.reason = reason
        container.process.end(code)

    def kill_sandbox(self, sandbox_id: str) -> None:
        """End the pause process. Containers live on, and the address stays leased until the stop."""
        sandbox = self.sandboxes[sandbox_id]
        if sandbox.ready:
            sandbox.status.state = pb.SANDBOX_NOTREADY
            self._announce(sandbox, sandbox_id, pb.CONTAINER_STOPPED_EVENT)

    def reboot(self) -> None:
        """Every process and network namespace is gone; records and leases remain."""
        for container_id, container in self.containers.items():
            if container.running:
                self.exit(container_id, 255, reason="Unknown")
        for sandbox_id, sandbox in self.sandboxes.items():
            sandbox.status.network.ip = ""
            self.kill_sandbox(sandbox_id)

    def running(self) -> list[Container]:
        return [container for container in self.containers.values() if container.running]

    def _logged(self, name: str, handle: Callable[[Any], Awaitable[Any]]) -> Callable[[Any], Awaitable[Any]]:
        def call(request: Any) -> Awaitable[Any]:
            self.calls.append((name, request))
            return handle(request)

        return call

    def _new_id(self) -> str:
        return hashlib.sha256(str(next(self._ids)).encode()).hexdigest()

    def _now_ns(self) -> int:
        """Always later than before, by a step that survives conversion to float seconds."""
        self._last_ns = max(int(clock.now() * 1e9), self._last_ns + 1000)
        return self._last_ns

    def _announce(self, sandbox: Sandbox, subject_id: str, kind: pb.ContainerEventType) -> None:
        for listener in self._listeners:
            event = pb.ContainerEventResponse(
                container_id=subject_id,
                container_event_type=kind,
                created_at=self._now_ns(),
                pod_sandbox_status=sandbox.status,
                containers_statuses=[container.status for container in sandbox.containers.values()],
            )
            listener.put_nowait(event)

    async def _get_container_events(self, _: object) -> AsyncGenerator[pb.ContainerEventResponse, None]:
        listener: asyncio.Queue[pb.ContainerEventResponse] = asyncio.Queue()
        self._listeners.append(listener)
        try:
            while True:
                yield await listener.get()
        finally:
            self._listeners.remove(listener)

    async def _version(self, _: object) -> pb.VersionResponse:
        return pb.VersionResponse(
            version="0.1.0", runtime_name="memory", runtime_version="1.0.0", runtime_api_version="v1"
        )

    async def _status(self, _: object) -> pb.StatusResponse:
        network = pb.RuntimeCondition(type="NetworkReady", status=self.network_ready)
        if not self.network_ready:
            network.reason = "NetworkPluginNotReady"
            network.message = "Network plugin returns error: cni plugin not initialized"
        conditions = [pb.RuntimeCondition(type="RuntimeReady", status=True), network]
        return pb.StatusResponse(status=pb.RuntimeStatus(conditions=conditions))

    async def _update_runtime_config(self, request: pb.UpdateRuntimeConfigRequest) -> pb.UpdateRuntimeConfigResponse:
        self.pod_cidr = request.runtime_config.network_config.pod_cidr or self.pod_cidr
        return pb.UpdateRuntimeConfigResponse()

    async def _run_pod_sandbox(self, request: pb.RunPodSandboxRequest) -> pb.RunPodSandboxResponse:
        config, meta = request.config, request.config.metadata
        if not config.HasField("metadata"):
            raise RpcError(Code.UNKNOWN, "sandbox config must include metadata")
        if request.runtime_handler not in ("", "runc"):
            message = f'failed to get sandbox runtime: no runtime for "{request.runtime_handler}" is configured'
            raise RpcError(Code.UNKNOWN, message)
        options = config.linux.security_context.namespace_options
        if options.network != pb.NODE and not self.network_ready:
            raise RpcError(Code.UNKNOWN, "failed to setup network for sandbox: cni plugin not initialized")
        if not self.images.find(PAUSE):
            await self.images.pull_image(pb.PullImageRequest(image=pb.ImageSpec(image=PAUSE)))
        status = pb.PodSandboxStatus(
            id=self._new_id(),
            metadata=meta,
            created_at=self._now_ns(),
            linux=pb.LinuxPodSandboxStatus(namespaces=pb.Namespace(options=options)),
            labels=config.labels,
            annotations=config.annotations,
            runtime_handler=request.runtime_handler,
        )
        sandbox = Sandbox(config, status)
        self.sandboxes.add(f"{meta.name}_{meta.namespace}_{meta.uid}_{meta.attempt}", sandbox)
        if options.network != pb.NODE:
            status.network.ip = self.leases[status.id] = str(_FIRST_ADDRESS + next(self._addresses))
        self._announce(sandbox, status.id, pb.CONTAINER_CREATED_EVENT)
        self._announce(sandbox, status.id, pb.CONTAINER_STARTED_EVENT)
        return pb.RunPodSandboxResponse(pod_sandbox_id=status.id)

    def _halt(self, sandbox: Sandbox) -> None:
        for container in sandbox.containers.values():
            if container.process:
                container.process.end(KILLED)
        self.leases.pop(sandbox.status.id, None)
        sandbox.status.network.ip = ""
        self.kill_sandbox(sandbox.status.id)

    async def _stop_pod_sandbox(self, request: pb.StopPodSandboxRequest) -> pb.StopPodSandboxResponse:
        self._halt(self.sandboxes.need(request.pod_sandbox_id))
        return pb.StopPodSandboxResponse()

    async def _remove_pod_sandbox(self, request: pb.RemovePodSandboxRequest) -> pb.RemovePodSandboxResponse:
        if sandbox := self.sandboxes.get(request.pod_sandbox_id):
            self._halt(sandbox)
            for container in list(sandbox.containers.values()):
                self._discard(container)
            self.sandboxes.remove(request.pod_sandbox_id)
            self._announce(sandbox, request.pod_sandbox_id, pb.CONTAINER_DELETED_EVENT)
        return pb.RemovePodSandboxResponse()

    async def _pod_sandbox_status(self, request: pb.PodSandboxStatusRequest) -> pb.PodSandboxStatusResponse:
        return pb.PodSandboxStatusResponse(status=self.sandboxes.need(request.pod_sandbox_id).status)

    async def _list_pod_sandbox(self, request: pb.ListPodSandboxRequest) -> pb.ListPodSandboxResponse:
        wanted = request.filter
        found = self.sandboxes.select(wanted.id, wanted.label_selector)
        if wanted.HasField("state"):
            found = [sandbox for sandbox in found if sandbox.status.state == wanted.state.state]
        return pb.ListPodSandboxResponse(items=[sandbox.summary() for sandbox in found])

    async def _create_container(self, request: pb.CreateContainerRequest) -> pb.CreateContainerResponse:
        sandbox, config = self.sandboxes.need(request.pod_sandbox_id), request.config
        if not sandbox.ready:
            raise RpcError(Code.NOT_FOUND, "failed to get sandbox container task: no running task found")
        image = self.images.find(config.image.image)
        if image is None:
            raise RpcError(Code.NOT_FOUND, f'failed to resolve image "{config.image.image}": not found')
        directory = request.sandbox_config.log_directory
        status = pb.ContainerStatus(
            id=self._new_id(),
            metadata=config.metadata,
            created_at=self._now_ns(),
            image=pb.ImageSpec(image=next(iter(image.repo_tags), image.id)),
            image_ref=next(iter(image.repo_digests), image.id),
            image_id=image.id,
            labels=config.labels,
            annotations=config.annotations,
            mounts=config.mounts,
            log_path=os.path.join(directory, config.log_path) if directory and config.log_path else "",
            resources=pb.ContainerResources(linux=config.linux.resources),
        )
        container, pod = Container(request.pod_sandbox_id, config, status), sandbox.config.metadata
        name = f"{config.metadata.name}_{pod.name}_{pod.namespace}_{pod.uid}_{config.metadata.attempt}"
        self.containers.add(name, container)
        sandbox.containers[status.id] = container
        self._announce(sandbox, status.id, pb.CONTAINER_CREATED_EVENT)
        return pb.CreateContainerResponse(container_id=status.id)

    async def _start_container(self, request: pb.StartContainerRequest) -> pb.StartContainerResponse:
        """A caller that leaves fails the container. In the second half of the start, its command runs for a moment."""
        container = self.containers.need(request.container_id)
        status, config = container.status, container.config
        if container.starting or status.state != pb.CONTAINER_CREATED:
            state = "starting" if container.starting else pb.ContainerState.Name(status.state)
            raise RpcError(Code.UNKNOWN, f"failed to set starting state: container is in {state} state")
        argv = [*config.command, *config.args] or ["server"]
        try:
            await self._take_time(container, self.create_task_s)
        except asyncio.CancelledError:
            self._fail_start(container, "create containerd task: failed to create shim task: context canceled: unknown")
            raise
        if why := cannot_start(argv):
            raise self._fail_start(container, f"create containerd task: {why}")
        try:
            await self._take_time(container, self.start_task_s)
        except asyncio.CancelledError:
            container.process = Process(argv, container.files, lambda *_: None, lambda _: None)
            container.process.end(KILLED)
            self._fail_start(container, f'start containerd task "{status.id}": context canceled: unknown')
            raise
        sandbox = self.sandboxes.need(container.sandbox_id)
        if not sandbox.ready:
            raise self._fail_start(container, "create containerd task: sandbox container is not running")
        status.state, status.started_at = pb.CONTAINER_RUNNING, self._now_ns()
        container.process = Process(
            argv,
            container.files,
            lambda stream, line: _append_to_log(status.log_path, stream, line),
            lambda code: self._record_exit(container, code),
            is_init=config.linux.security_context.namespace_options.pid == pb.CONTAINER,
        )
        self._announce(sandbox, status.id, pb.CONTAINER_STARTED_EVENT)
        return pb.StartContainerResponse()

    async def _take_time(self, container: Container, pause_s: float) -> None:
        if pause_s:
            container.starting = True
            try:
                await asyncio.sleep(pause_s)
            finally:
                container.starting = False

    def _fail_start(self, container: Container, what: str) -> RpcError:
        container.status.reason, container.status.message = "StartError", f"failed to {what}"
        if container.sandbox_id in self.sandboxes:
            self._record_exit(container, 128)
        return RpcError(Code.UNKNOWN, container.status.message)

    def _record_exit(self, container: Container, code: int) -> None:
        status = container.status
        status.state, status.exit_code, status.finished_at = pb.CONTAINER_EXITED, code, self._now_ns()
        status.reason = status.reason or ("Error" if code else "Completed")
        self._announce(self.sandboxes[container.sandbox_id], status.id, pb.CONTAINER_STOPPED_EVENT)

    async def _stop_container(self, request: pb.StopContainerRequest) -> pb.StopContainerResponse:
        """A caller that gives up leaves the process with its TERM and no KILL."""
        if process := self.containers.need(request.container_id).process:
            if request.timeout > 0:
                process.terminate()
                await clock.wait_for_event(process.ended, request.timeout)
            process.end(KILLED)
        return pb.StopContainerResponse()

    def _discard(self, container: Container) -> None:
        if container.process:
            container.process.end(KILLED)
        sandbox = self.sandboxes[container.sandbox_id]
        del sandbox.containers[container.status.id]
        self.containers.remove(container.status.id)
        self._announce(sandbox, container.status.id, pb.CONTAINER_DELETED_EVENT)

    async def _remove_container(self, request: pb.RemoveContainerRequest) -> pb.RemoveContainerResponse:
        if container := self.containers.get(request.container_id):
            if container.starting:
                raise RpcError(Code.UNKNOWN, "failed to set removing state: container is in starting state")
            self._discard(container)
        return pb.RemoveContainerResponse()

    def _select(self, wanted: pb.ContainerFilter | pb.ContainerStatsFilter) -> list[Container]:
        sandbox = self.sandboxes.get(wanted.pod_sandbox_id)
        among = sandbox.containers if sandbox else {} if wanted.pod_sandbox_id else None
        return self.containers.select(wanted.id, wanted.label_selector, among)

    async def _list_containers(self, request: pb.ListContainersRequest) -> pb.ListContainersResponse:
        found = self._select(request.filter)
        if request.filter.HasField("state"):
            found = [container for container in found if container.status.state == request.filter.state.state]
        return pb.ListContainersResponse(containers=[container.summary() for container in found])

    async def _container_status(self, request: pb.ContainerStatusRequest) -> pb.ContainerStatusResponse:
        return pb.ContainerStatusResponse(status=self.containers.need(request.container_id).status)

    async def _update_container_resources(
        self, request: pb.UpdateContainerResourcesRequest
    ) -> pb.UpdateContainerResourcesResponse:
        self.containers.need(request.container_id).status.resources.linux.MergeFrom(request.linux)
        return pb.UpdateContainerResourcesResponse()

    def _need_running(self, container_id: str) -> Container:
        container = self.containers.need(container_id)
        if not container.running:
            raise RpcError(Code.UNKNOWN, "container is not running")
        return container

    async def _reopen_container_log(self, request: pb.ReopenContainerLogRequest) -> pb.ReopenContainerLogResponse:
        _append_to_log(self._need_running(request.container_id).status.log_path, "", b"")
        return pb.ReopenContainerLogResponse()

    async def _exec_sync(self, request: pb.ExecSyncRequest) -> pb.ExecSyncResponse:
        container, reply = self._need_running(request.container_id), pb.ExecSyncResponse()
        if why := cannot_start(request.cmd):
            raise RpcError(Code.UNKNOWN, f"failed to exec in container: {why}")
        process = Process(
            request.cmd,
            container.files,
            lambda stream, line: setattr(reply, stream, getattr(reply, stream) + line),
            lambda code: setattr(reply, "exit_code", code),
        )
        assert container.process is not None
        ends = [asyncio.ensure_future(each.ended.wait()) for each in (process, container.process)]
        try:
            done, _ = await asyncio.wait(ends, timeout=request.timeout or None, return_when="FIRST_COMPLETED")
        finally:
            process.end(KILLED)
            for end in ends:
                end.cancel()
        if not done:
            raise RpcError(Code.DEADLINE_EXCEEDED, f"failed to exec in container: timeout {request.timeout}s")
        return reply

    def _stats(self, container: Container) -> pb.ContainerStats:
        status, now_ns = container.status, self._now_ns()
        stats = pb.ContainerStats(
            attributes=pb.ContainerAttributes(
                id=status.id, metadata=status.metadata, labels=status.labels, annotations=status.annotations
            ),
            writable_layer=pb.FilesystemUsage(timestamp=now_ns, used_bytes=pb.UInt64Value()),
        )
        stats.writable_layer.fs_id.mountpoint = self.images.mountpoint
        if container.running:
            stats.cpu.MergeFrom(pb.CpuUsage(timestamp=now_ns, usage_core_nano_seconds=pb.UInt64Value()))
            stats.memory.MergeFrom(pb.MemoryUsage(timestamp=now_ns, working_set_bytes=pb.UInt64Value()))
            stats.MergeFrom(container.usage)
        return stats

    async def _container_stats(self, request: pb.ContainerStatsRequest) -> pb.ContainerStatsResponse:
        return pb.ContainerStatsResponse(stats=self._stats(self.containers.need(request.container_id)))

    async def _list_container_stats(self, request: pb.ListContainerStatsRequest) -> pb.ListContainerStatsResponse:
        return pb.ListContainerStatsResponse(stats=map(self._stats, self._select(request.filter)))


def _append_to_log(path: str, stream: str, line: bytes) -> None:
    """Only where the pod's log directory exists, so a simulation need touch no disk."""
    if os.path.isdir(os.path.dirname(path)):
        with open(path, "ab") as file:
            if line:
                file.write(f"{format_time(clock.now(), micro=True)} {stream} F ".encode() + line)
