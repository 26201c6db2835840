"""Memory QoS (KEP-2570) on cgroup v2: requests protect memory from reclaim, and use is slowed near the limit."""

import mmap

import msgspec

from podwright.config.settings import Settings
from podwright.config.version import is_on
from podwright.host.cgroup_limits import Limits
from podwright.model.pod import Container, Pod, Qos
from podwright.model.quantity import INT64_MAX


class MemoryQos(msgspec.Struct, frozen=True):
    reserves: bool = False
    throttling_factor: float | None = None

    @classmethod
    def asked_by(cls, settings: Settings) -> "MemoryQos":
        if not is_on("MemoryQoS", settings.feature_gates):
            return cls()
        # A configuration that was copied from /configz has the default factor, and does not mean to throttle.
        factor = settings.memory_throttling_factor
        meant = factor != Settings.memory_throttling_factor or "MemoryQoS" in settings.feature_gates
        return cls(settings.memory_reservation_policy == "TieredReservation", factor if meant else None)

    def protection(self, qos: Qos, request_bytes: int) -> Limits:
        """A Guaranteed pod's request is never reclaimed, and a Burstable one's only when nothing else can be."""
        amount = min(request_bytes, INT64_MAX)
        if not self.reserves or qos is Qos.BEST_EFFORT:
            return Limits()
        return Limits(memory_min_bytes=amount) if qos is Qos.GUARANTEED else Limits(memory_low_bytes=amount)

    def container_files(self, pod: Pod, container: Container, allocatable_bytes: int) -> dict[str, str]:
        """Each file is always given, so that a resize replaces an earlier value."""
        request, limit = (min(each.get("memory", 0), INT64_MAX) for each in (container.requests, container.limits))
        files = {}
        if self.reserves:
            files["memory.min" if pod.qos is Qos.GUARANTEED else "memory.low"] = str(request)
        if self.throttling_factor:
            high = int(request + ((limit or allocatable_bytes) - request) * self.throttling_factor)
            high -= high % mmap.PAGESIZE
            files["memory.high"] = str(high) if high > request and request != limit else "max"
        return files
