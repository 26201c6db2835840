"""Host ports, in the form of CNI's portMappings. Protocol and address are part of a port's identity."""

import contextlib
import json
from collections.abc import Iterable

from podwright.dockershim.cni_types import PortMapping
from podwright.dockershim.docker_types import PortBinding
from podwright.dockershim.naming import Entry
from podwright.model import labels as keys
from podwright.wire import cri_pb2 as pb


def mapping(host_port: int, container_port: int, protocol: str, host_ip: str) -> PortMapping:
    return {"hostPort": host_port, "containerPort": container_port, "protocol": protocol.lower(), "hostIP": host_ip}


def from_cri(ports: Iterable[pb.PortMapping]) -> list[PortMapping]:
    return [
        mapping(port.host_port, port.container_port, pb.Protocol.Name(port.protocol), port.host_ip)
        for port in ports
        if port.host_port > 0
    ]


def to_bindings(ports: Iterable[PortMapping]) -> dict[str, list[PortBinding]]:
    bindings: dict[str, list[PortBinding]] = {}
    for port in ports:
        binding = PortBinding(HostIp=port["hostIP"], HostPort=str(port["hostPort"]))
        bindings.setdefault(f"{port['containerPort']}/{port['protocol']}", []).append(binding)
    return bindings


def recover(sandbox: Entry) -> list[PortMapping]:
    """From the container alone: its bindings, or else the label that kubelet 1.5 wrote."""
    found = []
    for port, bindings in (sandbox.details["HostConfig"].get("PortBindings") or {}).items():
        number, _, protocol = port.partition("/")
        found += [
            mapping(int(each["HostPort"]), int(number), protocol or "tcp", each.get("HostIp", ""))
            for each in bindings or ()
            if each.get("HostPort", "").isdecimal()
        ]
    with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError):
        found = found or [
            mapping(int(each["hostPort"]), each["containerPort"], each["protocol"], each.get("hostIP", ""))
            for each in json.loads(sandbox.raw_labels[keys.PORTS])
            if each.get("hostPort")
        ]
    return found
