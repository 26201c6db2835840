"""`podwright install`: make kubelet.service start podwright."""

import argparse
import asyncio
from collections.abc import Awaitable, Callable, Sequence

from podwright.cli import node_files
from podwright.upgrade.install import plan_checked_install
from podwright.upgrade.report import Plan
from podwright.upgrade.root import NodeRoot
from podwright.upgrade.units import own_program


def main(argv: Sequence[str]) -> int:
    summary = "Make kubelet.service start podwright. If that is not healthy, the old kubelet comes back."
    return switch(argv, "podwright install", summary, lambda root: plan_checked_install(root, own_program()))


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
