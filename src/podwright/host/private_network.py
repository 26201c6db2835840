"""A bridge of our own for the pods of one machine, and the CNI configuration that uses it."""

import contextlib
import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

from podwright.host.commands import CommandError, run_command
from podwright.model.errors import ConfigError
from podwright.model.objects import Obj

PLUGINS = ("bridge", "host-local", "portmap", "loopback")
_PLUGIN_DIRS = (Path("/opt/cni/bin"), Path("/usr/lib/cni"), Path("/usr/libexec/cni"))
POD_BITS, SERVICE_BITS = 24, 22
_POOLS = {
    POD_BITS: ("10.189.0.0/16", "172.29.0.0/16", "192.168.0.0/16"),
    SERVICE_BITS: ("10.188.0.0/16", "172.28.0.0/16", "192.168.0.0/16"),
}
_SHARED_CHAIN, _POD_CHAIN = "CNI-HOSTPORT-", "CNI-DN-"


def plugin_dir() -> Path | None:
    return next((each for each in _PLUGIN_DIRS if all((each / name).exists() for name in PLUGINS)), None)


def forwards_packets() -> bool:
    return Path("/proc/sys/net/ipv4/ip_forward").read_text().strip() == "1"


@dataclass(frozen=True)
class Bridge:
    name: str
    pods: IPv4Network
    services: IPv4Network  # No interface has these addresses. Their route keeps other runs from taking them.

    @property
    def gateway(self) -> IPv4Address:
        return self.pods[1]


class PrivateNetwork:
    def __init__(self, bridge: str, state: Path) -> None:
        self._bridge = bridge
        self._state = state
        self._chains_are_ours = state / "made-host-port-chains"  # A file, so that it outlives a killed run.

    async def up(self) -> tuple[Bridge, Obj]:
        """Make the bridge, unless an earlier process has left it, and return it with the CNI network list."""
        routes = json.loads(await run_command("ip", "-4", "-json", "route", "show", "table", "all"))
        taken = [(each.get("dev"), IPv4Network(each["dst"])) for each in routes if each["dst"] != "default"]
        ours = {net.prefixlen: net for device, net in taken if device == self._bridge}
        others = [net for _, net in taken]
        if (subnet := ours.get(POD_BITS)) is None:
            ours, subnet = {}, _free_network(POD_BITS, others)
            await self._remove_bridge()
            # A fixed hardware address: a bridge would otherwise take its ports', and change as pods come and go.
            address = "02:70:" + subnet[1].packed.hex(":")
            await run_command("ip", "link", "add", self._bridge, "address", address, "up", "type", "bridge")
            await run_command("ip", "address", "add", f"{subnet[1]}/24", "dev", self._bridge)
        if (services := ours.get(SERVICE_BITS)) is None:
            services = _free_network(SERVICE_BITS, [*others, subnet])
            await run_command("ip", "route", "add", str(services), "dev", self._bridge, "src", str(subnet[1]))
        if not any(_SHARED_CHAIN in rule for rule in await _nat_rules()):
            self._chains_are_ours.touch()
        addresses = {
            "type": "host-local",
            "dataDir": str(self._state / "addresses"),
            "ranges": [[{"subnet": str(subnet), "gateway": str(subnet[1])}]],
            "routes": [{"dst": "0.0.0.0/0", "gw": str(subnet[1])}],
        }
        # Not "isGateway": with that, the plugin would switch on forwarding for the whole machine.
        bridge = {"type": "bridge", "bridge": self._bridge, "ipMasq": True, "hairpinMode": True, "ipam": addresses}
        ports = {"type": "portmap", "capabilities": {"portMappings": True}}
        cni = {"cniVersion": "0.4.0", "name": self._bridge, "plugins": [bridge, ports]}
        return Bridge(self._bridge, subnet, services), cni

    async def down(self) -> None:
        await self._remove_bridge()
        rules = await _nat_rules()
        # The portmap plugin never removes its shared chains. They go if they came with us and nobody uses them.
        if self._chains_are_ours.exists() and not any(_POD_CHAIN in rule for rule in rules):
            shared = [shlex.split(rule) for rule in rules if _SHARED_CHAIN in rule]
            for verb, *rest in sorted(shared, key=lambda words: words[0] == "-N"):
                await run_command("iptables", "-w", "-t", "nat", "-X" if verb == "-N" else "-D", *rest)

    async def _remove_bridge(self) -> None:
        with contextlib.suppress(CommandError):  # There is none.
            await run_command("ip", "link", "delete", self._bridge)


def _free_network(bits: int, taken: Sequence[IPv4Network]) -> IPv4Network:
    for network in (each for pool in _POOLS[bits] for each in IPv4Network(pool).subnets(new_prefix=bits)):
        if not any(network.overlaps(other) for other in taken):
            return network
    raise ConfigError(f"routes cover all of {', '.join(_POOLS[bits])}. Use --container-runtime-endpoint.")


async def _nat_rules() -> list[str]:
    return (await run_command("iptables", "-w", "-t", "nat", "-S")).decode().splitlines()
