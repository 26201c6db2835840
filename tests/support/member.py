"""The agent's cluster side alone, with the test in the place of the pods."""

import asyncio
import contextlib

from podwright.app.cluster import Cluster
from podwright.model.node import NodeFacts
from podwright.rpc.direct import DirectChannel
from podwright.testing.memory_runtime import MemoryRuntime
from support.directory import FakeDirectory


class Member:
    """Is the PodSink too: `pods` has, by name, what the API source wants on the node."""

    def __init__(self, settings, api=None):
        amounts = {"cpu": 2000, "memory": 2**30, "pods": 110}
        self.facts = NodeFacts(settings.node_name, capacity=amounts, allocatable=amounts | {"cpu": 1500})
        self.facts.runtime_name, self.facts.runtime_version = "memory", "1"
        self.runtime = MemoryRuntime()
        channel = DirectChannel(self.runtime.handlers)
        self.cluster = Cluster(settings, self.facts, channel, channel, api)
        self.reporter, self.objects, self.events = self.cluster.reporter, self.cluster.objects, self.cluster.events
        self.directory = FakeDirectory()
        self.static_synced = asyncio.Event()
        self.published = asyncio.Event()
        self.pods = {}

    def publish(self, source, pods):
        self.pods = {pod.name: pod for pod in pods}
        self.published.set()

    def put(self, pod):
        self.pods[pod.name] = pod

    def remove(self, pod):
        del self.pods[pod.name]

    def set_facts(self, **facts):
        for name, value in facts.items():
            setattr(self.facts, name, value)
        self.facts.changed()

    @contextlib.asynccontextmanager
    async def running(self, wait=True, taken_over=None):
        task = asyncio.create_task(self.cluster.run(self, self.directory, self.static_synced, taken_over))
        try:
            if wait:
                await asyncio.wait_for(self.published.wait(), 60)
            yield self
        finally:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task
