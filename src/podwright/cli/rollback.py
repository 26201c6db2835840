"""podwright rollback: go back to a workload's earlier template."""

from collections.abc import Sequence

from podwright.cli.local import columns, local_parser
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
        "rollback",
        "Give a Deployment, StatefulSet, DaemonSet or Pod its earlier template, like `kubectl rollout undo`. "
        "ConfigMaps, Secrets and the data of claims stay as they are.",
        pod=False,
        namespace=False,
    )
    add_names(parser)
    add_namespace(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--to-revision", type=int, default=0, metavar="N", help="default: the one before the newest")
    choice.add_argument("--history", action="store_true", help="list the revisions, and change nothing")
    add_waiting(parser)
    options = parser.parse_intermixed_args(argv)
    keys = keys_named(options.names, options.namespace)
    for key in keys:
        if options.history:
            rows = [
                (str(each["number"]), ",".join(each["images"]))
                for each in ask_machine(options.socket, "revisions", key=key)
            ]
            print(title_of(key), *columns([("REVISION", "IMAGES"), *rows]), sep="\n")
        else:
            ask_machine(options.socket, "rollback", "POST", key=key, to=options.to_revision or None)
            print(title_of(key), "rolled back", flush=True)
    return await_workloads(options, keys) if options.wait else 0
