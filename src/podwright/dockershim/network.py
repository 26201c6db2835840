"""Setting up and tearing down a sandbox's network.

Three records can each drive a teardown: the checkpoint, the CNI cache and the container. So losing any two
leaks nothing. Only the checkpoint says that a teardown has succeeded, and then it is not repeated.
"""

import contextlib
import dataclasses
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from podwright.aio.threads import in_thread
from podwright.dockershim import netns, ports
from podwright.dockershim.checkpoints import Checkpoint, Checkpoints, Stage
from podwright.dockershim.cni import INTERFACE, Attachment, Cni, CniError, allows, is_disabled
from podwright.dockershim.cni_types import NetworkConfig, PortMapping
from podwright.dockershim.inventory import is_whole_id
from podwright.dockershim.naming import Entry
from podwright.dockershim.security import invalid
from podwright.dockershim.settings import ShimSettings
from podwright.host.store import Format
from podwright.model.quantity import parse_quantity
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

FreePorts = Callable[[str, Sequence[PortMapping]], Awaitable[None]]

_BURST_BITS = 2**31 - 1
# portmap removes a sandbox's rules by its ID, but does nothing unless it is given some mapping.
_ANY_PORT = ports.mapping(1, 1, "tcp", "")


class _Stored(msgspec.Struct):
    pod_cidr: str = ""


FORMAT = Format(_Stored)


class Network:
    def __init__(
        self,
        settings: ShimSettings,
        checkpoints: Checkpoints,
        namespaces: netns.Namespaces,
        free_legacy_ports: FreePorts,
    ) -> None:
        self._settings = settings
        self._checkpoints = checkpoints
        self._namespaces = namespaces
        self._free_legacy_ports = free_legacy_ports
        self._cni = Cni(
            settings.cni_conf_dir, settings.cni_bin_dirs, settings.cni_cache_dir, settings.request_timeout_s
        )
        self._cidr_path = settings.state / "network.json"
        self.pod_cidr = settings.pod_cidr
        self.docker_mode = "none" if settings.use_cni else "default"

    def load(self) -> None:
        """A kubelet sends the pod CIDR only when it changes, so it must outlast a restart of the shim."""
        stored = FORMAT.read_or_warn(self._cidr_path, "restart the kubelet to send the pod CIDR again")
        self.pod_cidr = self.pod_cidr or (stored.pod_cidr if stored else "")

    async def set_pod_cidr(self, cidrs: str) -> None:
        await in_thread(FORMAT.write, self._cidr_path, _Stored(cidrs))
        self.pod_cidr = cidrs

    async def not_ready_reason(self) -> str:
        """Why no pod could get a network now, or an empty string."""
        try:
            if network := await self.usable():
                await self._cni.check_status(network)
        except CniError as error:
            return str(error)
        return ""

    async def usable(self) -> NetworkConfig | None:
        """The network for a new pod, or None without CNI."""
        return await self._usable_network() if self._settings.use_cni else None

    async def set_up(self, sandbox: Entry, config: pb.PodSandboxConfig, network: NetworkConfig | None = None) -> None:
        """The sandbox's checkpoint is already written, and says PENDING."""
        checkpoint, addresses = self._checkpoints.by_id[sandbox.id], []
        if sandbox.network_mode == "none":
            network, dns = network or await self._usable_network(), config.dns_config
            capabilities = {
                "portMappings": checkpoint.ports,
                "ipRanges": [[{"subnet": cidr}] for cidr in self.pod_cidr.split(",") if cidr],
                "bandwidth": _bandwidth(config.annotations),
                "dns": {field.name: list(values) for field, values in dns.ListFields()},
                "cgroupPath": config.linux.cgroup_parent,
                "io.kubernetes.cri.pod-annotations": dict(config.annotations),
            }
            capabilities = {name: value for name, value in capabilities.items() if value}
            path = await in_thread(self._namespaces.pin, sandbox.id, sandbox.pid)
            attachment = Attachment(sandbox.id, network, _args(sandbox.id, checkpoint), capabilities)
            addresses = (await self._cni.add(attachment, path)).addresses
            if not addresses:
                raise CniError(f"the network {network['name']} gave the pod no address; check its ipam section")
        await self._checkpoints.write(sandbox.id, replace(checkpoint, stage=Stage.UP, addresses=addresses))

    async def addresses(self, sandbox: Entry) -> list[str]:
        """The IP addresses of a ready sandbox."""
        checkpoint = self._checkpoints.by_id.get(sandbox.id)
        if sandbox.network_mode != "none":
            networks = (sandbox.details["NetworkSettings"].get("Networks") or {}).values()
            found = [each[key] for each in networks for key in ("IPAddress", "GlobalIPv6Address") if each.get(key)]
        elif checkpoint and checkpoint.addresses:
            found = checkpoint.addresses
        else:
            attachment = await in_thread(self._cni.recorded, sandbox.id)
            found = attachment.addresses if attachment else []
        return found if self._settings.dual_stack else found[:1]

    async def check(self, sandbox: Entry) -> None:
        """Raises if a plugin finds fault with a ready sandbox's network. The caller holds the sandbox's lock."""
        attachment = await in_thread(self._cni.recorded, sandbox.id)
        if not (attachment and attachment.result and allows(attachment.network, "CHECK")):
            return
        with contextlib.suppress(CniError):  # disableCheck may have been set since the sandbox was made.
            current = await in_thread(self._cni.network)
            if current["name"] == attachment.network["name"] and is_disabled(current, "CHECK"):
                return
        await self._cni.check(attachment, await self._namespace_of(sandbox.id, sandbox))

    async def collectable(self) -> NetworkConfig | None:
        """The network, if there is one and its plugins may be asked to collect garbage."""
        with contextlib.suppress(CniError):  # The Status call reports what is wrong with the network.
            if self._settings.use_cni and await in_thread(self._cni.may_have_gc):
                network = await self._usable_network()
                return network if allows(network, "GC") else None
        return None

    async def cached_without_namespace(self, network: NetworkConfig) -> list[str]:
        """The IDs in the CNI cache that could be our sandboxes', and show no sign of being in use."""
        return [
            each.container_id
            for each in await in_thread(self._cni.cached, network)
            if each.interface == INTERFACE and is_whole_id(each.container_id) and not each.has_namespace
        ]

    async def collect_garbage(self, network: NetworkConfig, in_docker: Collection[str]) -> None:
        await self._cni.collect_garbage(network, {*in_docker, *self._checkpoints.by_id, *self._checkpoints.damaged})

    async def tear_down(self, sandbox_id: str, sandbox: Entry | None) -> None:
        checkpoint = self._checkpoints.by_id.get(sandbox_id)
        if not checkpoint or checkpoint.stage is not Stage.DOWN:
            attachment = await in_thread(self._cni.recorded, sandbox_id)
            if sandbox and sandbox.details:
                if sandbox.gone:  # The record of a legacy sandbox, which was torn down before it went.
                    return
                checkpoint = replace(
                    checkpoint_of(sandbox), ports=(checkpoint and checkpoint.ports) or ports.recover(sandbox)
                )
            elif not (checkpoint or attachment or sandbox_id in self._checkpoints.damaged):
                return
            checkpoint = checkpoint or Checkpoint(name="", namespace="", stage=Stage.UP, ports=[_ANY_PORT])
            if sandbox and sandbox.legacy:
                await self._free_legacy_ports(f"{checkpoint.name}_{checkpoint.namespace}", checkpoint.ports)
            if attachment or (checkpoint.network_mode == "none" and self._may_be_attached(sandbox_id)):
                await self._detach(sandbox_id, sandbox, checkpoint, attachment)
            await self._checkpoints.write(sandbox_id, replace(checkpoint, stage=Stage.DOWN, addresses=[]))
        await in_thread(self._namespaces.release, sandbox_id)
        await in_thread(self._cni.forget, sandbox_id)

    def _may_be_attached(self, sandbox_id: str) -> bool:
        """Without an entry in the CNI cache, a PENDING sandbox never reached a plugin."""
        checkpoint = self._checkpoints.by_id.get(sandbox_id)
        return self._settings.use_cni and not (checkpoint and checkpoint.stage is Stage.PENDING)

    async def _detach(
        self, sandbox_id: str, sandbox: Entry | None, checkpoint: Checkpoint, attachment: Attachment | None
    ) -> None:
        if attachment is None:
            capabilities: dict[str, Any] = {"portMappings": checkpoint.ports} if checkpoint.ports else {}
            if self.pod_cidr:
                capabilities["ipRanges"] = [[{"subnet": cidr}] for cidr in self.pod_cidr.split(",")]
            network = await self._cni.agreed_network()
            attachment = Attachment(sandbox_id, network, _args(sandbox_id, checkpoint), capabilities)
        path = await self._namespace_of(sandbox_id, sandbox)
        try:
            await self._cni.delete(attachment, path)
        except CniError:
            if attachment.result:
                raise
            # A mistake in the configuration can fail both ADD and DEL. The operator may since have mended it.
            network = await self._cni.agreed_network()
            if network == attachment.network or network["name"] != attachment.network["name"]:
                raise
            await self._cni.delete(dataclasses.replace(attachment, network=network), path)

    async def _namespace_of(self, sandbox_id: str, sandbox: Entry | None) -> str:
        """Empty if it is gone. cri-dockerd pins none, so its sandboxes are reached through their process."""
        pinned = await in_thread(self._namespaces.pinned, sandbox_id)
        return pinned or (netns.of_process(sandbox.pid) if sandbox and sandbox.running else "")

    async def _usable_network(self) -> NetworkConfig:
        network = await self._cni.agreed_network()
        needs_cidr = any((plugin.get("capabilities") or {}).get("ipRanges") for plugin in network["plugins"])
        if needs_cidr and not self.pod_cidr:
            raise CniError(f"the network {network['name']} needs the node's pod CIDR, which is not known yet")
        return network


