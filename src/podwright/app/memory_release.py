"""Giving back the memory of pods that have gone."""

import ctypes
import gc
from collections.abc import Callable, Set

from podwright.aio.rate import RateLimit
from podwright.pods.table import PodTable

PAUSE_S = 30


class MemoryRelease:
    """Python seldom looks for cycles among old objects, and the C library keeps the pages that a busy time took."""

    def __init__(self, pods: PodTable, keep_only: Callable[[Set[str]], None]) -> None:
        """`keep_only` gets the UIDs of the pods that remain, and drops what is held for others."""
        self._pods, self._keep_only = pods, keep_only
        self._dropped, self._rate = pods.dropped, RateLimit(1 / PAUSE_S, burst=1)

    def release_if_due(self) -> None:
        """Does nothing unless a pod has gone since the last time, so a node at rest pays nothing."""
        if self._pods.dropped != self._dropped and self._rate.allow():
            self._dropped = self._pods.dropped
            self._keep_only({state.pod.uid for state in self._pods.states()})
            gc.collect()
            if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it, and needs it.
                trim(0)
