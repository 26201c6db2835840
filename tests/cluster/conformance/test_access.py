"""Reaching pods: from each other, from the node and through the API server; and choosing their runtime."""

import shutil
from pathlib import Path

import aiohttp
import pytest

from podwright.host.image_archive import with_libraries
from support import cluster, lab
from support.cluster import FOREVER, container
from support.kubelet_api import admin_tls

IMAGE = "lab.local/perl:1"  # busybox cannot serve or send UDP. Every Debian system has perl.
UDP_SERVER = """
socket(S, 2, 2, 0); bind(S, pack("S n x12", 2, 8081)) or die;
while ($peer = recv(S, $text, 99, 0)) { send(S, "$ENV{HOSTNAME}\\n", 0, $peer) }
"""
UDP_CLIENT = """
alarm 2; socket(S, 2, 2, 0); send(S, "who", 0, pack("S n C4 x8", 2, 8081, split(/[.]/, $ARGV[0])));
recv(S, $text, 99, 0); print $text
"""
SERVE = f"hostname > /tmp/who; httpd -p 8080 -h /tmp; perl /server.pl & echo serving; {FOREVER}"


@pytest.fixture(scope="module")
def ns():
    perl = with_libraries(Path(shutil.which("perl")), "/bin/perl")
    lab.load_image(IMAGE, {**perl, "/server.pl": UDP_SERVER.encode(), "/client.pl": UDP_CLIENT.encode()})
    with cluster.Namespace() as ns:
        ns.pod("server", containers=[container(SERVE, image=IMAGE)])
        ns.pod("pod", containers=[container(image=IMAGE)])
        ns.pod("node", containers=[container(image=IMAGE)], hostNetwork=True)
        yield ns


@pytest.mark.parametrize("protocol", ["http", "udp"])
@pytest.mark.parametrize("caller", ["pod", "node"])
def test_a_pod_answers(ns, caller, protocol):
    address = ns.running("server")["status"]["podIP"]
    assert (ns.running(caller)["status"]["podIP"] == lab.env("LAB_NODE_IP")) == (caller == "node")
    ask = f"wget -q -O- http://{address}:8080/who" if protocol == "http" else f"perl /client.pl {address}"
    assert lab.wait_for(lambda: ns.kubectl("exec", caller, "--", *ask.split()), ask) == "server\n"


async def messages(ns, subresource, protocol):
    ns.running("server")
    url = lab.env("LAB_API_SERVER") + ns.path("pods", f"server/{subresource}")
    async with aiohttp.ClientSession() as session, session.ws_connect(url, protocols=[protocol], ssl=admin_tls()) as ws:
        return [message.data async for message in ws]


async def test_exec_over_a_websocket(ns):
    received = await messages(ns, "exec?stdout=1&stderr=1&command=echo&command=remote", "channel.k8s.io")
    assert b"".join(message[1:] for message in received if message[0] == 1) == b"remote\n"


async def test_logs_over_a_websocket(ns):
    lab.wait_for(lambda: ns.logs("server"))
    assert b"".join(await messages(ns, "log", "binary.k8s.io")) == b"serving\n"


def runtime_class(ns, name, **fields):
    name = f"{ns.name}-{name}"
    handler = "docker" if lab.env("LAB_RUNTIME") == "docker" else "runc"
    cluster.request("POST", cluster.path("runtimeclasses"), {"metadata": {"name": name}, "handler": handler, **fields})
    return name


@pytest.mark.parametrize("overhead", [None, {"cpu": "10m", "memory": "1Mi"}], ids=["plain", "overhead"])
def test_a_pod_of_a_runtime_class_is_scheduled_and_runs(ns, overhead):
    name = runtime_class(ns, "heavy" if overhead else "light", overhead=overhead and {"podFixed": overhead})
    cluster.await_schedulable()
    ns.pod(name, nodeName=None, runtimeClassName=name)
    spec = ns.running(name)["spec"]
    assert (spec["nodeName"], spec.get("overhead")) == (lab.env("LAB_NODE"), overhead)


@pytest.mark.parametrize("name", ["unknown", "deleted"])
def test_a_pod_of_an_absent_runtime_class_is_refused(ns, name):
    if name == "deleted":
        cluster.request("DELETE", cluster.path("runtimeclasses", runtime_class(ns, name)))
    pod = {"metadata": {"name": name}, "spec": cluster.pod_spec(runtimeClassName=f"{ns.name}-{name}")}

    def refusal():
        try:
            cluster.request("POST", ns.path("pods") + "?dryRun=All", pod)
        except AssertionError as error:
            return str(error)

    assert f'RuntimeClass \\"{ns.name}-{name}\\" not found' in lab.wait_for(refusal, "the API server to refuse it")
