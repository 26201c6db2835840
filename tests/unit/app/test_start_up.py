"""What the kubelet puts off until it has reported the pods that already run."""

import asyncio
import socket
import subprocess
import sys

import pytest

from podwright.aio.idle import until_idle
from podwright.config.settings import Settings
from podwright.model.errors import ConfigError
from podwright.server.listeners import listening
from support.ports import reserved_port


class Process:
    """Stands in for both clocks. It is busy for the first `busy_s`."""

    def __init__(self, busy_s):
        self.monotonic = asyncio.get_running_loop().time
        self._began, self._busy_s = self.monotonic(), busy_s

    def age_s(self):
        return self.monotonic() - self._began

    def process_time(self):
        return min(self.age_s(), self._busy_s)


@pytest.mark.looptime
@pytest.mark.parametrize(("busy_s", "stop_s", "waited_s"), [(0, 9, 0.1), (2, 9, 2.1), (60, 9, 5), (60, 1, 1)])
async def test_it_waits_while_the_process_is_busy_but_not_for_ever(monkeypatch, busy_s, stop_s, waited_s):
    monkeypatch.setattr("podwright.aio.idle.time", process := Process(busy_s))
    asyncio.get_running_loop().call_later(stop_s, (stop := asyncio.Event()).set)
    await until_idle(5, stop)
    assert process.age_s() == pytest.approx(waited_s, abs=0.11)


def test_neither_aiohttp_nor_the_routes_are_loaded_before_the_pods_are_reported():
    code = "import sys, podwright.cli.kubelet, podwright.app.cluster, podwright.sources.files; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "podwright.pods.owner" in loaded
    assert not loaded & {"aiohttp", "podwright.server.routes"}


def test_a_port_that_is_not_served_yet_takes_callers_and_keeps_a_second_kubelet_out(tmp_path):
    with reserved_port() as port:
        ports = {"enable_server": False, "read_only_port": 0, "healthz_port": port}
        with listening(Settings(local_socket=tmp_path / "first", **ports)):
            socket.create_connection(("127.0.0.1", port), timeout=10).close()
            with socket.socket(socket.AF_UNIX) as caller:
                caller.connect(str(tmp_path / "first"))
            second = Settings(local_socket=tmp_path / "second", **ports)
            with pytest.raises(ConfigError, match=f"port {port}: Address already in use"), listening(second):
                pass
    assert not list(tmp_path.iterdir())
