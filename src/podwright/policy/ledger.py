"""What the pods on the node hold, and whether another fits."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

import msgspec

from podwright.model.pod import Kind, Pod, Qos
from podwright.model.reasons import OutOfResource
from podwright.model.state import Rejection

_ANY_ADDRESS = ("", "0.0.0.0")
_FIRST = ("pods", "cpu", "memory", "ephemeral-storage")  # The order in which a shortage is reported.

HostPort = tuple[str, int, str]  # The protocol, number and address.


class Shortage(msgspec.Struct, frozen=True):
    resource: str
    requested: int
    used: int
    capacity: int

    @property
    def missing(self) -> int:
        return self.used + self.requested - self.capacity

    @property
    def message(self) -> str:
        return (
            f"Node didn't have enough resource: {self.resource}, "
            f"requested: {self.requested}, used: {self.used}, capacity: {self.capacity}"
        )

    def rejection(self) -> Rejection:
        return Rejection(OutOfResource(f"OutOf{self.resource}"), self.message)


def demand(pod: Pod) -> dict[str, int]:
    claimed = pod.claimed_resources
    return {"pods": 1} | {name: amount for name, amount in pod.requests.items() if amount and name not in claimed}


def host_ports(pod: Pod) -> Iterator[HostPort]:
    for container in pod.init_containers + pod.containers:
        for port in container.raw.get("ports") or ():
            if port.get("hostPort") and container.kind is not Kind.INIT:
                yield port.get("protocol") or "TCP", port["hostPort"], port.get("hostIP", "")


class Ledger:
    """Running totals, so that the cost of admitting a pod does not grow with the number of pods."""

    def __init__(self) -> None:
        self.pods: dict[str, Pod] = {}
        self._used: Counter[str] = Counter()
        self.ports: dict[str, tuple[Pod, list[HostPort]]] = {}  # By UID, for the few pods that have any.

    def hold(self, pod: Pod) -> None:
        self.release(pod.uid)
        self.pods[pod.uid] = pod
        self._used.update(demand(pod))
        self.hold_ports(pod, list(host_ports(pod)))

    def hold_ports(self, pod: Pod, ports: list[HostPort]) -> None:
        if ports:
            self.ports[pod.uid] = pod, ports

    def release(self, uid: str) -> None:
        self.ports.pop(uid, None)
        if pod := self.pods.pop(uid, None):
            self._used.subtract(demand(pod))

    def shortages(self, pod: Pod, allocatable: Mapping[str, int], without: Collection[str] = ()) -> list[Shortage]:
        """What the pod would lack if the pods in `without`, and any earlier version of itself, were gone."""
        used = self._used.copy()
        for uid in {pod.uid, *without} & self.pods.keys():
            used.subtract(demand(self.pods[uid]))
        found = [
            Shortage(name, amount, used[name], allocatable.get(name, 0))
            for name, amount in demand(pod).items()
            # An extended resource that the node does not know of is counted by the scheduler alone.
            if name in allocatable or name.startswith("hugepages-")
        ]
        found.sort(key=lambda each: _FIRST.index(each.resource) if each.resource in _FIRST else len(_FIRST))
        return [shortage for shortage in found if shortage.missing > 0]

    def port_clash(self, pod: Pod, without: Collection[str] = ()) -> str | None:
        """Say which port of the pod is taken, and by whom."""
        for protocol, number, address in host_ports(pod):
            for uid, (holder, ports) in self.ports.items():
                theirs = [each[2] for each in ports if each[:2] == (protocol, number)]
                overlap = any(each == address or each in _ANY_ADDRESS or address in _ANY_ADDRESS for each in theirs)
                if overlap and uid != pod.uid and uid not in without:
                    return f"host port {number}/{protocol} is held by pod {holder}"
        return None


def choose_victims(pod: Pod, shortages: Iterable[Shortage], candidates: Iterable[Pod]) -> list[Pod] | None:
    """The pods whose end makes room for a critical one, or None if none would. The best-served go last."""
    missing = {shortage.resource: shortage.missing for shortage in shortages}

    def enough(victims: list[Pod]) -> bool:
        return all(sum(demand(each).get(name, 0) for each in victims) >= amount for name, amount in missing.items())

    victims = [each for each in candidates if not each.critical or (each.priority < pod.priority and not each.static)]
    if not enough(victims):
        return None
    worth = (Qos.BEST_EFFORT, Qos.BURSTABLE, Qos.GUARANTEED)
    # Spare pods while the rest still suffice: by class, and within a class the largest first.
    for each in sorted(
        victims,
        key=lambda each: (worth.index(each.qos), each.requests.get("memory", 0), each.requests.get("cpu", 0)),
        reverse=True,
    ):
        if enough(rest := [other for other in victims if other is not each]):
            victims = rest
    return victims
