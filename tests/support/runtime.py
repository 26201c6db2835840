"""The lab node's runtime, asked behind the back of the agent and the shim: containerd by `ctr`, Docker by its API."""

import contextlib
import functools
import http.client
import json
import socket
import urllib.parse

from support import docker_node, lab


def _engine(method, path, **query):
    with contextlib.closing(http.client.HTTPConnection("docker")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(docker_node.engine_socket())
        connection.request(method, f"{path}?{urllib.parse.urlencode(query)}")
        response = connection.getresponse()
        text = response.read()
    assert response.status < 300, text
    return json.loads(text or "null")


def containers(label=None, value=None):
    """The IDs of its sandboxes and containers, running or not: all, or those with one label."""
    if lab.DOCKER:
        wanted = json.dumps({"label": [f"{label}={value}"]} if label else {})
        return sorted(each["Id"] for each in _engine("GET", "/containers/json", all=1, filters=wanted))
    return lab.run("ctr", "containers", "list", "--quiet", *[f'labels."{label}"=={value}'] * bool(label)).split()


def images():
    if lab.DOCKER:
        return {name for image in _engine("GET", "/images/json") for name in image["RepoTags"] or ()}
    return set(lab.run("ctr", "images", "list", "--quiet").split())


def labels(container_id):
    if lab.DOCKER:
        return _engine("GET", f"/containers/{container_id}/json")["Config"]["Labels"]
    return json.loads(lab.run("ctr", "containers", "info", container_id))["Labels"]


def limits(container_id):
    """Its memory limit, and its CPU shares, quota and period."""
    if lab.DOCKER:
        host = _engine("GET", f"/containers/{container_id}/json")["HostConfig"]
        return [host[key] for key in ("Memory", "CpuShares", "CpuQuota", "CpuPeriod")]
    resources = json.loads(lab.run("ctr", "containers", "info", container_id))["Spec"]["linux"]["resources"]
    return [resources["memory"]["limit"], *(resources["cpu"][key] for key in ("shares", "quota", "period"))]


def kill(container_id):
    """Through runc, so it works while the runtime is down too."""
    root = "/run/docker/runtime-runc/moby" if lab.DOCKER else "/run/containerd/runc/k8s.io"
    lab.on_node("runc", "--root", root, "kill", container_id, "KILL")


@functools.cache
def let_containers_outlive_it():
    """containerd always does. Docker needs live-restore, which then stays on."""
    if lab.DOCKER:
        script = "mkdir -p /etc/docker; cat >/etc/docker/daemon.json; systemctl reload docker"
        lab.on_node("sh", "-c", script, stdin=json.dumps({"live-restore": True}))
        lab.wait_for(lambda: _engine("GET", "/info")["LiveRestoreEnabled"], "dockerd to reload")
