"""podwright gc: remove unused images now, or show which would go."""

import json
from collections.abc import Sequence

from podwright.cli.local import ask, columns, local_parser, quiet_exits


def main(argv: Sequence[str]) -> int:
    parser = local_parser(
        "gc",
        "Remove the images that the node's thresholds and ages call for, and say why each goes or stays. "
        "Dead containers, logs and pod directories need no command: they go as soon as they may.",
        pod=False,
        namespace=False,
    )
    parser.add_argument("--dry-run", action="store_true", help="remove nothing")
    parser.add_argument("--all", action="store_true", help="every unused image, as under disk pressure")
    parser.add_argument("-o", "--output", choices=["json"], help="print each image's fate as JSON")
    args = parser.parse_args(argv)
    with quiet_exits():
        answer = ask(args.socket, "gc", "POST", dryRun=args.dry_run or None, all=args.all or None)
        if args.output:
            print(json.dumps(answer, indent=2))
            return 0
        rows = [("IMAGE", "SIZE", "FATE", "WHY")]
        for image in answer["images"]:
            fate = "stays" if not image["remove"] else "would go" if args.dry_run else "removed"
            rows.append(((*image["names"], image["id"])[0], f"{image['sizeBytes'] / 2**20:.1f}Mi", fate, image["why"]))
        print("\n".join(columns(rows)))
    return 0
