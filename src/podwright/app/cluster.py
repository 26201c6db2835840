"""Everything that talks to the API server, wired together."""

import asyncio
import functools
import math
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from podwright.aio.loops import supervise
from podwright.config.settings import Settings
from podwright.config.version import is_on
from podwright.kube.api import Api
from podwright.kube.client import ApiClient
from podwright.kube.identity import Identity
from podwright.kube.issuing import CertificateStore
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.protocols import Objects, PodDirectory, PodSink
from podwright.model.reasons import Reason
from podwright.node.lease import keep_lease
from podwright.node.pod_cidr import pass_on_pod_cidr
from podwright.node.record import NodeRecord
from podwright.node.serving_certificate import rotate_serving_certificate
from podwright.node.status import NodeStatus
from podwright.rpc.calls import Channel
from podwright.sources.api import ApiPods
from podwright.sources.api_objects import MAX_WATCHES, ApiObjects
from podwright.status.events import ApiEvents
from podwright.status.mirrors import Mirrors
from podwright.status.reporter import ApiReporter

if TYPE_CHECKING:
    from podwright.sources.remembered import RememberedPods

_MOST_PAUSE_S = 7.0


class Cluster:
    """Its parts may be used at once: until `run` has made contact they queue, or raise UnavailableError."""

    def __init__(
        self, settings: Settings, facts: NodeFacts, runtime: Channel, images: Channel, api: Api | None = None
    ) -> None:
        """Reads the kubeconfig, and raises ConfigError. A given `api` stands in for the API server."""
        self._settings = settings
        self._facts = facts
        self._runtime = runtime
        self._login: tuple[Identity, ApiClient] | None = None
        if api is not None:
            lease_api = event_api = api
            new_lane = None
        else:
            identity = Identity(settings)
            api = client = ApiClient(identity.credentials, settings.kube_api_qps, settings.kube_api_burst)
            lease_api = client.sibling(probes=True)
            event_api = client.sibling(settings.event_record_qps, settings.event_burst)
            new_lane = functools.partial(client.lane, MAX_WATCHES)
            self._login = identity, client
        self.api: Api = api
        self._lease_api = lease_api
        self.events = ApiEvents(event_api, facts.name)
        max_watches = math.inf if settings.change_detection_strategy == "Watch" else 0
        self._live = ApiObjects(api, max_watches=max_watches, new_lane=new_lane)
        self._record = NodeRecord(api, facts, self.events)
        self._remembered: RememberedPods | None = None
        if settings.remember_pods:
            from podwright.sources import remembered

            layout = Layout(settings.root_dir)
            self._remembered = remembered.RememberedPods(self._live, layout, facts, self._record.recall_labels)
        self.objects: Objects = self._remembered or self._live
        self._mirrors = Mirrors(api, lambda: self._record.node)
        self._record.listeners.append(self._mirrors.wake_all)
        self.reporter = ApiReporter(api, self._mirrors)
        self._status = NodeStatus(settings, facts, api, self._record, images, self.events)
        self._pods = ApiPods(api, facts.name, self.reporter, self._record.catch_up_with)
        store = CertificateStore(settings.cert_dir, "server", facts.name)
        self._rotate_serving_certificate = functools.partial(
            rotate_serving_certificate,
            api,
            self._record,
            store,
            allow_dns_only=is_on("AllowDNSOnlyNodeCSR", settings.feature_gates),
        )

    async def run(
        self, sink: PodSink, pods: PodDirectory, static_synced: asyncio.Event, taken_over: asyncio.Event | None = None
    ) -> None:
        """Runs until cancelled. `static_synced` says that `pods` has every static pod.

        Until `taken_over` is set, only the API server checks the dates of the client certificate.
        """
        try:
            async with asyncio.TaskGroup() as group:

                def keep(name: str, body: Callable[[], Awaitable[object]]) -> None:
                    group.create_task(supervise(name, body, most_s=_MOST_PAUSE_S))

                self.events.node("Normal", Reason.STARTING, "Starting kubelet.")
                if self._remembered:
                    self._remembered.follow(sink, pods)
                    sink = self._remembered
                    keep("remembered pods", self._remembered.run)
                await supervise("node addresses", self._status.survey)
                if self._login:
                    identity, client = self._login
                    if identity.credentials.is_empty:
                        await supervise("credentials", identity.establish, most_s=_MOST_PAUSE_S)
                    group.create_task(_keep_credentials(identity, client, taken_over))
                if self._settings.server_tls_bootstrap:
                    group.create_task(supervise("serving certificate", self._rotate_serving_certificate, first_s=2))
                keep("Node watch", self._record.follow)
                keep("Node status", self._status.run)
                keep("node survey", self._status.keep_surveying)
                keep("Lease", lambda: keep_lease(self._lease_api, self._record, self._settings.node_lease_duration_s))
                keep("pod CIDR", lambda: pass_on_pod_cidr(self._record, self._facts, self._runtime))
                keep("Events", self.events.run)
                keep("objects", self._live.run)
                keep("pod status", self.reporter.run)
                await self._record.found.wait()  # Admission needs the Node's labels.
                keep("pod watch", lambda: self._pods.run(sink))
                await self._pods.published.wait()
                self._status.pods_known()
                await static_synced.wait()
                self._mirrors.remove_orphans(pods)
        finally:
            if self._login:
                await self._login[1].disconnect()


async def _keep_credentials(identity: Identity, client: ApiClient, taken_over: asyncio.Event | None) -> None:
    if taken_over:
        await taken_over.wait()
    await identity.check_expiry()
    await supervise("credentials", identity.establish, most_s=_MOST_PAUSE_S)
    await supervise("client certificate", lambda: identity.rotate(client), first_s=2)
