"""What `podwright doctor` looks at. No check changes anything."""

import contextlib
import email.utils
import errno
import json
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import aiohttp

from podwright.aio import clock
from podwright.aio.http_limits import REPLY_LIMITS
from podwright.aio.threads import in_thread
from podwright.cli.kubelet_version import kubeadm_minor
from podwright.cli.static_manifests import read_static_manifests
from podwright.config.settings import Settings
from podwright.config.skew import MOST_SKEW, node_minor, server_minor, server_problem
from podwright.cri import methods
from podwright.host.cgroups import CgroupTree
from podwright.host.machine import read_machine
from podwright.kube.client import connection_failure
from podwright.kube.credentials import open_access
from podwright.kube.kubeconfig import load_kubeconfig
from podwright.kube.pem import read_certificate
from podwright.model.errors import PodwrightError
from podwright.model.objects import dig
from podwright.model.times import format_time
from podwright.rpc.calls import Channel, RpcError
from podwright.wire import cri_pb2 as pb

MOST_CLOCK_ERROR_S = 30
_PATIENCE_S = 10


@dataclass(frozen=True)
class Finding:
    check: str
    result: Literal["ok", "failed", "skipped"]
    message: str
    remedy: str = ""


def _verdict(check: str, good: bool, message: str, remedy: str) -> Finding:
    return Finding(check, "ok", message) if good else Finding(check, "failed", message, remedy)


async def check_runtime(settings: Settings, runtime: Channel) -> list[Finding]:
    try:
        version = await runtime.call(methods.VERSION, pb.VersionRequest(), timeout_s=_PATIENCE_S)
        status = await runtime.call(methods.STATUS, pb.StatusRequest(verbose=True), timeout_s=_PATIENCE_S)
    except RpcError as error:
        remedy = "Start the runtime with its CRI plugin on, run this as root, or correct containerRuntimeEndpoint."
        skipped = [Finding(check, "skipped", "the runtime does not answer") for check in ("network", "cgroups")]
        return [Finding("runtime", "failed", error.message, remedy), *skipped]
    conditions = {each.type: each for each in status.status.conditions}
    ready, network = (conditions.get(kind, pb.RuntimeCondition()) for kind in ("RuntimeReady", "NetworkReady"))
    named = f"{version.runtime_name} {version.runtime_version} {ready.message}".strip()
    return [
        _verdict("runtime", ready.status, named, "Read the runtime's log."),
        _verdict(
            "network",
            network.status,
            network.message or "the runtime has a CNI configuration",
            "Install a network add-on, or put a CNI configuration and its plugins where the runtime looks.",
        ),
        await _check_cgroups(settings, runtime, status),
    ]


async def _check_cgroups(settings: Settings, runtime: Channel, status: pb.StatusResponse) -> Finding:
    ours, theirs = settings.cgroup_driver, None
    with contextlib.suppress(ValueError):
        config = dig(json.loads(status.info.get("config", "{}")), "containerd")
        if handler := dig(config, "runtimes", dig(config, "defaultRuntimeName") or ""):
            theirs = "systemd" if dig(handler, "options", "SystemdCgroup") else "cgroupfs"
    with contextlib.suppress(RpcError):  # Where the runtime can be asked, the kubelet follows it.
        reply = await runtime.call(methods.RUNTIME_CONFIG, pb.RuntimeConfigRequest(), timeout_s=_PATIENCE_S)
        if reply.HasField("linux"):
            ours = theirs = "systemd" if reply.linux.cgroup_driver == pb.SYSTEMD else "cgroupfs"
    if theirs not in (None, ours):
        message = f"the kubelet's driver is {ours}, and the runtime's is {theirs}"
        return Finding("cgroups", "failed", message, f"Set cgroupDriver: {theirs}, or change the runtime's.")
    if ours == "systemd" and not Path("/run/systemd/system").is_dir():
        return Finding("cgroups", "failed", "the driver is systemd, which is not running", "Use cgroupfs for both.")
    message = f"v{CgroupTree.find().version} with the {ours} driver"
    return (
        Finding("cgroups", "ok", message)
        if theirs
        else Finding("cgroups", "skipped", f"{message}; the runtime does not say its own")
    )


def check_swap(settings: Settings, swap_bytes: int | None = None) -> Finding:
    swap_bytes = read_machine(CgroupTree.find()).swap_bytes if swap_bytes is None else swap_bytes
    message = (
        f"{swap_bytes // 2**20} MiB, and failSwapOn is {str(settings.fail_swap_on).lower()}" if swap_bytes else "off"
    )
    return _verdict(
        "swap", not (swap_bytes and settings.fail_swap_on), message, "Run `swapoff -a`, or set failSwapOn: false."
    )


def check_ports(settings: Settings, kubelet_pid: int | None) -> Finding:
    wanted = [(settings.healthz_bind_address, settings.healthz_port), (settings.address, settings.read_only_port)]
    wanted += [(settings.address, settings.port)] if settings.enable_server else []
    own, taken = set(_listening_ports(kubelet_pid)), []
    for address, port in (each for each in wanted if each[1] and each[1] not in own):
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                trial.bind((address, port))
            except OSError as error:
                taken.append(f"{address}:{port} {'is taken' if error.errno == errno.EADDRINUSE else error.strerror}")
    message = "; ".join(taken) or "free, or held by the kubelet"
    return _verdict("ports", not taken, message, "Find the holder with `ss -ltnp` and stop it, or choose another port.")


