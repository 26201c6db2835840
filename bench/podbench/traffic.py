"""Users' bulk work: a large log, copies in and out of a pod, and scrapes. Each checks that all of it arrived."""

import contextlib
import gzip
import http.client
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence

from podbench.watched import Watched
from support import lab
from support.cluster import FOREVER, container
from support.kubelet_api import admin_tls, connect

POD = "bulk"
LOG_LINES = 190_000  # 9 MB on disk, which is just under the size at which a log is rotated.
COPY_BYTES = (32 if lab.GUEST else 64) << 20
ROUTES = ("/metrics", "/metrics/resource", "/metrics/cadvisor", "/metrics/probes", "/metrics/slis", "/stats/summary")
SPDY = {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS": "false", "KUBECTL_PORT_FORWARD_WEBSOCKETS": "false"}
_PATIENCE_S = 300
_SCRIPT = f"mkdir /www; truncate -s {COPY_BYTES} /www/zeros; httpd -h /www; seq -w {LOG_LINES}; {FOREVER}"

Pace = Callable[[], float | None]  # The most bytes a second, asked for after each read.


def _unlimited() -> None:
    return None


class Bulk:
    """A pod with a large log and a web server. `env` is added to kubectl's."""

    def __init__(self, watched: Watched) -> None:
        self._kubectl = ["kubectl", f"--namespace={watched.namespace.name}"]
        watched.start([POD], containers=[container(_SCRIPT)])
        last_line = f"{POD}/log?tailLines=1"
        lab.wait_for(lambda: watched.namespace.get("pods", last_line) == f"{LOG_LINES}\n", timeout_s=_PATIENCE_S)

    def read_log(self) -> None:
        assert self._output(["logs", POD], {}) == LOG_LINES * len(f"{LOG_LINES}\n")

    def copy_out(self, env: dict[str, str], pace: Pace = _unlimited) -> None:
        dd = ["dd", "if=/www/zeros", "bs=1M", "status=none"]
        assert self._output(["exec", POD, "--", *dd], env, pace) == COPY_BYTES

    def copy_in(self, env: dict[str, str]) -> None:
        script = "dd bs=1M iflag=fullblock of=/dev/null 2>&1; true"  # containerd ends the input once an output closes.
        command = [*self._kubectl, "exec", "--stdin", POD, "--", "sh", "-c", script]
        said = subprocess.check_output(command, input=bytes(COPY_BYTES), env=os.environ | env, timeout=_PATIENCE_S)
        assert said.startswith(b"%d+0 records in" % (COPY_BYTES >> 20)), said

    @contextlib.contextmanager
    def forwarding(self, env: dict[str, str]) -> Iterator[int]:
        """The local port that leads to the web server."""
        with self._running(["port-forward", POD, ":80"], env) as kubectl:
            try:
                yield int(re.search(rb":(\d+) ->", kubectl.stdout.readline())[1])
            finally:
                kubectl.terminate()

    def _output(self, words: Sequence[str], env: dict[str, str], pace: Pace = _unlimited) -> int:
        with self._running(words, env) as kubectl:
            return drain(kubectl.stdout.read, pace)

    def _running(self, words: Sequence[str], env: dict[str, str]) -> subprocess.Popen[bytes]:
        command = ["timeout", str(_PATIENCE_S), *self._kubectl, *words]
        return subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | env)


def download(port: int, pace: Pace = _unlimited) -> None:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=_PATIENCE_S)) as connection:
        connection.request("GET", "/zeros")
        assert drain(connection.getresponse().read, pace) == COPY_BYTES


def drain(read: Callable[[int], bytes], pace: Pace = _unlimited) -> int:
    began, size = time.time(), 0
    while data := read(256 << 10):
        size += len(data)
        if rate := pace():
            time.sleep(max(began + size / rate - time.time(), 0))
    return size


@contextlib.contextmanager
def scraper() -> Iterator[Callable[[], dict[str, bytes]]]:
    """Gives a function that gets each route in turn. As Prometheus does, it keeps its connection and takes gzip."""

    def get(route: str) -> bytes:
        connection.request("GET", route, headers={"Accept-Encoding": "gzip"})
        response = connection.getresponse()
        body = response.read()
        assert response.status == 200, (route, body)
        return gzip.decompress(body) if response.headers.get("Content-Encoding") == "gzip" else body

    with contextlib.closing(connect(admin_tls())) as connection:
        yield lambda: {route: get(route) for route in ROUTES}


def scrape_round() -> None:
    with scraper() as scrape:
        scrape()
