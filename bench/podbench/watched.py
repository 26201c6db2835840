"""Pods in a cluster, with the time at which a watch saw each change."""

import contextlib
import json
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

from podwright.model.objects import Obj, dig
from support import lab
from support.cluster import Namespace, Watch, connect, holds, pod_spec

_PATIENCE_S = 300
_WATCH_S = 86_400  # By default the API server ends a watch within an hour.


class Watched:
    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self._times: dict[tuple[str, str], float] = {}
        self._news = threading.Condition()

    def note(self, kind: str, pod: Obj) -> None:
        exited = any("terminated" in each["state"] for each in dig(pod, "status", "containerStatuses") or ())
        marks = {"running": dig(pod, "status", "phase") == "Running", "exited": exited, "gone": kind == "DELETED"}
        marks["ready"] = holds(pod, "Ready")
        with self._news:
            if not marks["ready"]:
                self._times.pop((pod["metadata"]["name"], "ready"), None)
            for mark in (mark for mark, reached in marks.items() if reached):
                self._times.setdefault((pod["metadata"]["name"], mark), time.time())
            self._news.notify_all()

    def when(self, mark: str, names: Sequence[str]) -> float:
        """The time at which the last of these pods was first seen running, exited or gone, or last became ready."""
        with self._news:
            seen = self._news.wait_for(lambda: all((name, mark) in self._times for name in names), _PATIENCE_S)
            assert seen, f"not every pod of {names} is {mark}"
            return max(self._times[name, mark] for name in names)

    def start(self, names: Sequence[str], **spec: Any) -> float:
        spec = pod_spec(nodeName=lab.env("LAB_NODE"), terminationGracePeriodSeconds=30, **spec)
        began = _send([("POST", self.namespace.path("pods"), {"metadata": {"name": n}, "spec": spec}) for n in names])
        return self.when("running", names) - began

    def delete(self, names: Sequence[str]) -> float:
        began = _send([("DELETE", self.namespace.path("pods", name), {}) for name in names])
        return self.when("gone", names) - began

    def mark_not_ready(self, names: Sequence[str]) -> None:
        for name in names:
            self.namespace.patch(
                "pods", f"{name}/status", status={"conditions": [{"type": "Ready", "status": "False"}]}
            )
        lab.wait_for(lambda: not any((name, "ready") in self._times for name in names), "the watch to catch up")


def _send(requests: Sequence[tuple[str, str, Obj]]) -> float:
    """The time at which the first was sent. As for the floor, connecting is not part of it."""
    with contextlib.closing(connect()) as connection:
        connection.connect()
        began = time.time()
        for method, path, body in requests:
            connection.request(method, path, json.dumps(body).encode(), {"Content-Type": "application/json"})
            with connection.getresponse() as response:
                answer = response.read()
            assert response.status < 300, answer
    return began


@contextlib.contextmanager
def watched_namespace(*, clean_up: bool = True) -> Iterator[Watched]:
    with Namespace() if clean_up else contextlib.nullcontext(Namespace()) as namespace:
        watched = Watched(namespace)
        with Watch(f"{namespace.path('pods')}?timeoutSeconds={_WATCH_S}", watched.note):
            yield watched
