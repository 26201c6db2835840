"""`podwright uninstall`: give kubelet.service back to the Go kubelet."""

from collections.abc import Sequence

from podwright.cli.install import switch
from podwright.upgrade.install import plan_uninstall
from podwright.upgrade.report import Plan
from podwright.upgrade.root import NodeRoot


def main(argv: Sequence[str]) -> int:
    summary = "Make kubelet.service start the Go kubelet again. If that is not healthy, podwright comes back."
    return switch(argv, "podwright uninstall", summary, _plan)


async def _plan(root: NodeRoot) -> Plan:
    return plan_uninstall(root)