def _listening_ports(pid: int | None) -> Iterator[int]:
    sockets = set()
    for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
        with contextlib.suppress(OSError):
            sockets.add(str(descriptor.readlink()))
    for table in Path("/proc/net").glob("tcp*"):
        for fields in map(str.split, table.read_text().splitlines()[1:]):
            if fields[3] == "0A" and f"socket:[{fields[9]}]" in sockets:
                yield int(fields[1].rpartition(":")[2], 16)


def check_certificates(settings: Settings) -> Finding:
    in_use = ("kubelet-client-current.pem", "kubelet-server-current.pem", "kubelet.crt")
    paths = [
        settings.cert_dir / name
        for name in in_use
        if (settings.cert_dir / name).is_symlink() or (settings.cert_dir / name).exists()
    ]
    paths += filter(None, (settings.tls_cert_file, settings.client_ca_file))
    remedy = (
        "Check the clock. Then renew it: remove a kubelet's own certificate, and restart with a bootstrap kubeconfig."
    )
    ends = []
    for path in paths:
        try:
            certificate = read_certificate(path.read_bytes(), str(path))
        except (OSError, PodwrightError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it holds no certificate"
            return Finding(
                "certificates", "failed", f"cannot read {path}: {cause}", "Run this as root, or restore the file."
            )
        begins, end = certificate.not_before, certificate.not_after
        if not begins <= clock.now() <= end:
            return Finding(
                "certificates", "failed", f"{path} is valid from {format_time(begins)} to {format_time(end)}", remedy
            )
        ends.append(end)
    if not ends:
        return Finding("certificates", "skipped", f"there are none in {settings.cert_dir}")
    return Finding("certificates", "ok", f"{len(ends)} valid; the first expires at {format_time(min(ends))}")


def check_manifests(settings: Settings) -> Finding:
    if settings.static_pod_path is None:
        return Finding("manifests", "skipped", "there is no staticPodPath")
    found = read_static_manifests(settings.static_pod_path)
    errors = [each for each in found.problems if each.severity == "error"]
    if not errors:
        return Finding("manifests", "ok", f"{len(found.manifests)} in {settings.static_pod_path}, with no error")
    remedy = f"`podwright check --static-pods {settings.static_pod_path}` lists every error."
    return Finding("manifests", "failed", str(errors[0]), remedy)


async def check_api_server(settings: Settings) -> list[Finding]:
    if settings.kubeconfig is None:
        return [Finding(check, "skipped", "the node is standalone") for check in ("clock", "skew")]
    try:
        access = open_access(load_kubeconfig(settings.kubeconfig))
        headers = {"Authorization": f"Bearer {access.token}"} if access.token else {}
        async with (
            aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(_PATIENCE_S), raise_for_status=True, **REPLY_LIMITS
            ) as session,
            session.get(
                f"{access.config.server}/version", ssl=access.tls, headers=headers, proxy=access.proxy
            ) as answer,
        ):
            their_time = email.utils.parsedate_to_datetime(answer.headers["Date"]).timestamp()
            if (minor := server_minor(await answer.json())) is None:
                raise ValueError("its answer has no Kubernetes version")
    except (PodwrightError, aiohttp.ClientError, OSError, LookupError, ValueError) as error:
        message = f"cannot ask the API server: {_cause(error)}"
        remedy = f"Check {settings.kubeconfig}, this machine's clock, and its way to the server."
        return [Finding(check, "failed", message, remedy) for check in ("clock", "skew")]
    ahead_s = clock.now() - their_time
    return [
        _verdict(
            "clock", abs(ahead_s) <= MOST_CLOCK_ERROR_S, f"{ahead_s:+.0f} s from the API server's", "Turn on NTP."
        ),
        check_skew(minor, await in_thread(kubeadm_minor), settings.reported_minor),
    ]


def _cause(error: Exception) -> str:
    """aiohttp's own text for a failed connection has its TLS settings as a Python object."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        why = getattr(error.certificate_error, "verify_message", error.certificate_error)
        return f"the certificate of {error.host}:{error.port} cannot be trusted: {why}"
    if isinstance(error, aiohttp.ClientConnectorError):
        return f"cannot reach {error.host}:{error.port}: {connection_failure(error)}"
    return str(error) or "it did not answer in time"


def check_skew(server: int, kubeadm: int | None, chosen: int | None) -> Finding:
    ours, remedy = node_minor(server, chosen), server_problem(server, chosen)
    if kubeadm and ours < kubeadm - MOST_SKEW and not remedy:
        remedy = f"This kubeadm refuses a kubelet before 1.{kubeadm - MOST_SKEW}. Install kubeadm 1.{server}"
        remedy += ", or remove --reported-version." if chosen else "."
    with_kubeadm = f", kubeadm is 1.{kubeadm}" if kubeadm else ""
    return _verdict(
        "skew", not remedy, f"the API server is 1.{server}{with_kubeadm}; podwright reports 1.{ours}", remedy
    )
