"""`podwright install`: make kubelet.service start podwright."""

import argparse
import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import cast

from podwright.cli import node_files
from podwright.cli.static_manifests import read_static_manifests
from podwright.model.api_types.pods import RawPod
from podwright.model.errors import ConfigError
from podwright.model.pod import FILE, Pod
from podwright.upgrade.draft import Draft
from podwright.upgrade.install import plan_checked_install, settings_of
from podwright.upgrade.node import KubeletSetup
from podwright.upgrade.report import Plan
from podwright.upgrade.root import NodeRoot
from podwright.upgrade.running_pods import check_api_pods, obstacles
from podwright.upgrade.units import own_program


def main(argv: Sequence[str]) -> int:
    summary = "Make kubelet.service start podwright. If that is not healthy, the old kubelet comes back."
    return switch(argv, "podwright install", summary, _plan)


async def _plan(root: NodeRoot) -> Plan:
    """With a warning for each of the node's pods that podwright could not start again."""
    plan = await plan_checked_install(root, own_program())
    try:
        settings, _ = settings_of(root, KubeletSetup(Draft(root)))
    except ConfigError:  # The plan says so already.
        return plan
    await check_api_pods(root, settings, plan.findings)
    if settings.static_pod_path:
        found = read_static_manifests(root.locate(str(settings.static_pod_path)))
        errors = (each for each in found.problems if each.severity == "error")
        plan.findings.warnings += (f"A static pod would not run: {each}" for each in errors)
        for manifest in (each for each in found.manifests if each.kind == "Pod"):
            raw = manifest.obj | {"metadata": {"uid": "", **manifest.obj["metadata"]}}
            plan.findings.warnings += obstacles(Pod(cast(RawPod, raw), FILE), settings)
    if settings.static_pod_url:
        plan.findings.unchecked.append("The static pods of staticPodURL.")
    return plan


def switch(argv: Sequence[str], prog: str, summary: str, make_plan: Callable[[NodeRoot], Awaitable[Plan]]) -> int:
    parser = argparse.ArgumentParser(prog=prog, description=summary)
    parser.add_argument("--dry-run", action="store_true", help="show the changes, and write nothing")
    node_files.add_root_option(parser)
    node_files.add_restart_options(parser)
    options = parser.parse_args(argv)

    async def apply() -> None:
        if options.dry_run:
            node_files.show(await make_plan(options.root))
            return
        transactions = node_files.open_transactions(options, "install")
        await transactions.recover()
        await node_files.carry_out(await make_plan(options.root), transactions)

    with node_files.plain_errors():
        asyncio.run(apply())
    return 0
