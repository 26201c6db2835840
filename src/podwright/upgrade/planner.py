"""Making the plan for an upgrade: look at the node, then edit a draft of its files."""

from dataclasses import dataclass

from podwright.config.version import NEWEST_MINOR, OLDEST_MINOR
from podwright.host.commands import CommandError, run_command
from podwright.upgrade.cluster import SOCKET_ANNOTATION, ClusterFacts, ask_cluster, podwright_skew_problem, skew_problem
from podwright.upgrade.draft import Draft
from podwright.upgrade.endpoint import add_shim_service, checked_endpoint, recorded_endpoint, set_endpoint
from podwright.upgrade.findings import Findings, Target, parse_minor
from podwright.upgrade.launch import is_podwright, program_path, require_direct_start
from podwright.upgrade.node import KUBEADM_FLAGS, KubeletSetup
from podwright.upgrade.report import Plan
from podwright.upgrade.root import NodeRoot, UpgradeError
from podwright.upgrade.rules import fit_to_target, kubelet_keeps_pause_image
from podwright.upgrade.runtime_choice import RuntimeChoice, choose_runtime, pins_pause_image
from podwright.upgrade.sockets import DialledSockets, canonical, dial_sockets


@dataclass(frozen=True)
class UpgradeRequest:
    """The operator's options. One that is left out is found on the node."""

    minor: int | None = None
    server_minor: int | None = None
    cri_socket: str = ""


async def plan_upgrade(root: NodeRoot, request: UpgradeRequest) -> Plan:
    """Writes nothing. Raises where a file cannot be parsed; other obstacles become the plan's errors."""
    draft, findings = Draft(root), Findings()
    require_direct_start(draft)
    setup = KubeletSetup(draft)
    if setup.is_empty:
        raise UpgradeError(
            f"{root.directory} holds no kubelet.service and no {KUBEADM_FLAGS}. "
            "Run this on a node, or point --root at a copy of a node's /."
        )
    target = await _find_target(root, setup, request.minor)
    cluster, why_not = await ask_cluster(root, setup)
    if server_minor := request.server_minor or cluster.minor:
        if target.is_podwright and request.minor is None:
            findings.errors += filter(None, [podwright_skew_problem(setup, server_minor)])
        else:
            findings.errors += filter(None, [skew_problem(target.minor, server_minor)])
    else:
        findings.unchecked.append(f"Version skew: {why_not} Give the API server's with --server-version.")

    recorded = recorded_endpoint(draft, cluster.recorded_socket)
    wanted = checked_endpoint(request.cri_socket, "--cri-socket") or recorded
    sockets = await dial_sockets(root, filter(None, [wanted]))
    findings.unchecked += [f"The socket {path}: only root may dial it." for path in sorted(sockets.forbidden)]
    choice = choose_runtime(wanted, sockets, target.minor, findings, chosen=bool(request.cri_socket))
    if choice.needs_shim:
        add_shim_service(draft, findings)
    if choice.endpoint:
        set_endpoint(draft, choice.endpoint, recorded, target.minor)
    fit_to_target(draft, target, findings, keeps_dockershim=choice.keeps_dockershim)

    _check_pause_image(KubeletSetup(draft), target, choice, sockets, findings)
    _check_annotation(cluster, choice, findings)
    _note_unchecked(root, setup, findings)
    findings.errors += [
        f"{change.path} needs a change, but /run is made anew at each boot. Make it in whatever writes that file."
        for change in draft.changes()
        if change.path.startswith("/run/")
    ]
    version = f"1.{target.minor}"
    return Plan(f"Upgrade to {version}", draft.changes(), findings, version, choice.endpoint)


async def _find_target(root: NodeRoot, setup: KubeletSetup, minor: int | None) -> Target:
    program = program_path(root, setup.unit.program or "kubelet")
    if minor is None:
        try:
            said = await run_command(root.locate(program), "--version", timeout_s=60)
        except CommandError as error:
            raise UpgradeError(f"cannot ask the kubelet its version: {error}. Name one with --to.") from None
        minor = parse_minor(said.decode(errors="replace"))
    if not OLDEST_MINOR <= minor <= NEWEST_MINOR:
        raise UpgradeError(
            f"this podwright knows kubelets from 1.{OLDEST_MINOR} to 1.{NEWEST_MINOR}, not 1.{minor}. "
            "Name one of those with --to."
        )
    return Target(minor, is_podwright(root, program))


def _check_pause_image(
    planned: KubeletSetup, target: Target, choice: RuntimeChoice, sockets: DialledSockets, findings: Findings
) -> None:
    kept_by_kubelet = kubelet_keeps_pause_image(target.minor) and planned.flag("pod-infra-container-image")
    if target.is_podwright or kept_by_kubelet or choice.keeps_dockershim or choice.needs_shim:
        return
    listener = sockets.listeners.get(canonical(choice.endpoint))
    pinned = pins_pause_image(listener)
    if listener and pinned is False:
        findings.warnings.append(
            f"Neither this kubelet nor containerd {listener.version} keeps the pause image from being "
            "collected. Upgrade containerd to 1.6.22, 1.7.3 or later."
        )
    elif pinned is None:
        findings.unchecked.append(
            "Whether the runtime pins its pause image, which this kubelet is not told to keep. "
            "containerd does from 1.6.22 and 1.7.3."
        )


def _check_annotation(cluster: ClusterFacts, choice: RuntimeChoice, findings: Findings) -> None:
    if cluster.recorded_socket and choice.endpoint not in ("", cluster.recorded_socket):
        findings.warnings.append(
            f"kubeadm still has {cluster.recorded_socket} on record. Run: kubectl annotate --overwrite "
            f"node {cluster.node_name} {SOCKET_ANNOTATION}={choice.endpoint}"
        )


def _note_unchecked(root: NodeRoot, setup: KubeletSetup, findings: Findings) -> None:
    if setup.command is None:
        findings.unchecked.append("The kubelet's unit: there is none, so kubeadm's usual one is assumed.")
    elif setup.config_path and root.read(setup.config_path) is None:
        findings.unchecked.append(f"{setup.config_path}: the kubelet is told to read it, but it is not there.")
    if not root.is_live:
        findings.unchecked.append(f"The Node's {SOCKET_ANNOTATION} annotation, and the kubelet's health.")
