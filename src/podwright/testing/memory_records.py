"""What the in-memory runtime knows of its sandboxes and containers."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from podwright.rpc.calls import Code, RpcError
from podwright.testing.memory_process import Process
from podwright.wire import cri_pb2 as pb


@dataclass
class Container:
    sandbox_id: str
    config: pb.ContainerConfig
    status: pb.ContainerStatus
    process: Process | None = None
    starting: bool = False
    files: set[str] = field(default_factory=set)  # What `touch` made, and `test -f` finds.
    usage: pb.ContainerStats = field(default_factory=pb.ContainerStats)  # Tests may fill this in.

    @property
    def running(self) -> bool:
        return self.status.state == pb.CONTAINER_RUNNING

    def summary(self) -> pb.Container:
        status = self.status
        return pb.Container(
            id=status.id,
            pod_sandbox_id=self.sandbox_id,
            metadata=status.metadata,
            image=self.config.image,
            image_ref=status.image_id,
            state=status.state,
            created_at=status.created_at,
            labels=status.labels,
            annotations=status.annotations,
        )


@dataclass
class Sandbox:
    config: pb.PodSandboxConfig
    status: pb.PodSandboxStatus
    containers: dict[str, Container] = field(default_factory=dict)

    @property
    def ready(self) -> bool:
        return self.status.state == pb.SANDBOX_READY

    def summary(self) -> pb.PodSandbox:
        status = self.status
        return pb.PodSandbox(
            id=status.id,
            metadata=status.metadata,
            state=status.state,
            created_at=status.created_at,
            labels=status.labels,
            annotations=status.annotations,
            runtime_handler=status.runtime_handler,
        )


Record = TypeVar("Record", Container, Sandbox)


class Table(dict[str, Record], Generic[Record]):
    """Records by ID, oldest first, with an index of their labels and their reserved names."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self._kind = kind
        self._by_label: dict[tuple[str, str], dict[str, Record]] = defaultdict(dict)
        self._holder_of: dict[str, str] = {}
        self._name_of: dict[str, str] = {}

    def add(self, name: str, record: Record) -> None:
        if holder := self._holder_of.get(name):
            message = f'failed to reserve {self._kind} name "{name}": name "{name}" is reserved for "{holder}"'
            raise RpcError(Code.UNKNOWN, message)
        key = record.status.id
        self[key], self._holder_of[name], self._name_of[key] = record, key, name
        for label in record.status.labels.items():
            self._by_label[label][key] = record

    def remove(self, key: str) -> None:
        del self._holder_of[self._name_of.pop(key)]
        for label in self.pop(key).status.labels.items():
            del self._by_label[label][key]
            if not self._by_label[label]:
                del self._by_label[label]

    def need(self, key: str) -> Record:
        if key not in self:
            raise RpcError(Code.NOT_FOUND, f'an error occurred when try to find {self._kind} "{key}": not found')
        return self[key]

    def select(self, key: str, labels: Mapping[str, str], among: Mapping[str, Record] | None = None) -> list[Record]:
        groups: list[Mapping[str, Record]] = [self if among is None else among]
        groups += [self._by_label.get(label, {}) for label in labels.items()]
        if key:
            groups.append({key: self[key]} if key in self else {})
        smallest = min(groups, key=len)
        return [record for found, record in smallest.items() if all(found in group for group in groups)]
