"""Runs on the node: `shim_starts.py ROUNDS CRI_ENDPOINT CNI_CONF_DIR CNI_BIN_DIR` prints each side's seconds as JSON.

The direct side sends the shim's own request bodies with a blocking client, and keeps no record and no log.
"""

import asyncio
import contextlib
import http.client
import json
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

from podwright.cri import methods
from podwright.dockershim import create_options, naming
from podwright.model.objects import Obj
from podwright.rpc.client import SocketChannel
from podwright.wire import cri_pb2 as pb

_PATIENCE_S = 120


def _pod(logs: str) -> pb.PodSandboxConfig:
    uid = str(uuid.uuid4())
    pod = pb.PodSandboxConfig(
        metadata=pb.PodSandboxMetadata(name=uid, namespace="bench", uid=uid), hostname="bench", log_directory=logs
    )
    pod.dns_config.servers.append("10.96.0.10")
    pod.linux.cgroup_parent = "/bench.slice"
    pod.linux.security_context.namespace_options.pid = pb.CONTAINER
    pod.linux.security_context.seccomp.profile_type = pb.SecurityProfile.RuntimeDefault
    return pod


def _app(pod: pb.PodSandboxConfig, sandbox_id: str) -> pb.CreateContainerRequest:
    config = pb.ContainerConfig(
        metadata=pb.ContainerMetadata(name="app"),
        image=pb.ImageSpec(image="lab.local/busybox:1"),
        command=["sleep", "600"],
        log_path=f"{pod.metadata.uid}.log",
    )
    config.linux.security_context.namespace_options.pid = pb.CONTAINER
    return pb.CreateContainerRequest(pod_sandbox_id=sandbox_id, config=config, sandbox_config=pod)


async def _through_the_shim(shim: SocketChannel, pod: pb.PodSandboxConfig) -> float:
    began = time.monotonic()
    sandbox = (await shim.call(methods.RUN_POD_SANDBOX, pb.RunPodSandboxRequest(config=pod))).pod_sandbox_id
    app = (await shim.call(methods.CREATE_CONTAINER, _app(pod, sandbox))).container_id
    await shim.call(methods.START_CONTAINER, pb.StartContainerRequest(container_id=app))
    took_s = time.monotonic() - began
    reply = await shim.call(methods.CONTAINER_STATUS, pb.ContainerStatusRequest(container_id=app))
    assert reply.status.state == pb.CONTAINER_RUNNING
    await shim.call(methods.REMOVE_POD_SANDBOX, pb.RemovePodSandboxRequest(pod_sandbox_id=sandbox))
    return took_s


class _Direct:
    def __init__(self, conf_dir: Path, bin_dir: Path) -> None:
        self._network = json.loads(min(conf_dir.glob("*.conflist")).read_text())
        self._bin_dir = bin_dir
        self._engine = http.client.HTTPConnection("docker")
        self._engine.sock = socket.socket(socket.AF_UNIX)
        self._engine.sock.settimeout(_PATIENCE_S)
        self._engine.sock.connect("/run/docker.sock")
        self._api = tuple(map(int, self._call("GET", "/version")["ApiVersion"].split(".")))
        self._driver = self._call("GET", "/info")["CgroupDriver"]

    def start(self, pod: pb.PodSandboxConfig) -> float:
        """The containers have no kubelet's name, so the shim leaves them alone."""
        began = time.monotonic()
        request = pb.RunPodSandboxRequest(config=pod)
        pause = self._run(create_options.sandbox_body(request, "lab.local/pause:1", self._driver, "none"))
        sandbox = naming.Entry(id=pause["Id"], name=naming.INFRA, pod=pod.metadata, raw_labels={}, details=pause)
        result = None
        for plugin in self._network["plugins"]:
            result = json.loads(self._plugin("ADD", plugin, pause, result))
        app = self._run(create_options.container_body(_app(pod, sandbox.id), sandbox, self._api))
        took_s = time.monotonic() - began
        assert result and result["ips"] and app["State"]["Running"]
        self._call("DELETE", f"/containers/{app['Id']}?force=1")
        for plugin in reversed(self._network["plugins"]):
            self._plugin("DEL", plugin, pause, result)
        self._call("DELETE", f"/containers/{sandbox.id}?force=1")
        return took_s

    def _run(self, body: Obj) -> Any:
        path = "/containers/" + self._call("POST", f"/containers/create?name={uuid.uuid4()}", body)["Id"]
        self._call("POST", f"{path}/start")
        return self._call("GET", f"{path}/json")

    def _call(self, method: str, path: str, body: Obj | None = None) -> Any:
        self._engine.request(method, path, json.dumps(body) if body else None, {"Content-Type": "application/json"})
        response = self._engine.getresponse()
        content = response.read()
        assert response.status < 300, content
        return json.loads(content or "null")

    def _plugin(self, command: str, plugin: Obj, pause: Obj, result: Obj | None) -> bytes:
        config = {**plugin, "name": self._network["name"], "cniVersion": self._network["cniVersion"]}
        env = {
            "CNI_COMMAND": command,
            "CNI_CONTAINERID": pause["Id"],
            "CNI_NETNS": f"/proc/{pause['State']['Pid']}/ns/net",
            "CNI_IFNAME": "eth0",
            "CNI_PATH": str(self._bin_dir),
            "PATH": "/usr/sbin:/usr/bin",
        }
        given = json.dumps(config | ({"prevResult": result} if result else {})).encode()
        return subprocess.check_output([self._bin_dir / plugin["type"]], input=given, env=env, timeout=_PATIENCE_S)


async def _measure(rounds: int, endpoint: str, direct: _Direct) -> dict[str, list[float]]:
    """The sides take it in turns to go first. A round that warms both up is not counted."""
    seconds: dict[str, list[float]] = {"ours": [], "theirs": []}
    with (
        contextlib.closing(SocketChannel(endpoint, timeout_s=_PATIENCE_S)) as shim,
        tempfile.TemporaryDirectory(dir="/var/log") as logs,
    ):
        for number in range(rounds + 1):
            for who in sorted(seconds, reverse=bool(number % 2)):
                await asyncio.sleep(0.5)  # Until the last pod's removal has died down.
                pod = _pod(logs)
                seconds[who].append(await _through_the_shim(shim, pod) if who == "ours" else direct.start(pod))
    return {who: values[1:] for who, values in seconds.items()}


if __name__ == "__main__":
    rounds, endpoint, conf_dir, bin_dir = sys.argv[1:]
    print(json.dumps(asyncio.run(_measure(int(rounds), endpoint, _Direct(Path(conf_dir), Path(bin_dir))))))
