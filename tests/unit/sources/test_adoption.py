"""Which UID a static pod gets when the runtime already holds a pod of its name."""

import json
import shutil
import time
from pathlib import Path

import pytest

from podwright.config.settings import Settings
from podwright.cri import methods
from podwright.manifests.other_uids import fnv_128a_hex, other_uids
from podwright.manifests.reading import read_manifests
from podwright.manifests.static import Origin
from podwright.model.layout import Layout
from podwright.model.pod import FILE, HASH_ANNOTATION, HTTP, SEEN_ANNOTATION, Pod
from podwright.model.times import format_time
from podwright.policy.names import Resolver
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.direct import DirectChannel
from podwright.runtime.requests import container_config, sandbox_config
from podwright.sources.adoption import Adoption
from podwright.testing.memory_runtime import BUSYBOX, MemoryRuntime
from podwright.wire import cri_pb2 as pb
from support.manifest_dir import manifest

UNKNOWN = "f" * 32  # From a kubelet whose hash is not known.
APP = {"name": "app", "image": BUSYBOX, "command": ["serve"], "args": ["-v"], "env": [{"name": "A", "value": "1"}]}
PROBED = {"livenessProbe": {"exec": {"command": ["true"]}}}  # No runtime shows this.


def web(metadata=None, **changes):
    return json.dumps(manifest("web", {"containers": [APP | changes], "os": {"name": "linux"}}, **metadata or {}))


class Node:
    def __init__(self, root, source=FILE):
        self.file, self.state_file, self.source = root / "web.json", root / "adopted.json", source
        self.runtime = MemoryRuntime()
        self.handlers = dict(self.runtime.handlers) | {methods.CONTAINER_STATUS: self._verbose_status}
        self.channel = DirectChannel(self.handlers)

    async def _verbose_status(self, request):
        config = self.runtime.containers[request.container_id].config
        process = {"args": [*config.command, *config.args], "env": [f"{e.key}={e.value.decode()}" for e in config.envs]}
        return pb.ContainerStatusResponse(info={"info": json.dumps({"runtimeSpec": {"process": process}})})

    def read(self, text):
        origin = Origin("node", self.source, str(self.file))
        (found,) = read_manifests(text.encode(), str(self.file), origin).manifests
        return found

    def uid(self, text, minor=None):
        found = self.read(text)
        return dict(other_uids(found.identity))[minor] if minor else found.obj["metadata"]["uid"]

    async def ran(self, text, uid, *, read_in_s=60):
        """Another kubelet made this pod, having read its manifest that long from now."""
        raw = self.read(text).obj
        raw["metadata"]["uid"] = uid
        raw["metadata"]["annotations"][SEEN_ANNOTATION] = format_time(time.time() + read_in_s)
        pod = Pod(raw, self.source)
        sandbox = sandbox_config(pod, 0, Resolver((), (), ()), Layout(), Settings())
        made = await self.channel.call(methods.RUN_POD_SANDBOX, pb.RunPodSandboxRequest(config=sandbox))
        env = {each["name"]: each["value"] for each in pod.containers[0].raw["env"]}
        config = container_config(pod, pod.containers[0], 0, BUSYBOX, env)
        request = pb.CreateContainerRequest(pod_sandbox_id=made.pod_sandbox_id, config=config, sandbox_config=sandbox)
        await self.channel.call(methods.CREATE_CONTAINER, request)

    async def start(self, text):
        self.adoption = Adoption(self.source, self.channel, self.state_file)
        return await self.edit(text)

    async def edit(self, text):
        self.file.write_text(text)
        (result,) = await self.adoption.apply([self.read(text)])
        await self.adoption.save()
        metadata = result.obj["metadata"]
        assert metadata["annotations"][HASH_ANNOTATION] == metadata["uid"]
        return metadata["uid"]


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def test_the_hash_of_newer_kubelets_gives_the_published_values():
    assert fnv_128a_hex(b"a") == "d228cb696f1a8caf78912b704e4a8964"
    assert fnv_128a_hex(b"abc") == "a68d622cec8b5822836dbc7977af7f3b"


@pytest.mark.parametrize("source", [FILE, HTTP])
@pytest.mark.parametrize("minor", [31, 32, 33, 35, 36])
async def test_a_known_versions_pod_is_kept_unless_its_manifest_differs(tmp_path, source, minor):
    node = Node(tmp_path, source)
    theirs = node.uid(web(), minor)
    await node.ran(web(), theirs, read_in_s=-60)
    assert await node.start(web()) == theirs != node.uid(web())
    for edited in web(**PROBED), web(lifecycle={"stopSignal": "SIGINT"}):  # Before 1.33 there are no stop signals.
        node.state_file.unlink()
        assert await node.start(edited) == node.uid(edited)


