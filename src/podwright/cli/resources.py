"""podwright resources: who holds which CPUs, memory and devices."""

import json
from collections.abc import Iterator, Sequence

from podwright.cli.local import ask, columns, local_parser, quiet_exits
from podwright.model.objects import Obj
from podwright.model.quantity import format_amount


def main(argv: Sequence[str]) -> int:
    parser = local_parser(
        "resources", "Show the exclusive CPUs, pinned memory, devices and claims that each container holds.", pod=False
    )
    parser.add_argument("-o", "--output", choices=["json"], help="print them as JSON")
    args = parser.parse_args(argv)
    with quiet_exits():
        answer = ask(args.socket, "resources")
        containers = [each for each in answer["containers"] if args.namespace in ("", each["namespace"])]
        if args.output:
            print(json.dumps(answer | {"containers": containers}, indent=2))
            return 0
        rows = [("NAMESPACE", "POD", "CONTAINER", "RESOURCE", "HELD", "NUMA NODES")]
        for each in containers:
            for resource, held, nodes in _held(each):
                places = ",".join(map(str, nodes)) or "-"
                rows.append((each["namespace"], each["pod"], each["container"], resource, held, places))
        print("\n".join(columns(rows)))
    return 0


def _held(container: Obj) -> Iterator[tuple[str, str, list[int]]]:
    if container["cpus"]:
        yield "cpu", container["cpus"], container["cpuNumaNodes"]
    for block in container["memory"]:
        yield block["resource"], format_amount(block["resource"], block["sizeBytes"]), block["numaNodes"]
    for device in container["devices"]:
        yield device["resource"], device["id"], device["numaNodes"]
    for claim in container["claims"]:
        yield f"claim {claim['name']}", ", ".join(claim["devices"]) or "-", []
