"""Pods in a cluster, with the time at which a watch saw each change."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from podwright.model.objects import Obj, dig
from support.cluster import Namespace, Watch

_PATIENCE_S = 1800


class Watched:
    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self._times: dict[tuple[str, str], float] = {}
        self._news = threading.Condition()

    def note(self, kind: str, pod: Obj) -> None:
        exited = any("terminated" in each["state"] for each in dig(pod, "status", "containerStatuses") or ())
        marks = {"running": dig(pod, "status", "phase") == "Running", "exited": exited, "gone": kind == "DELETED"}
        with self._news:
            for mark in (mark for mark, holds in marks.items() if holds):
                self._times.setdefault((pod["metadata"]["name"], mark), time.time())
            self._news.notify_all()

    def when(self, mark: str, names: Sequence[str]) -> float:
        """The time at which the last of these pods was first seen running, exited or gone."""
        with self._news:
            seen = self._news.wait_for(lambda: all((name, mark) in self._times for name in names), _PATIENCE_S)
        assert seen, f"not every pod of {names} is {mark}"
        return max(self._times[name, mark] for name in names)

    def start(self, names: Sequence[str], **spec: Any) -> float:
        return self._time(
            "running", names, lambda name: self.namespace.pod(name, terminationGracePeriodSeconds=30, **spec)
        )

    def delete(self, names: Sequence[str]) -> float:
        return self._time("gone", names, lambda name: self.namespace.delete("pods", name))

    def _time(self, mark: str, names: Sequence[str], act: Callable[[str], object]) -> float:
        with ThreadPoolExecutor(4) as pool:
            began = time.time()
            list(pool.map(act, names))
        return self.when(mark, names) - began


@contextlib.contextmanager
def watched_namespace() -> Iterator[Watched]:
    with Namespace() as namespace:
        watched = Watched(namespace)
        with Watch(namespace.path("pods"), watched.note):
            yield watched
