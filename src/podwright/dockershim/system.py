"""The calls about the runtime as a whole."""

import asyncio
import ipaddress
import json
import re
from collections.abc import Iterator

from podwright.dockershim.create_options import API_WITH_RECURSIVE_MOUNTS
from podwright.dockershim.docker_types import SystemFacts
from podwright.dockershim.engine import Engine
from podwright.dockershim.image_store import find_image_directory
from podwright.dockershim.network import Network
from podwright.dockershim.security import invalid
from podwright.dockershim.settings import ShimSettings
from podwright.rpc.calls import RpcError
from podwright.wire import cri_pb2 as pb

_HEALTH_S = 30
_KERNEL_WITH_RECURSIVE_MOUNTS = (5, 12)


class System:
    def __init__(self, engine: Engine, network: Network, settings: ShimSettings) -> None:
        self._engine = engine
        self._network = network
        self._settings = settings
        self._answers: dict[str, SystemFacts] = {}
        self._image_directory = ""

    def forget(self) -> None:
        """dockerd may have come back with another version or configuration."""
        self._answers.clear()
        self._image_directory = ""

    async def _cached(self, what: str) -> SystemFacts:
        """Docker's /info or /version, which is asked once because dockerd runs several programs to answer."""
        if (answer := self._answers.get(what)) is None:
            answer = self._answers[what] = await self._engine.call(what, "GET", f"/{what}")
        return answer

    async def cgroup_driver(self) -> str:
        return (await self._cached("info"))["CgroupDriver"]

    async def image_directory(self) -> str:
        """A directory on the file system that holds the images and the writable layers."""
        if not self._image_directory:
            self._image_directory = await find_image_directory(await self._cached("info"))
        return self._image_directory

    async def has_selinux(self) -> bool:
        return "name=selinux" in ((await self._cached("info")).get("SecurityOptions") or ())

    async def version(self, _: pb.VersionRequest) -> pb.VersionResponse:
        version = (await self._cached("version"))["Version"]
        return pb.VersionResponse(
            version="0.1.0", runtime_name="docker", runtime_version=version, runtime_api_version="v1"
        )

    async def status(self, request: pb.StatusRequest) -> pb.StatusResponse:
        reply = pb.StatusResponse(features=pb.RuntimeFeatures())
        runtime = reply.status.conditions.add(type="RuntimeReady", status=True)
        network = reply.status.conditions.add(type="NetworkReady", status=True)
        try:
            async with asyncio.timeout(_HEALTH_S):
                await self._engine.ping()
                reply.runtime_handlers.extend(_handlers(await self._cached("info"), await self._engine.api()))
        except (RpcError, TimeoutError) as error:
            self.forget()
            runtime.status, runtime.reason = False, "DockerDaemonNotReady"
            runtime.message = getattr(error, "message", f"Docker did not answer within {_HEALTH_S} s")
        if reason := await self._network.not_ready_reason():
            network.status, network.reason = False, "NetworkPluginNotReady"
            network.message = f"docker: network plugin is not ready: {reason}"
        if request.verbose:
            reply.info["config"] = json.dumps({"sandboxImage": self._settings.sandbox_image})
        return reply

    async def runtime_config(self, _: pb.RuntimeConfigRequest) -> pb.RuntimeConfigResponse:
        driver = pb.SYSTEMD if await self.cgroup_driver() == "systemd" else pb.CGROUPFS
        return pb.RuntimeConfigResponse(linux=pb.LinuxRuntimeConfiguration(cgroup_driver=driver))

    async def update_runtime_config(self, request: pb.UpdateRuntimeConfigRequest) -> pb.UpdateRuntimeConfigResponse:
        if cidrs := request.runtime_config.network_config.pod_cidr:
            try:
                await self._network.set_pod_cidr(checked_cidrs(cidrs))
            except ValueError as error:
                raise invalid(f"the pod CIDR is wrong: {error}") from None
        return pb.UpdateRuntimeConfigResponse()


def _handlers(info: SystemFacts, api: tuple[int, ...]) -> Iterator[pb.RuntimeHandler]:
    """No name, and cri-dockerd's "docker", stand for Docker's default runtime."""
    runtimes = info.get("Runtimes") or {}
    kernel = tuple(map(int, re.findall(r"\d+", info.get("KernelVersion", ""))[:2]))
    for name in sorted({"", "docker", *runtimes}):
        runtime = runtimes.get(info.get("DefaultRuntime", "") if name in ("", "docker") else name) or {}
        offered = '"rro"' in (runtime.get("status") or {}).get("org.opencontainers.runtime-spec.features", "")
        recursive = offered and api >= API_WITH_RECURSIVE_MOUNTS and kernel >= _KERNEL_WITH_RECURSIVE_MOUNTS
        yield pb.RuntimeHandler(name=name, features=pb.RuntimeHandlerFeatures(recursive_read_only_mounts=recursive))


def checked_cidrs(text: str) -> str:
    return ",".join(str(ipaddress.ip_network(cidr.strip(), strict=False)) for cidr in text.split(","))
