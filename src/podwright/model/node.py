"""What every part of the agent knows about the node."""

from collections.abc import Callable

import msgspec
from msgspec import field

from podwright.model.api_types.nodes import Taint
from podwright.model.objects import Obj
from podwright.wire import cri_pb2 as pb


class NodeFacts(msgspec.Struct):
    """Each field is written by the one module named above it, which then calls `changed`."""

    name: str
    # node/description.py: what the machine and the settings say.
    local_ips: list[str] = field(default_factory=list)
    first_labels: dict[str, str] = field(default_factory=dict)
    # resources/node_resources.py: the machine's own resources, in the integers of `quantity.amount_of`.
    capacity: dict[str, int] = field(default_factory=dict)
    allocatable: dict[str, int] = field(default_factory=dict)
    # resources/devices.py: how many devices the plugins list, and how many of those are healthy.
    device_capacity: dict[str, int] = field(default_factory=dict)
    device_allocatable: dict[str, int] = field(default_factory=dict)
    # node/description.py.
    lacks_apparmor: bool = False
    # runtime/monitor.py. An error is "" while all is well.
    runtime_name: str = ""
    runtime_version: str = ""
    runtime_error: str = ""
    runtime_excused: bool = False  # Out of reach, but no longer than a restart may take.
    network_error: str = ""
    runtime_status: pb.StatusResponse = field(default_factory=pb.StatusResponse)
    # node/status.py: the API server's answer to /version. Nothing waits for it, so `changed` is not called.
    server_version: Obj = field(default_factory=dict)
    # node/eviction.py: of MemoryPressure, DiskPressure and PIDPressure, those that hold.
    pressure: frozenset[str] = frozenset()
    # node/shutdown.py.
    shutting_down: bool = False
    # volumes/in_use.py: unique names of the attachable volumes that pods here need or still hold.
    volumes_in_use: frozenset[str] = frozenset()
    # node/record.py: the Node object, as the API server last had it.
    registered_ips: list[str] = field(default_factory=list)
    registered_labels: dict[str, str] | None = None
    taints: list[Taint] = field(default_factory=list)
    volumes_reported: frozenset[str] = frozenset()  # status.volumesInUse
    volumes_attached: frozenset[str] = frozenset()  # status.volumesAttached, which the controller manager writes.
    advertised: dict[str, int] = field(default_factory=dict)  # Extended resources, which others may have written.

    listeners: list[Callable[[], None]] = field(default_factory=list)

    @property
    def ips(self) -> list[str]:
        """The addresses that pods see as their host's."""
        return self.registered_ips or self.local_ips

    @property
    def labels(self) -> dict[str, str]:
        return self.first_labels if self.registered_labels is None else self.registered_labels

    @property
    def for_pods(self) -> dict[str, int]:
        """All that admission may hand out."""
        return self.advertised | self.allocatable | self.device_allocatable

    def changed(self) -> None:
        for listener in tuple(self.listeners):
            listener()
