"""What every CRI runtime must do: the one in memory, containerd, and the shim on a fake and on a real Engine.

Subclass `CriContract` and give it a `cri` fixture made with `driving(channel, tmp_path)`.
"""

import asyncio
import contextlib
import os
import uuid

import pytest

from podwright.cri import methods as m
from podwright.model import labels
from podwright.rpc.calls import Code, RpcError
from podwright.wire import cri_pb2 as pb

BUSYBOX = "lab.local/busybox:1"
ABSENT = "f" * 64
OBEYS_TERM = "trap 'exit 7' TERM; touch /tmp/up; sleep 600 & wait"


async def until(check, timeout_s=90):
    """The first true result of `check`, which may be a coroutine function."""
    async with asyncio.timeout(timeout_s):
        while not (result := await found if asyncio.iscoroutine(found := check()) else found):
            await asyncio.sleep(0.05)
    return result


@contextlib.contextmanager
def fails_with(*codes):
    with pytest.raises(RpcError) as caught:
        yield caught
    assert caught.value.code in codes, caught.value


class Cri:
    """Short forms of the calls. `cri(METHOD, field=...)` makes any call."""

    def __init__(self, channel, log_root):
        self.channel = channel
        self.log_root = log_root
        self.configs = {}

    async def __call__(self, method, **fields):
        return await self.channel.call(method, method.request(**fields))

    def sandbox_config(self, name="web", *, host_network=False, **fields):
        uid = str(uuid.uuid4())
        (self.log_root / uid).mkdir()
        config = pb.PodSandboxConfig(
            metadata={"name": name, "namespace": "default", "uid": uid},
            log_directory=str(self.log_root / uid),
            labels={labels.POD_NAME: name, labels.POD_NAMESPACE: "default", labels.POD_UID: uid},
            annotations={"note": "of the pod"},
            **fields,
        )
        options = config.linux.security_context.namespace_options
        options.network, options.pid = pb.NODE if host_network else pb.POD, pb.CONTAINER
        return config

    async def sandbox(self, config=None, **fields):
        config = config or self.sandbox_config(**fields)
        sandbox_id = (await self(m.RUN_POD_SANDBOX, config=config)).pod_sandbox_id
        self.configs[sandbox_id] = config
        return sandbox_id

    async def create(self, sandbox_id, script="sleep 600", *, name="app", attempt=0, image=BUSYBOX, **fields):
        pod = self.configs[sandbox_id]
        config = pb.ContainerConfig(
            metadata={"name": name, "attempt": attempt},
            image={"image": image},
            command=["sh", "-c", script] if isinstance(script, str) else script,
            labels={**pod.labels, labels.CONTAINER_NAME: name},
            annotations={"note": "of the container"},
            log_path=f"{name}.{attempt}.log",
            **fields,
        )
        options = config.linux.security_context.namespace_options
        options.CopyFrom(pod.linux.security_context.namespace_options)
        reply = await self(m.CREATE_CONTAINER, pod_sandbox_id=sandbox_id, config=config, sandbox_config=pod)
        return reply.container_id

    async def run(self, sandbox_id, script="sleep 600", **fields):
        container_id = await self.create(sandbox_id, script, **fields)
        await self(m.START_CONTAINER, container_id=container_id)
        return container_id

    async def status(self, container_id):
        return (await self(m.CONTAINER_STATUS, container_id=container_id)).status

    async def sandbox_status(self, sandbox_id):
        return (await self(m.POD_SANDBOX_STATUS, pod_sandbox_id=sandbox_id)).status

    async def exited(self, container_id):
        async def check():
            status = await self.status(container_id)
            return status.state == pb.CONTAINER_EXITED and status

        return await until(check)

    async def shell(self, container_id, script, timeout=60):
        return await self(m.EXEC_SYNC, container_id=container_id, cmd=["sh", "-c", script], timeout=timeout)

    async def containers(self, **wanted):
        return {item.id for item in (await self(m.LIST_CONTAINERS, filter=wanted)).containers}

    async def sandboxes(self, **wanted):
        return {item.id for item in (await self(m.LIST_POD_SANDBOX, filter=wanted)).items}

    async def remove_all(self):
        for sandbox_id in self.configs:
            await self(m.REMOVE_POD_SANDBOX, pod_sandbox_id=sandbox_id)


@contextlib.asynccontextmanager
async def driving(channel, log_root):
    cri = Cri(channel, log_root)
    try:
        yield cri
    finally:
        await cri.remove_all()


