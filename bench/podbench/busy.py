"""A node on which pods are started while it carries streams and scrapes."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from podbench.contenders import fill
from podbench.traffic import POD, Bulk, download, scraper
from podbench.watched import Watched
from support import cluster
from support.cluster import container

_QUIET_S = 0.3
_PACE = 10 << 20  # Bytes a second, for each copy.
_FOLLOWERS = 4
_CHATTY = "while :; do seq 40; sleep 0.1; done"


class BusyNode:
    def __init__(self, watched: Watched, pods: int) -> None:
        fill(watched, pods)
        watched.start(["chatty"], containers=[container(_CHATTY)])
        self._watched, self._bulk = watched, Bulk(watched)
        self._names = (f"timed-{number}" for number in itertools.count())

    def time_a_start(self) -> float:
        took_s = self._watched.start([name := next(self._names)])
        self._watched.delete([name])
        time.sleep(_QUIET_S)
        return took_s

    @contextlib.contextmanager
    def load(self, *, paced: bool) -> Iterator[None]:
        """Unless it is `paced`, every client goes as fast as it can."""
        watched, bulk, over = self._watched, self._bulk, threading.Event()

        def pace() -> float | None:
            return _PACE if paced and not over.is_set() else None

        def repeat(work: Callable[[], object]) -> None:
            while not over.is_set():
                due = time.time() + paced  # With a fixed load, once a second.
                work()
                over.wait(max(due - time.time(), 0))

        def follow() -> None:
            with contextlib.closing(cluster.connect()) as connection:
                connection.request("GET", watched.namespace.path("pods", "chatty/log?follow=true&tailLines=0"))
                response = connection.getresponse()
                while not over.is_set():
                    assert response.status == 200 and response.read1(), "a followed log has ended"

        with bulk.forwarding({}) as port, scraper() as scrape, ThreadPoolExecutor(_FOLLOWERS + 4) as pool:
            works = [
                lambda: watched.namespace.logs(POD),
                lambda: bulk.copy_out({}, pace),
                lambda: download(port, pace),
                scrape,
            ]
            clients = [
                *(pool.submit(repeat, work) for work in works),
                *(pool.submit(follow) for _ in range(_FOLLOWERS)),
            ]
            try:
                time.sleep(1)  # Until all are under way.
                yield
            finally:
                over.set()
            for client in clients:
                client.result()
