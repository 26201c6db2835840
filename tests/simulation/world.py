"""One node and its cluster: the real agent, and everything that outlives it."""

import asyncio
import contextvars
import random
from collections import Counter

from simulation.claims import SERVICE, Claims
from simulation.host import DEVICE, LIFE, Life, MountTable
from simulation.invariants import Invariants
from simulation.shapes import NUMA_NODE_BYTES, SLOW_IMAGE
from simulation.wires import REQUEST_TIMEOUT_S, ApiServer, ApiWire, RuntimeWire

from podwright.aio import clock
from podwright.app.agent import Agent, Outside
from podwright.app.cluster import Cluster
from podwright.config.settings import Settings
from podwright.cri import methods
from podwright.host.machine import Cpu, Machine, NumaNode
from podwright.host.plugin_registry import Plugin
from podwright.model import labels
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.pod import API, FILE
from podwright.model.times import format_time
from podwright.node.description import describe_node
from podwright.testing.memory_runtime import MemoryRuntime, Offer
from podwright.wire import cri_pb2 as pb
from support.dra_driver import DRIVER

MAX_BACK_OFF_S = 20
_MACHINE = Machine(
    cpus=tuple(Cpu(id, id % 4, 0, id % 4 // 2) for id in range(8)),
    memory_bytes=2 * NUMA_NODE_BYTES,
    numa_nodes=(NumaNode(0, NUMA_NODE_BYTES), NumaNode(1, NUMA_NODE_BYTES)),
)
_TOPOLOGY_POLICIES = ("none", "best-effort", "none", "restricted", "best-effort", "single-numa-node")


class World:
    def __init__(self, seed, root, *, crash_at=None, on_note=None):
        self.rng = rng = random.Random(seed)
        self.layout = Layout(root / "kubelet", root / "pods", root / "containers")
        self.settings = Settings(
            node_name="node",
            node_ips=("192.0.2.1",),
            root_dir=self.layout.root,
            pod_logs_dir=self.layout.pod_logs,
            resolv_conf=None,
            cgroups_per_qos=False,
            cpu_manager_policy="static",
            reserved_system_cpus=frozenset({0}),
            memory_manager_policy="Static",
            reserved_memory={0: {"memory": 100 * 1024**2}},
            topology_manager_policy=_TOPOLOGY_POLICIES[seed % len(_TOPOLOGY_POLICIES)],
            topology_manager_scope="pod" if seed % 5 == 0 else "container",
            container_log_max_size_bytes=-1,
            runtime_request_timeout_s=REQUEST_TIMEOUT_S,
            max_container_restart_period_s=MAX_BACK_OFF_S,
        )
        self.runtime = MemoryRuntime(events=rng.random() < 0.8, most_calls=0)
        self.runtime.registry[SLOW_IMAGE] = Offer(pull_s=3)
        self.runtime.create_task_s, self.runtime.start_task_s = rng.choice((0.02, 0.1, 0.5)), 0.1
        self.runtime_up, self.runtime_epoch = True, 0
        self.api = ApiServer(self)
        self.newest_write = {}  # By path.
        self.mounts = MountTable(self)
        self.claims = Claims(self, seed)
        self.manifests = {}  # Static pods, by name.
        self.invariants = Invariants(self)

        self.fault_rate = rng.choice((0, 0.02, 0.08, 0.2))
        self.disk_full = False
        self.removed_files = False
        self.effects, self.crash_at = 0, crash_at
        self.terminate_at = None
        self.at_next_start = []  # What happens as each of the next containers begins to start.
        self.life = None
        self.calls_in_flight, self.chores = set(), set()
        self.before_the_plugin = None  # UIDs of the pods that came before any device had been offered.
        self.evictions = []  # The process that began each, and its task.

        self.trace, self.tally, self._on_note = [], Counter(), on_note

    def note(self, text, *, counted=None):
        self.trace.append(line := f"{asyncio.get_running_loop().time():9.3f} {text}")
        if counted:
            self.tally[counted] += 1
        if self._on_note:
            self._on_note(line)

    def subject_of(self, request):
        """The pod, container and attempt that a call is about."""
        record = self.runtime.containers.get(getattr(request, "container_id", ""))
        record = record or self.runtime.sandboxes.get(getattr(request, "pod_sandbox_id", ""))
        config = getattr(request, "config", None) or getattr(record, "config", None)
        if config is None:
            return ""
        return (
            f"{config.labels[labels.POD_UID]} {config.labels.get(labels.CONTAINER_NAME, '')}#{config.metadata.attempt}"
        )

    def timestamp(self, after_s=0):
        return format_time(clock.now() + after_s)

    def unlucky(self, weight=1):
        return self.rng.random() < self.fault_rate * weight

    def latency_s(self):
        return self.rng.choice((0.001, 0.001, 0.003, 0.01, 0.05))

    def spawn(self, work, among=None):
        """Run something that is no part of the agent."""
        among = self.chores if among is None else among
        among.add(task := asyncio.create_task(work, context=contextvars.Context()))
        task.add_done_callback(among.discard)

    async def prune(self, container):
        request = pb.RemoveContainerRequest(container_id=container.status.id)
        await self.runtime.handlers[methods.REMOVE_CONTAINER](request)

    def publish_manifests(self):
        if self.life.alive and self.life.serving:
            self.as_agent(self.life.agent.pods.publish, FILE, list(self.manifests.values()))

    def as_agent(self, function, *arguments):
        context = contextvars.Context()
        context.run(LIFE.set, self.life)
        return context.run(function, *arguments)

    def start_agent(self):
        self.note("the agent starts")
        self.life = life = Life(self)
        life.task = self.as_agent(asyncio.create_task, self._live(life))

    def agent_ended(self):
        async def start_again(pause_s):
            await asyncio.sleep(pause_s)
            self.start_agent()

        if self.rng:
            self.spawn(start_again(self.rng.choice((0.1, 0.1, 1, 4, 12))))

    async def _live(self, life):
        """The wiring of app/kubelet.py, less its servers and its search for manifests."""
        try:
            facts, wire = NodeFacts("node"), RuntimeWire(life)
            life.cluster = cluster = Cluster(self.settings, facts, wire, wire, ApiWire(life))
            await describe_node(self.settings, facts)
            outside = Outside(cluster.objects, cluster.events, cluster.reporter, cluster.api)
            life.agent = agent = Agent(
                self.settings, self.layout, facts, (wire, wire), outside, (API, FILE), machine=_MACHINE
            )
            async with asyncio.TaskGroup() as group:
                await agent.start(group)
                life.check()
                group.create_task(cluster.run(agent.pods, agent.pods, agent.pods.synced))
                group.create_task(self._register_plugin(agent, self.rng.choice((0, 0, 1, 5))))
                await asyncio.sleep(self.latency_s())
                life.serving = not life.stopping
                self.publish_manifests()
        except Exception as error:
            if life.alive:
                self.invariants.fail("no-crash", f"the agent ended with {error!r}")

    async def _register_plugin(self, agent, after_s):
        await asyncio.sleep(after_s)
        if self.before_the_plugin is None:
            self.before_the_plugin = set(self.invariants.pods)
        await agent.resources.device_plugins.register(Plugin("DevicePlugin", DEVICE, "/widget.sock", ("v1beta1",)))
        await asyncio.sleep(after_s + 0.01)
        await agent.resources.dra_drivers.register(Plugin("DRAPlugin", DRIVER, "/gadget.sock", (SERVICE,)))

    async def end(self):
        self.rng = self._on_note = None  # What is left of the run must draw nothing more.
        self.life.kill("at the end")
        self.tally["agent killed"] -= 1
        for task in (*self.chores, *self.calls_in_flight):
            task.cancel()
