"""The long-running kubelet, wired together. Stopping it stops no pod."""

import asyncio
import contextlib
import fcntl
import functools
import gc
import importlib
import logging
import math
import os
import shutil
import signal
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from podwright import __version__
from podwright.aio.idle import until_idle
from podwright.aio.lag import measure_lag
from podwright.aio.loops import supervise
from podwright.aio.threads import in_thread
from podwright.aio.together import both
from podwright.app.agent import Agent, Outside, channels
from podwright.app.log_output import LogOutput
from podwright.app.memory_release import MemoryRelease
from podwright.app.process import on_termination, run_to_the_end
from podwright.app.protection import Protection
from podwright.config.settings import Settings
from podwright.host.daemon_cgroups import place_daemons
from podwright.host.kernel_tunables import PROC_SYS, settle_tunables
from podwright.host.mounts import make_shared
from podwright.host.plugin_registry import PluginRegistry
from podwright.host.service_manager import notify, watchdog_s
from podwright.host.util_chains import keep_util_chains
from podwright.images.pulls import Lookup
from podwright.model.errors import ConfigError, describe
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.model.pod import API, FILE, HTTP
from podwright.node.description import describe_node
from podwright.node.pod_cidr import pass_on_pod_cidr
from podwright.resources.node_resources import STANDARD_DEVICE_DIR
from podwright.server.listeners import listening
from podwright.sources.local_objects import Key, LocalObjects
from podwright.status.local import LoggedEvents, NoReporter

if TYPE_CHECKING:
    from podwright.host.lock_file import LockFile
    from podwright.sources.local_set import Outlet

log = logging.getLogger(__name__)

_LAG_EVERY_S = 5.0
_FLUSH_S = 1.0
_MOST_TAKEOVER_S = 5.0


class _UnusedObjects(LocalObjects):
    def replace(self, source: str, objects: Mapping[Key, Obj]) -> None:
        for kind, namespace, name in objects:
            log.warning(
                "%s %s/%s among the static pods is not used: in a cluster, create it with kubectl",
                kind,
                namespace,
                name,
            )


def run_kubelet(settings: Settings, output: LogOutput) -> None:
    """Returns once a signal has stopped it."""
    layout = Layout(settings.root_dir, settings.pod_logs_dir)
    lock = None
    if settings.lock_file:
        from podwright.host.lock_file import LockFile

        lock = LockFile(settings.lock_file, yields=settings.exit_on_lock_contention)
    claim = _claim(layout)
    if not settings.remember_pods:  # The records hold Secrets, and would go out of date.
        shutil.rmtree(layout.remembered, ignore_errors=True)
    log.info("starting podwright %s on node %s", __version__, settings.node_name)
    gc.set_threshold(10_000)  # Nearly all that a pod's start allocates is freed at once, with no cycle.
    with contextlib.suppress(asyncio.CancelledError):
        run_to_the_end(_be_the_kubelet(settings, layout, output, lock))
    os.close(claim)  # Before the lock file goes, since its next holder may want this directory at once.
    output.tell_counts(time.time(), final=True)
    log.info("stopped; the pods keep running")


