"""What the kubelet begins early, and what it puts off until it has reported the pods that already run."""

import asyncio
import socket
import subprocess
import sys
import threading

import pytest

from podwright.aio.idle import until_idle
from podwright.config.settings import Settings
from podwright.kube import pem
from podwright.kube.identity import Identity, read_certificate_ahead
from podwright.model.errors import ConfigError
from podwright.server.listeners import listening
from support.api_client import AUTHORITY, kubeconfig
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
    modules = "podwright.cli.kubelet, podwright.app.kubelet, podwright.app.cluster, podwright.sources.files"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "podwright.pods.owner" in loaded
    assert "podwright.manifests.validation" not in loaded  # Until there is a manifest.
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


@pytest.mark.parametrize("rotated", [False, True], ids=["the kubeconfig's", "the stored one"])
async def test_the_certificate_is_read_ahead_and_only_once(tmp_path, monkeypatch, rotated):
    runs, began, run_tool = [], threading.Event(), pem.run_certificate_tool

    def counted(job, **arguments):
        runs.append(threading.current_thread().name)
        began.set()
        return run_tool(job, **arguments)

    monkeypatch.setattr(pem, "run_certificate_tool", counted)
    (tmp_path / "node.pem").write_bytes(AUTHORITY.pair("system:node:a", hosts=["first"]))
    (tmp_path / "kubelet-client-current.pem").write_bytes(AUTHORITY.pair("system:node:a", hosts=["stored"]))
    file = kubeconfig(tmp_path, {"client-certificate": "node.pem", "client-key": "node.pem"})
    settings = Settings(kubeconfig=file, cert_dir=tmp_path, rotate_certificates=rotated)
    read_certificate_ahead(settings)
    assert began.wait(60)
    assert (await Identity(settings).establish()).names == {"stored" if rotated else "first"}
    assert runs == ["certificate"]


@pytest.mark.parametrize("user", [None, {"token": "t"}, {"client-certificate": "absent", "client-key": "absent"}])
def test_reading_ahead_says_nothing_if_there_is_no_certificate_to_read(tmp_path, monkeypatch, caplog, user):
    monkeypatch.setattr(threading, "excepthook", (crashes := []).append)
    before = set(threading.enumerate())
    read_certificate_ahead(Settings(kubeconfig=kubeconfig(tmp_path, user) if user else tmp_path / "absent"))
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
    assert (crashes, caplog.records) == ([], [])
