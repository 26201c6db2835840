"""The service for one machine, in the foreground, with examples/visits. tests/guest has it under systemd."""

import contextlib
import json
import socket
import socketserver
import subprocess
import threading
from pathlib import Path

import dns.message
import dns.rrset
import pytest

from support import lab
from support.one_machine import EXAMPLE, IMAGE, NODE_PORT, example_image, items, machine, visit, visiting, web_with
from support.workloads import as_text, service, workload

CLAIM = Path("/var/lib/podwright/claims/default/data-db-0")
FAR, NEAR = "10.202.0.2", "10.202.0.1"  # Another machine, and this one as that sees it.


def podwright(*argv, **options):
    return lab.run("podwright", *argv, **options)


def refusal(*argv, stdin=""):
    done = subprocess.run(["podwright", *map(str, argv)], input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 1, done
    return done.stderr


def pods(app):
    return items(podwright("get", "pods", "-l", f"app={app}", "-o", "json"))


def in_pod(script, pod="deployment/web"):
    return podwright("exec", pod, "--", "sh", "-c", script)


class Service:
    def start(self):
        with open(f"{lab.env('LAB_LOGS')}/service.log", "ab") as log:
            self.process = subprocess.Popen(["podwright", "service", "run"], stdout=log, stderr=log)
        lab.wait_for(lambda: podwright("pods"), "the service")

    def stop(self):
        self.process.terminate()
        assert self.process.wait(lab.PATIENCE_S) == 0


@pytest.fixture(scope="module", autouse=True)
def running(tmp_path_factory):
    before, running = machine(), Service()
    running.start()
    try:
        podwright("load", example_image(tmp_path_factory.mktemp("image")))
        podwright("apply", "-f", EXAMPLE / "db.yaml", "-f", EXAMPLE / "web.yaml", "--wait")
        yield running
    finally:
        running.stop()
        said = podwright("service", "uninstall")
    assert "1 claim(s) stay" in said and list(CLAIM.iterdir())
    podwright("delete", "pvc", "data-db-0")
    with contextlib.suppress(AssertionError):
        lab.wait_for(lambda: machine() == before, timeout_s=5)
    assert machine() == before


def test_a_service_is_reached_from_the_machine_and_from_its_own_pods():
    seen = set()
    lab.wait_for(lambda: seen.add(visit()[2]) or seen == pods("web").keys(), "both pods to answer")
    address = json.loads(podwright("get", "svc/web", "-o", "json"))["spec"]["clusterIP"]
    assert visit(address, 80)[0] == visit(lab.env("LAB_NODE_IP"))[0] == "Hello"
    urls = "web web.default web.default.svc.cluster.local $WEB_SERVICE_HOST:$WEB_SERVICE_PORT"
    assert in_pod(f"for url in {urls} {urls} {urls}; do wget -qO- http://$url/; done").count("Hello") == 12
    assert "6379 db-0.db.default.svc.cluster.local" in in_pod(
        "nslookup -type=srv _redis._tcp.db.default.svc.cluster.local"
    )
    table = podwright("get", "all").split()
    assert {"pod/db-0", "deployment/web", "2/2", f"80:{NODE_PORT}/TCP"} <= set(table)


class Upstream(socketserver.BaseRequestHandler):
    def handle(self):
        data, server = self.request
        response = dns.message.make_response(dns.message.from_wire(data))
        if response.question[0].to_text() == "far.example. IN A":
            response.answer.append(dns.rrset.from_text("far.example.", 60, "IN", "A", FAR))
        server.sendto(response.to_wire(), self.client_address)


def test_pods_and_another_machine_reach_each_other_though_the_firewall_drops_by_default(tmp_path):
    with contextlib.ExitStack() as stack:
        upstream = stack.enter_context(socketserver.UDPServer(("127.0.0.1", 53), Upstream))
        threading.Thread(target=upstream.serve_forever, args=[0.05]).start()
        stack.callback(upstream.shutdown)
        lab.run("ip", "netns", "add", "far")
        stack.callback(lab.run, "umount", "/run/netns", check=False)
        stack.callback(lab.run, "ip", "netns", "delete", "far")
        lab.run("ip", "link", "add", "far0", "up", "type", "veth", "peer", "eth0", "netns", "far")
        lab.run("ip", "address", "add", f"{NEAR}/24", "dev", "far0")
        far = ("ip", "netns", "exec", "far")
        lab.run(*far, "sh", "-c", f"ip link set eth0 up; ip address add {FAR}/24 dev eth0")
        (tmp_path / "index.html").write_text("far away")
        server = stack.enter_context(subprocess.Popen([*far, "busybox", "httpd", "-f", "-h", tmp_path]))
        stack.callback(server.kill)
        lab.run("iptables", "-P", "FORWARD", "DROP")
        stack.callback(lab.run, "iptables", "-P", "FORWARD", "ACCEPT")

        assert lab.wait_for(lambda: in_pod("wget -qO- http://far.example/")) == "far away"
        assert lab.run(*far, "busybox", "wget", "-qO-", f"http://{NEAR}:{NODE_PORT}/").startswith("Hello")


def test_load_balancers_affinity_and_a_service_with_no_pod():
    def balancer(name, port, **spec):
        ports = [{"port": port, "targetPort": "http"}]
        return service(name, type="LoadBalancer", **{"selector": {"app": "web"}, "ports": ports, **spec})

    text = as_text(
        balancer("sticky", 18080, sessionAffinity="ClientIP", loadBalancerSourceRanges=["127.0.0.0/8"]),
        balancer("clash", 18081),
        service("empty"),
    )
    with socket.create_server(("127.0.0.1", 18081)) as own:
        podwright("apply", "-f", "-", stdin=text)
        assert "port 18081 of this machine stays with another program" in podwright("get", "svc", "clash")
        with socket.create_connection(("127.0.0.1", 18081)):
            own.settimeout(lab.PATIENCE_S)
            own.accept()[0].close()
    assert len({visit(port=18080)[2] for _ in range(16)}) == 1
    with pytest.raises(AssertionError, match="ConnectionRefused"):
        visit(lab.env("LAB_NODE_IP"), 18080)
    assert "Connection refused" in in_pod("wget -qO- http://empty/ 2>&1; true")
    podwright("delete", "-f", "-", stdin=text)


def test_no_request_is_lost_in_an_update_or_in_one_to_an_image_that_does_not_exist():
    with visiting() as answers:
        podwright("apply", "-f", "-", "--wait", stdin=web_with("value: Hello", "value: Welcome"))
        kept = pods("web").keys()
        said = refusal("apply", "-f", "-", "--wait", stdin=web_with(IMAGE, "127.0.0.1:1/absent:1"))
        assert "the old pods stay, as the new ones could not start: cannot pull 127.0.0.1:1/absent:1" in said
        podwright("rollback", "deployment", "web", "--wait")
    assert (answers[0][0], answers[-1][0], pods("web").keys()) == ("Hello", "Welcome", kept)


def test_pods_and_their_ports_outlive_the_service_and_a_dns_question_waits_for_it(running):
    kept = pods("web")
    running.process.kill()
    running.process.wait()
    with socket.create_connection(("127.0.0.1", NODE_PORT), lab.PATIENCE_S) as connection:
        connection.sendall(b"GET /absent HTTP/1.0\r\n\r\n")
        assert b"404" in connection.recv(100)
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(lab.PATIENCE_S)
        client.connect(("10.188.0.10", 53))
        question = dns.message.make_query("db-0.db.default.svc.cluster.local", "A").to_wire()
        client.send(question)
        running.start()
        client.send(question)  # It would raise, had the first been refused.
        assert dns.message.from_wire(client.recv(512)).answer
    assert visit()

    def containers(listed):
        return {name: pod["status"]["containerStatuses"][0]["containerID"] for name, pod in listed.items()}

    assert containers(pods("web")) == containers(kept)


def test_a_claim_outlives_its_pod_and_is_not_deleted_while_in_use():
    count, uid = visit()[1], pods("db")["db-0"]["metadata"]["uid"]
    assert "is used by statefulset/db" in refusal("delete", "pvc", "data-db-0")
    podwright("restart", "sts/db", "--wait")
    assert pods("db")["db-0"]["metadata"]["uid"] != uid
    assert visit()[1] == count + 1


def test_the_log_of_a_pod_that_has_ended_or_has_been_removed():
    job = workload(
        "Job", IMAGE, {"command": ["sh", "-c", "echo first; echo last; exit 3"]}, name="once", backoffLimit=0
    )
    assert "BackoffLimitExceeded" in refusal("apply", "-f", "-", "--wait", stdin=as_text(job))
    [name] = pods("once")
    assert podwright("logs", "job/once") == "first\nlast\n"
    podwright("delete", "job", "once")
    assert (pods("once"), podwright("logs", name, "--tail", "1")) == ({}, "last\n")


def test_cp_and_port_forward(tmp_path):
    (tmp_path / "tree/below").mkdir(parents=True)
    (tmp_path / "tree/below/a b").write_bytes(content := bytes(range(256)) * 2000)
    podwright("cp", tmp_path / "tree", "db-0:/tmp")
    podwright("cp", "db-0:/tmp/tree", tmp_path / "back")
    assert (tmp_path / "back/below/a b").read_bytes() == content
    assert "No such file" in refusal("cp", "db-0:/absent", tmp_path)
    with subprocess.Popen(
        ["podwright", "port-forward", "svc/web", ":80"], stdout=subprocess.PIPE, text=True
    ) as forward:
        try:
            port = int(forward.stdout.readline().split()[2].rpartition(":")[2])
            assert visit(port=port)[1] + 1 == visit(port=port)[1]
        finally:
            forward.terminate()


@pytest.mark.long
def test_a_cron_job_runs_on_the_minute():
    podwright("apply", "-f", EXAMPLE / "report.yaml")
    count = visit()[1]
    lab.wait_for(
        lambda: podwright("logs", "cronjob/report") == f"{count} visits so far\n", timeout_s=60 + lab.PATIENCE_S
    )
    podwright("delete", "cronjob/report")
    assert podwright("get", "jobs", "-o", "name") == ""
