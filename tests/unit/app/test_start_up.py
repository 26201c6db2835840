"""What the kubelet begins early, and what it puts off until it has reported the pods that already run."""

import asyncio
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from podwright.aio.idle import until_idle
from podwright.cli.importing import put_off
from podwright.cli.kubelet import UNUSED_AT_START
from podwright.config.settings import Settings
from podwright.kube import pem
from podwright.model.errors import ConfigError, UnavailableError
from podwright.server.listeners import listening
from support import lab
from support.api_client import AUTHORITY, kubeconfig
from support.member import Member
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


def test_what_the_start_does_not_use_is_not_loaded():
    code = """
import sys
from podwright.cli import importing, kubelet
for name in kubelet.UNUSED_AT_START:
    importing.put_off(name)
import podwright.app.kubelet, podwright.app.cluster, podwright.sources.files
print(*(name for name, module in sys.modules.items() if "__builtins__" in vars(module)))
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert {"podwright.pods.owner", "prometheus_client.metrics"} <= loaded
    assert "podwright.manifests.validation" not in loaded  # Until there is a manifest.
    assert not loaded & {"aiohttp", "podwright.server.routes", "email", *UNUSED_AT_START}


@pytest.mark.parametrize("name", UNUSED_AT_START)
def test_a_module_that_the_kubelet_puts_off_has_all_its_names_later(name):
    code = f"""
import importlib, sys
from podwright.cli.importing import put_off
if sys.argv[1:]:
    put_off({name!r})
module = importlib.import_module({name!r})
assert not hasattr(module, "absent")
print(sorted(vars(module)))
"""
    usual, late = (subprocess.check_output([sys.executable, "-c", code, *more]) for more in ([], ["late"]))
    assert late == usual


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The directory of a package `shop`, which notes each run of its body in `shop.ledger.RUNS`."""
    (directory := tmp_path / "shop").mkdir()
    (directory / "ledger.py").write_text("import threading\nRUNS, GO = [], threading.Event()\n")
    (directory / "till.py").write_text("from . import ledger\nPRICE = 3\n")
    body = "from .till import ledger, PRICE\nledger.RUNS.append(1)\nledger.GO.wait(60)\n"
    (directory / "__init__.py").write_text(body)
    monkeypatch.syspath_prepend(tmp_path)
    yield directory
    for name in ("shop", "shop.ledger", "shop.till"):
        sys.modules.pop(name, None)


def test_a_module_that_is_put_off_runs_once_at_its_first_use_whichever_threads_use_it(package):
    put_off("shop")
    import shop
    from shop.till import ledger

    assert ledger.RUNS == []
    with ThreadPoolExecutor(2) as threads:
        prices = [threads.submit(getattr, shop, "PRICE") for _ in range(2)]
        assert not wait(prices, timeout=0.1).done
        ledger.GO.set()
    assert ([each.result() for each in prices], ledger.RUNS) == ([3, 3], [1])
    assert not hasattr(shop, "ABSENT")


def test_a_module_that_is_put_off_and_fails_says_why_each_time(package):
    (package / "till.py").write_text("import absent_library\n")
    put_off("shop")
    for _ in range(2):
        with pytest.raises(ModuleNotFoundError, match="absent_library"):
            from shop import PRICE  # noqa: F401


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


async def test_the_certificates_dates_are_read_only_after_the_takeover(tmp_path, monkeypatch, caplog):
    runs, run_tool = [], pem.run_certificate_tool
    monkeypatch.setattr(pem, "run_certificate_tool", lambda job, **given: runs.append(job) or run_tool(job, **given))
    (tmp_path / "node.pem").write_bytes(AUTHORITY.pair("system:node:a", from_s=-100, until_s=-1))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        user = {"client-certificate": "node.pem", "client-key": "node.pem"}
        file = kubeconfig(tmp_path, user, server=f"https://127.0.0.1:{server.getsockname()[1]}")
        member = Member(Settings(kubeconfig=file, cert_dir=tmp_path, node_ips=("127.0.0.1",)))
        async with asyncio.timeout(60), member.running(wait=False, taken_over=(taken_over := asyncio.Event())):
            (await asyncio.get_running_loop().sock_accept(server))[0].close()
            assert runs == []
            taken_over.set()
            await lab.eventually(lambda: "expired at" in caplog.text)
            with pytest.raises(UnavailableError, match="no credentials"):
                await member.cluster.api.request("GET", "/version")
    assert runs == ["describe"]
