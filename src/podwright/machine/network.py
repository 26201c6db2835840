"""Keeping the kernel and the DNS server in step with the Services."""

import asyncio
import contextlib
import errno
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

from podwright.host.commands import CommandError, run_command
from podwright.host.private_network import Bridge
from podwright.machine import firewall
from podwright.machine.name_server import NameServer
from podwright.model.errors import ConfigError
from podwright.workloads.kinds import title_of
from podwright.workloads.services import Route, plan_network
from podwright.workloads.state import Seen, State

RENEW_S = 60  # A firewall that is reloaded drops our rules, and a program of the machine may have taken a port.
_SOCKET_TYPES = {"TCP": socket.SOCK_STREAM, "UDP": socket.SOCK_DGRAM}


class ServiceNetwork:
    def __init__(self, bridge: Bridge) -> None:
        self.bridge = bridge
        self.routes: Sequence[Route] = ()  # Those that the kernel has.
        self.notes: dict[str, str] = {}  # By a Service's key: why one of its ports is not open.
        self._names = NameServer((bridge.pods, bridge.services), Path("/etc/resolv.conf"))
        self._wanted: Sequence[Route] | None = None
        self._renew_at = 0.0

    @contextlib.asynccontextmanager
    async def running(self, *, lasting: bool) -> AsyncIterator[None]:
        """The rules stay after the block if they are `lasting`."""
        async with contextlib.AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(self._names.serving(str(self.bridge.gateway), firewall.DNS_PORT))
            except OSError as error:
                where = f"{self.bridge.gateway} port {firewall.DNS_PORT}"
                raise ConfigError(f"cannot serve DNS on {where}: {error.strerror}. Stop what has that port.") from None
            if not lasting:
                stack.push_async_callback(firewall.remove, self.bridge.name)
            yield

    async def follow(self, state: State, seen: Mapping[str, Seen]) -> None:
        """When this returns, no new connection goes to a pod that is to stop. Raises CommandError or OSError."""
        network, now = plan_network(state, seen, self.bridge.services), asyncio.get_running_loop().time()
        self._names.set_records(network.records)
        if network.routes == self._wanted and now < self._renew_at:
            return
        self._wanted, routes = None, self._without_clashes(network.routes)
        await firewall.install(self.bridge.name, firewall.rules_for(self.bridge, routes))
        # Of the bridge alone. With them pods reach Services even where the machine forwards nothing else.
        # They follow the rules, without which route_localnet would let pods reach what listens on 127.0.0.1.
        for setting in ("forwarding", "route_localnet"):
            Path("/proc/sys/net/ipv4/conf", self.bridge.name, setting).write_text("1")
        await _forget_udp_flows(self.routes, routes)
        self.routes, self._wanted, self._renew_at = routes, network.routes, now + RENEW_S

    def _without_clashes(self, routes: Sequence[Route]) -> list[Route]:
        """A rule for a port would take every connection from the program that has it, such as sshd."""
        kept, holders, self.notes = [], dict[tuple[str, int], str](), {}
        for route in routes:
            port = route.protocol, route.port
            holder = None if route.address else holders.get(port) or ("another program" if _is_bound(*port) else None)
            if holder:
                self.notes[route.service] = f"port {route.port} of this machine stays with {holder}; choose another"
                continue
            if not route.address:
                holders[port] = title_of(route.service)
            kept.append(route)
        return kept


def _is_bound(protocol: str, port: int) -> bool:
    if protocol not in _SOCKET_TYPES:
        return False
    with socket.socket(socket.AF_INET, _SOCKET_TYPES[protocol]) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, protocol == "TCP")  # Closed connections do not count.
        try:
            probe.bind(("", port))
        except OSError as error:
            return error.errno == errno.EADDRINUSE
    return False


async def _forget_udp_flows(before: Sequence[Route], after: Sequence[Route]) -> None:
    """A UDP flow has no end, so a client that keeps sending would stay with a pod that has gone, or with none."""
    old, new = ({(r.address, r.port): r.targets for r in routes if r.protocol == "UDP"} for routes in (before, after))
    filters: list[tuple[str, ...]] = []
    for address, port in old.keys() | new.keys():
        had, has = set(old.get((address, port), ())), set(new.get((address, port), ()))
        filters += [("--orig-port-dst", str(port), "--reply-src", ip) for ip, _ in had - has]
        if has and not had and not address:
            filters.append(("--orig-port-dst", str(port)))
    for words in dict.fromkeys(filters):
        with contextlib.suppress(CommandError):  # It found no flow, or it is not installed.
            await run_command("conntrack", "--delete", "--proto", "udp", *words)