def read_log(path):
    """The (stream, text) of each line of a log in the CRI format."""
    with contextlib.suppress(FileNotFoundError), open(path) as file:
        return [(stream, text) for _, stream, _, text in (line[:-1].split(" ", 3) for line in file)]
    return []


class CriContract:
    async def test_it_names_itself_and_is_ready(self, cri):
        assert (await cri(m.VERSION)).runtime_api_version == "v1"
        conditions = {each.type: each.status for each in (await cri(m.STATUS)).status.conditions}
        assert conditions["RuntimeReady"] and conditions["NetworkReady"]

    async def test_a_sandbox_holds_its_name_until_removed_and_its_address_until_stopped(self, cri):
        config = cri.sandbox_config()
        pod = await cri.sandbox(config)
        status = await cri.sandbox_status(pod)
        assert (status.state, status.metadata) == (pb.SANDBOX_READY, config.metadata)
        assert (status.labels, status.annotations) == (config.labels, config.annotations)
        assert status.network.ip and status.created_at
        with fails_with(Code.UNKNOWN, Code.ALREADY_EXISTS):
            await cri.sandbox(config)
        assert await cri.sandboxes(label_selector=config.labels, state={"state": pb.SANDBOX_READY}) == {pod}

        container = await cri.run(pod)
        for _ in range(2):
            await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=pod)
        status = await cri.sandbox_status(pod)
        assert (status.state, status.network.ip) == (pb.SANDBOX_NOTREADY, "")
        assert (await cri.status(container)).exit_code == 137
        assert await cri.sandboxes(id=pod, state={"state": pb.SANDBOX_READY}) == set()
        with fails_with(Code.NOT_FOUND, Code.FAILED_PRECONDITION):
            await cri.create(pod, name="late")

        for _ in range(2):
            await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=pod)
        assert await cri.containers(label_selector=config.labels) == set()
        assert await cri.sandbox(config) != pod

    async def test_a_sandbox_on_the_host_network_has_no_address(self, cri):
        status = await cri.sandbox_status(await cri.sandbox(host_network=True))
        assert (status.network.ip, status.linux.namespaces.options.network) == ("", pb.NODE)

    async def test_what_does_not_exist_is_not_found_and_can_be_removed(self, cri):
        for method in (m.CONTAINER_STATUS, m.START_CONTAINER, m.EXEC_SYNC):
            with fails_with(Code.NOT_FOUND):
                await cri(method, container_id=ABSENT)
        with fails_with(Code.NOT_FOUND):
            await cri.sandbox_status(ABSENT)
        await cri(m.REMOVE_CONTAINER, container_id=ABSENT)
        await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=ABSENT)
        await cri(m.REMOVE_IMAGE, image={"image": "lab.local/absent:1"})
        assert not (await cri(m.IMAGE_STATUS, image={"image": "lab.local/absent:1"})).HasField("image")

    async def test_a_container_runs_once_and_keeps_its_exit_and_its_log(self, cri):
        pod = await cri.sandbox()
        container = await cri.create(pod, "echo out; echo err >&2; exit 3", attempt=2)
        status = await cri.status(container)
        assert (status.state, status.metadata.attempt, status.started_at) == (pb.CONTAINER_CREATED, 2, 0)
        assert (dict(status.annotations), len(status.labels)) == ({"note": "of the container"}, 4)
        with fails_with(Code.UNKNOWN, Code.ALREADY_EXISTS):
            await cri.create(pod, attempt=2)
        with fails_with(Code.NOT_FOUND):
            await cri.create(pod, name="other", image="lab.local/absent:1")

        await cri(m.START_CONTAINER, container_id=container)
        status = await cri.exited(container)
        assert (status.exit_code, status.reason) == (3, "Error")
        assert status.created_at <= status.started_at and status.finished_at
        assert sorted(read_log(status.log_path)) == [("stderr", "err"), ("stdout", "out")]
        with fails_with(Code.UNKNOWN, Code.FAILED_PRECONDITION):
            await cri(m.START_CONTAINER, container_id=container)
        await cri(m.STOP_CONTAINER, container_id=container, timeout=30)
        assert (await cri.status(container)).exit_code == 3

        await cri(m.REMOVE_CONTAINER, container_id=container)
        assert (await cri.exited(await cri.run(pod, ["true"], attempt=2))).reason == "Completed"

    async def test_a_failed_start_is_an_exit(self, cri):
        container = await cri.create(await cri.sandbox(host_network=True), ["no-such-program"])
        with fails_with(Code.UNKNOWN):
            await cri(m.START_CONTAINER, container_id=container)
        status = await cri.status(container)
        assert (status.state, status.exit_code, status.reason) == (pb.CONTAINER_EXITED, 128, "StartError")
        assert "no-such-program" in status.message and status.finished_at
        assert await cri.containers(id=container, state={"state": pb.CONTAINER_EXITED}) == {container}

    async def test_a_stop_sends_term_and_kills_after_the_grace_period(self, cri):
        pod = await cri.sandbox(host_network=True)
        polite, deaf = await cri.run(pod, OBEYS_TERM), await cri.run(pod, ["sleep", "600"], name="deaf")

        async def trap_is_set():
            return (await cri.shell(polite, "test -f /tmp/up")).exit_code == 0

        await until(trap_is_set)
        await cri(m.STOP_CONTAINER, container_id=polite, timeout=100)
        began = asyncio.get_running_loop().time()
        await cri(m.STOP_CONTAINER, container_id=deaf, timeout=1)
        assert asyncio.get_running_loop().time() - began > 0.9
        assert [(await cri.status(each)).exit_code for each in (polite, deaf)] == [7, 137]

    async def test_lists_filter_by_id_sandbox_state_and_labels(self, cri):
        pod, other = await cri.sandbox(host_network=True), await cri.sandbox(host_network=True)
        running, created, elsewhere = (
            await cri.run(pod),
            await cri.create(pod, name="b"),
            await cri.create(other),
        )
        uid = {labels.POD_UID: cri.configs[pod].metadata.uid}
        assert await cri.containers() >= {running, created, elsewhere}
        assert await cri.containers(pod_sandbox_id=pod) == {running, created}
        assert await cri.containers(label_selector={**uid, labels.CONTAINER_NAME: "app"}) == {running}
        assert await cri.containers(label_selector=uid, state={"state": pb.CONTAINER_CREATED}) == {created}
        assert await cri.containers(id=elsewhere) == {elsewhere}
        assert await cri.containers(id=elsewhere, pod_sandbox_id=pod) == set()
        assert await cri.sandboxes(label_selector=uid) == {pod}
        await cri(m.REMOVE_CONTAINER, container_id=running)
        assert await cri.containers(pod_sandbox_id=pod) == {created}

    async def test_a_running_container_takes_commands_updates_and_a_new_log(self, cri):
        container = await cri.run(await cri.sandbox(host_network=True))
        reply = await cri.shell(container, "echo out; echo err >&2; exit 4")
        assert (reply.stdout, reply.stderr, reply.exit_code) == (b"out\n", b"err\n", 4)
        with fails_with(Code.DEADLINE_EXCEEDED):
            await cri.shell(container, "sleep 30", timeout=1)
        with fails_with(Code.UNKNOWN):
            await cri(m.EXEC_SYNC, container_id=container, cmd=["no-such-program"], timeout=60)

        await cri(m.UPDATE_CONTAINER_RESOURCES, container_id=container, linux={"cpu_shares": 512})
        status = await cri.status(container)
        assert status.resources.linux.cpu_shares == 512
        stats = (await cri(m.LIST_CONTAINER_STATS, filter={"id": container})).stats
        assert [(each.attributes.id, each.memory.timestamp > 0) for each in stats] == [(container, True)]

        with contextlib.suppress(FileNotFoundError):
            os.rename(status.log_path, status.log_path + ".1")
        await cri(m.REOPEN_CONTAINER_LOG, container_id=container)
        assert os.path.exists(status.log_path)
        await cri(m.STOP_CONTAINER, container_id=container)
        for method in (m.REOPEN_CONTAINER_LOG, m.EXEC_SYNC):
            with fails_with(Code.UNKNOWN, Code.FAILED_PRECONDITION):
                await cri(method, container_id=container)

    async def test_an_image_is_found_by_name_and_by_id(self, cri):
        image = (await cri(m.IMAGE_STATUS, image={"image": BUSYBOX})).image
        assert image.id.startswith("sha256:") and image.size and BUSYBOX in image.repo_tags
        assert (await cri(m.IMAGE_STATUS, image={"image": image.id})).image.id == image.id
        assert image.id in {each.id for each in (await cri(m.LIST_IMAGES)).images}
        assert (await cri(m.IMAGE_FS_INFO)).image_filesystems[0].fs_id.mountpoint
