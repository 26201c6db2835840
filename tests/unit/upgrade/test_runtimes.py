import asyncio
import contextlib
import re
import socket

import pytest

from podwright.cli import docker_shim
from podwright.cri import methods
from podwright.model.errors import PodwrightError
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.server import serving
from podwright.upgrade.sockets import OLD_VERSION
from podwright.wire import cri_pb2 as pb
from support.node_files import CONFIG, CONTAINERD, FLAGS, HEAD, flags_file, snapshot

CONTAINERD_SOCKET = "run/containerd/containerd.sock"
CRI_O_SOCKET = "run/crio/crio.sock"
SHIM = "--container-runtime-endpoint=unix:///run/cri-dockerd.sock"
SHIM_UNIT = "etc/systemd/system/podwright-docker-shim.service"
ON_DOCKER = "--network-plugin=cni --cni-bin-dir=/opt/50%/bin --pod-infra-container-image=pause:3.6"


@pytest.fixture
async def sockets(node, monkeypatch):
    """Makes sockets below the copy's root. Their names are relative, since an address is short."""
    monkeypatch.chdir(node.root)
    async with contextlib.AsyncExitStack() as stack:

        class Sockets:
            async def live(self, path, *, version="1.7.20", pods=0, cri=True):
                async def answer_version(_):
                    return pb.VersionResponse(runtime_name="containerd", runtime_version=version)

                async def list_pods(_):
                    return pb.ListPodSandboxResponse(items=[pb.PodSandbox(id="a")] * pods)

                async def refuse(_):
                    raise RpcError(Code.UNIMPLEMENTED, "unknown service")

                handlers = {methods.VERSION: answer_version, methods.LIST_POD_SANDBOX: list_pods}
                if not cri:
                    handlers = {methods.VERSION: refuse, OLD_VERSION: refuse}
                relative = (node.root / path).relative_to(node.root)
                await stack.enter_async_context(serving(relative, handlers))

            def stale(self, path):
                (node.root / path).parent.mkdir(parents=True, exist_ok=True)
                with socket.socket(socket.AF_UNIX) as dead:
                    dead.bind(path)

        yield Sockets()


async def apply(node, options="--to 1.30"):
    return await asyncio.to_thread(node.run, f"apply {options}")


@pytest.mark.parametrize("prefix", ["", "unix://", "unix://unix://"])
async def test_an_endpoint_gets_exactly_one_prefix_wherever_it_is_recorded(node, sockets, prefix):
    def files(endpoint):
        return {
            FLAGS: flags_file(f"--container-runtime-endpoint={endpoint}"),
            CONFIG: f"{HEAD}imageServiceEndpoint: {endpoint} # images\n",
            "var/lib/kubelet/instance-config.yaml": f'containerRuntimeEndpoint: "{endpoint}"\n',
        }

    await sockets.live(CONTAINERD_SOCKET)
    node.write(files(f"{prefix}/{CONTAINERD_SOCKET}"))
    await apply(node)
    assert {name: node.read(name) for name in files("")} == files(CONTAINERD)


@pytest.mark.parametrize("dead", ["var/run/dockershim.sock", CRI_O_SOCKET])
async def test_a_dead_record_is_reported_with_the_live_candidate(node, sockets, dead):
    sockets.stale(dead)
    await sockets.live(CONTAINERD_SOCKET)
    node.set_flags(f"--container-runtime-endpoint=/{dead}")
    with pytest.raises(PodwrightError, match=f"unix:///{dead}, is dead. Alive: {CONTAINERD}.*--cri-socket"):
        await apply(node)
    await apply(node, f"--to 1.30 --cri-socket /{CONTAINERD_SOCKET}")
    assert node.read(FLAGS) == flags_file(f"--container-runtime-endpoint={CONTAINERD}")


