"""`podwright docker-shim`: serve CRI on Docker Engine, with cri-dockerd's flags."""

import argparse
import asyncio
import contextlib
import fcntl
import logging
import os
import re
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from podwright import __version__
from podwright.app.log_output import set_up_logging
from podwright.app.process import on_termination, run_to_the_end
from podwright.config.flags import parse_bool
from podwright.dockershim import kubenet
from podwright.dockershim.engine import Engine
from podwright.dockershim.netns import Namespaces
from podwright.dockershim.processes import Processes
from podwright.dockershim.service import Shim, listening
from podwright.dockershim.settings import ShimSettings
from podwright.dockershim.system import checked_cidrs
from podwright.host.cgroups import CgroupTree
from podwright.host.service_manager import notify
from podwright.model.errors import ConfigError
from podwright.model.times import parse_duration
from podwright.rpc.client import socket_path
from podwright.rpc.server import serving, serving_on

log = logging.getLogger(__name__)

_LEVELS = {"trace": "DEBUG", "debug": "DEBUG", "info": "INFO", "warn": "WARNING", "warning": "WARNING"}
_LEVELS |= {"error": "ERROR", "fatal": "CRITICAL", "panic": "CRITICAL"}
_WITHOUT_EFFECT = {
    "--hairpin-mode": "set hairpinMode in the CNI bridge's configuration",
    "--network-plugin-mtu": "set mtu in the CNI configuration",
    "--runtime-cgroups": "place dockerd with Slice= in its systemd unit",
}
_FIRST_PASSED_DESCRIPTOR = 3


def main(argv: Sequence[str]) -> int:
    options = parser().parse_args(argv)
    if options.version:
        print(f"podwright docker-shim {__version__}")
        return 0
    set_up_logging(level=logging.getLevelNamesMapping()[_LEVELS[options.log_level]])
    settings = settings_of(options)
    try:
        if options.check:
            from podwright.app.docker_shim_check import check

            return run_to_the_end(check(settings, options))
        with _only_shim(settings.state):
            run_to_the_end(_serve(settings, options))
    except OSError as error:
        raise ConfigError(f"cannot use {error.filename or 'the socket'}: {error.strerror or error}") from error
    return 0


def parser() -> argparse.ArgumentParser:
    usual = ShimSettings()
    flags = argparse.ArgumentParser(
        prog="podwright docker-shim", description="Serve CRI v1 on Docker Engine.", allow_abbrev=False
    )

    def add(flag: str, default: object, metavar: str, text: str, **more: Any) -> None:
        flags.add_argument(flag, default=default, metavar=metavar, help=text + " (%(default)s)" * bool(default), **more)

    def add_switch(*names: str, text: str) -> None:
        flags.add_argument(*names, metavar="BOOL", help=text, nargs="?", const=True, type=boolean)

    add_switch("--version", "--buildinfo", text="print the version and exit")
    add(
        "--container-runtime-endpoint",
        "unix:///var/run/cri-dockerd.sock",
        "URL",
        "where to serve; fd:// for systemd's socket",
    )
    add("--docker-endpoint", usual.docker_endpoint, "URL", "Docker's API, as unix:// or tcp://")
    add("--cri-dockerd-root-directory", usual.root, "DIR", "where checkpoints are kept", type=Path)
    add("--pod-infra-container-image", usual.sandbox_image, "IMAGE", "the sandbox image")
    add("--image-pull-progress-deadline", "1m", "TIME", "abort a pull that stalls this long", type=duration)
    add("--runtime-request-timeout", "2m", "TIME", "the deadline of a Docker call or a CNI plugin", type=duration)
    add("--streaming-bind-addr", "127.0.0.1:0", "HOST:PORT", "for exec, attach and port-forward", type=address)
    add("--metrics-bind-addr", None, "HOST:PORT", "serve Prometheus metrics at /metrics here", type=address)
    add("--network-plugin", "cni", "NAME", "cni, or an empty name for Docker's own bridge")
    add("--cni-conf-dir", usual.cni_conf_dir, "DIR", "CNI configurations", type=Path)
    add("--cni-bin-dir", usual.cni_bin_dirs[0].as_posix(), "DIR,...", "CNI plugins")
    add("--cni-cache-dir", usual.cni_cache_dir, "DIR", "CNI results", type=Path)
    add(
        "--pod-cidr",
        None,
        "CIDR,...",
        "for plugins that take ipRanges, until the kubelet sends one",
        type=checked_cidrs,
    )
    add_switch("--ipv6-dual-stack", text="report all of a pod's addresses")
    add("--log-level", "info", "LEVEL", "debug, info, warn or error", type=level, choices=list(_LEVELS))
    for flag, remedy in _WITHOUT_EFFECT.items():
        add(flag, None, "VALUE", f"has no effect: {remedy}")
    add_switch("--check", text="list what an upgrade from before CRI would restart and end")
    add("--kubeconfig", None, "FILE", "with --check: read this node's pods from the API server", type=Path)
    add("--pod-manifest-path", None, "DIR", "with --check: the static pods", type=Path)
    add("--hostname-override", None, "NAME", "with --check: the node's name")
    return flags


