"""The container calls."""

import contextlib
import json
import logging
import signal
from collections.abc import Mapping

from podwright.aio.threads import in_thread
from podwright.dockershim import create_options, naming
from podwright.dockershim.docker_types import HostConfig, Mount, MountPoint
from podwright.dockershim.engine import Engine, ignoring
from podwright.dockershim.images import Images
from podwright.dockershim.inventory import Inventory
from podwright.dockershim.logs import Logs
from podwright.dockershim.naming import Entry, to_ns
from podwright.dockershim.oom_kills import OomKills
from podwright.dockershim.operations import Operations
from podwright.dockershim.processes import Processes
from podwright.dockershim.security import invalid
from podwright.rpc.calls import Code, RpcError
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

_PROPAGATION = {"rslave": pb.PROPAGATION_HOST_TO_CONTAINER, "rshared": pb.PROPAGATION_BIDIRECTIONAL}


class Containers:
    def __init__(
        self,
        engine: Engine,
        inventory: Inventory,
        images: Images,
        logs: Logs,
        processes: Processes,
        operations: Operations,
    ) -> None:
        self._engine = engine
        self._inventory = inventory
        self._images = images
        self._logs = logs
        self._processes = processes
        self._operations = operations
        self.oom_kills = OomKills(processes.tree)

    async def create(
        self, request: pb.CreateContainerRequest, sandbox: Entry, *, selinux: bool = True
    ) -> pb.CreateContainerResponse:
        metadata, namespaces = request.config.metadata, request.config.linux.security_context.namespace_options
        name = create_options.checked_name(metadata.name, sandbox.pod, metadata.attempt)
        if namespaces.pid == pb.TARGET:
            target = await self._inventory.container(namespaces.target_id, running=True)
            if target.sandbox_id != sandbox.id:
                raise invalid(f"the target container {target.id} is in another sandbox")
        api = await self._engine.api()
        body = await in_thread(create_options.container_body, request, sandbox, api, selinux=selinux)
        return pb.CreateContainerResponse(container_id=await self._inventory.create(name, body))

    async def start_container(self, request: pb.StartContainerRequest) -> pb.StartContainerResponse:
        given = request.container_id
        entry = self._inventory.take_unstarted(given) or await self._inventory.container(given)
        lock = self._operations.lock(entry.sandbox_id)
        waited = lock.locked()
        async with lock:
            self._inventory.take_unstarted(entry.id)  # The caller may have given only a part of the ID.
            if waited:
                entry = await self._inventory.container(entry.id)
            if entry.state != "created" or entry.legacy:  # Docker would run an exited container again.
                raise RpcError(Code.FAILED_PRECONDITION, f"container {entry.id} cannot start: it is {entry.state}")
            await self._logs.begin(entry)
            self.oom_kills.watch(entry)
            try:
                await self._engine.call("start_container", "POST", f"/containers/{entry.id}/start")
            except RpcError as error:
                self._inventory.start_failed.pop(entry.id, None)
                if error.code in (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED):
                    raise
                raise RpcError(Code.UNKNOWN, f"failed to start container: {error.message}") from None
        if started := await self._inventory.find(entry.id, sandbox=False):
            await self._write_limits(started, {})
            await self._logs.sync(started)
        return pb.StartContainerResponse()

    async def _write_limits(self, entry: Entry, changes: Mapping[str, str]) -> None:
        """Write the limits that Docker has no field for: all of them, since an update makes systemd reset them."""
        files = {**create_options.recorded_cgroup_files(entry), **changes}
        if files and entry.running:
            for failure in await in_thread(self._processes.write_limits, entry.id, entry.pid, files):
                log.warning("container %s lacks a limit: %s", entry.id, failure)

    async def stop_container(self, request: pb.StopContainerRequest) -> pb.StopContainerResponse:
        entry = await self._inventory.find(request.container_id, sandbox=False)
        if entry and request.timeout <= 0:
            await self.kill(entry)
        elif entry and entry.running:
            self.oom_kills.forget(entry.id)
            grace_s = min(request.timeout, 2**31 - 1)
            with ignoring(Code.NOT_FOUND):
                path = f"/containers/{entry.id}/stop"
                await self._engine.call("stop_container", "POST", path, {"t": grace_s}, extra_s=grace_s)
        return pb.StopContainerResponse()

    async def kill(self, entry: Entry) -> None:
        if entry.running:
            self.oom_kills.forget(entry.id)
            await self._inventory.kill(entry)

    async def remove_container(self, request: pb.RemoveContainerRequest) -> pb.RemoveContainerResponse:
        if entry := await self._inventory.find(request.container_id, sandbox=False):
            async with self._operations.lock(entry.sandbox_id):
                await self.remove(entry)
        return pb.RemoveContainerResponse()

    async def remove(self, entry: Entry) -> None:
        """The caller holds the sandbox's lock."""
        await self._inventory.remove(entry)
        await self._logs.forget(entry.id)

    async def list_containers(self, request: pb.ListContainersRequest) -> pb.ListContainersResponse:
        wanted = request.filter
        found = await self._inventory.containers(wanted.id, wanted.label_selector, wanted.pod_sandbox_id)
        return pb.ListContainersResponse(
            containers=(
                pb.Container(
                    id=entry.id,
                    pod_sandbox_id=entry.sandbox_id,
                    metadata=metadata_of(entry),
                    image=pb.ImageSpec(image=entry.image),
                    image_ref=entry.image_id,
                    image_id=entry.image_id,
                    state=_state(entry),
                    created_at=entry.created_ns,
                    labels=entry.labels,
                    annotations=entry.annotations,
                )
                for entry in found
                if not wanted.HasField("state") or _state(entry) == wanted.state.state
            )
        )

    async def container_status(self, request: pb.ContainerStatusRequest) -> pb.ContainerStatusResponse:
        entry = await self._inventory.container(request.container_id)
        info = {"info": json.dumps({"sandboxID": entry.sandbox_id, "pid": entry.pid})} if request.verbose else {}
        return pb.ContainerStatusResponse(status=await self.describe(entry), info=info)

    async def describe(self, entry: Entry) -> pb.ContainerStatus:
        """An exit is reported only once the log is whole: the termination message may come from it."""
        await self._logs.sync(entry)
        details, state = entry.details, entry.details["State"]
        name, reference = await self._images.names_of(entry.image_id)
        status = pb.ContainerStatus(
            id=entry.id,
            metadata=metadata_of(entry),
            state=_state(entry),
            created_at=entry.created_ns,
            started_at=to_ns(state["StartedAt"]),
            image=pb.ImageSpec(image=name or entry.image),
            image_ref=reference,
            image_id=entry.image_id,
            labels=entry.labels,
            annotations=entry.annotations,
            mounts=(_mount(each, details["HostConfig"]) for each in details["Mounts"] or ()),
            stop_signal=_stop_signal(details["Config"].get("StopSignal") or "SIGTERM"),
            log_path=details["LogPath"] if entry.legacy else entry.raw_labels.get(naming.LOG_PATH, ""),
            resources=pb.ContainerResources(linux=_resources(details["HostConfig"])),
        )
        if status.state == pb.CONTAINER_EXITED:
            status.message, status.exit_code = state["Error"], state["ExitCode"]
            # Docker takes the two times in different processes, and they can cross.
            status.finished_at = max(to_ns(state["FinishedAt"]), status.started_at, entry.created_ns)
            if not status.started_at:
                status.reason, status.exit_code = "StartError", 128
            else:
                status.reason = (
                    "OOMKilled" if self.oom_kills.was_killed(entry) else "Error" if status.exit_code else "Completed"
                )
        return status

    async def update_container_resources(
        self, request: pb.UpdateContainerResourcesRequest
    ) -> pb.UpdateContainerResourcesResponse:
        entry, files = await self._inventory.container(request.container_id), create_options.cgroup_files(request.linux)
        body = create_options.resource_fields(request.linux)
        try:
            await self._engine.call("update_container", "POST", f"/containers/{entry.id}/update", body=body)
        finally:
            self._inventory.changed(entry.id)
        await self._write_limits(entry, files)
        return pb.UpdateContainerResourcesResponse()

    async def reopen_container_log(self, request: pb.ReopenContainerLogRequest) -> pb.ReopenContainerLogResponse:
        await self._logs.reopen(await self._inventory.container(request.container_id, running=True))
        return pb.ReopenContainerLogResponse()


