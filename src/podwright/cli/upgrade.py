"""`podwright upgrade plan|apply|rollback`."""

import argparse
import asyncio
import json
from collections.abc import Sequence

from podwright.cli import node_files
from podwright.config.version import NEWEST_MINOR, OLDEST_MINOR
from podwright.upgrade.findings import parse_minor
from podwright.upgrade.journal import Journal
from podwright.upgrade.planner import UpgradeRequest, plan_upgrade
from podwright.upgrade.report import plan_as_json

_JOURNAL = "upgrade"


def main(argv: Sequence[str]) -> int:
    options = _parser().parse_args(argv)
    with node_files.plain_errors():
        return int(asyncio.run(options.run(options)))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="podwright upgrade",
        description="Rewrite a node's kubelet flags and configuration for a version from "
        f"1.{OLDEST_MINOR} to 1.{NEWEST_MINOR}, keeping your own settings and comments. It installs no package.",
        epilog="Run 'plan --to VERSION' first, then install that kubelet, then run 'apply'.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, run: object, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=run)
        node_files.add_root_option(command)
        return command

    plan = add("plan", _plan, "show each change and its reason, and write nothing")
    apply = add("apply", _apply, "make the changes, restart the kubelet, and roll back if it is not healthy")
    rollback = add("rollback", _rollback, "restore the files as they were before the last apply")
    for command in (plan, apply):
        command.add_argument("--to", metavar="VERSION", help="such as 1.34 (default: the installed kubelet's)")
        command.add_argument("--server-version", metavar="VERSION", help="the API server's (default: ask it)")
        command.add_argument(
            "--cri-socket", default="", metavar="PATH", help="the runtime (default: the recorded or only live one)"
        )
    plan.add_argument("-o", "--output", choices=("text", "json"), default="text", help="default: text")
    rollback.add_argument("--force", action="store_true", help="also restore files edited since, keeping a copy")
    for command in (apply, rollback):
        node_files.add_restart_options(command)
    return parser


def _request(options: argparse.Namespace) -> UpgradeRequest:
    versions = (None if text is None else parse_minor(text) for text in (options.to, options.server_version))
    return UpgradeRequest(next(versions), next(versions), options.cri_socket)


async def _plan(options: argparse.Namespace) -> int:
    plan = await plan_upgrade(options.root, _request(options))
    if (entry := Journal(options.root, _JOURNAL).latest()) and not entry.settled:
        plan.findings.warnings.append(f"{entry.title} was cut short. 'apply' and 'rollback' undo it first.")
    if options.output == "json":
        print(json.dumps(plan_as_json(plan), indent=2))
        return 1 if plan.findings.errors else 0
    node_files.show(plan)
    return 0


async def _apply(options: argparse.Namespace) -> int:
    request = _request(options)
    transactions = node_files.open_transactions(options, _JOURNAL)
    await transactions.recover()
    await node_files.carry_out(await plan_upgrade(options.root, request), transactions)
    return 0


async def _rollback(options: argparse.Namespace) -> int:
    transactions = node_files.open_transactions(options, _JOURNAL)
    await transactions.roll_back(force=options.force)
    node_files.remind_to_restart(transactions)
    return 0
