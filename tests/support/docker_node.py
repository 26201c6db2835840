"""The lab's guest when its runtime is Docker."""

import functools
import http.client
import re
import urllib.request

from support import lab

# Not Docker's usual path, so that a test can never reach a dockerd of the machine's.
_ENGINE_SOCKET = "/run/lab/guest-docker.sock"
ENGINE = f"unix://{_ENGINE_SOCKET}"
STREAMING_PORT, METRICS_PORT = 10010, 9357
SHIM_FLAGS = f"--streaming-bind-addr=127.0.0.1:{STREAMING_PORT} --metrics-bind-addr=127.0.0.1:{METRICS_PORT}"
CHECKPOINTS = "/var/lib/cri-dockerd/podwright/sandboxes"


@functools.cache
def engine_socket():
    lab.forward_socket("-L", _ENGINE_SOCKET, "/run/docker.sock")
    return _ENGINE_SOCKET


def forward():
    """Bring the guest's Engine, and the shim's two ports, within reach of the tests."""
    engine_socket()
    for port in (STREAMING_PORT, METRICS_PORT):
        lab.run("lab-forward", "to-node", port)


def serving(text):
    """A script that serves `text` on port 80, and exits with 7 on TERM."""
    return f"trap 'exit 7' TERM; echo {text} | tee /tmp/index.html; httpd -f -p 80 -h /tmp & wait"


def page(port):
    """What the node answers on a host port, or an empty string."""
    try:
        with urllib.request.urlopen(f"http://{lab.env('LAB_NODE_IP')}:{port}/", timeout=3) as response:
            return response.read().decode().strip()
    except (OSError, http.client.HTTPException):
        return ""


def operations(kind):
    """How many Engine calls of a kind the shim has made since it started."""
    with urllib.request.urlopen(f"http://127.0.0.1:{METRICS_PORT}/metrics", timeout=lab.PATIENCE_S) as response:
        found = re.search(rf'docker_operations_total{{operation_type="{kind}"}} (\d+)', response.read().decode())
    return int(found[1]) if found else 0


def held_by(sandbox_id):
    """The leases, rules, namespaces and cached results of a sandbox."""
    script = """
        grep -rl "$1" /var/lib/cni | sed 's/^/file /'
        iptables-save -t nat | grep "$1" | sed 's/^/rule /'
        ls /var/run/netns /run/podwright/netns 2>/dev/null | grep "$1" | sed 's/^/namespace /'
    """
    return lab.on_node("sh", "-c", script, "sh", sandbox_id).splitlines()
