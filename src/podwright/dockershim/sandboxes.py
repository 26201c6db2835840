"""The sandbox calls. A sandbox is a pause container, whose namespaces the pod's containers join."""

import asyncio
import json
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from podwright.aio.threads import in_thread
from podwright.dockershim import create_options, naming, ports
from podwright.dockershim.checkpoints import Checkpoints, Stage
from podwright.dockershim.cni import CniError
from podwright.dockershim.cni_types import NetworkConfig
from podwright.dockershim.containers import Containers
from podwright.dockershim.docker_types import CreateBody
from podwright.dockershim.engine import Engine, ignoring
from podwright.dockershim.images import Images
from podwright.dockershim.inventory import Inventory, is_whole_id
from podwright.dockershim.legacy import LegacyCollector
from podwright.dockershim.naming import Entry
from podwright.dockershim.network import Network, checkpoint_of
from podwright.dockershim.operations import Operations
from podwright.dockershim.security import invalid
from podwright.dockershim.system import System
from podwright.model.errors import PodwrightError
from podwright.rpc.calls import Code, RpcError
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)


class Sandboxes:
    def __init__(
        self,
        engine: Engine,
        inventory: Inventory,
        checkpoints: Checkpoints,
        network: Network,
        containers: Containers,
        images: Images,
        system: System,
        operations: Operations,
        legacy: LegacyCollector,
    ) -> None:
        self._engine = engine
        self._inventory = inventory
        self._checkpoints = checkpoints
        self._network = network
        self._containers = containers
        self._images = images
        self._system = system
        self._operations = operations
        self._legacy = legacy
        self._being_made: Counter[str] = Counter()  # By their CREATED_NS label, which is known before their ID.
        self.on_started: Callable[[Entry], None] = lambda sandbox: None

    async def run_pod_sandbox(self, request: pb.RunPodSandboxRequest) -> pb.RunPodSandboxResponse:
        config = request.config
        name = create_options.checked_name(naming.INFRA, config.metadata, config.metadata.attempt)
        resolv_conf = _resolv_conf(config.dns_config)
        await self._legacy.before_sandbox(config)
        on_host = config.linux.security_context.namespace_options.network == pb.NODE
        try:
            network = None if on_host else await self._network.usable()
        except CniError as error:
            raise CniError(f"failed to set up the sandbox's network: {error}") from None
        image, driver = self._images.sandbox_image_name, await self._system.cgroup_driver()
        body = await in_thread(create_options.sandbox_body, request, image, driver, self._network.docker_mode)
        created_ns = Counter([body["Labels"][naming.CREATED_NS]])
        self._being_made += created_ns
        try:
            sandbox_id = await self._create(name, body)
            async with self._operations.lock(sandbox_id):
                planned = naming.recognise(sandbox_id, f"/{name}", body["Labels"], body["HostConfig"]["NetworkMode"])
                assert planned is not None
                try:
                    sandbox = await self._bring_up(planned, config, resolv_conf, network)
                except (PodwrightError, OSError):
                    await self._undo(sandbox_id)
                    raise
        finally:
            self._being_made -= created_ns
        self.on_started(sandbox)
        return pb.RunPodSandboxResponse(pod_sandbox_id=sandbox_id)

    async def _create(self, name: str, body: CreateBody) -> str:
        with ignoring(Code.NOT_FOUND):
            return await self._inventory.create(name, body)
        await self._images.sandbox_image()
        return await self._inventory.create(name, body)

    async def _bring_up(
        self, planned: Entry, config: pb.PodSandboxConfig, resolv_conf: str, network: NetworkConfig | None
    ) -> Entry:
        checkpoint = replace(checkpoint_of(planned), ports=ports.from_cri(config.port_mappings))
        await self._checkpoints.write(planned.id, checkpoint)
        await self._engine.call("start_container", "POST", f"/containers/{planned.id}/start")
        sandbox = await self._inventory.find(planned.id, sandbox=True)
        if not (sandbox and sandbox.running):
            raise RpcError(Code.UNKNOWN, "the sandbox exited at once; check --pod-infra-container-image")
        if resolv_conf:  # In place: Docker mounts this very file into each container of the pod.
            await in_thread(Path(sandbox.details["ResolvConfPath"]).write_text, resolv_conf)
        await self._network.set_up(sandbox, config, network)
        return sandbox

    async def _undo(self, sandbox_id: str) -> None:
        try:
            await self._remove(sandbox_id)
        except (PodwrightError, OSError) as error:
            log.warning("sandbox %s stays listed as not ready until it can be undone: %s", sandbox_id, error)

    async def stop_pod_sandbox(self, request: pb.StopPodSandboxRequest) -> pb.StopPodSandboxResponse:
        if sandbox_id := await self._whole_id(request.pod_sandbox_id):
            async with self._operations.lock(sandbox_id):
                await self._stop(sandbox_id)
        return pb.StopPodSandboxResponse()

    async def remove_pod_sandbox(self, request: pb.RemovePodSandboxRequest) -> pb.RemovePodSandboxResponse:
        if sandbox_id := await self._whole_id(request.pod_sandbox_id):
            async with self._operations.lock(sandbox_id):
                await self._remove(sandbox_id)
        return pb.RemovePodSandboxResponse()

    async def _whole_id(self, given: str) -> str:
        if is_whole_id(given):
            return given
        return sandbox.id if (sandbox := await self.find(given)) else ""

    async def _stop(self, sandbox_id: str) -> tuple[Entry | None, list[Entry]]:
        """The network goes after the containers, and before the pause process. A failure leaves it to be retried."""
        sandbox, members = await self.find(sandbox_id), await self._inventory.containers(sandbox_id=sandbox_id)
        await asyncio.gather(*map(self._containers.kill, members))
        await self._network.tear_down(sandbox_id, sandbox)
        if sandbox:
            await self._inventory.kill(sandbox)
        return sandbox, members

    async def _remove(self, sandbox_id: str) -> None:
        sandbox, members = await self._stop(sandbox_id)
        await asyncio.gather(*map(self._containers.remove, members))
        if sandbox:
            await self._inventory.remove(sandbox)
        await self._checkpoints.remove(sandbox_id)

    async def release_ownerless(self) -> None:
        """Free what is held by sandboxes that no kubelet could ask about, because nothing says whose they are."""
        ownerless = {key for key, checkpoint in self._checkpoints.by_id.items() if not checkpoint.uid}
        for sandbox_id in sorted(ownerless | self._checkpoints.damaged):
            await self._release_if_unknown(sandbox_id)

    async def _release_if_unknown(self, sandbox_id: str) -> None:
        async with self._operations.lock(sandbox_id):
            if await self.find(sandbox_id) is None:
                await self._network.tear_down(sandbox_id, None)
                await self._checkpoints.remove(sandbox_id)

    async def check_networks(self) -> None:
        """A failed CHECK is only reported: plugins are known to fail it for pods whose network works."""
        for sandbox_id in sorted(key for key, each in self._checkpoints.by_id.items() if each.network_mode == "none"):
            async with self._operations.lock(sandbox_id):
                if (sandbox := await self.find(sandbox_id)) and self.is_ready(sandbox):
                    try:
                        await self._network.check(sandbox)
                    except CniError as error:
                        log.warning(
                            "the network of pod %s/%s fails its check: %s. If the pod is cut off, delete it; "
                            "otherwise set disableCheck in the network's configuration",
                            sandbox.pod.namespace,
                            sandbox.pod.name,
                            error,
                        )

    async def collect_network_garbage(self) -> None:
        """Raises, having freed nothing, if Docker cannot say which sandboxes it has."""
        if (network := await self._network.collectable()) is None:
            return
        in_docker = {each.id for each in await self._inventory.sandboxes()}
        # GC does not replace DEL, so a sandbox of which only the cache entry is left gets its DEL first.
        for sandbox_id in set(await self._network.cached_without_namespace(network)) - in_docker:
            try:
                await self._release_if_unknown(sandbox_id)
            except CniError as error:
                log.warning("cannot yet free the network of the lost sandbox %s: %s", sandbox_id, error)
        await self._network.collect_garbage(network, in_docker)

    async def find(self, sandbox_id: str) -> Entry | None:
        return await self._inventory.find(sandbox_id, sandbox=True) or self._from_checkpoint(sandbox_id)

    async def require(self, sandbox_id: str, *, ready: bool = False) -> Entry:
        sandbox = await self.find(sandbox_id)
        if sandbox is None:
            raise RpcError(Code.NOT_FOUND, f"sandbox {sandbox_id[:64]!r} not found")
        if ready and not self.is_ready(sandbox):
            raise RpcError(Code.FAILED_PRECONDITION, f"sandbox {sandbox.id} is not ready")
        return sandbox

    def _from_checkpoint(self, sandbox_id: str) -> Entry | None:
        """A sandbox whose container was removed by someone else stays listed, so that it is torn down."""
        known = self._checkpoints.by_id.get(sandbox_id)
        if known is None or not known.uid:
            return None
        return Entry(
            id=sandbox_id,
            sandbox_id=sandbox_id,
            name=naming.INFRA,
            pod=pb.PodSandboxMetadata(name=known.name, namespace=known.namespace, uid=known.uid, attempt=known.attempt),
            raw_labels=known.labels,
            created_ns=known.created_ns,
            network_mode=known.network_mode,
            gone=True,
        )

    def is_ready(self, sandbox: Entry) -> bool:
        """A legacy sandbox never is, so that the kubelet replaces it."""
        checkpoint = self._checkpoints.by_id.get(sandbox.id)
        return sandbox.running and not sandbox.legacy and (checkpoint is None or checkpoint.stage is Stage.UP)

    async def select(self, id_prefix: str, labels: Mapping[str, str]) -> list[Entry]:
        """Those still being set up are left out, or a kubelet would stop them as broken."""
        hidden, known = set(self._being_made), list(self._checkpoints.by_id)
        found = {each.id: each for each in await self._inventory.sandboxes(id_prefix, labels)}
        hidden.update(self._being_made)
        for sandbox_id in known:
            if (
                sandbox_id not in found
                and (each := self._from_checkpoint(sandbox_id))
                and each.matches(id_prefix, labels)
            ):
                found[sandbox_id] = each
        return [
            each
            for each in found.values()
            if str(each.created_ns) not in hidden or (self.is_ready(each) and each.id in self._checkpoints.by_id)
        ]

    async def list_pod_sandbox(self, request: pb.ListPodSandboxRequest) -> pb.ListPodSandboxResponse:
        wanted = request.filter
        items = [
            pb.PodSandbox(**self._common_fields(each)) for each in await self.select(wanted.id, wanted.label_selector)
        ]
        if wanted.HasField("state"):
            items = [item for item in items if item.state == wanted.state.state]
        return pb.ListPodSandboxResponse(items=items)

    async def pod_sandbox_status(self, request: pb.PodSandboxStatusRequest) -> pb.PodSandboxStatusResponse:
        sandbox = await self.require(request.pod_sandbox_id)
        info = {"info": json.dumps({"pid": sandbox.pid})} if request.verbose else {}
        return pb.PodSandboxStatusResponse(status=await self.describe(sandbox), info=info)

    async def describe(self, sandbox: Entry) -> pb.PodSandboxStatus:
        status = pb.PodSandboxStatus(**self._common_fields(sandbox))
        host, options = sandbox.details.get("HostConfig", {}), status.linux.namespaces.options
        options.network = pb.NODE if sandbox.network_mode == "host" else pb.POD
        options.ipc = pb.NODE if host.get("IpcMode") == "host" else pb.POD
        options.pid = pb.NODE if host.get("PidMode") == "host" else pb.CONTAINER
        addresses = await self._network.addresses(sandbox) if self.is_ready(sandbox) else []
        status.network.ip = addresses[0] if addresses else ""
        status.network.additional_ips.extend(pb.PodIP(ip=address) for address in addresses[1:])
        return status

    def _common_fields(self, sandbox: Entry) -> dict[str, Any]:
        return {
            "id": sandbox.id,
            "metadata": sandbox.pod,
            "state": pb.SANDBOX_READY if self.is_ready(sandbox) else pb.SANDBOX_NOTREADY,
            "created_at": sandbox.created_ns,
            "labels": sandbox.labels,
            "annotations": sandbox.annotations,
            "runtime_handler": sandbox.raw_labels.get(naming.HANDLER, ""),
        }

    async def create_container(self, request: pb.CreateContainerRequest) -> pb.CreateContainerResponse:
        """It is among the sandbox calls because the sandbox must stay ready until the container exists."""
        async with self._operations.lock(await self._whole_id(request.pod_sandbox_id)):
            sandbox = await self.require(request.pod_sandbox_id, ready=True)
            return await self._containers.create(request, sandbox, selinux=await self._system.has_selinux())


def _resolv_conf(dns: pb.DNSConfig) -> str:
    for word in (*dns.servers, *dns.searches, *dns.options):
        if word.split() != [word]:
            raise invalid(f"the DNS setting {word[:64]!r} is not a single word")
    lines = [f"nameserver {server}" for server in dns.servers]
    lines += [
        f"{key} {' '.join(words)}" for key, words in (("search", dns.searches), ("options", dns.options)) if words
    ]
    return "".join(f"{line}\n" for line in lines)
