"""The command itself, on the fake Engine."""

import asyncio
import socket
import sys

import aiohttp
import pytest

from podwright.cri import methods as m
from podwright.rpc.client import SocketChannel
from podwright.wire import cri_pb2 as pb
from support.ports import reserved_port


@pytest.fixture
def metrics():
    with reserved_port() as port:
        yield f"127.0.0.1:{port}"


async def test_it_serves_on_systemds_socket_says_when_it_is_ready_and_refuses_a_twin(node, metrics):
    command = [sys.executable, "-m", "podwright", "docker-shim", f"--docker-endpoint={node.docker.endpoint}"]
    command += [f"--{flag}={node.root}/own" for flag in ("cri-dockerd-root-directory", "cni-conf-dir", "cni-cache-dir")]
    command += ["--container-runtime-endpoint=fd://"]
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        listener.bind(f"{node.root}/cri.sock")
        listener.listen()
        notices.bind(f"{node.root}/notify")
        notices.setblocking(False)
        as_systemd = f'LISTEN_PID=$$ LISTEN_FDS=1 NOTIFY_SOCKET={node.root}/notify exec "$@" 3<&0 </dev/null'
        shim = await asyncio.create_subprocess_exec(
            "sh", "-c", as_systemd, "sh", *command, f"--metrics-bind-addr={metrics}", stdin=listener
        )
        channel = SocketChannel(f"{node.root}/cri.sock")
        try:
            assert await asyncio.wait_for(asyncio.get_running_loop().sock_recv(notices, 100), 60) == b"READY=1"
            assert (await channel.call(m.VERSION, pb.VersionRequest())).runtime_name == "docker"
            async with aiohttp.request("GET", f"http://{metrics}/metrics") as response:
                assert 'kubelet_docker_operations_total{operation_type="version"}' in await response.text()
            twin = await asyncio.create_subprocess_exec(*command, stderr=asyncio.subprocess.PIPE)
            assert b"another docker-shim" in (await twin.communicate())[1] and twin.returncode == 1
        finally:
            channel.close()
            shim.terminate()
        assert await shim.wait() == 0
