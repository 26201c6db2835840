"""The parts of one machine, wired together. `podwright run` and the installed service both use them."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from podwright.aio.loops import supervise
from podwright.app.agent import Agent, Outside, channels
from podwright.app.memory_release import MemoryRelease
from podwright.app.protection import Protection
from podwright.config.settings import Settings
from podwright.host.private_containerd import PrivateContainerd, import_image
from podwright.host.private_network import Bridge, forwards_packets
from podwright.machine.claims import ClaimDirectories
from podwright.machine.controller import Controller
from podwright.machine.narration import FORWARDING_IS_OFF, Narrator, Tell
from podwright.machine.network import ServiceNetwork
from podwright.machine.objects import MachineObjects
from podwright.machine.place import Place
from podwright.machine.routes import Routes
from podwright.model.errors import PodwrightError
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.pod import FILE
from podwright.model.protocols import Events
from podwright.model.reasons import Reason
from podwright.model.state import Stage, Stop
from podwright.node.description import describe_node
from podwright.server.serve import Served, serving
from podwright.stats.collector import Stats
from podwright.status.local import NoReporter
from podwright.workloads.services import DNS_PLACE, DOMAIN
from podwright.workloads.state import State

_RUNTIME_WAIT_S = 20
_AFTER_GRACE_S = 60  # How long pods may take to go once their grace period is over.
_LAST_CHANCE_S = 15  # After that, or when the user has lost patience, for a runtime that does not answer.
_KILLED = Stop(Reason.INTERRUPTED, "podwright could not wait any longer", grace_s=0)
_RESOLV_CONFS = (Path("/run/systemd/resolve/resolv.conf"), Path("/etc/resolv.conf"))  # Pods cannot reach the stub.


@dataclass(frozen=True)
class Runtime:
    socket: str
    load: Callable[[Path], Awaitable[None]]
    cgroup_driver: str = "cgroupfs"
    private: PrivateContainerd | None = None
    network: ServiceNetwork | None = None


def shared_runtime(socket: str, cgroup_driver: str) -> Runtime:
    return Runtime(socket, functools.partial(import_image, socket), cgroup_driver)


@contextlib.asynccontextmanager
async def private_runtime(place: Place, tell: Tell, *, lasting: bool = False) -> AsyncIterator[Runtime]:
    """If it is `lasting`, the network stays after the block, for the pods that go on running."""
    containerd = PrivateContainerd(place.name, place.state_dir, place.run_dir)
    async with containerd.running(lasting=lasting) as bridge:
        network = ServiceNetwork(bridge)
        async with network.running(lasting=lasting):
            if not forwards_packets():
                tell(FORWARDING_IS_OFF, True)
            yield Runtime(containerd.socket, containerd.load, private=containerd, network=network)


class _LeaveError(Exception):
    """Ends the agent's tasks."""


