"""What `upgrade`, `install` and `uninstall` share: their options, and showing and applying a plan."""

import argparse
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from podwright.upgrade.journal import Journal
from podwright.upgrade.report import Plan, plan_as_text, printable
from podwright.upgrade.root import NodeRoot, UpgradeError
from podwright.upgrade.systemd import SystemdKubelet, runs_systemd
from podwright.upgrade.transaction import Transactions


def add_root_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--root", type=_root, default="/", metavar="DIR", help="work on a copy of a node's files; needs no root"
    )


def add_restart_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-restart", action="store_true", help="change files, but leave the kubelet running")
    parser.add_argument(
        "--timeout", type=int, default=120, metavar="SECONDS", help="wait for the kubelet's health (default 120)"
    )


def open_transactions(options: argparse.Namespace, journal_name: str) -> Transactions:
    root: NodeRoot = options.root
    if root.is_live and os.geteuid() != 0:
        raise UpgradeError("changing this node needs root. Use sudo, or try it on a copy with --root DIR.")
    restarts = runs_systemd(root) and not options.no_restart
    service = SystemdKubelet(root, options.timeout, say) if restarts else None
    return Transactions(Journal(root, journal_name), service, say)


def show(plan: Plan) -> None:
    """Raises if the plan cannot be applied."""
    say(plan_as_text(plan).rstrip())
    if plan.findings.errors:
        raise UpgradeError("nothing was written, because:" + "".join(f"\n- {e}" for e in plan.findings.errors))


async def carry_out(plan: Plan, transactions: Transactions) -> None:
    show(plan)
    if plan.changes:
        await transactions.apply(plan.title, plan.changes)
        say("Done.")
        remind_to_restart(transactions)


def remind_to_restart(transactions: Transactions) -> None:
    if transactions.service is None and transactions.journal.root.is_live:
        say("The kubelet was not restarted. With systemd: systemctl daemon-reload && systemctl restart kubelet")


def say(text: str) -> None:
    # Losing the terminal, as when a session drops, must not stop a change half way.
    with contextlib.suppress(OSError):
        print(printable(text), flush=True)


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Check its permissions and the free space, then run the command again."
        raise UpgradeError(printable(f"{error.filename or 'a file'}: {error.strerror}. {remedy}")) from None
    except UpgradeError as error:
        raise UpgradeError(printable(str(error))) from None


def _root(text: str) -> NodeRoot:
    if not text or not Path(text).is_dir():  # An unset shell variable must not select the working directory.
        raise argparse.ArgumentTypeError(f"{text!r} is not a directory")
    return NodeRoot(Path(text).resolve())
