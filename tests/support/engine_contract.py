"""The habits of Docker Engine that the shim relies on. The fake and the real Engine both pass these.

Subclass `EngineContract` and give it a `docker` fixture made with `handling(endpoint)`.
"""

import contextlib
import json
import uuid

from podwright.dockershim.engine import Engine, filters, ignoring
from podwright.model import labels as keys
from podwright.rpc.calls import Code
from support.cri_contract import BUSYBOX, fails_with, until


class Docker:
    """Short forms of the Engine's calls."""

    def __init__(self, endpoint):
        self.engine = Engine(endpoint)
        self.made = []

    async def __call__(self, verb, path, body=None, **query):
        return await self.engine.call("test", verb, path, query, body)

    async def create(self, *argv, name=None, labels=None, **host):
        body = {"Image": BUSYBOX, "Cmd": argv, "Labels": labels or {}, "HostConfig": {"NetworkMode": "none", **host}}
        body["ExposedPorts"] = {port: {} for port in host.get("PortBindings", ())}
        self.made.append((await self("POST", "/containers/create", body, name=name or uuid.uuid4().hex))["Id"])
        return self.made[-1]

    async def run(self, *argv, **options):
        docker_id = await self.create(*argv, **options)
        await self("POST", f"/containers/{docker_id}/start")
        return docker_id

    async def inspect(self, docker_id):
        return await self("GET", f"/containers/{docker_id}/json")

    async def states(self, **wanted):
        rows = await self("GET", "/containers/json", all=1, filters=filters(**wanted))
        return {row["Id"]: row["State"] for row in rows}

    async def legacy_pod(self, name, uid, script, *, namespace="default", host_port=None, network="none"):
        """An infra container and a container `app`, named and labelled as kubelet 1.5 did."""
        labels = {keys.POD_NAME: name, keys.POD_NAMESPACE: namespace, keys.POD_UID: uid, keys.RESTART_COUNT: "0"}
        labels |= {keys.HASH: "d8dbe16c", keys.TERMINATION_GRACE: "5"}
        infra = await self.run(
            "sleep",
            "6000",
            name=f"k8s_POD.d8dbe16c_{name}_{namespace}_{uid}_0a1b2c3d",
            labels={**labels, keys.CONTAINER_NAME: "POD"},
            NetworkMode=network,
            PortBindings={"80/tcp": [{"HostIp": "", "HostPort": str(host_port)}]} if host_port else {},
        )
        app = await self.run(
            "sh",
            "-c",
            script,
            name=f"k8s_app.d8dbe16c_{name}_{namespace}_{uid}_4e5f6a7b",
            labels={**labels, keys.CONTAINER_NAME: "app", keys.RESTART_COUNT: "3"},
            NetworkMode=f"container:{infra}",
        )
        return infra, app


@contextlib.asynccontextmanager
async def handling(endpoint):
    docker = Docker(endpoint)
    try:
        yield docker
    finally:
        for docker_id in docker.made:
            with ignoring(Code.NOT_FOUND):
                await docker("DELETE", f"/containers/{docker_id}", force=1)
        await docker.engine.aclose()


class EngineContract:
    async def test_a_life_is_told_in_events_and_logged_as_json(self, docker):
        async with docker.engine.follow("test", "GET", "/events", {"filters": filters(type=["container"])}) as events:
            docker_id = await docker.run("sh", "-c", "echo hello; exit 3", labels={"mine": "yes"})
            actions = []
            while "die" not in actions:
                event = await anext(events)
                if event["Actor"]["ID"] == docker_id:
                    actions.append(event["Action"])
        details = await docker.inspect(docker_id)
        assert actions == ["create", "start", "die"]
        assert event["Actor"]["Attributes"].items() >= {"mine": "yes", "name": details["Name"][1:]}.items()
        assert (details["State"]["Status"], details["State"]["ExitCode"]) == ("exited", 3)
        line = await self.read_on_node(details["LogPath"])
        assert line == '{"log":"hello\\n","stream":"stdout","time":"%s"}\n' % json.loads(line)["time"]  # noqa: UP031
        with fails_with(Code.FAILED_PRECONDITION):
            await docker("POST", f"/containers/{docker_id}/kill")

    async def test_a_container_that_cannot_start_stays_created_and_keeps_its_name(self, docker):
        name = uuid.uuid4().hex
        bindings = {"80/udp": [{"HostIp": "127.0.0.1", "HostPort": "8080"}]}
        docker_id = await docker.create("no-such-program", name=name, labels={name: "a"}, PortBindings=bindings)
        with fails_with(Code.INVALID_ARGUMENT):
            await docker("POST", f"/containers/{docker_id}/start")
        details = await docker.inspect(name)
        assert (details["State"]["ExitCode"], details["State"]["StartedAt"]) == (127, "0001-01-01T00:00:00Z")
        assert details["HostConfig"]["PortBindings"] == bindings
        assert await docker.states(label=[name, f"{name}=a"]) == {docker_id: "created"}
        assert await docker.states(label=[name, f"{name}=b"]) == {}
        with fails_with(Code.FAILED_PRECONDITION) as caught:
            await docker.create("true", name=name)
        assert "already in use" in caught.value.message
        await docker("DELETE", f"/containers/{docker_id}")
        with fails_with(Code.NOT_FOUND):
            await docker.inspect(docker_id)

    async def test_an_exec_that_cannot_start_has_no_pid_and_explains_on_stdout(self, docker):
        docker_id = await docker.run("sleep", "600")
        body = {"Cmd": ["no-such-program"], "AttachStdout": True, "AttachStderr": True}
        path = "/exec/" + (await docker("POST", f"/containers/{docker_id}/exec", body))["Id"]
        assert (await docker("GET", f"{path}/json"))["ExitCode"] is None
        streams = await docker.engine.hijack("test", f"{path}/start", body={}, tty=False)
        ((stream, text),) = [each async for each in streams.output()]
        streams.close()
        assert stream == "stdout" and b"no-such-program" in text

        async def ended():
            return (state := await docker("GET", f"{path}/json"))["ExitCode"] and state

        assert (await until(ended))["Pid"] == 0
