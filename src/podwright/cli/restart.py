"""podwright restart: replace a workload's pods."""

from collections.abc import Sequence

from podwright.cli.local import local_parser
from podwright.cli.machine_options import (
    add_names,
    add_namespace,
    add_waiting,
    ask_machine,
    await_workloads,
    keys_named,
)
from podwright.workloads.kinds import title_of


def main(argv: Sequence[str]) -> int:
    parser = local_parser(
        "restart",
        "Replace the pods of a Deployment, StatefulSet, DaemonSet or Pod as an update would, like "
        "`kubectl rollout restart`. A Job runs again.",
        pod=False,
        namespace=False,
    )
    add_names(parser)
    add_namespace(parser)
    add_waiting(parser)
    options = parser.parse_intermixed_args(argv)
    keys = keys_named(options.names, options.namespace)
    for key in keys:
        ask_machine(options.socket, "restart", "POST", key=key)
        print(title_of(key), "restarted", flush=True)
    return await_workloads(options, keys) if options.wait else 0
