"""Services as iptables rules. The kernel carries every connection, and goes on doing so while podwright restarts.

All rules are in chains named after the bridge, and each change replaces a table's chains in one step.
"""

import ipaddress
from collections.abc import Iterator, Sequence

from podwright.host.commands import run_command
from podwright.host.private_network import Bridge
from podwright.workloads.services import DNS_PLACE, Route
from podwright.workloads.state import letters

DNS_PORT = 10053  # On the bridge. Another server may have port 53 on every address of the machine.
# For each built-in chain, the ending of ours that it leads to. In the nat table ours come first, or the rules of the
# CNI plugins would hide them. In the filter table they come last, so they outrank the machine's policy but no rule.
# The mangle table is read before the filter table, so no rule there can let through what ours drops.
_HOOKS = {
    "mangle": {"INPUT": "LOOPBACK"},
    "nat": {"PREROUTING": "SERVICES", "OUTPUT": "SERVICES", "POSTROUTING": "REPLIES"},
    "filter": {"INPUT": "INPUT", "FORWARD": "FORWARD", "OUTPUT": "OUTPUT"},
}


def rules_for(bridge: Bridge, routes: Sequence[Route]) -> dict[str, list[str]]:
    """By the ending of the chain's name."""
    device, protocols = bridge.name, ("udp", "tcp")
    to_dns = f"--dport 53 -d {bridge.services[DNS_PLACE]} -j DNAT --to-destination {bridge.gateway}:{DNS_PORT}"
    # What still has a Service's address after translation has no ready pod to go to.
    refusals = [f"-d {bridge.services} -p tcp -j REJECT --reject-with tcp-reset", f"-d {bridge.services} -j REJECT"]
    return {
        "SERVICES": [*(f"-p {each} {to_dns}" for each in protocols), *(r for each in routes for r in _rules(each))],
        # A reply must come back through the machine to be translated, which one from a neighbouring pod would not.
        "REPLIES": [
            f"-s {source} -o {device} -m conntrack --ctstate DNAT -j MASQUERADE"
            for source in (bridge.pods, "127.0.0.0/8")
        ],
        # Ports on 127.0.0.1 need route_localnet, which must not let pods reach what listens only there.
        "LOOPBACK": [f"-i {device} -d 127.0.0.0/8 -m conntrack ! --ctstate RELATED,ESTABLISHED,DNAT -j DROP"],
        "INPUT": [f"-i {device} -d {bridge.gateway} -p {each} --dport {DNS_PORT} -j ACCEPT" for each in protocols],
        "FORWARD": [
            *refusals,
            f"-i {device} -j ACCEPT",
            f"-o {device} -m conntrack --ctstate RELATED,ESTABLISHED,DNAT -j ACCEPT",
        ],
        # While podwright restarts, a DNS question is lost and not refused, so that its client asks again.
        "OUTPUT": [f"-p icmp -m conntrack --ctorigdst {bridge.services[DNS_PLACE]} -j DROP", *refusals],
    }


def _rules(route: Route) -> Iterator[str]:
    """Each target takes its share of what the ones before it have left."""
    where = f"-d {route.address}" if route.address else "-m addrtype --dst-type LOCAL"
    allowed = [f"-s {each} " for each in route.sources if ipaddress.ip_network(each).version == 4]
    for source in allowed if route.sources else [""]:
        match = f"{source}-p {route.protocol.lower()} --dport {route.port} {where}"
        targets = [
            (f"-j DNAT --to-destination {ip}:{port}", letters([route.service, ip], 12)) for ip, port in route.targets
        ]
        for action, clients in targets if route.affinity_s else ():
            yield f"{match} -m recent --name {clients} --update --seconds {route.affinity_s} --reap {action}"
        for index, (action, clients) in enumerate(targets):
            left = len(targets) - index
            share = f" -m statistic --mode random --probability {1 / left:.8f}" if left > 1 else ""
            remember = f" -m recent --name {clients} --set" if route.affinity_s else ""
            yield f"{match}{share}{remember} {action}"


async def install(name: str, rules: dict[str, list[str]]) -> None:
    """Raises CommandError."""
    lines = []
    for table, hooks in _HOOKS.items():
        present = await _present(table)
        chains = {_chain(name, ending): rules[ending] for ending in hooks.values()}
        lines += [f"*{table}", *(f":{chain} - [0:0]" for chain in chains)]
        lines += [f"-A {chain} {rule}" for chain, listed in chains.items() for rule in listed]
        jumps = (f"{hook} -j {_chain(name, ending)}" for hook, ending in hooks.items())
        lines += [f"{'-A' if table == 'filter' else '-I'} {jump}" for jump in jumps if f"-A {jump}" not in present]
        lines.append("COMMIT")
    await _restore(lines)


async def remove(name: str) -> None:
    lines = []
    for table, hooks in _HOOKS.items():
        present = await _present(table)
        chains = [chain for chain in {_chain(name, ending) for ending in hooks.values()} if f"-N {chain}" in present]
        jumps = [rule.replace("-A", "-D", 1) for rule in present if rule.partition(" -j ")[2] in chains]
        lines += [f"*{table}", *jumps, *(f"{verb} {chain}" for verb in ("-F", "-X") for chain in chains), "COMMIT"]
    await _restore(lines)


def _chain(name: str, ending: str) -> str:
    return f"{name.upper()}-{ending}"


async def _present(table: str) -> list[str]:
    return (await run_command("iptables", "-w", "-t", table, "-S")).decode(errors="replace").splitlines()


async def _restore(lines: list[str]) -> None:
    await run_command("iptables-restore", "-w", "--noflush", stdin="".join(f"{line}\n" for line in lines).encode())
