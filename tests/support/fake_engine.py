"""Docker Engine's HTTP API on a Unix socket, with pretend processes. `engine_contract` holds it to the real one."""

import asyncio
import base64
import contextlib
import hashlib
import itertools
import json
import shutil
import time

from aiohttp import web

from podwright.model.times import format_time
from podwright.streams.upgrade import as_streams
from podwright.testing.memory_process import KILLED, Process, cannot_start

NEVER = "0001-01-01T00:00:00Z"


def _now():
    now_ns = time.time_ns()
    return f"{format_time(now_ns // 10**9)[:-1]}.{now_ns % 10**9:09}Z"


class Refusal(Exception):
    pass


class FakeEngine:
    """`root` also gets a /proc and a cgroup tree for the pretend processes, whose PIDs no real one can have."""

    def __init__(self, root):
        self.root = root
        self.endpoint = f"unix://{root}/docker.sock"
        self.api = ("1.12", "1.41")
        self.containers, self.images, self.execs, self.processes = {}, {}, {}, {}
        self.registry = {}  # Name -> {"pauses_s": between progress reports, "login": (user, password)}
        self.calls = []  # (handler's name, request)
        self.held = {}  # Handler's name -> an Event that its calls wait for.
        self.leaked_names = set()
        self.half_removed_image = False  # Lists fail until a removal ends, as with the containerd image store.
        self.removing = {}  # Container's ID -> an Event that ends a removal already under way.
        self.facts = {"KernelVersion": "6.1.0-28-amd64", "DefaultRuntime": "runc", "Runtimes": {"runc": {}}}
        self.resizes = []
        self._files, self._listeners = {}, []
        self._numbers = itertools.count(5_000_000)
        self._runner = None
        for name in ("lab.local/busybox:1", "lab.local/pause:1"):
            self.add_image(name)

    async def start(self):
        app = web.Application()
        for verb, path, handle in (
            ("GET", "/containers/json", self.list),
            ("POST", "/containers/create", self.create),
            ("GET", "/containers/{id}/json", self.inspect),
            ("POST", "/containers/{id}/start", self.start_container),
            ("POST", "/containers/{id}/stop", self.stop_container),
            ("POST", "/containers/{id}/kill", self.kill),
            ("POST", "/containers/{id}/wait", self.wait_until_removed),
            ("POST", "/containers/{id}/update", self.update),
            ("POST", "/containers/{id}/exec", self.create_exec),
            ("POST", "/containers/{id}/attach", self.attach),
            ("DELETE", "/containers/{id}", self.remove),
            ("POST", "/exec/{id}/start", self.start_exec),
            ("POST", "/exec/{id}/resize", self.resize),
            ("GET", "/exec/{id}/json", self.inspect_exec),
            ("GET", "/images/json", self.list_images),
            ("POST", "/images/create", self.pull),
            ("GET", "/images/{name:.+}/json", self.inspect_image),
            ("DELETE", "/images/{name:.+}", self.remove_image),
            ("GET", "/events", self.events),
            ("GET", "/info", self.info),
            ("GET", "/version", self.version),
            ("GET", "/_ping", self.ping),
        ):
            for prefix in ("", "/v{api}"):
                app.router.add_route(verb, prefix + path, self._answering(handle))
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        await self._runner.setup()
        await web.UnixSite(self._runner, f"{self.root}/docker.sock").start()

    async def stop(self):
        """As with live-restore, containers go on running."""
        await self._runner.cleanup()

    def count(self, name):
        return sum(called == name for called, _ in self.calls)

    def add_image(self, name):
        image_id = "sha256:" + hashlib.sha256(name.encode()).hexdigest()
        self.images[image_id] = {"Id": image_id, "RepoTags": [name], "RepoDigests": [], "Size": 1000, "Config": {}}

    def log(self, docker_id, stream, text):
        with open(self.containers[docker_id]["LogPath"], "a") as file:
            print(json.dumps({"log": text, "stream": stream, "time": _now()}, separators=(",", ":")), file=file)

    def _answering(self, handle):
        async def answer(request):
            self.calls.append((handle.__name__, request))
            if held := self.held.get(handle.__name__):
                await held.wait()
            try:
                asked = request.match_info.get("api", self.api[1])
                if not self.api[0] <= asked <= self.api[1]:
                    raise Refusal(400, f"client version {asked} is too {'old' if asked < self.api[0] else 'new'}")
                result = await handle(request)
            except Refusal as refusal:
                return web.json_response({"message": refusal.args[1]}, status=refusal.args[0])
            if result is None:
                return web.Response(status=204)
            return result if isinstance(result, web.StreamResponse) else web.json_response(result)

        return answer

    def _container(self, request, running=False):
        wanted = request.match_info["id"]
        for found in self.containers.values():
            if found["Name"] == f"/{wanted}" or found["Id"].startswith(wanted):
                if running and not found["State"]["Running"]:
                    raise Refusal(409, f"Container {found['Id']} is not running")
                return found
        raise Refusal(404, f"No such container: {wanted}")

    def _image(self, name):
        for image in self.images.values():
            if name in (image["Id"], *image["RepoTags"]):
                return image
        raise Refusal(404, f"No such image: {name}")

    def _announce(self, found, action):
        actor = {"ID": found["Id"], "Attributes": {**found["Config"]["Labels"], "name": found["Name"][1:]}}
        for listener in self._listeners:
            listener.put_nowait({"Type": "container", "Action": action, "Actor": actor})

    async def ping(self, _):
        return web.Response(text="OK")

    async def version(self, _):
        return {"Version": "20.10.24", "MinAPIVersion": self.api[0], "ApiVersion": self.api[1]}

    async def info(self, _):
        return {"CgroupDriver": "systemd", "DockerRootDir": str(self.root), **self.facts}

    async def list(self, request):
        wanted = json.loads(request.query.get("filters", "{}"))
        return [
            {
                "Id": each["Id"],
                "Names": [each["Name"]],
                "Created": int(time.time()),
                "Labels": labels,
                "Image": each["Config"]["Image"],
                "ImageID": each["Image"],
                "State": each["State"]["Status"],
                "HostConfig": {"NetworkMode": each["HostConfig"]["NetworkMode"]},
            }
            for each in reversed(self.containers.values())
            for labels in [each["Config"]["Labels"]]
            if {*labels, *map("=".join, labels.items())}.issuperset(wanted.get("label", ()))
            and each["Image"] in wanted.get("ancestor", [each["Image"]])
        ]

    async def create(self, request):
        config, name = await request.json(), request.query["name"]
        image = self._image(config["Image"])
        if name in self.leaked_names or any(each["Name"] == f"/{name}" for each in self.containers.values()):
            raise Refusal(409, f'Conflict. The container name "/{name}" is already in use by container')
        docker_id = hashlib.sha256(b"%d" % next(self._numbers)).hexdigest()
        home = self.root / "containers" / docker_id
        (home / "upper").mkdir(parents=True)
        host = {"NetworkMode": "default", **config.pop("HostConfig", {})}
        mounts = [
            {"Source": each["Source"], "Destination": each["Target"], "RW": not each["ReadOnly"]}
            for each in host.get("Mounts", ())
        ]
        state = {"Status": "created", "Running": False, "Pid": 0, "ExitCode": 0, "Error": "", "OOMKilled": False}
        self.containers[docker_id] = {
            "Id": docker_id,
            "Name": f"/{name}",
            "Created": _now(),
            "Image": image["Id"],
            "Mounts": mounts,
            "Config": {"Labels": {}, **config},
            "HostConfig": host,
            "LogPath": "",
            "NetworkSettings": {},
            "State": {**state, "StartedAt": NEVER, "FinishedAt": NEVER},
            "ResolvConfPath": str(home / "resolv.conf"),
            "GraphDriver": {"Data": {"UpperDir": str(home / "upper")}},
        }
        self._announce(self.containers[docker_id], "create")
        return {"Id": docker_id}

    async def inspect(self, request):
        return self._container(request)

    async def start_container(self, request):
        found = self._container(request)
        docker_id, state, config, host = found["Id"], found["State"], found["Config"], found["HostConfig"]
        argv = [*(config.get("Entrypoint") or ()), *(config.get("Cmd") or ())] or ["pause"]
        if state["Running"]:
            return web.Response(status=304)
        joined = host["NetworkMode"].partition("container:")[2]
        if joined and not self.containers.get(joined, found)["State"]["Running"]:
            state.update(ExitCode=128, Error=f"cannot join network of a non running container: {joined}")
            raise Refusal(409, state["Error"])
        if why := cannot_start(argv):
            state.update(ExitCode=127, Error=f"OCI runtime create failed: {why}")
            raise Refusal(400, state["Error"])
        state.update(Status="running", Running=True, Pid=next(self._numbers), StartedAt=_now())
        found["LogPath"] = str(self.root / "containers" / docker_id / f"{docker_id}-json.log")
        open(found["LogPath"], "a").close()
        if host["NetworkMode"] == "default":
            found["NetworkSettings"] = {"Networks": {"bridge": {"IPAddress": "172.17.0.2"}}}
        cgroup, proc = self._make_cgroup(found), self.root / "proc" / str(state["Pid"])

        def ended(code):
            state.update(Status="exited", Running=False, Pid=0, ExitCode=code, FinishedAt=_now())
            shutil.rmtree(cgroup)
            shutil.rmtree(proc)
            self._announce(found, "die")

        def output(stream, line):
            self.log(docker_id, stream, line.decode())

        files = self._files[docker_id] = set()
        self.processes[state["Pid"]] = Process(argv, files, output, ended, is_init=not host.get("PidMode"))
        self._announce(found, "start")

    def _make_cgroup(self, found):
        name = f"{found['HostConfig'].get('CgroupParent') or 'system.slice'}/docker-{found['Id']}.scope"
        cgroup, proc = self.root / "cgroup" / name, self.root / "proc" / str(found["State"]["Pid"])
        for directory in (cgroup, proc / "net"):
            directory.mkdir(parents=True)
        (proc / "cgroup").write_text(f"0::/{name}\n")
        (proc / "net/dev").write_text("\n\n lo: 1 1 0 0 0 0 0 0 1 1 0 0\n eth0: 700 7 1 0 0 0 0 0 900 9 2 0\n")
        for directory, scale in ((cgroup, 1), (cgroup.parent, 2)):
            (directory / "cpu.stat").write_text(f"usage_usec {5 * scale}\nuser_usec 3\nsystem_usec 2\n")
            (directory / "memory.current").write_text(str(9000 * scale))
            (directory / "memory.stat").write_text("inactive_file 1000\nanon 4000\n")
            (directory / "memory.oom.group").write_text("0")
            (directory / "pids.current").write_text(str(scale))
        return cgroup

    async def stop_container(self, request):
        if process := self.processes.get(self._container(request)["State"]["Pid"]):
            process.terminate()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.ended.wait(), int(request.query["t"]))
            process.end(KILLED)

    async def kill(self, request):
        self.processes[self._container(request, running=True)["State"]["Pid"]].end(KILLED)

    async def update(self, request):
        self._container(request)["HostConfig"].update({k: v for k, v in (await request.json()).items() if v})
        self._announce(self._container(request), "update")
        return {"Warnings": []}

    async def remove(self, request):
        docker_id = self._container(request)["Id"]
        if docker_id in self.removing:
            raise Refusal(409, f"removal of container {docker_id} is already in progress")
        self.discard(docker_id)

    async def wait_until_removed(self, request):
        docker_id = self._container(request)["Id"]
        await self.removing[docker_id].wait()
        self.discard(docker_id)
        return {"StatusCode": 137, "Error": None}

    def discard(self, docker_id):
        if process := self.processes.get(self.containers[docker_id]["State"]["Pid"]):
            process.end(KILLED)
        shutil.rmtree(self.root / "containers" / docker_id)
        self._announce(self.containers.pop(docker_id), "destroy")

    async def create_exec(self, request):
        found, exec_id = self._container(request, running=True), str(next(self._numbers))
        state = {"ContainerID": found["Id"], "Running": False, "ExitCode": None, "Pid": 0}
        self.execs[exec_id] = {**await request.json(), **state}
        return {"Id": exec_id}

    async def inspect_exec(self, request):
        return self.execs[request.match_info["id"]]

    async def resize(self, request):
        self.resizes.append((int(request.query["w"]), int(request.query["h"])))

    @contextlib.contextmanager
    def _hijacked(self, request, tty):
        reader, writer = as_streams(request.transport)
        writer.write(b"HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")

        def send(stream, data):
            header = bytes([1 if stream == "stdout" else 2, 0, 0, 0]) + len(data).to_bytes(4)
            writer.write(data if tty else header + data)

        try:
            yield reader, send
        finally:
            writer.close()
            request.protocol.connection_lost(None)

    async def start_exec(self, request):
        """`cat` with no argument copies its input."""
        await request.read()
        state = self.execs[request.match_info["id"]]
        with self._hijacked(request, state.get("Tty")) as (reader, send):
            if why := cannot_start(state["Cmd"]):
                state["ExitCode"] = 126
                send("stdout", f"OCI runtime exec failed: {why}\r\n".encode())
                return
            state.update(Running=True, Pid=next(self._numbers))
            while state["Cmd"] == ["cat"] and (data := await reader.read(65536)):
                send("stdout", data)
            if state.get("Tty") and state["AttachStdin"]:  # The end of its input would end its output too.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(reader.read(), 0.2)
                    request.transport.close()
            process = self.processes[state["Pid"]] = Process(
                ["true"] if state["Cmd"] == ["cat"] else state["Cmd"],
                self._files[state["ContainerID"]],
                send,
                lambda code: state.update(Running=False, ExitCode=code),
            )
            await process.ended.wait()

    async def attach(self, request):
        """Every container behaves as `cat`."""
        with self._hijacked(request, self._container(request)["Config"].get("Tty")) as (reader, send):
            while data := await reader.read(65536):
                send("stdout", data)

    async def list_images(self, _):
        if self.half_removed_image:
            raise Refusal(404, "failed to read config content: blob not found")
        return list(self.images.values())

    async def inspect_image(self, request):
        return self._image(request.match_info["name"])

    async def remove_image(self, request):
        self.half_removed_image = False
        return [{"Deleted": self.images.pop(self._image(request.match_info["name"])["Id"])["Id"]}]

    async def pull(self, request):
        name = f"{request.query['fromImage']}:{request.query['tag']}"
        if name not in self.registry:
            raise Refusal(404, f"manifest for {name} not found")
        auth = json.loads(base64.urlsafe_b64decode(request.headers["X-Registry-Auth"]))
        if self.registry[name].get("login") not in (None, (auth["username"], auth["password"])):
            raise Refusal(500, "unauthorized: authentication required")
        response = web.StreamResponse()
        await response.prepare(request)
        for number, pause_s in enumerate(self.registry[name].get("pauses_s", ())):
            detail = {"current": number * self.registry[name].get("step_bytes", 1)}
            report = {"status": "Downloading", "id": "layer", "progressDetail": detail}
            await response.write(json.dumps(report).encode() + b"\r\n")
            await asyncio.sleep(pause_s)
        self.add_image(name)
        return response

    async def events(self, request):
        listener, response = asyncio.Queue(), web.StreamResponse()
        self._listeners.append(listener)
        try:
            await response.prepare(request)
            while True:
                await response.write(json.dumps(await listener.get()).encode() + b"\n")
        finally:
            self._listeners.remove(listener)
