"""A ResourceClaim of resource.k8s.io/v1."""

from typing import TypedDict

from podwright.model.api_types.meta import ApiObject


class DeviceRequestAllocationResult(TypedDict, total=False):
    driver: str
    pool: str
    device: str
    adminAccess: bool
    shareID: str


class DeviceAllocationResult(TypedDict, total=False):
    results: list[DeviceRequestAllocationResult]


class AllocationResult(TypedDict, total=False):
    devices: DeviceAllocationResult


class ResourceClaimConsumerReference(TypedDict, total=False):
    uid: str


class ResourceClaimStatus(TypedDict, total=False):
    allocation: AllocationResult
    reservedFor: list[ResourceClaimConsumerReference]


class ResourceClaim(ApiObject, total=False):
    status: ResourceClaimStatus