async def test_a_dead_dockershim_gives_way_to_the_runtime_that_has_the_pods(node, sockets):
    await sockets.live(CONTAINERD_SOCKET, pods=1)
    node.set_flags("--container-runtime-endpoint=/var/run/dockershim.sock")
    assert f"dockershim.sock, is dead; {CONTAINERD} runs the pods" in await apply(node)
    assert node.read(FLAGS) == flags_file(f"--container-runtime-endpoint={CONTAINERD}")


async def test_with_no_record_a_stale_file_is_ignored(node, sockets):
    sockets.stale(CONTAINERD_SOCKET)
    await sockets.live(CRI_O_SOCKET)
    await apply(node)
    assert node.read(FLAGS) == flags_file(f"--container-runtime-endpoint=unix:///{CRI_O_SOCKET}")


@pytest.mark.parametrize("other", [CRI_O_SOCKET, "run/docker.sock"])
async def test_two_live_runtimes_are_an_error_that_names_both(node, sockets, other):
    await sockets.live(CONTAINERD_SOCKET, pods=1)
    await sockets.live(other)
    before = snapshot(node.root)
    with pytest.raises(PodwrightError, match=f"{CONTAINERD} and unix:///{other}"):
        await apply(node)
    assert snapshot(node.root) == before


@pytest.mark.parametrize("cri", [True, False])
async def test_dockers_own_containerd_is_not_a_second_runtime(node, sockets, cri):
    await sockets.live(CONTAINERD_SOCKET, cri=cri)
    await sockets.live("var/run/docker.sock")
    await apply(node)
    assert node.read(FLAGS) == flags_file(SHIM)


async def test_a_docker_node_keeps_dockershim_for_1_23_and_moves_to_the_shim_for_1_24(node, sockets):
    await sockets.live("run/docker.sock")
    node.set_flags(f"--container-runtime=docker {ON_DOCKER}")
    before = snapshot(node.root)
    assert "nothing to change" in await apply(node, "--to 1.23")

    await apply(node, "--to 1.24")
    assert node.read(FLAGS) == flags_file(f"--container-runtime=remote --pod-infra-container-image=pause:3.6 {SHIM}")
    command = re.search(r"ExecStart=/\S*/podwright docker-shim (.*)", node.read(SHIM_UNIT))[1]
    shim = docker_shim.parser().parse_args(command.split())
    assert (shim.network_plugin, shim.pod_infra_container_image) == ("cni", "pause:3.6")
    assert shim.cni_bin_dir == "/opt/50%%/bin"  # Which systemd reads as one percent sign.
    assert shim.container_runtime_endpoint == SHIM.partition("=")[2]
    drop_in = node.read("etc/systemd/system/kubelet.service.d/20-podwright-docker-shim.conf")
    assert "Wants=podwright-docker-shim.service" in drop_in
    assert "nothing to change" in await apply(node, "--to 1.24")

    await asyncio.to_thread(node.run, "rollback")
    assert snapshot(node.root) == before


async def test_a_running_cri_dockerd_is_used_as_it_is(node, sockets):
    await sockets.live("run/docker.sock")
    await sockets.live("run/cri-dockerd.sock")
    node.set_flags(ON_DOCKER)
    await apply(node)
    assert node.read(FLAGS) == flags_file(SHIM)
    assert not (node.root / SHIM_UNIT).exists()


async def test_a_containerd_without_cri_is_refused(node, sockets):
    await sockets.live(CONTAINERD_SOCKET, cri=False)
    node.set_flags(f"--container-runtime-endpoint={CONTAINERD}")
    with pytest.raises(PodwrightError, match="disabled_plugins"):
        await apply(node)


@pytest.mark.parametrize(
    "target, containerd, warns",
    [("1.28", "1.6.20", False), ("1.29", "1.6.20~ds1", True), ("1.29", "v1.7.2", True), ("1.29", "1.6.22", False)],
)
async def test_a_pause_image_that_nothing_keeps_gets_a_warning(node, sockets, target, containerd, warns):
    await sockets.live(CONTAINERD_SOCKET, version=containerd)
    node.set_flags("--pod-infra-container-image=pause:3.6")
    assert ("keeps the pause image from being collected" in await apply(node, f"--to {target}")) == warns