def checkpoint_of(sandbox: Entry) -> Checkpoint:
    return Checkpoint(
        name=sandbox.pod.name,
        namespace=sandbox.pod.namespace,
        uid=sandbox.pod.uid,
        attempt=sandbox.pod.attempt,
        created_ns=sandbox.created_ns,
        labels=sandbox.labels,
        network_mode=sandbox.network_mode,
        stage=Stage.PENDING,
    )


def _args(sandbox_id: str, checkpoint: Checkpoint) -> list[tuple[str, str]]:
    return [
        ("IgnoreUnknown", "1"),
        ("K8S_POD_NAMESPACE", checkpoint.namespace),
        ("K8S_POD_NAME", checkpoint.name),
        ("K8S_POD_INFRA_CONTAINER_ID", sandbox_id),
        ("K8S_POD_UID", checkpoint.uid),
    ]


def _bandwidth(annotations: Mapping[str, str]) -> dict[str, int]:
    limits: dict[str, int] = {}
    for direction in ("ingress", "egress"):
        key = f"kubernetes.io/{direction}-bandwidth"
        if key in annotations:
            try:
                bits_per_s = int(parse_quantity(annotations[key]))
            except ValueError:
                bits_per_s = 0
            if not 10**3 <= bits_per_s <= 10**15:
                raise invalid(f"the annotation {key} must be a quantity from 1k to 1P")
            limits |= {f"{direction}Rate": bits_per_s, f"{direction}Burst": _BURST_BITS}
    return limits
