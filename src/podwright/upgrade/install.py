"""Plans that switch kubelet.service to podwright and back. The Go kubelet's own files are never edited."""

from podwright.config.load import load_settings
from podwright.config.settings import Settings
from podwright.model.errors import ConfigError
from podwright.upgrade.cluster import ask_cluster, podwright_skew_problem
from podwright.upgrade.draft import Draft
from podwright.upgrade.findings import Findings
from podwright.upgrade.launch import require_direct_start
from podwright.upgrade.node import KUBEADM_CONFIG, KUBEADM_FLAGS, USUAL_VARIABLES, KubeletSetup
from podwright.upgrade.report import Plan
from podwright.upgrade.root import NodeRoot
from podwright.upgrade.units import KUBELET_UNIT, LOCAL_UNITS, Unit, quote_word, split_command

UNIT = f"{LOCAL_UNITS}/{KUBELET_UNIT}"
DROP_IN = f"{UNIT}.d/zz-podwright.conf"  # Drop-ins apply in name order, and this one must be last.
_HEADING = "# Written by 'podwright install'. 'podwright uninstall' removes it.\n"
_DROP_IN_TEXT = _HEADING + "[Service]\nExecStart=\nExecStart={command}\n"
_UNIT_TEXT = f"""{_HEADING}[Unit]
Description=Kubernetes node (podwright)
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--kubeconfig=/etc/kubernetes/kubelet.conf \\
--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config={KUBEADM_CONFIG}"
EnvironmentFile=-{KUBEADM_FLAGS}
EnvironmentFile=-/etc/default/kubelet
ExecStart={{program}} {" ".join(f"${name}" for name in USUAL_VARIABLES)}
Restart=always
RestartSec=10
WatchdogSec=120

[Install]
WantedBy=multi-user.target
"""


def plan_install(root: NodeRoot, program: str) -> Plan:
    draft, findings = Draft(root), Findings()
    reason = "kubelet.service starts podwright, with the flags and files that a kubelet would get."
    _remove_ours(draft, reason)  # So that a second install follows what has changed beneath the first.
    require_direct_start(draft)
    if not any(source.path.endswith(KUBELET_UNIT) for source in Unit(draft).sources):
        draft.write(UNIT, _UNIT_TEXT.format(program=quote_word(program)), reason)
        findings.warnings.append(f"kubeadm needs a kubelet on PATH: ln -s {program} /usr/local/bin/kubelet")
    unit = Unit(draft)
    if unit.command and unit.program != program:
        prefixes, words = split_command(unit.command)
        command = prefixes.replace("@", "") + quote_word(program)
        if words:
            command += " " + unit.command.source.content[words[0].spelling[0].start : words[-1].spelling[-1].end]
        draft.write(DROP_IN, _DROP_IN_TEXT.format(command=command), reason)
    setup = KubeletSetup(draft)
    if setup.command is None or not setup.command.source.content.startswith(_HEADING):
        last = setup.unit.sources[-1].path
        findings.errors.append(f"{last} would override podwright's command. Rename it to sort before 'zz'.")
    else:
        _check_settings(root, setup, findings)
    return Plan("Install podwright as the kubelet", draft.changes(), findings)


async def plan_checked_install(root: NodeRoot, program: str) -> Plan:
    """`plan_install`, blocked also if the node's API server is one that podwright cannot serve."""
    plan = plan_install(root, program)
    setup = KubeletSetup(Draft(root))
    if setup.flag_text("kubeconfig") and not plan.findings.errors:
        cluster, why_not = await ask_cluster(root, setup)
        if cluster.minor:
            plan.findings.errors += filter(None, [podwright_skew_problem(setup, cluster.minor)])
        else:
            plan.findings.unchecked.append(f"Version skew: {why_not}")
    return plan


def plan_uninstall(root: NodeRoot) -> Plan:
    draft, findings = Draft(root), Findings()
    _remove_ours(draft, "kubelet.service goes back to what it was.")
    setup = KubeletSetup(draft)
    program = setup.unit.program
    if draft.changes() and program:
        findings.errors += [
            f"{flag.place}: only podwright has {flag.entry.label}. Remove it, or the Go kubelet will not start."
            for flag in setup.flags
            if flag.entry.ours and flag.in_force
        ]
        if root.is_live and program.startswith("/") and not root.locate(program).is_file():
            findings.errors.append(f"{program} is gone. Install the kubelet's package again first.")
    elif draft.changes():
        findings.warnings.append("The node will have no kubelet. Its pods keep running, unattended.")
    return Plan("Uninstall podwright", draft.changes(), findings)


def _remove_ours(draft: Draft, reason: str) -> None:
    for path in (DROP_IN, UNIT):
        if (draft.read(path) or "").startswith(_HEADING):
            draft.write(path, None, reason)


def settings_of(root: NodeRoot, setup: KubeletSetup) -> tuple[Settings, list[str]]:
    """What podwright would start with, and its warnings. Raises ConfigError."""
    paths = {"config": setup.config_path, "config-dir": setup.config_dir}
    return load_settings([*setup.arguments, *(f"--{name}={root.locate(path)}" for name, path in paths.items() if path)])


def _check_settings(root: NodeRoot, setup: KubeletSetup, findings: Findings) -> None:
    """Load the node's settings as podwright will, so that the operator hears of trouble beforehand."""
    if setup.uses_dockershim:
        findings.errors.append("This node uses dockershim. Run 'podwright upgrade apply --to 1.24' first.")
    if setup.config_path and root.read(setup.config_path) is None:
        findings.unchecked.append(f"The node's settings: {setup.config_path} does not exist yet.")
        return
    try:
        findings.warnings += settings_of(root, setup)[1]
    except ConfigError as error:
        findings.errors.append(f"podwright would not start: {error}")
