"""The node's IP addresses."""

import asyncio
import contextlib
import fcntl
import ipaddress
import socket
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from podwright.config.settings import Settings
from podwright.model.api_types.nodes import NodeAddress

_LOOKUP_TIMEOUT_S = 2
_SIOCGIFADDR = 0x8915


def chosen_ips(settings: Settings) -> list[str]:
    """Those of --node-ip. An unspecified address there only says which family to prefer."""
    return [str(ip) for ip in map(ipaddress.ip_address, settings.node_ips) if not ip.is_unspecified]


async def find_node_ips(settings: Settings) -> list[str]:
    """--node-ip; else a local address that the node's name stands for; else that of the default route."""
    if chosen := chosen_ips(settings):
        return chosen
    with contextlib.suppress(ValueError):
        return [str(ipaddress.ip_address(settings.node_name))]
    resolved: list[str] = []
    with contextlib.suppress(OSError, UnicodeError):
        async with asyncio.timeout(_LOOKUP_TIMEOUT_S):
            found = await asyncio.get_running_loop().getaddrinfo(settings.node_name, None, type=socket.SOCK_DGRAM)
        resolved = [str(each[4][0]) for each in found]
    prefer_v6 = bool(settings.node_ips) and ":" in settings.node_ips[0]
    for candidates in (resolved, _default_route_ips()):
        usable = [ip for ip in candidates if _is_routable(ip) and is_local(ip)]
        if usable:
            return [min(usable, key=lambda ip: (":" in ip) != prefer_v6)]
    return []


def host_ips(addresses: Sequence[NodeAddress]) -> list[str]:
    """From a Node's addresses, those that pods see as their host's: the first, and one of the other family."""
    by_family: dict[int, str] = {}
    for kind in ("InternalIP", "ExternalIP"):
        for each in addresses:
            if each.get("type") == kind:
                with contextlib.suppress(ValueError):
                    ip = ipaddress.ip_address(each.get("address", ""))
                    by_family.setdefault(ip.version, str(ip))
    return list(by_family.values())


def is_local(ip: str) -> bool:
    try:
        with socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.bind((ip, 0))
    except OSError:
        return False
    return True


def _is_routable(text: str) -> bool:
    ip = ipaddress.ip_address(text)
    return not (ip.is_loopback or ip.is_link_local or ip.is_multicast or ip.is_unspecified)


def _table(name: str) -> list[list[str]]:
    try:
        return [line.split() for line in Path("/proc/net", name).read_text().splitlines()]
    except OSError:
        return []


def _default_route_ips() -> Iterator[str]:
    # Columns of /proc/net/route: 0 is the device, 1 the destination, 6 the metric and 7 the mask.
    defaults = [row for row in _table("route")[1:] if row[1] == row[7] == "00000000"]
    for row in sorted(defaults, key=lambda row: int(row[6])):
        with contextlib.suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            yield socket.inet_ntoa(fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("40s", row[0].encode()))[20:24])
    # In ipv6_route, 1 is the prefix length and 9 the device. In if_inet6, 0 is the address and 5 the device.
    devices = {row[9] for row in _table("ipv6_route") if row[1] == "00" and len(row) > 9}
    for row in _table("if_inet6"):
        if row[5] in devices:
            yield str(ipaddress.IPv6Address(int(row[0], 16)))
