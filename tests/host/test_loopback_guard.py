"""The one-machine firewall keeps pods from what listens on the machine's loopback address."""

import contextlib
import socket
import sys
from ipaddress import IPv4Network

from podwright.host.private_network import Bridge
from podwright.machine import firewall
from support import lab

BRIDGE = Bridge("guarded", IPv4Network("10.187.0.0/24"), IPv4Network("10.186.0.0/22"))
IN_POD = ("ip", "netns", "exec", "guarded")
SEND = """
import socket, sys
with socket.socket(type=socket.SOCK_DGRAM) as sender:
    for address in sys.argv[2:]:
        sender.sendto(address.encode(), (address, int(sys.argv[1])))
"""


def first_to_arrive():
    """Of two datagrams from the pod, one to the loopback address and then one to the gateway."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("", 0))
        server.settimeout(lab.PATIENCE_S)
        lab.run(*IN_POD, sys.executable, "-c", SEND, str(server.getsockname()[1]), "127.0.0.1", str(BRIDGE.gateway))
        return server.recv(100).decode()


async def test_no_rule_of_the_machines_lets_a_pod_reach_the_loopback_address():
    lab.env("LAB_NODE")
    open_up = "echo 1 > /proc/sys/net/ipv4/conf/{}/route_localnet"
    async with contextlib.AsyncExitStack() as stack:
        lab.run("ip", "netns", "add", "guarded")
        stack.callback(lab.run, "umount", "/run/netns", check=False)
        stack.callback(lab.run, "ip", "netns", "delete", "guarded")
        lab.run("ip", "link", "add", BRIDGE.name, "up", "type", "veth", "peer", "eth0", "netns", "guarded")
        stack.callback(lab.run, "ip", "link", "delete", BRIDGE.name)
        lab.run("sh", "-ec", f"ip address add {BRIDGE.gateway}/24 dev {BRIDGE.name}; {open_up.format(BRIDGE.name)}")
        address, route = f"ip address add {BRIDGE.pods[2]}/24 dev eth0", f"ip route add default via {BRIDGE.gateway}"
        lab.run(*IN_POD, "sh", "-ec", f"ip link set eth0 up; {address}; {route}; {open_up.format('eth0')}")
        lab.run("iptables", "-I", "INPUT", "-i", BRIDGE.name, "-j", "ACCEPT")
        stack.callback(lab.run, "iptables", "-D", "INPUT", "-i", BRIDGE.name, "-j", "ACCEPT")
        assert first_to_arrive() == "127.0.0.1"

        await firewall.install(BRIDGE.name, firewall.rules_for(BRIDGE, []))
        stack.push_async_callback(firewall.remove, BRIDGE.name)
        assert first_to_arrive() == str(BRIDGE.gateway)
    assert "GUARDED" not in lab.run("iptables-save")
