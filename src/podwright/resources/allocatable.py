"""What the node has, what it keeps back, and what is left for pods."""

from collections import Counter
from collections.abc import Mapping

from podwright.config.settings import Settings
from podwright.host.cpusets import format_cpus
from podwright.host.machine import Machine
from podwright.model.errors import ConfigError
from podwright.model.quantity import format_amount, format_quantity

PID = "pid"  # Reserved and enforced, but never shown in the Node's status.
_EVICTED_BY = {"memory.available": "memory", "nodefs.available": "ephemeral-storage"}


def huge_page_resource(size_bytes: int) -> str:
    return f"hugepages-{format_quantity(size_bytes, binary=True)}"


def capacity_of(settings: Settings, machine: Machine, disk_bytes: int) -> dict[str, int]:
    by_cores = settings.pods_per_core * len(machine.cpus)
    capacity = {
        "cpu": len(machine.cpus) * 1000,
        "memory": machine.memory_bytes,
        "pods": min(by_cores, settings.max_pods) if by_cores > 0 else settings.max_pods,
        PID: machine.pid_limit,
        **{huge_page_resource(size): size * count for size, count in machine.huge_pages.items()},
    }
    if settings.local_storage_capacity_isolation:
        capacity["ephemeral-storage"] = disk_bytes
    return capacity


def reservations(settings: Settings) -> dict[str, dict[str, int]]:
    """The amounts kept back, by setting. A list of reserved CPUs replaces both amounts of CPU."""
    kube, system = dict(settings.kube_reserved), dict(settings.system_reserved)
    if settings.reserved_system_cpus:
        kube.pop("cpu", None)
        system["cpu"] = len(settings.reserved_system_cpus) * 1000
    return {"kubeReserved": kube, "systemReserved": system}


def total_reserved(settings: Settings) -> Counter[str]:
    return sum(map(Counter, reservations(settings).values()), Counter())


def _check_thresholds(settings: Settings, capacity: Mapping[str, int]) -> None:
    """Those that take nothing from the allocatable, and yet could never be satisfied."""
    resources = _EVICTED_BY | {"allocatableMemory.available": "memory", "pid.available": PID}
    hard = [each for each in settings.eviction_hard if each.signal not in _EVICTED_BY]
    for setting, thresholds in (("evictionHard", hard), ("evictionSoft", settings.eviction_soft)):
        for each in thresholds:
            resource = resources.get(each.signal, "")
            if resource in capacity and each.level.of(capacity[resource]) > capacity[resource]:
                raise ConfigError(
                    f"{setting} asks for more {each.signal} than the node's "
                    f"{format_amount(resource, capacity[resource])}, so it would evict every pod. Lower it."
                )


def allocatable_of(settings: Settings, machine: Machine, capacity: Mapping[str, int]) -> dict[str, int]:
    """Raises ConfigError where the settings keep back more than there is."""
    present = {cpu.id for cpu in machine.cpus}
    if absent := settings.reserved_system_cpus - present:
        raise ConfigError(
            f"reservedSystemCPUs names {format_cpus(absent)}, but this node's CPUs are "
            f"{format_cpus(present)}. Reserve some of those."
        )
    _check_thresholds(settings, capacity)
    margins = {
        resource: threshold.level.of(capacity[resource])
        for threshold in settings.eviction_hard
        if (resource := _EVICTED_BY.get(threshold.signal, "")) in capacity
    }
    kept_back = {**reservations(settings), "evictionHard": margins}
    allocatable = {}
    for resource, amount in capacity.items():
        parts = {setting: amounts[resource] for setting, amounts in kept_back.items() if amounts.get(resource)}
        allocatable[resource] = amount - sum(parts.values())
        if allocatable[resource] < 0:
            named = " and ".join(f"{name} ({format_amount(resource, part)})" for name, part in parts.items())
            raise ConfigError(
                f"{named} would keep back more {resource} than the node's "
                f"{format_amount(resource, amount)}. Reserve less."
            )
    in_huge_pages = sum(size * count for size, count in machine.huge_pages.items())
    allocatable["memory"] = max(allocatable["memory"] - in_huge_pages, 0)
    return allocatable
