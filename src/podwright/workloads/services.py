"""Services: their addresses and node ports, the pods behind them, and their names."""

import ipaddress
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network

from msgspec.structs import replace

from podwright.host.private_network import SERVICE_BITS
from podwright.model.errors import PodwrightError
from podwright.model.objects import Obj
from podwright.workloads.decoding import encode_spec
from podwright.workloads.kinds import namespace_of
from podwright.workloads.spec_checks import NODE_PORTS
from podwright.workloads.specs import AffinityConfig, ServicePort, ServiceSpec, spec_of
from podwright.workloads.state import Seen, State, uid_for

DOMAIN = "cluster.local"
DNS_PLACE = 10  # Within the Services' network, as in a cluster. Services have the places after it.
_PLACES = range(DNS_PLACE + 1, 2 ** (32 - SERVICE_BITS) - 1)


@dataclass(frozen=True)
class Route:
    """Where the connections to one port go."""

    service: str  # Its key.
    protocol: str
    address: str  # Empty for a port of the machine.
    port: int
    targets: tuple[tuple[str, int], ...]
    sources: tuple[str, ...] = ()  # The networks that may connect. Empty for all.
    affinity_s: int = 0


@dataclass
class Network:
    routes: list[Route] = field(default_factory=list)
    # By lower-case name with no final dot: each record's type and text.
    records: dict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))


def allocate(state: State) -> State:
    """Give each Service the address and node ports that it lacks. It keeps those that it has."""
    specs = {key: spec_of(obj, ServiceSpec) for key, obj in state.objects.items() if obj["kind"] == "Service"}
    addresses = {key: place for key, place in state.addresses.items() if key in specs and specs[key].has_address}
    taken = {port.node_port for spec in specs.values() for port in spec.ports}
    taken |= {number for ports in state.node_ports.values() for number in ports.values()}
    node_ports = {}
    for key, spec in specs.items():
        if spec.has_address and key not in addresses:
            addresses[key] = _free(_PLACES, set(addresses.values()), state.seed, key)
        ports = {}
        for port in spec.ports if spec.type in ("NodePort", "LoadBalancer") else ():
            name = f"{port.port}/{port.protocol}"
            if number := port.node_port or state.node_ports.get(key, {}).get(name):
                ports[name] = number
            elif spec.type == "NodePort" or spec.allocate_load_balancer_node_ports is not False:
                ports[name] = _free(NODE_PORTS, taken, state.seed, key)
                taken.add(ports[name])
        if ports:
            node_ports[key] = ports
    return replace(state, addresses=addresses, node_ports=node_ports)


def _free(numbers: range, taken: set[int], seed: str, key: str) -> int:
    """Not the lowest, so that a new Service is unlikely to get the address that a pod knows as a deleted one's."""
    start = int(uid_for(seed, key)[:8], 16) % len(numbers)
    for number in itertools.chain(numbers[start:], numbers[:start]):
        if number not in taken:
            return number
    raise PodwrightError(f"one machine has {len(_PLACES)} addresses and {len(NODE_PORTS)} node ports for Services.")


def as_served(state: State, key: str, network: IPv4Network) -> Obj:
    """The Service with its address and node ports, as an API server would give it."""
    obj = state.objects[key]
    spec, numbers = spec_of(obj, ServiceSpec), state.node_ports.get(key, {})
    ports = []
    for port in spec.ports:
        served = encode_spec(replace(port, target_port=port.target_port or port.port))
        served["nodePort"] = numbers.get(f"{port.port}/{port.protocol}")
        ports.append({name: value for name, value in served.items() if value})
    address = str(network[state.addresses[key]]) if spec.has_address else "None" if spec.headless else ""
    metadata = obj["metadata"] | {"namespace": namespace_of(obj)}
    given = {name: value for name, value in obj["spec"].items() if name != "clusterIPs"}
    return obj | {"metadata": metadata, "spec": given | {"clusterIP": address, "ports": ports}}


def machine_ports(state: State, key: str) -> Iterator[tuple[ServicePort, int, bool]]:
    """Each port of a Service that the machine opens, under which number, and whether as a load balancer."""
    spec = spec_of(state.objects[key], ServiceSpec)
    for port in spec.ports:
        if spec.type == "LoadBalancer":
            yield port, port.port, True
        number = state.node_ports.get(key, {}).get(f"{port.port}/{port.protocol}")
        if number and (spec.type, number) != ("LoadBalancer", port.port):
            yield port, number, False


