"""`podwright docker-shim`: serve CRI on Docker Engine, with cri-dockerd's flags."""

import argparse
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from podwright import __version__
from podwright.app.docker_shim import run_shim
from podwright.app.log_output import set_up_logging
from podwright.app.process import run_to_the_end
from podwright.config.flags import parse_bool
from podwright.dockershim.settings import ShimSettings
from podwright.dockershim.system import checked_cidrs
from podwright.model.errors import ConfigError
from podwright.model.times import parse_duration

log = logging.getLogger(__name__)

_LEVELS = {"trace": "DEBUG", "debug": "DEBUG", "info": "INFO", "warn": "WARNING", "warning": "WARNING"}
_LEVELS |= {"error": "ERROR", "fatal": "CRITICAL", "panic": "CRITICAL"}
_WITHOUT_EFFECT = {
    "--hairpin-mode": "set hairpinMode in the CNI bridge's configuration",
    "--network-plugin-mtu": "set mtu in the CNI configuration",
    "--runtime-cgroups": "place dockerd with Slice= in its systemd unit",
}


def main(argv: Sequence[str]) -> int:
    options = parser().parse_args(argv)
    if options.version:
        print(f"podwright docker-shim {__version__}")
        return 0
    set_up_logging(level=logging.getLevelNamesMapping()[_LEVELS[options.log_level]])
    settings = settings_of(options)
    try:
        if options.check:
            from podwright.cli.docker_shim_check import check

            return run_to_the_end(check(settings, options))
        run_shim(settings, options.container_runtime_endpoint, options.metrics_bind_addr)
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
