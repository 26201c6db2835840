"""The real agent on the in-memory runtime and virtual time, with the test as its API server.

@on_rig(max_pods=2)                 # Fields of Settings.
async def test_it(rig):
    pod = rig.put("web", "sleep 5")
    await rig.until(lambda: rig.phase(pod) == "Succeeded")
"""

import asyncio
import contextlib
import copy
import functools
import inspect
import logging
import tempfile
from pathlib import Path

from podwright.aio import clock
from podwright.app.agent import Agent, Outside
from podwright.config.settings import Settings
from podwright.host.machine import Machine
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.pod import API, FILE, SOURCE_ANNOTATION, Pod
from podwright.model.times import format_time
from podwright.policy.history import container_statuses
from podwright.rpc.direct import DirectChannel
from podwright.sources.local_objects import LocalObjects
from podwright.testing.memory_runtime import BUSYBOX, MemoryRuntime
from podwright.testing.virtual_time import run_on_virtual_time
from support.fakes import RecordedEvents, make_pod
from support.resources import topology

SERVER = "serve"  # Runs until TERM, and then exits with 0.


def app(script=SERVER, name="app", **fields):
    return {"name": name, "image": BUSYBOX, "command": [SERVER] if script == SERVER else ["sh", "-c", script], **fields}


class _Connection(DirectChannel):
    """Knows its calls, so that they can be cut off as by the death of the caller's process."""

    def __init__(self, handlers):
        super().__init__(handlers)
        self.callers, self.cut = [], False

    async def call(self, *arguments, **options):
        if self.cut:
            raise asyncio.CancelledError
        self.callers.append(caller := asyncio.current_task())
        try:
            return await super().call(*arguments, **options)
        finally:
            self.callers.remove(caller)


