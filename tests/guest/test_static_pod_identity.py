"""The real Go kubelet and podwright make the same static pods of the same manifests.

A run leaves what the Go kubelet made in the lab's logs, as static-pods.json. After adding a manifest to
tests/fixtures/static_pods, copy that file over the recording, which the unit tests check on every change.
"""

import asyncio
import functools
import http.server
import json
import shutil
import threading
import urllib.request
from pathlib import Path

import pytest

from podwright.cri import methods
from podwright.model.hashing import container_hash
from podwright.rpc.client import SocketChannel
from support import lab, static_pods

pytestmark = pytest.mark.long

PORT = 18090
URL = f"http://127.0.0.1:{PORT}/{static_pods.URL_BODY.name}"


@pytest.fixture
def go_kubelet(monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=static_pods.URL_BODY.parent)
    monkeypatch.setenv("LAB_AGENT_FLAGS", f"--read-only-port=10255 --manifest-url={URL}")
    directory = Path(lab.env("LAB_MANIFESTS"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", PORT), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        lab.run("lab-forward", "to-host", PORT)
        lab.run("lab-agent", "stop")
        for file in static_pods.FILES:
            shutil.copy(file, directory)
        lab.run("lab-agent", "start", "go")
        yield
        for file in static_pods.FILES:
            (directory / file.name).unlink()
        lab.run("lab-agent", "stop")
        server.shutdown()


def go_pods():
    with urllib.request.urlopen("http://127.0.0.1:10255/pods", timeout=60) as response:
        return {pod["metadata"]["name"]: static_pods.comparable(pod) for pod in json.load(response)["items"] or ()}


async def go_containers():
    channel = SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))
    try:
        reply = await channel.call(methods.LIST_CONTAINERS, methods.LIST_CONTAINERS.request())
    finally:
        channel.close()
    return {
        (each.labels["io.kubernetes.pod.name"], each.metadata.name): each.annotations["io.kubernetes.container.hash"]
        for each in reply.containers
    }


def test_uids_specs_and_container_hashes_equal_the_go_kubelets(go_kubelet):
    place = {"node": lab.env("LAB_NODE"), "directory": lab.env("LAB_MANIFESTS"), "url": URL}
    ours = static_pods.podwright_pods(**place)
    runnable = {
        (name, container["name"]): container
        for name, pod in ours.items()
        for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
        if container["image"] == lab.BUSYBOX
    }
    lab.wait_for(lambda: go_pods().keys() == ours.keys(), "the Go kubelet to accept every manifest", 60)
    lab.wait_for(lambda: asyncio.run(go_containers()).keys() >= runnable.keys(), "the containers")
    hashes, theirs = asyncio.run(go_containers()), go_pods()
    containers = [{"name": key[1], "image": lab.BUSYBOX, "hash": hashes[key]} for key in sorted(runnable)]
    recording = {"place": place, "containers": containers, "pods": dict(sorted(theirs.items()))}
    Path(lab.env("LAB_LOGS"), "static-pods.json").write_text(json.dumps(recording, indent=1) + "\n")

    assert {key: hashes[key] for key in runnable} == {key: container_hash(each) for key, each in runnable.items()}
    assert ours == theirs
