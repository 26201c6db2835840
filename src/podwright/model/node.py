"""What every part of the agent knows about the node."""

from collections.abc import Callable
from dataclasses import dataclass, field

from podwright.model.objects import Obj
from podwright.wire import cri_pb2 as pb


@dataclass
class NodeFacts:
    """Each field has one writer, named beside it, who calls `changed` after a write."""

    name: str
    # Registration; in a standalone agent they are set once, at start.
    ips: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[Obj] = field(default_factory=list)
    # Resources, in the integers of `quantity.amount_of`.
    capacity: dict[str, int] = field(default_factory=dict)
    allocatable: dict[str, int] = field(default_factory=dict)
    # Runtime health. An error is "" while all is well.
    runtime_name: str = ""
    runtime_version: str = ""
    runtime_error: str = ""
    runtime_excused: bool = False  # Out of reach, but no longer than a restart may take.
    network_error: str = ""
    runtime_status: pb.StatusResponse = field(default_factory=pb.StatusResponse)
    # Eviction: of MemoryPressure, DiskPressure and PIDPressure, those that hold.
    pressure: frozenset[str] = frozenset()
    # Shutdown.
    shutting_down: bool = False
    # Volumes: unique names of the attachable volumes that pods here need or still hold.
    volumes_in_use: frozenset[str] = frozenset()
    # The Node's watch: status.volumesInUse as the API server last confirmed it.
    volumes_reported: frozenset[str] = frozenset()
    # The Node's watch: the names in status.volumesAttached, which the controller manager writes.
    volumes_attached: frozenset[str] = frozenset()
    # The Node's watch: the extended resources in its capacity, which others may have written there.
    advertised: dict[str, int] = field(default_factory=dict)

    listeners: list[Callable[[], None]] = field(default_factory=list, repr=False)

    @property
    def for_pods(self) -> dict[str, int]:
        """All that admission may hand out."""
        return self.advertised | self.allocatable

    def changed(self) -> None:
        for listener in tuple(self.listeners):
            listener()