def metadata_of(entry: Entry) -> pb.ContainerMetadata:
    return pb.ContainerMetadata(name=entry.name, attempt=entry.pod.attempt)


def _state(entry: Entry) -> pb.ContainerState:
    if entry.running:
        return pb.CONTAINER_RUNNING
    return pb.CONTAINER_CREATED if entry.state == "created" else pb.CONTAINER_EXITED


def _stop_signal(text: str) -> str:
    """An image may give a number, or a name with or without SIG."""
    with contextlib.suppress(ValueError):
        text = signal.Signals(int(text)).name
    name = "SIG" + text.upper().removeprefix("SIG").replace("+", "PLUS").replace("-", "MINUS")
    return name if name in pb.Signal.keys() else "RUNTIME_DEFAULT"  # noqa: SIM118


def _mount(mount: MountPoint, host: HostConfig) -> pb.Mount:
    asked = next((each for each in host.get("Mounts") or () if each["Target"] == mount["Destination"]), Mount())
    return pb.Mount(
        container_path=mount["Destination"],
        host_path=mount["Source"],
        readonly=not mount["RW"],
        recursive_read_only=(asked.get("BindOptions") or {}).get("ReadOnlyForceRecursive"),
        selinux_relabel="Z" in mount.get("Mode", "").split(","),
        propagation=_PROPAGATION.get(mount.get("Propagation", ""), pb.PROPAGATION_PRIVATE),
    )


def _resources(host: HostConfig) -> pb.LinuxContainerResources:
    return pb.LinuxContainerResources(
        cpu_shares=host.get("CpuShares"),
        cpu_period=host.get("CpuPeriod"),
        cpu_quota=host.get("CpuQuota"),
        cpuset_cpus=host.get("CpusetCpus"),
        cpuset_mems=host.get("CpusetMems"),
        memory_limit_in_bytes=host.get("Memory"),
        memory_swap_limit_in_bytes=host.get("MemorySwap"),
        oom_score_adj=host.get("OomScoreAdj"),
    )
