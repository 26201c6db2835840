"""`podwright uninstall`: give kubelet.service back to the Go kubelet."""

from collections.abc import Sequence

from podwright.cli.install import switch
from podwright.upgrade.install import plan_uninstall


def main(argv: Sequence[str]) -> int:
    summary = "Make kubelet.service start the Go kubelet again. If that is not healthy, podwright comes back."
    return switch(argv, "podwright uninstall", summary, plan_uninstall)
