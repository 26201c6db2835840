"""podwright retry: skip a pod's back-off."""

from collections.abc import Sequence

from podwright.cli.local import ask, local_parser, quiet_exits
from podwright.model.text import printable


def main(argv: Sequence[str]) -> int:
    parser = local_parser("retry", "Try now whatever a pod is backing off from: a restart, a pull, a mount.")
    args = parser.parse_args(argv)
    with quiet_exits():
        pod = ask(args.socket, "retry", "POST", pod=args.pod, namespace=args.namespace)
        steps = ", ".join(wait["step"] for wait in pod["skipped"])
        outcome = f"trying again now: {steps}" if steps else "it is in no back-off"
        print(printable(f"{pod['namespace']}/{pod['name']}: {outcome}"))
    return 0