UNKNOWN_VERSION = {  # What ran, when its manifest was read, and whether web() keeps it.
    "the file is older than the pod": (web(), 60, True),
    "the file was written since": (web(), -60, False),
    "a backup with another image ran": (web(image="other"), 60, False),
    "a backup with another flag ran": (web(args=["-q"]), 60, False),
    "a backup with one more flag ran": (web(args=["-v", "-q"]), 60, False),
    "a backup with another variable ran": (web(env=[{"name": "A", "value": "2"}]), 60, False),
    "a backup with another container ran": (web(name="other"), 60, False),
    "a backup with a label ran": (web({"labels": {"a": "b"}}), 60, False),
    "it is in another namespace": (web({"namespace": "other"}), 60, False),
}


@pytest.mark.parametrize(("ran", "read_in_s", "kept"), UNKNOWN_VERSION.values(), ids=list(UNKNOWN_VERSION))
async def test_an_unknown_versions_pod_needs_an_unchanged_file_and_the_same_content(node, ran, read_in_s, kept):
    await node.ran(ran, UNKNOWN, read_in_s=read_in_s)
    assert await node.start(web()) == (UNKNOWN if kept else node.uid(web()))


async def test_a_manifests_own_uid_is_used_as_it_is(node):
    await node.ran(web(), UNKNOWN)
    assert await node.start(web({"uid": "mine"})) == "mine"


async def test_an_adopted_uid_outlasts_restarts_and_an_emptied_runtime_but_no_edit(node, tmp_path):
    await node.ran(web(), UNKNOWN)
    assert await node.start(web()) == await node.edit(web() + "\n") == await node.start(web()) == UNKNOWN
    rebooted = Node(tmp_path)
    assert await rebooted.start(web()) == UNKNOWN
    assert await node.start(web(**PROBED)) == node.uid(web(**PROBED))
    assert await rebooted.edit(web(**PROBED)) == node.uid(web(**PROBED))


async def test_a_pod_that_was_made_anew_after_a_hand_back_is_adopted_again(node):
    await node.ran(web(), await node.start(web()))
    node.runtime.reboot()
    await node.ran(web(), node.uid(web(), 31))
    assert await node.start(web()) == node.uid(web(), 31)


async def test_a_failed_listing_is_not_taken_for_an_empty_one(tmp_path):
    node, failures = Node(tmp_path), [RpcError(Code.UNAVAILABLE, "restarting")]

    async def fail_once(request):
        if failures:
            raise failures.pop()
        return await node.runtime.handlers[methods.LIST_POD_SANDBOX](request)

    await node.ran(web(), UNKNOWN)
    node.channel = DirectChannel(node.handlers | {methods.LIST_POD_SANDBOX: fail_once})
    assert (await node.start(web()), failures) == (UNKNOWN, [])


@pytest.mark.parametrize("content", ["{", '{"version": 1, "uids": {"a": "../b"}}'])
async def test_a_damaged_state_file_is_made_anew(node, content, caplog):
    await node.ran(web(), UNKNOWN)
    node.state_file.write_text(content)
    assert await node.start(web()) == UNKNOWN
    assert f"{node.state_file} is damaged" in caplog.text
    assert json.loads(node.state_file.read_text())["uids"] == {node.uid(web()): UNKNOWN}


async def test_a_state_file_that_could_not_be_written_is_written_at_the_next_look(node, tmp_path, caplog):
    await node.ran(web(), UNKNOWN)
    (tmp_path / "state").symlink_to("absent")
    node.state_file = tmp_path / "state/adopted.json"
    assert await node.start(web()) == await node.edit(web()) == UNKNOWN
    assert caplog.text.count("a restart may replace static pods") == 1
    (tmp_path / "absent").mkdir()
    await node.edit(web())
    assert json.loads(node.state_file.read_text())["uids"] == {node.uid(web()): UNKNOWN}


async def test_the_first_format_opens(node):
    fixtures = Path(__file__).parents[2] / "fixtures"
    shutil.copy(fixtures / "formats/static-pod-adoption-v1.json", node.state_file)
    data = (fixtures / "static_pods/minimal.yaml").read_bytes()
    manifests = read_manifests(data, "minimal.yaml", Origin("node", FILE, "/m/minimal.yaml")).manifests
    (result,) = await Adoption(FILE, node.channel, node.state_file).apply(manifests)
    assert result.obj["metadata"]["uid"] == "0123456789abcdef0123456789abcdef"
