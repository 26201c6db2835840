"""Giving back the memory of pods that have gone."""

import ctypes
import gc
from collections.abc import Callable, Set

from podwright.pods.table import PodTable

PAUSE_S = 30


class Tidying:
    """Python seldom looks for cycles among old objects, and the C library keeps the pages that a busy time took."""

    def __init__(self, pods: PodTable, keep_only: Callable[[Set[str]], None]) -> None:
        self._pods, self._keep_only = pods, keep_only
        self._dropped, self._not_before = pods.dropped, 0.0

    def consider(self, now: float) -> None:
        """Does nothing unless a pod has gone since the last time, so a node at rest pays nothing."""
        if self._pods.dropped != self._dropped and now >= self._not_before:
            self._dropped, self._not_before = self._pods.dropped, now + PAUSE_S
            self._keep_only({state.pod.uid for state in self._pods.states()})
            gc.collect()
            if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it, and needs it.
                trim(0)
