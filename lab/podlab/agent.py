"""The node's agent: podwright or, in the guest, the Go kubelet."""

import http.client
import os
import shlex

from podlab import layout, node, shim
from podlab.errors import LabError
from podlab.services import Service, await_ready

_LAST_KIND = layout.STATE / "agent.kind"


def service() -> Service:
    return node.service("agent")


def has_been_started() -> bool:
    """By the lab. A test may run an agent from a unit of its own."""
    return _LAST_KIND.exists()


def start(kind: str | None = None) -> None:
    """Start the agent, by default of the kind that ran last, and return once it is healthy."""
    kind = kind or (_LAST_KIND.read_text() if has_been_started() else "podwright")
    if kind == "go" and not node.is_guest():
        raise LabError("the Go kubelet runs only in the guest. Use lab/run --guest.")
    if node.has_docker():
        shim.start()
    agent = service()
    if agent.pid() is not None:
        if kind == _LAST_KIND.read_text():
            return await_ready(agent, _is_healthy)
        agent.stop()
    _LAST_KIND.write_text(kind)
    agent.start(["podwright" if kind == "podwright" else "/usr/local/bin/kubelet", *_flags()])
    await_ready(agent, _is_healthy)


def _flags() -> list[object]:
    return [
        *("--config", layout.AGENT_CONFIG, "--config-dir", layout.AGENT_CONFIG_DIR),
        *(("--kubeconfig", layout.AGENT_KUBECONFIG) if os.environ["LAB_CLUSTER"] else ()),
        *("--hostname-override", layout.NODE, "--node-ip", os.environ["LAB_NODE_IP"]),
        *shlex.split(os.environ.get("LAB_AGENT_FLAGS", "")),
    ]


def _is_healthy() -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", 10248, timeout=10)
    try:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