class Rig:
    def __init__(self, root, events=True, **settings):
        self.runtime = MemoryRuntime(events=events)
        self.handlers = dict(self.runtime.handlers)  # Replace an entry to make a call fail or hang.
        self.layout = Layout(root / "kubelet", root / "pods", root / "containers")
        self.settings = Settings(
            **{
                "node_name": "node",
                "root_dir": self.layout.root,
                "pod_logs_dir": self.layout.pod_logs,
                "resolv_conf": None,
                "cgroups_per_qos": False,
                "fail_swap_on": False,
                "oom_score_adj": int(Path("/proc/self/oom_score_adj").read_text()),
                **settings,
            }
        )
        self.events = RecordedEvents()
        self.objects = LocalObjects()
        self.wanted = {}  # Pods by UID.
        self.reports = {}  # By UID, each status that was reported.
        self.gone = set()  # UIDs that were reported released.

    # The agent's life.

    async def start(self, sources=(API, FILE), taken_over=None):
        """`sources` are those that publish; the agent expects both."""
        self.facts = NodeFacts("node", local_ips=["192.0.2.1"], first_labels={"kubernetes.io/os": "linux"})
        self._connection = channel = _Connection(self.handlers)
        self.agent = Agent(
            self.settings, self.layout, self.facts, (channel, channel), Outside(self.objects, self.events, self),
            (API, FILE), machine=Machine(cpus=topology(cores=2), memory_bytes=8 * 1024**3), taken_over=taken_over,
        )  # fmt: skip
        self.pods = self.agent.pods
        started = asyncio.get_running_loop().create_future()

        async def live():
            async with asyncio.TaskGroup() as group:
                self.group = group
                started.set_result(await self.agent.start(group))

        self._task = asyncio.create_task(live())
        await asyncio.wait([started, self._task], return_when=asyncio.FIRST_COMPLETED)
        self.stats = self._task.result() if self._task.done() else started.result()
        for source in sources:
            self.publish(source)

    async def kill(self):
        """As by SIGKILL: calls under way are cut off."""
        self._connection.cut = True
        for caller in self._connection.callers:
            caller.cancel()
        await self.stop()

    async def stop(self):
        """As by SIGTERM."""
        self._task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self._task

    async def restart(self):
        await self.kill()
        await self.start()

    def publish(self, source):
        self.pods.publish(source, [self._with_status(pod) for pod in self.wanted.values() if pod.source == source])

    def _with_status(self, pod):
        return pod if pod.static else Pod(pod.raw | {"status": self.last(pod) or pod.api_status}, pod.source)

    # The Reporter protocol.

    def status(self, pod, status):
        if self.last(pod) != status:
            self.reports.setdefault(pod.uid, []).append(copy.deepcopy(status))

    def released(self, pod):
        self.gone.add(pod.uid)

    def mirror_status(self, pod):
        return None

    # What a user does.

    def put(self, name, script=SERVER, *, source=API, metadata=None, **spec):
        metadata = dict(metadata or {})
        metadata["annotations"] = {SOURCE_ANNOTATION: source, **metadata.get("annotations", {})}
        spec = {"containers": [app(script)], "terminationGracePeriodSeconds": 30, "dnsPolicy": "Default", **spec}
        return self.update(make_pod(name, source=source, metadata=metadata, **spec))

    def update(self, pod, **parts):
        """Each of `parts` is merged into the top-level field of its name."""
        pod = self.wanted.get(pod.uid, pod) if parts else pod
        pod = Pod(pod.raw | {key: pod.raw[key] | value for key, value in parts.items()}, pod.source)
        self.wanted[pod.uid] = pod
        self.pods.put(pod)
        return pod

    def delete(self, pod, grace_s=30):
        marks = {"deletionTimestamp": format_time(clock.now() + grace_s), "deletionGracePeriodSeconds": grace_s}
        return self.update(pod, metadata=marks)

    def remove(self, pod):
        self.pods.remove(self.wanted.pop(pod.uid))

    # What a user sees.

    def last(self, pod):
        return self.reports.get(pod.uid, [{}])[-1]

    def phase(self, pod):
        return self.last(pod).get("phase")

    def entry(self, pod, name="app"):
        return next((each for each in container_statuses(self.last(pod)) if each["name"] == name), {"state": {}})

    def waiting(self, pod, name="app"):
        return self.entry(pod, name)["state"].get("waiting", {})

    def condition(self, pod, kind):
        return next((each for each in self.last(pod).get("conditions", ()) if each["type"] == kind), {})

    def ready(self, pod):
        return self.condition(pod, "Ready").get("status") == "True"

    def container_id(self, pod, name="app"):
        return self.entry(pod, name)["containerID"].partition("://")[2]

    def requests(self, method):
        return [request for name, request in self.runtime.calls if name == method]

    def created(self):
        return [request.config.metadata.name for request in self.requests("CreateContainer")]

    async def until(self, condition, within_s=60):
        """Return how long that took."""
        began = clock.now()
        while not condition():
            assert clock.now() - began < within_s, [self.pods.waits(uid) for uid in self.wanted]
            await asyncio.sleep(0.05)
        return clock.now() - began

    async def running(self, name="web", *script, **spec):
        pod = self.put(name, *script, **spec)
        await self.until(lambda: self.ready(pod))
        return pod


class _Crashes(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self.seen = []

    def emit(self, record):
        self.seen.append(self.format(record))


def on_rig(**settings):
    """Make an async test that takes `rig` into a plain one. A crash that the agent survives still fails it."""

    def decorate(test):
        async def run(root, arguments):
            rig = Rig(root, **settings)
            await rig.start()
            try:
                await test(rig, **arguments)
            finally:
                await rig.kill()

        @functools.wraps(test)
        def plain(**arguments):
            logging.getLogger().addHandler(crashes := _Crashes())
            try:
                with tempfile.TemporaryDirectory() as root:
                    run_on_virtual_time(run(Path(root), arguments))
            finally:
                logging.getLogger().removeHandler(crashes)
            assert not crashes.seen

        plain.__signature__ = inspect.Signature(list(inspect.signature(test).parameters.values())[1:])
        return plain

    return decorate
