"""The HTTPS API behind a real API server, as kubectl and monitoring agents use it."""

import contextlib
import json
import os
import re
import subprocess
import time
import urllib.request

import aiohttp
import pytest

from support import cluster, lab
from support.cluster import FOREVER, container
from support.kubelet_api import (
    Scrape,
    Terminal,
    admin_tls,
    call,
    check_interactive_shell,
    client_tls,
    connect,
    every_route,
    get,
    piped,
)
from support.websocket_proxy import passing_websockets_on

SERVE = f"mkdir /www; echo hello > /www/small; httpd -p 127.0.0.1:8080 -h /www; echo one; echo two; {FOREVER}"


@pytest.fixture(scope="module")
def shared():
    with cluster.Namespace() as ns:
        ns.pod("web", containers=[container(SERVE), container("exec cat", "echo", stdin=True)])
        ns.running("web")
        lab.wait_for(lambda: "two" in ns.logs("web"))
        yield ns


@pytest.fixture(params=["spdy", "websocket", "websocket to the node"])
def kubectl(request, shared, monkeypatch):
    """The start of a command line. Before 1.36 the API server turns kubectl's WebSocket into SPDY for the node."""
    for name in ("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "KUBECTL_PORT_FORWARD_WEBSOCKETS"):
        monkeypatch.setenv(name, str(request.param != "spdy").lower())
    command = "kubectl", "--namespace", shared.name
    if request.param != "websocket to the node":
        yield command
        return
    before = websockets_served()
    with passing_websockets_on() as url:
        yield *command, "--server", url
    assert websockets_served() > before


def websockets_served():
    return sum(each.value for each in Scrape(get("/metrics")).all("kubelet_websocket_streaming_requests_total"))


@contextlib.contextmanager
def started(*argv):
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield process
        finally:
            process.kill()


def test_logs_with_each_option(shared):
    def logs(*options):
        return shared.kubectl("logs", "web", "-c", "app", *options)

    assert logs() == logs("--since=1h") == "one\ntwo\n"
    assert logs("--tail=1") == "two\n"
    assert logs("--limit-bytes=5") == "one\nt"
    assert logs("--since-time=2999-01-01T00:00:00Z") == ""
    assert re.fullmatch(r"\S+\.\d{9}\S+ one\n\S+ two\n", logs("--timestamps"))
    refused = piped("kubectl", "-n", shared.name, "logs", "web", "-c", "app", "--previous")
    assert b'previous terminated container "app" in pod "web" not found' in refused.stderr


def test_following_ends_with_the_container(shared):
    shared.pod("brief", "echo first; until [ -e /tmp/go ]; do sleep 0.1; done; echo last", restartPolicy="Never")
    shared.running("brief")
    with started("kubectl", "-n", shared.name, "logs", "-f", "brief") as follower:
        assert follower.stdout.readline() == b"first\n"
        shared.kubectl("exec", "brief", "--", "touch", "/tmp/go", check=False)  # It may die with the pod.
        assert (follower.stdout.read(), follower.wait()) == (b"last\n", 0)


def test_exec_with_pipes(kubectl):
    done = piped(*kubectl, "exec", "-i", "web", "-c", "app", "--", "sh", "-c", "cat; echo e >&2; exit 42", stdin=b"in")
    assert (done.returncode, done.stdout, done.stderr.splitlines()[0]) == (42, b"in", b"e")


def test_exec_on_a_terminal(kubectl):
    with Terminal(*kubectl, "exec", "-it", "web", "-c", "app", "--", "sh") as terminal:
        check_interactive_shell(terminal)


def test_attach(kubectl):
    with started(*kubectl, "attach", "-iq", "web", "-c", "echo") as attached:
        attached.stdin.write(b"anyone there\n")
        assert attached.stdout.readline() == b"anyone there\n"


def test_copying_in_and_out_and_port_forwarding(kubectl, tmp_path):
    (tmp_path / "sent").write_bytes(data := os.urandom(8_000_000))
    lab.run(*kubectl, "cp", "-c", "app", tmp_path / "sent", "web:/www/large")
    lab.run(*kubectl, "cp", "-c", "app", "web:/www/large", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == data
    with started(*kubectl, "port-forward", "--address=127.0.0.1", "web", ":8080") as forwarder:
        port = re.search(rb":(\d+) ->", forwarder.stdout.readline())[1].decode()
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for name, content in (("small", b"hello\n"), ("large", data)):
            with browser.open(f"http://127.0.0.1:{port}/{name}", timeout=lab.PATIENCE_S) as page:
                assert page.read() == content


def test_debug(kubectl):
    with Terminal(
        *kubectl, "debug", "-it", "web", "--profile=general", "--target=app", f"--image={lab.BUSYBOX}"
    ) as shell:
        shell.expect("httpd -p", typing="ps\r")
        shell.type("exit\r")
        assert shell.status() == 0


async def test_websockets_straight_to_the_node(shared):
    async def channels(path, send=b""):
        """Each message begins with its channel's number."""
        url, received = f"wss://{lab.env('LAB_NODE_IP')}:10250{path}", {}
        async with session.ws_connect(url, protocols=["v4.channel.k8s.io"], ssl=admin_tls()) as socket:
            await socket.send_bytes(b"\0" + send)
            async for message in socket:
                received[message.data[0]] = received.get(message.data[0], b"") + message.data[1:]
        return received

    async with aiohttp.ClientSession() as session:
        script = "command=sh&command=-c&command=head+-n1%3Bexit+9"
        ran = await channels(f"/exec/{shared.name}/web/app?input=1&output=1&{script}", b"in\n")
        assert (ran[1], json.loads(ran[3])["details"]["causes"][0]["message"]) == (b"in\n", "9")
        page = await channels(f"/portForward/{shared.name}/web?port=8080", b"GET /small HTTP/1.0\r\n\r\n")
        assert page[0].endswith(b"\r\n\r\nhello\n")


def test_the_reading_routes_through_the_api_servers_proxy(shared):
    def proxied(path):
        return cluster.request("GET", cluster.path("nodes", f"{lab.env('LAB_NODE')}/proxy/{path}"))

    assert proxied("healthz") == "ok"
    assert proxied("configz")["kubeletconfig"]["authorization"]["mode"] == "Webhook"
    assert "\nauthorization-mode=Webhook\n" in proxied("flagz")
    assert f"Binary version: {cluster.node()['status']['nodeInfo']['kubeletVersion'][1:]}\n" in get("/statusz")
    for page in ("pods", "runningpods/"):
        assert shared.name in [pod["metadata"]["namespace"] for pod in proxied(page)["items"]]
    assert call("POST", f"/run/{shared.name}/web/app?cmd=cat+/www/small", admin_tls()) == (200, "hello\n")


def token_of_new_account(ns, name, *resources):
    """A service account that may get these subresources of nodes."""
    ns.create("serviceaccounts", name)
    if resources:
        role = f"{ns.name}-{name}"
        cluster.kubectl("create", "clusterrole", role, "--verb=get", f"--resource={','.join(resources)}")
        cluster.kubectl(
            "create", "clusterrolebinding", role, f"--clusterrole={role}", f"--serviceaccount={ns.name}:{name}"
        )
        # The node remembers a refusal for a while.
        kind, _, subresource = resources[-1].partition("/")
        user = f"--as=system:serviceaccount:{ns.name}:{name}"
        lab.wait_for(lambda: cluster.kubectl("auth", "can-i", "get", kind, f"--subresource={subresource}", user))
    return ns.kubectl("create", "token", name).strip()


def test_every_route_refuses_strangers_and_callers_without_the_right(shared):
    nobody = token_of_new_account(shared, "nobody")
    for method, path in every_route(shared.name, uid=shared.get("pods", "web")["metadata"]["uid"]):
        statuses = [call(method, path, client_tls(), token)[0] for token in (None, "not-a-token", nobody)]
        assert statuses == [401, 401, 403], (method, path)


def test_a_narrow_right_opens_only_its_routes(shared):
    token = token_of_new_account(shared, "monitor", "nodes/metrics", "nodes/statusz", "nodes/pods")
    allowed = {path for method, path in every_route() if call(method, path, client_tls(), token)[0] != 403}
    assert allowed == {
        "/pods",
        "/runningpods/",
        "/statusz",
        "/metrics",
        "/metrics/resource",
        "/metrics/probes",
        "/metrics/slis",
        "/metrics/cadvisor",
    }


def test_callers_that_do_not_read_cost_the_node_no_memory(shared):
    def resident_mib():
        return int(re.search(r"VmRSS:\s+(\d+)", lab.on_node("cat", f"/proc/{lab.agent_pid()}/status"))[1]) / 1024

    shared.pod("loud", f"yes $(seq -s- 300) | head -c 9000000; {FOREVER}")
    shared.running("loud")
    lab.wait_for(lambda: len(get(f"/containerLogs/{shared.name}/loud/app")) > 8_000_000, "a long log")
    before_mib = resident_mib()
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Origin": "http://localhost"}
    upgrade |= {
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
        "Sec-WebSocket-Protocol": "v4.channel.k8s.io",
    }
    flood = f"/exec/{shared.name}/loud/app?output=1&command=head&command=-c500000000&command=/dev/zero", upgrade, 101
    with contextlib.ExitStack() as stack:
        for path, headers, status in (flood, *[(f"/containerLogs/{shared.name}/loud/app?follow=1", {}, 200)] * 10):
            connection = stack.enter_context(contextlib.closing(connect(admin_tls())))
            connection.request("GET", path, headers=headers)
            assert stack.enter_context(connection.getresponse()).status == status
        time.sleep(2)  # Time to buffer it all, were that the agent's way.
        assert shared.kubectl("exec", "web", "-c", "app", "--", "echo", "alive") == "alive\n"
        assert resident_mib() - before_mib < 30
