"""The parts that run pods, wired together. The kubelet and `podwright run` each add their sources and servers."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from podwright.aio.loops import supervise
from podwright.config.settings import Settings
from podwright.config.skew import minor_in, node_version
from podwright.config.version import is_on
from podwright.cri.listing import SplittingChannel
from podwright.cri.metered import MeteredChannel
from podwright.host.machine import Machine
from podwright.images.pulls import Images, Lookup
from podwright.kube.api import Api
from podwright.model.errors import UnavailableError
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.model.protocols import Events, Objects, Reporter
from podwright.pods.context import Context
from podwright.pods.starting import sandbox_places
from podwright.pods.table import PodTable
from podwright.probes.handlers import Handlers
from podwright.resources.node_resources import NodeResources
from podwright.rpc.calls import Channel
from podwright.rpc.client import SocketChannel
from podwright.runtime.monitor import Monitor
from podwright.runtime.pod_lister import PodLister
from podwright.runtime.rotation import rotate_logs
from podwright.runtime.user_namespaces import UserNamespaces
from podwright.stats.collector import Stats
from podwright.volumes.pod_volumes import PodVolumes
from podwright.volumes.selinux import SELinux

log = logging.getLogger(__name__)


class Outside(msgspec.Struct, frozen=True):
    """A cluster, or what stands in for one."""

    objects: Objects
    events: Events
    reporter: Reporter
    api: Api | None = None


def channels(settings: Settings) -> tuple[Channel, Channel]:
    """To the runtime service and the image service."""

    def to(endpoint: str) -> Channel:
        metered = MeteredChannel(SocketChannel(endpoint, timeout_s=settings.runtime_request_timeout_s))
        return SplittingChannel(metered, Layout(settings.root_dir).pods)

    runtime = to(settings.container_runtime_endpoint)
    return runtime, to(settings.image_service_endpoint) if settings.image_service_endpoint else runtime


class Agent:
    def __init__(
        self,
        settings: Settings,
        layout: Layout,
        facts: NodeFacts,
        services: tuple[Channel, Channel],
        outside: Outside,
        sources: Collection[str],
        *,
        sole_agent: bool = True,
        device_dir: Path | None = None,
        providers: Lookup | None = None,
        machine: Machine | None = None,
        taken_over: asyncio.Event | None = None,
    ) -> None:
        """Work that the pods which already run can do without waits until `taken_over` is set."""
        self.taken_over = taken_over
        self.settings, self.layout, self.facts, self.events = settings, layout, facts, outside.events
        self.runtime, self.image_service = services
        self.images = Images(settings, self.image_service, outside.objects, outside.events, providers)
        self.volumes = PodVolumes(
            layout,
            outside.objects,
            facts,
            outside.events,
            api=outside.api,
            flex_drivers=Path(settings.volume_plugin_dir or Settings.volume_plugin_dir),
            selinux=SELinux.of_this_node(all_access_modes=is_on("SELinuxMount", settings.feature_gates)),
        )
        self.resources = NodeResources(
            settings,
            layout,
            facts,
            self.runtime,
            outside.events,
            device_dir=device_dir,
            machine=machine,
            api=outside.api,
        )
        self.handlers = Handlers(self.runtime, self.version)
        context = Context(
            settings=settings,
            layout=layout,
            facts=facts,
            runtime=self.runtime,
            lister=PodLister(self.runtime),
            sandbox_places=sandbox_places(len(self.resources.machine.cpus)),
            images=self.images,
            volumes=self.volumes,
            resources=self.resources,
            user_namespaces=UserNamespaces(layout, facts, self.runtime, settings.user_namespace_ids_per_pod),
            objects=outside.objects,
            handlers=self.handlers,
            events=outside.events,
            reporter=outside.reporter,
            taken_over=taken_over,
        )
        self.pods = PodTable(context, sources, sole_agent=sole_agent)
        self.monitor = Monitor(self.runtime, facts, use_events=settings.runtime_events)

    async def start(self, group: asyncio.TaskGroup) -> Stats:
        """Wait for the runtime and take over what is there. After this, sources may publish to `pods`."""
        while True:
            listing = await self.monitor.connect()
            try:
                await self.resources.start(self.taken_over)
                break
            except UnavailableError as error:
                log.warning("%s", error)
                await asyncio.sleep(1)
        await self.volumes.recover()
        await self.pods.recover(listing, group)
        self.pods.subscribe(lambda _: self.monitor.stir())
        group.create_task(self.monitor.run(self.pods))
        group.create_task(self.resources.run(self.pods))
        group.create_task(self.volumes.run())
        group.create_task(supervise("log rotation", lambda: rotate_logs(self.settings, self.runtime, self.pods)))
        resources = self.resources
        return Stats(
            self.settings,
            self.pods,
            self.runtime,
            self.image_service,
            machine=resources.machine,
            tree=resources.tree,
            names=resources.names,
            volumes=self.volumes,
            version=self.version,
        )

    def version(self) -> str:
        """The Kubernetes version that this node reports."""
        return node_version(self.facts.server_version, self.settings.reported_minor)

    async def answer_version(self, _: Mapping[str, str]) -> Obj:
        """For `kubelet --version`: null while neither the operator nor an API server has settled it."""
        is_settled = self.facts.server_version or self.settings.reported_minor
        return {"settledMinor": minor_in(self.version()) if is_settled else None}
