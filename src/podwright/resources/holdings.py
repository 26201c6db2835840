"""Who holds which CPUs, memory and devices, as `podwright resources` shows it."""

from collections.abc import Iterable, Sequence

from podwright.host.cpusets import format_cpus
from podwright.host.machine import Cpu
from podwright.model.objects import Obj
from podwright.model.state import PodState
from podwright.resources.allocator import Allocator
from podwright.wire import podresources_pb2 as pr


def holdings(states: Iterable[PodState], allocators: Sequence[Allocator], topology: Sequence[Cpu]) -> Obj:
    """Unlike the PodResources API, this has init containers too, since what they held may still be taken."""
    containers = []
    for pod in sorted((state.pod for state in states), key=str):
        for container in pod.init_containers + pod.containers:
            held = pr.ContainerResources(name=container.name)
            for allocator in allocators:
                allocator.describe(pod.uid, held)
            if held.cpu_ids or held.memory or held.devices or held.dynamic_resources:
                named = {"namespace": pod.namespace, "pod": pod.name, "container": container.name}
                containers.append(named | _of_container(held, topology))
    return {"containers": containers}


def _of_container(held: pr.ContainerResources, topology: Sequence[Cpu]) -> Obj:
    devices: dict[tuple[str, str], list[int]] = {}
    for each in held.devices:
        for id in each.device_ids:
            devices.setdefault((each.resource_name, id), []).extend(node.ID for node in each.topology.nodes)
    return {
        "cpus": format_cpus(held.cpu_ids),
        "cpuNumaNodes": sorted({cpu.numa_node for cpu in topology if cpu.id in held.cpu_ids}),
        "memory": [
            {"resource": each.memory_type, "sizeBytes": each.size, "numaNodes": [n.ID for n in each.topology.nodes]}
            for each in held.memory
        ],
        "devices": [{"resource": name, "id": id, "numaNodes": nodes} for (name, id), nodes in sorted(devices.items())],
        "claims": [
            {
                "name": claim.claim_name,
                "devices": [
                    f"{each.driver_name}/{each.pool_name}/{each.device_name}" for each in claim.claim_resources
                ],
            }
            for claim in held.dynamic_resources
        ],
    }