@dataclass
class Node:
    agent: Agent
    group: asyncio.TaskGroup
    _place: Place
    _runtime: Runtime
    _objects: MachineObjects
    _stats: Stats

    @contextlib.asynccontextmanager
    async def controlled(self, state: State, state_file: Path | None, tell: Tell) -> AsyncIterator[Controller]:
        """Serve the local socket while the block runs. The caller runs the controller."""
        agent, directories = self.agent, ClaimDirectories(self._place.state_dir.parent)
        controller = Controller(agent, self._objects, self._runtime.network, self.group, state, state_file)
        Narrator(controller, directories, tell)
        controller.listeners.append(MemoryRelease(agent.pods, lambda uids: None).release_if_due)
        routes = Routes(agent, controller, directories, self._runtime.load, follows_files=state_file is None).table()
        routes["GET /podwright/v1/resources"] = functools.partial(agent.resources.holdings, agent.pods)
        if self._runtime.private:
            routes["POST /podwright/v1/gc"] = Protection(agent, self._stats).answer_gc
        served = Served(
            settings=agent.settings,
            facts=agent.facts,
            pods=agent.pods,
            runtime=agent.runtime,
            stats=self._stats,
            local_routes=routes,
            local_only=True,
        )
        async with serving(served):
            yield controller

    def start(self, name: str, body: Callable[[], Awaitable[object]]) -> asyncio.Task[None]:
        return self.group.create_task(supervise(name, body))

    async def remove_pods(self, impatient: asyncio.Event) -> None:
        """Give each pod its grace period, or kill them all once the user is `impatient`."""
        pods, news = self.agent.pods, asyncio.Event()

        async def until_gone(or_event: asyncio.Event | None) -> None:
            while pods.states() and not (or_event and or_event.is_set()):
                news.clear()
                await news.wait()

        async def wake_when_impatient() -> None:
            await impatient.wait()
            news.set()

        with contextlib.ExitStack() as stack:
            stack.callback(pods.subscribe(lambda _: news.set()))
            stack.callback(self.group.create_task(wake_when_impatient()).cancel)
            pods.publish(FILE, [])
            longest_grace_s = max((state.pod.grace_s for state in pods.states()), default=0)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(longest_grace_s + _AFTER_GRACE_S):
                    await until_gone(impatient)
            try:
                async with asyncio.timeout(_LAST_CHANCE_S):
                    left = [state.pod.uid for state in pods.states() if state.stage < Stage.STOPPED]
                    await asyncio.gather(*(pods.stop(uid, _KILLED) for uid in left))
                    await until_gone(None)
            except TimeoutError:
                causes = (
                    f"{each.pod.name}: {wait.message}" for each in pods.states() for wait in pods.waits(each.pod.uid)
                )
                raise PodwrightError(f"cannot remove every pod ({'; '.join(causes)}). Try again.") from None

    async def leave_if_empty(self) -> None:
        if not self.agent.pods.states():
            await self.agent.resources.remove_tree()
            self._place.in_use = False


@contextlib.asynccontextmanager
async def running_node(place: Place, runtime: Runtime, events: Events, local_socket: Path) -> AsyncIterator[Node]:
    """The agent has taken over what was there when the block begins. Its end stops no pod."""
    bridge = runtime.network.bridge if runtime.network else None
    settings = _settings(place, runtime, bridge, local_socket)
    layout = Layout(settings.root_dir, settings.pod_logs_dir, place.state_dir / "log/containers")
    facts = NodeFacts(settings.node_name)
    await describe_node(settings, facts)
    directories = ClaimDirectories(place.state_dir.parent)
    objects = MachineObjects(directories, settings.root_dir, bridge.services if bridge else None)
    outside = Outside(objects, events, NoReporter())
    agent = Agent(settings, layout, facts, channels(settings), outside, [FILE], sole_agent=runtime.private is not None)
    try:
        async with asyncio.TaskGroup() as group:
            try:
                async with asyncio.timeout(_RUNTIME_WAIT_S):
                    stats = await agent.start(group)
            except TimeoutError:
                raise PodwrightError(f"the runtime does not serve CRI v1: {facts.runtime_error}") from None
            place.in_use = True
            yield Node(agent, group, place, runtime, objects, stats)
            raise _LeaveError
    except* _LeaveError:
        pass


def _settings(place: Place, runtime: Runtime, bridge: Bridge | None, local_socket: Path) -> Settings:
    return Settings(
        root_dir=place.state_dir / "kubelet",
        pod_logs_dir=place.state_dir / "log/pods",
        container_runtime_endpoint=f"unix://{runtime.socket}",
        cgroup_driver=runtime.cgroup_driver,
        cgroup_root=f"/{place.name}",
        local_socket=local_socket,
        resolv_conf=next((path for path in _RESOLV_CONFS if path.exists()), None),
        cluster_dns=(str(bridge.services[DNS_PLACE]),) if bridge else (),
        cluster_domain=DOMAIN,
        serialize_image_pulls=False,
        max_parallel_image_pulls=None,
        eviction_hard=(),
        fail_swap_on=False,
        oom_score_adj=int(Path("/proc/self/oom_score_adj").read_text()),
    )