def duration(text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if seconds < 0:
        raise argparse.ArgumentTypeError(f"{text} is negative; write a duration such as 2m")
    return seconds


def boolean(text: str) -> bool:
    return parse_bool(text.lower())


def level(text: str) -> str:
    return text.lower() or "info"


def address(text: str) -> tuple[str, int]:
    """Either half may be left out: the host is then loopback, and the port any that is free."""
    found = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]|([^:]*))(?::(\d{1,5}))?", text)
    if not found or int(found[3] or 0) > 65535:
        raise ValueError(text)
    return found[1] or found[2] or "127.0.0.1", int(found[3] or 0)


def settings_of(options: argparse.Namespace) -> ShimSettings:
    if options.network_plugin not in ("cni", "", "noop", "kubernetes.io/no-op"):
        raise ConfigError(
            f"--network-plugin={options.network_plugin} is not supported. Use cni; the bridge, host-local and "
            "portmap plugins together do what kubenet did."
        )
    if not options.check and (options.kubeconfig or options.pod_manifest_path or options.hostname_override):
        raise ConfigError("--kubeconfig, --pod-manifest-path and --hostname-override are only for --check")
    for flag, remedy in _WITHOUT_EFFECT.items():
        if getattr(options, flag[2:].replace("-", "_")):
            log.warning("%s has no effect: %s", flag, remedy)
    usual = ShimSettings()
    return ShimSettings(
        docker_endpoint=options.docker_endpoint or usual.docker_endpoint,
        root=options.cri_dockerd_root_directory.absolute(),
        sandbox_image=options.pod_infra_container_image or usual.sandbox_image,
        pull_stall_s=options.image_pull_progress_deadline or usual.pull_stall_s,
        request_timeout_s=options.runtime_request_timeout or usual.request_timeout_s,
        streaming_address=options.streaming_bind_addr,
        use_cni=options.network_plugin == "cni",
        cni_conf_dir=options.cni_conf_dir,
        cni_bin_dirs=tuple(Path(each) for each in options.cni_bin_dir.split(",") if each),
        cni_cache_dir=options.cni_cache_dir,
        pod_cidr=options.pod_cidr or "",
        dual_stack=bool(options.ipv6_dual_stack),
    )


@contextlib.contextmanager
def _only_shim(state: Path) -> Iterator[None]:
    """A second one would take the first one's socket, and copy every log line twice."""
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (state / "lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(f"another docker-shim is using {state}; stop it first") from None
        yield


async def _serve(settings: ShimSettings, options: argparse.Namespace) -> None:
    stop, endpoint = asyncio.Event(), options.container_runtime_endpoint
    on_termination(stop.set)
    async with contextlib.AsyncExitStack() as stack:
        engine = Engine(settings.docker_endpoint, settings.request_timeout_s)
        stack.push_async_callback(engine.aclose)

        async def metrics(request: web.BaseRequest) -> web.Response:
            if request.path != "/metrics":
                raise web.HTTPNotFound
            return web.Response(
                body=generate_latest(engine.metrics.registry), headers={"Content-Type": CONTENT_TYPE_LATEST}
            )

        shim = Shim(settings, engine, Processes(CgroupTree.find()), Namespaces(), kubenet.free_host_ports)
        if endpoint.startswith("fd://"):
            server = serving_on(_passed_socket(), shim.handlers)
        else:
            server = serving(Path(socket_path(endpoint)), shim.handlers, mode=0o660)
        if options.metrics_bind_addr:
            await stack.enter_async_context(listening(options.metrics_bind_addr, metrics))
        await stack.enter_async_context(shim.running())
        await stack.enter_async_context(server)
        log.info("serving CRI at %s, on Docker at %s", endpoint, settings.docker_endpoint)
        notify("READY=1")
        await stop.wait()


def _passed_socket() -> socket.socket:
    if os.environ.get("LISTEN_PID") != str(os.getpid()) or os.environ.get("LISTEN_FDS") != "1":
        raise ConfigError("fd:// needs exactly one socket from systemd; start cri-docker.socket, or give unix:///PATH")
    os.set_inheritable(_FIRST_PASSED_DESCRIPTOR, False)
    return socket.socket(fileno=_FIRST_PASSED_DESCRIPTOR)
