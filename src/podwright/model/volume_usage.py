"""How full a pod's volumes are, for stats and eviction."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import msgspec

from podwright.model.pod import Pod


class VolumeUsage(msgspec.Struct, frozen=True):
    """A figure is None where a storage driver does not give it."""

    name: str  # In the pod's spec.
    measured_at: float  # Unix seconds.
    used_bytes: int | None = None
    capacity_bytes: int | None = None
    available_bytes: int | None = None
    inodes_used: int | None = None
    inodes: int | None = None
    inodes_free: int | None = None
    claim: str = ""  # The PersistentVolumeClaim, in the pod's namespace.
    ephemeral: bool = False  # On the node's own disk, so part of the pod's ephemeral storage.


class VolumeMeter(Protocol):
    async def usage(self, pod: Pod, *, max_age_s: float = 10, wait_s: float = 2) -> Sequence[VolumeUsage]:
        """Measure each volume whose last sample is older than `max_age_s`. Never fails.

        One that outlasts `wait_s` goes on for the next caller, and this caller gets the last sample, if any.
        """

    def counts(self) -> Mapping[tuple[str, str], int]:
        """How many volumes pods have, by plugin and by the Go kubelet's word for wanted or set up."""
