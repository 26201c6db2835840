"""A Node."""

from typing import TypedDict

from podwright.model.api_types.meta import ApiObject, Condition


class Taint(TypedDict, total=False):
    key: str
    value: str
    effect: str


class NodeSpec(TypedDict, total=False):
    podCIDRs: list[str]
    providerID: str
    taints: list[Taint]
    unschedulable: bool


class NodeAddress(TypedDict, total=False):
    type: str
    address: str


class AttachedVolume(TypedDict, total=False):
    name: str


class NodeSystemInfo(TypedDict, total=False):
    bootID: str


class RawNodeStatus(TypedDict, total=False):
    addresses: list[NodeAddress]
    capacity: dict[str, str]
    allocatable: dict[str, str]
    conditions: list[Condition]
    images: list[object]
    nodeInfo: NodeSystemInfo
    volumesAttached: list[AttachedVolume]
    volumesInUse: list[str]


class RawNode(ApiObject, total=False):
    spec: NodeSpec
    status: RawNodeStatus
