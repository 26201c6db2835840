"""The UIDs that other versions of the Go kubelet give to the same manifest.

Each hashes its own print of the pod, which is that of `fingerprint` with a few empty fields fewer or more. A field
that the manifest sets is never taken out. So a match shows that the other kubelet ran this very manifest, whole.
"""

import hashlib
from collections.abc import Callable, Iterator

_NEW_IN = {  # The print of each field when it is empty.
    32: (" Resources:(*core.ResourceRequirements)<nil>", " SELinuxChangePolicy:(*core.PodSELinuxChangePolicy)<nil>"),
    33: ("ObservedGeneration:(int64)0 ", " StopSignal:(*core.Signal)<nil>"),
    34: (
        " ExtendedResourceClaimStatus:(*core.PodExtendedResourceClaimStatus)<nil>",
        " FileKeyRef:(*core.FileKeySelector)<nil>",
        " HostnameOverride:(*string)<nil>",
        " PodCertificate:(*core.PodCertificateProjection)<nil>",
        " RestartPolicyRules:([]core.ContainerRestartRule)<nil>",
    ),
}
_END_OF_SPEC = "} Status:(core.PodStatus){"
_END_OF_STATUS = "(*core.PodExtendedResourceClaimStatus)<nil>"
_POD_RESOURCES = " AllocatedResources:(core.ResourceList)<nil> Resources:(*core.ResourceRequirements)<nil>"
_ADDED_IN = {  # What follows the fields of 1.34 in the spec, and in the status.
    35: (" WorkloadRef:(*core.WorkloadReference)<nil>", _POD_RESOURCES),
    36: (
        " SchedulingGroup:(*core.PodSchedulingGroup)<nil>",
        _POD_RESOURCES + " NodeAllocatableResourceClaimStatuses:([]core.NodeAllocatableResourceClaimStatus)<nil>",
    ),
}
_FNV_OFFSET = 0x6C62272E07BB014262B821756295C58D
_FNV_PRIME = 2**88 + 0x13B


def md5_hex(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def fnv_128a_hex(data: bytes) -> str:
    digest = _FNV_OFFSET
    for byte in data:
        digest = (digest ^ byte) * _FNV_PRIME & 2**128 - 1
    return f"{digest:032x}"


def uid_of(identity: str, digest: Callable[[bytes], str] = md5_hex) -> str:
    """`identity` is a pod's print, followed by where it comes from."""
    return digest(identity.encode(errors="surrogateescape"))


def other_uids(identity: str) -> Iterator[tuple[int, str]]:
    """Each minor version with its UID, given the `identity` under 1.34."""
    earlier = identity
    for minor in sorted(_NEW_IN, reverse=True):
        for field in _NEW_IN[minor]:
            earlier = earlier.replace(field, "")
        yield minor - 1, uid_of(earlier)
    for minor, (in_spec, in_status) in _ADDED_IN.items():
        later = identity.replace(_END_OF_SPEC, in_spec + _END_OF_SPEC)
        yield minor, uid_of(later.replace(_END_OF_STATUS, _END_OF_STATUS + in_status), fnv_128a_hex)
