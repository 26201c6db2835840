"""Host ports through the real portmap plugin."""

import socket
import urllib.request

from support import lab
from support.cluster import FOREVER, container, pod_spec
from support.manifest_dir import ManifestDir


def serving(text, *ports):
    script = f"echo {text} > /tmp/index.html; httpd -p 80 -h /tmp; {FOREVER}"
    app = container(script, ports=[{"containerPort": 80, **port} for port in ports])
    app["readinessProbe"] = {"tcpSocket": {"port": 80}, "periodSeconds": 1}
    return pod_spec(containers=[app])


def page(address, port):
    with urllib.request.urlopen(f"http://{address}:{port}/", timeout=20) as response:
        return response.read().decode().strip()


def datagram_arrives(pod, address, port):
    """Nothing listens for UDP in the pod, so its kernel counts each datagram that reaches it."""

    def refused():
        lines = lab.run("podwright", "exec", pod, "--", "grep", "^Udp:", "/proc/net/snmp").splitlines()
        return int(dict(zip(*map(str.split, lines), strict=True))["NoPorts"])

    before = refused()
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"hello", (address, port))
    return lab.wait_for(lambda: refused() > before, "the datagram")


def test_only_a_true_clash_is_rejected_and_a_new_pod_takes_over_the_ports():
    node = lab.env("LAB_NODE_IP")
    many = [{"hostPort": 18001}, {"hostPort": 18002}, {"hostPort": 18001, "protocol": "UDP"}]
    with ManifestDir() as pods:
        pods.put("first", serving("first", *many, {"hostPort": 18003, "hostIP": node}))
        pods.put("beside", serving("beside", {"hostPort": 18003, "hostIP": "127.0.0.1"}))
        old_ip = pods.ready("first")["status"]["podIP"]
        pods.ready("beside")
        assert [page(node, port) for port in (18001, 18002, 18003)] == ["first"] * 3
        assert lab.on_node("busybox", "wget", "-qO-", "http://127.0.0.1:18003/") == "beside\n"
        assert datagram_arrives("first", node, 18001)

        pods.put("clash", serving("clash", {"hostPort": 18002}))
        status = pods.finished("clash")["status"]
        assert status["reason"] == "NodePorts"
        assert "18002/TCP is held by pod default/first-lab" in status["message"]

        pods.put("first", serving("again", *many))
        pods.until("first", lambda pod: pod["status"].get("podIP") not in (None, old_ip))
        pods.ready("first")
        assert [page(node, port) for port in (18001, 18002)] == ["again"] * 2
        assert datagram_arrives("first", node, 18001)
        assert f"{old_ip}:80" not in lab.on_node("iptables", "-t", "nat", "-S")
    assert "1800" not in lab.on_node("iptables", "-t", "nat", "-S")