def _claim(layout: Layout) -> int:
    """Make the Go kubelet's directories and ours, lock them, and share their mount. Returns the lock's descriptor."""
    for_plugins = (layout.root / name for name in ("plugins", "plugins_registry", "pod-resources"))
    try:
        for directory in (layout.root, layout.pods, layout.pod_logs, *for_plugins):
            directory.mkdir(mode=0o750, parents=True, exist_ok=True)
        for directory in (layout.state, layout.root / "checkpoints"):
            directory.mkdir(mode=0o700, exist_ok=True)
        fcntl.flock(claim := os.open(layout.state, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ConfigError(f"another podwright is using {layout.root}. Stop it, or choose another --root-dir.") from None
    except OSError as error:
        raise ConfigError(
            f"cannot use {error.filename}: {error.strerror}. Correct that, or choose another --root-dir or podLogsDir."
        ) from None
    try:
        make_shared(layout.root)
    except OSError as error:
        log.warning("CSI drivers will fail, as the root directory cannot be made a shared mount: %s", describe(error))
    return claim


async def _be_the_kubelet(settings: Settings, layout: Layout, output: LogOutput, lock: "LockFile | None") -> None:
    facts, services, local = NodeFacts(settings.node_name), channels(settings), LocalObjects()
    cluster = None
    if settings.kubeconfig:
        from podwright.app.cluster import Cluster

        cluster, local = Cluster(settings, facts, *services), _UnusedObjects()
        outside = Outside(cluster.objects, LoggedEvents(cluster.events), cluster.reporter, cluster.api)
    else:
        outside = Outside(local, LoggedEvents(), NoReporter())
    await describe_node(settings, facts)
    chosen = {FILE: settings.static_pod_path, HTTP: settings.static_pod_url, API: cluster}
    sources = [source for source, setting in chosen.items() if setting]
    agent = Agent(
        settings,
        layout,
        facts,
        services,
        outside,
        sources,
        device_dir=STANDARD_DEVICE_DIR,
        providers=_providers(settings),
        taken_over=(taken_over := asyncio.Event()),
    )

    stop = asyncio.Event()
    main_task = asyncio.current_task()
    assert main_task is not None
    on_termination(main_task.cancel)

    memory = MemoryRelease(agent.pods, cluster.events.keep_only if cluster else lambda uids: None)

    def beat() -> None:
        notify("WATCHDOG=1")
        output.tell_counts(time.time())
        memory.release_if_due()

    async with asyncio.TaskGroup() as group, contextlib.AsyncExitStack() as stack:
        group.create_task(measure_lag(min(_LAG_EVERY_S, (watchdog_s() or math.inf) / 3), beat))
        if settings.tracing and settings.tracing.rate_per_million:
            from podwright.app.trace_export import export_traces

            group.create_task(supervise("tracing", functools.partial(export_traces, settings.tracing, facts.name)))
        if lock:
            group.create_task(lock.on_contention(lambda: signal.raise_signal(signal.SIGTERM)))
        stats = await agent.start(group)
        listeners = stack.enter_context(listening(settings))  # If another kubelet has them, no pod is touched.
        await in_thread(settle_tunables, PROC_SYS, protected=settings.protect_kernel_defaults)
        place = functools.partial(
            place_daemons, agent.resources.tree, settings.kubelet_cgroups, settings.system_cgroups
        )
        group.create_task(supervise("kubeletCgroups and systemCgroups", place, most_s=300))
        plugins = {
            "CSIPlugin": agent.volumes.csi_drivers,
            "DevicePlugin": agent.resources.device_plugins,
            "DRAPlugin": agent.resources.dra_drivers,
        }
        group.create_task(
            supervise("plugin registration", PluginRegistry(layout.root / "plugins_registry", plugins).run)
        )
        outlets = _follow_manifests(agent, local, group)
        if cluster:
            group.create_task(cluster.run(agent.pods, agent.pods, agent.pods.synced, taken_over))
        elif settings.pod_cidr:
            pass_on = functools.partial(pass_on_pod_cidr, None, facts, agent.runtime, settings.pod_cidr)
            group.create_task(supervise("pod CIDR", pass_on))
        flush = cluster.reporter.flush if cluster else _nothing_to_flush
        protection = Protection(agent, stats)
        await protection.start(group, flush)

        on_termination(stop.set)
        # Probing and reporting the pods that already run comes first, and on a slow node it takes all of a CPU.
        await until_idle(_MOST_TAKEOVER_S, stop)
        taken_over.set()
        if settings.make_iptables_util_chains:
            group.create_task(supervise("iptables chains", keep_util_chains))
        await in_thread(importlib.import_module, "podwright.server.serve")  # Too slow for the loop, with aiohttp.
        from podwright.server.serve import Served, serving

        served = Served(
            settings=settings,
            facts=facts,
            pods=agent.pods,
            runtime=agent.runtime,
            api=outside.api,
            stats=stats,
            health=agent.monitor.problem,
            manifest_errors=lambda: [error for outlet in outlets for error in outlet.errors()],
            local_routes={
                "GET /podwright/v1/resources": functools.partial(agent.resources.holdings, agent.pods),
                "POST /podwright/v1/gc": protection.answer_gc,
                "GET /podwright/v1/version": agent.answer_version,
            },
        )
        async with serving(served, listeners):
            gc.collect()
            gc.freeze()  # What start-up made stays for good, so later collections need not walk it.
            notify("READY=1")
            await stop.wait()
            notify("STOPPING=1")
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_FLUSH_S):
                    await both(flush(), cluster.events.flush() if cluster else _nothing_to_flush())
            raise asyncio.CancelledError


async def _nothing_to_flush() -> None:
    pass


def _providers(settings: Settings) -> Lookup | None:
    config, programs = settings.image_credential_provider_config, settings.image_credential_provider_bin_dir
    if not (config and programs):
        return None
    from podwright.images.provider import CredentialProviders

    return CredentialProviders(config, programs).lookup


def _follow_manifests(agent: Agent, objects: LocalObjects, group: asyncio.TaskGroup) -> list["Outlet"]:
    settings, state = agent.settings, agent.layout.state
    outlets: list[Outlet] = []
    if settings.static_pod_path:
        from podwright.sources.adoption import Adoption
        from podwright.sources.files import FileSource

        files = FileSource(
            [settings.static_pod_path],
            settings.node_name,
            agent.pods,
            objects,
            state_file=state / "manifests-file.json",
            adoption=Adoption(FILE, agent.runtime, state / "adopted-file.json"),
            rescan_s=settings.file_check_frequency_s,
        )
        group.create_task(supervise("static pods", files.run))
        outlets.append(files.outlet)
    if settings.static_pod_url:
        from podwright.sources.adoption import Adoption
        from podwright.sources.url import UrlSource

        url = UrlSource(
            settings.static_pod_url,
            settings.static_pod_url_header,
            settings.node_name,
            agent.pods,
            objects,
            state_file=state / "manifests-url.json",
            adoption=Adoption(HTTP, agent.runtime, state / "adopted-url.json"),
            interval_s=settings.http_check_frequency_s,
        )
        group.create_task(supervise("static pods from the URL", url.run))
        outlets.append(url.outlet)
    return outlets