def selected_by(service: Obj, pod: Obj) -> bool:
    selector = service["spec"].get("selector")
    same_place = namespace_of(service) == namespace_of(pod)
    return bool(selector and same_place and selector.items() <= pod["metadata"].get("labels", {}).items())


def target_of(port: ServicePort, pod: Obj) -> int | None:
    """None if the port is named, and the pod has no such port."""
    if isinstance(port.target_port, int):
        return port.target_port or port.port
    sidecars = [each for each in pod["spec"].get("initContainers", ()) if each.get("restartPolicy") == "Always"]
    offered = (each for container in (*pod["spec"]["containers"], *sidecars) for each in container.get("ports", ()))
    named = (each for each in offered if (each.get("name"), each["protocol"]) == (port.target_port, port.protocol))
    return next((each["containerPort"] for each in named), None)


def endpoints(state: State, service: Obj, seen: Mapping[str, Seen]) -> list[tuple[Obj, str]]:
    """The pods that should get the Service's traffic, each with its address. A pod that is to stop is not one."""
    unready_too = service["spec"].get("publishNotReadyAddresses")
    return [
        (member.pod, view.ip)
        for workload in state.workloads.values()
        for member in workload.members
        if not member.leaving and selected_by(service, member.pod)
        if (view := seen.get(member.uid)) and view.ip and not view.ended
        if unready_too or view.ready_since is not None
    ]


def plan_network(state: State, seen: Mapping[str, Seen], addresses: IPv4Network) -> Network:
    network = Network()
    for key, service in state.objects.items():
        if service["kind"] != "Service":
            continue
        spec, behind = spec_of(service, ServiceSpec), endpoints(state, service, seen)
        name = f"{service['metadata']['name']}.{namespace_of(service)}.svc.{DOMAIN}"
        if spec.type == "ExternalName":
            network.records[name].append(("CNAME", f"{(spec.external_name or '').removesuffix('.')}."))
        elif spec.headless:
            _name_pods(network, name, spec, behind)
        else:
            address = str(addresses[state.addresses[key]])
            _add_name(network, name, address, [(port, port.port) for port in spec.ports], name)
            for pod, ip in behind:
                if host := _host_name(pod, name):
                    _add_name(network, f"{host}.{name}", ip, [], name)
            network.routes += _routes(state, key, spec, address, behind)
    return network


def _routes(state: State, key: str, spec: ServiceSpec, address: str, behind: list[tuple[Obj, str]]) -> Iterator[Route]:
    config = spec.session_affinity_config or AffinityConfig()
    affinity_s = config.client_ip.timeout_seconds if spec.session_affinity == "ClientIP" else 0
    ranges = tuple(str(ipaddress.ip_network(text.strip(), strict=False)) for text in spec.load_balancer_source_ranges)

    def targets(port: ServicePort) -> tuple[tuple[str, int], ...]:
        return tuple(sorted({(ip, number) for pod, ip in behind if (number := target_of(port, pod))}))

    for port in spec.ports:
        yield Route(key, port.protocol, address, port.port, targets(port), (), affinity_s)
    for port, number, balances in machine_ports(state, key):
        yield Route(key, port.protocol, "", number, targets(port), ranges if balances else (), affinity_s)


def _host_name(pod: Obj, service_name: str) -> str | None:
    in_its_subdomain = pod["spec"].get("subdomain") == service_name.partition(".")[0]
    return pod["spec"].get("hostname") if in_its_subdomain else None


def _name_pods(network: Network, name: str, spec: ServiceSpec, behind: list[tuple[Obj, str]]) -> None:
    for pod, ip in behind:
        host = f"{_host_name(pod, name) or ip.replace('.', '-')}.{name}"
        network.records[name].append(("A", ip))
        ports = [(port, target_of(port, pod)) for port in spec.ports]
        _add_name(network, host, ip, ports if ports else [(None, 0)], name)


def _add_name(
    network: Network, host: str, ip: str, ports: Sequence[tuple[ServicePort | None, int | None]], service_name: str
) -> None:
    network.records[host].append(("A", ip))
    network.records[ipaddress.ip_address(ip).reverse_pointer].append(("PTR", f"{host}."))
    for port, number in ports:
        if number is not None:
            record = ("SRV", f"0 100 {number} {host}.")
            network.records[service_name].append(record)
            if port and port.name:
                network.records[f"_{port.name}._{port.protocol.lower()}.{service_name}"].append(record)
